# Prints the published values of tests/models/test_pinned.py, as metafor makes them.
# Run it from the repository's root.
suppressPackageStartupMessages(library(metafor))
show <- function(title, ...) { cat("\n", title, "\n", sep = ""); print(round(c(...), 4)) }
pooled <- function(fit) c(estimate = c(fit$beta), se = fit$se, low = fit$ci.lb, high = fit$ci.ub, i2 = fit$I2, h2 = fit$H2,
                          qe = fit$QE, log_likelihood = c(logLik(fit)), aic = AIC(fit), bic = BIC(fit))

show("Gambarota 2023, fixed", pooled(rma(yi, vi, data = read.csv("tests/data/tutorial_fixed.csv"), method = "FE")))
fit <- rma(yi, vi, data = read.csv("tests/data/tutorial_random.csv"))
show("Gambarota 2023, random", pooled(fit), tau2 = fit$tau2, tau2_se = fit$se.tau2)

data <- read.csv("data/raw/assink2016.csv")
data$row <- seq_len(nrow(data))
fit <- rma.mv(yi, vi, random = ~ 1 | study / row, data = data)
show("Assink and Wibbelink 2016", estimate = c(fit$beta), se = fit$se, tau2 = fit$sigma2)

data <- subset(read.csv("data/raw/bourassa1996.csv"), sex == "combined")
data <- escalc("OR", ai = lh.le, bi = lh.re, ci = rh.le, di = rh.re, data = data, add = 0.5, to = "all")
fit <- rma(yi, vi, mods = ~ selection + investigator + hand_assess + eye_assess, data = data, method = "DL")
show("Bourassa 1996", tau2 = fit$tau2, qe = fit$QE, qm = fit$QM, qe_df = fit$k - fit$p, qm_df = fit$m, r2 = fit$R2,
     coef(fit)[-1][fit$pval[-1] < 0.05])
