# Prints greedyN.json, for the N given: metacart's trees of greedyN.csv, whose columns of folds are
# those that this seed deals. Run from the repository's root.
# The pinned values are those of metacart 2.0-3. Version 3.0.0 gives the same, but for the
# random-effects `error` and `se`: it cuts at the largest value on the left, and not midway.
suppressPackageStartupMessages(library(metacart))
data <- read.csv(sprintf("tests/data/trees/greedy%s.csv", commandArgs(trailingOnly = TRUE)))
formula <- yi ~ b1 + b2 + b3 + n1 + n2
subgroups <- function(fit) list(k = c(unname(fit$n)), estimate = c(unname(fit$g)), estimate_se = c(unname(fit$se)))

set.seed(11)
fit <- suppressWarnings(REmrt(formula, data = data, vi = vi, c.pruning = 0.5))
path <- fit$initial.tree$tree
random <- c(list(q_between = path$Qb, tau2 = path$tau2, error = fit$cptable[, 1], se = fit$cptable[, 2]), subgroups(fit))

set.seed(11)
fit <- suppressWarnings(FEmrt(formula, data = data, vi = vi, c.pruning = 0.5))
path <- as.data.frame(fit$cptable)
q <- sum((data$yi - weighted.mean(data$yi, 1 / data$vi))^2 / data$vi)
fixed <- c(
  list(cp = path$CP, leaves = path$nsplit + 1, q_between = q * (1 - path$`rel error`), error = path$xerror, se = path$xstd),
  subgroups(fit)
)
cat(jsonlite::toJSON(list(random = random, fixed = fixed), auto_unbox = TRUE, digits = NA), "\n")
