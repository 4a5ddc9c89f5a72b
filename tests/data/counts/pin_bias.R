# Pins metafor's methods for publication bias, and Peters' test. Run it from the repository's root.
suppressPackageStartupMessages({library(metafor); library(jsonlite)})
tight <- list(threshold = 1e-12, maxiter = 10000)
paths <- c("tests/data/counts/facilitation.csv", "tests/data/baseline/independent.csv")

one <- function(path) {
  data <- read.csv(path)
  plain <- rma(yi, vi, data = data, method = "ML", control = tight)
  selected <- selmodel(plain, type = "stepfun", steps = 0.025, control = list(reltol = 1e-14))
  fit <- rma(yi, vi, data = data, control = tight)
  filled <- trimfill(fit)
  pet <- regtest(fit, predictor = "sei")
  peese <- regtest(fit, predictor = "vi")
  used <- if (pet$fit$zval[1] > qnorm(0.95)) peese else pet
  list(data = path,
       selection = list(start = c(plain$beta), estimate = c(selected$beta), se = selected$se, tau2 = selected$tau2,
                        ratio = selected$delta[2], ratio_se = selected$se.delta[2], statistic = selected$LRT, p = selected$LRTp),
       trim_fill = list(start = c(fit$beta), filled = filled$k0, estimate = c(filled$beta), ci_low = filled$ci.lb, ci_high = filled$ci.ub),
       pet = pet$est, pet_peese = list(estimate = used$est, ci_low = used$ci.lb, ci_high = used$ci.ub))
}

bcg <- escalc("OR", ai = ai, n1i = n1i, ci = ci, n2i = n2i, data = read.csv("tests/data/counts/bcg.csv"))
bcg <- transform(bcg, events = ai + ci, n = n1i + n2i)
slope <- coef(summary(lm(yi ~ I(1 / n), weights = 1 / (1 / events + 1 / (n - events)), data = bcg)))[2, ]

write_json(list(metafor = format(packageVersion("metafor")), reviews = lapply(paths, one),
                peters = list(slope = slope[[1]], se = slope[[2]], p = slope[[4]])),
           "tests/data/counts/pinned_bias.json", auto_unbox = TRUE, digits = I(10), pretty = TRUE)
