# Pins the small cases that once gave wrong conclusions. Run it from the repository's root.
suppressPackageStartupMessages({library(metafor); library(clubSandwich); library(jsonlite)})

read <- function(name) read.csv(sprintf("tests/data/baseline/%s.csv", name))
limits <- function(fit) c(fit$ci.lb, fit$ci.ub)

trials <- escalc("RR", ai = ai, n1i = n1i, ci = ci, n2i = n2i, data = read("three_trials"))
three_trials <- list(common = limits(rma(trials, method = "FE")), knha = limits(rma(trials, test = "knha")))

lone <- read("lone_study_level")
lone$row <- seq_len(nrow(lone))
fit <- rma.mv(yi, vcalc(vi, cluster = s, obs = row, rho = 0.5, data = lone), mods = ~ g, random = ~ 1 | s / row, data = lone)
lone_level <- list(se_model = fit$se[2], se = coef_test(fit, "CR2", cluster = lone$s)$SE[2])

arms <- read("three_arms")
control <- arms$SD.C[1]^2 / arms$n.C[1]
own <- arms$SD.T^2 / arms$n.T
se_of <- function(V) rma.mv(arms$mean.T - arms$mean.C, V)$se
three_arms <- list(whole = se_of(diag(own) + control),
                   split = se_of(vcalc(own + 2 * control, cluster = c(1, 1), obs = 1:2, rho = 0.5)))

write_json(list(metafor = format(packageVersion("metafor")), three_trials = three_trials,
                lone_level = lone_level, three_arms = three_arms),
           "tests/data/baseline/cases.json", auto_unbox = TRUE, digits = I(8), pretty = TRUE)
