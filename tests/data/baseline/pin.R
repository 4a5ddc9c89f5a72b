# Pins metafor's and clubSandwich's results. Run it from the repository's root.
suppressPackageStartupMessages({library(metafor); library(clubSandwich); library(jsonlite)})

paths <- c(independent = "tests/data/baseline/independent.csv", nested = "tests/data/baseline/nested.csv",
           tutorial = "tests/data/tutorial_random.csv", assink = "data/raw/assink2016.csv")
sets <- lapply(paths, read.csv)
# The default tolerances stop near 1e-5, which is the agreement that the tests ask for.
tight <- list(threshold = 1e-12, tol = 1e-12, maxiter = 10000)
formula_of <- function(terms) reformulate(c("1", terms))
statistics <- function(fit) setNames(as.list(fitstats(fit)[, 1]), c("log_likelihood", "deviance", "aic", "bic", "aicc"))
univariate <- function(data, terms, method, test)
  suppressWarnings(rma(yi, vi, mods = formula_of(terms), data = data, method = method, test = test, control = tight))

independent_case <- function(set, terms, method, test) {
  fit <- univariate(sets[[set]], terms, method, test)
  values <- c(list(k = fit$k, tau2 = fit$tau2, i2 = fit$I2, h2 = fit$H2, qe = fit$QE, qe_p = fit$QEp), statistics(fit))
  if (length(terms)) values <- c(values, list(qm = fit$QM, qm_p = fit$QMp))
  if (method != "FE") {
    bounds <- confint(fit, control = list(tol = 1e-12))$random[1, ]
    values <- c(values, list(tau2_se = fit$se.tau2, tau2_low = bounds[[2]], tau2_high = bounds[[3]]))
    values <- c(values, if (length(terms)) list(r2 = fit$R2) else
      list(prediction_low = predict(fit)$pi.lb, prediction_high = predict(fit)$pi.ub))
  }
  list(data = paths[[set]], terms = I(terms), settings = list(method = method, test = test), values = values,
       coefficients = lapply(list(estimate = c(fit$beta), se = fit$se, p = fit$pval, ci_low = fit$ci.lb, ci_high = fit$ci.ub), I))
}

multilevel <- function(data, terms, method, rho, random = ~ 1 | study / row, ...) {
  data$row <- seq_len(nrow(data))
  V <- outer(sqrt(data$vi), sqrt(data$vi)) * outer(data$study, data$study, "==") * rho
  diag(V) <- data$vi
  if (method == "FE") return(rma.mv(yi, V, mods = formula_of(terms), data = data, method = "FE"))
  rma.mv(yi, V, mods = formula_of(terms), random = random, data = data, method = method,
         control = list(optimizer = "BFGS", reltol = 1e-14, maxit = 2000), ...)
}

nested_case <- function(set, terms, method, rho) {
  data <- sets[[set]]
  fit <- multilevel(data, terms, method, rho)
  robust <- vcovCR(fit, cluster = data$study, type = "CR2")
  tests <- coef_test(fit, robust)
  bounds <- conf_int(fit, robust)
  values <- c(list(qe = fit$QE, qe_p = fit$QEp), statistics(fit))
  if (method != "FE") values <- c(values, list(tau2_between = fit$sigma2[1], tau2_within = fit$sigma2[2]))
  if (length(terms)) {
    joint <- Wald_test(fit, constrain_zero(2:fit$p), robust)
    values <- c(values, list(qm = joint$Fstat, qm_df2 = joint$df_denom, qm_p = joint$p_val))
  }
  list(data = paths[[set]], terms = I(terms), settings = list(method = method, rho = rho, study = "study"), values = values,
       coefficients = lapply(list(estimate = c(fit$beta), se_model = fit$se, se = tests$SE, df = tests$df_Satt,
                                  p = tests$p_Satt, ci_low = bounds$CI_L, ci_high = bounds$CI_U), I))
}

fits <- list()
main <- c("dose", "year", "blind", "species")
for (method in c("FE", "DL", "HE", "HS", "SJ", "PM", "ML", "REML"))
  fits <- c(fits, list(independent_case("tutorial", character(), method, "knha"), independent_case("independent", character(), method, "z"),
                       independent_case("independent", main, method, if (method %in% c("FE", "DL")) "z" else "knha")))
fits <- c(fits, list(
  independent_case("independent", c("dose", "species", "dose:species"), "REML", "knha"),
  nested_case("assink", character(), "REML", 0), nested_case("assink", character(), "REML", 0.5),
  nested_case("assink", c("pubstatus", "year", "deltype"), "REML", 0.5), nested_case("assink", "year", "ML", 0.8),
  nested_case("nested", main, "REML", 0.5), nested_case("nested", "species", "FE", 0.3),
  nested_case("nested", c("dose", "site"), "REML", 0.2)))

data <- sets$independent
full <- univariate(data, main, "REML", "knha")
alone <- lapply(main, function(term) univariate(data, term, "REML", "knha"))
adjusted <- lapply(list(2, 3, 4, 5:6), function(columns) anova(full, btt = columns))
field <- function(items, name) sapply(items, `[[`, name)
tests <- list(alone_k = field(alone, "k"), alone_statistic = field(alone, "QM"), alone_r2 = field(alone, "R2"),
              alone_p = field(alone, "QMp"), alone_p_holm = p.adjust(field(alone, "QMp"), "holm"),
              adjusted_statistic = field(adjusted, "QM"), adjusted_p = field(adjusted, "QMp"),
              adjusted_p_holm = p.adjust(field(adjusted, "QMp"), "holm"))

diagnostics <- function(set, method, test) {
  data <- sets[[set]]
  fit <- univariate(data, character(), method, test)
  left <- leave1out(fit)
  measures <- influence(fit)
  asymmetry <- regtest(fit)
  filled <- trimfill(fit)
  refit <- univariate(data.frame(yi = c(filled$yi), vi = filled$vi), character(), method, test)
  list(data = paths[[set]], settings = list(method = method, test = test),
       influence = list(estimate = left$estimate, se = left$se, ci_low = left$ci.lb, ci_high = left$ci.ub, qe = left$Q, i2 = left$I2,
                        tau2 = measures$inf$tau2.del, weight = measures$inf$weight, residual = measures$inf$rstudent,
                        dffits = measures$inf$dffits, cooks_distance = measures$inf$cook.d,
                        covariance_ratio = measures$inf$cov.r, influential = measures$is.infl),
       egger = list(statistic = asymmetry$zval, p = asymmetry$pval, limit = asymmetry$est, limit_low = asymmetry$ci.lb),
       side = filled$side, trim_fill = list(filled = filled$k0, estimate = c(refit$beta), se = refit$se, tau2 = refit$tau2))
}

assink <- sets$assink
fit <- multilevel(assink, character(), "REML", 0.5)
left <- lapply(unique(assink$study), function(id) multilevel(assink[assink$study != id, ], character(), "REML", 0.5))
# Compound symmetry is the same model, with the total variance as a parameter.
total <- confint(multilevel(assink, character(), "REML", 0.5, ~ factor(row) | study, struct = "CS"), tau2 = 1, control = list(tol = 1e-9))
means <- aggregate(escalc(yi = yi, vi = vi, data = assink), cluster = study, rho = 0.5)
sized <- transform(sets$nested, size = sqrt(1 / n1 + 1 / n2))
egger <- coef_test(multilevel(sized, "size", "REML", 0.5), "CR2", cluster = sized$study)
nested <- list(tau2_interval = unname(total$random[1, 2:3]), means = means$yi, mean_variances = means$vi,
               influence = list(estimate = sapply(left, coef), tau2 = sapply(left, function(one) sum(one$sigma2)),
                                cooks_distance = unname(cooks.distance(fit, cluster = assink$study))),
               egger = list(slope = egger$beta[2], se = egger$SE[2], df = egger$df_Satt[2], p = egger$p_Satt[2]))

pinned <- list(versions = sapply(c("metafor", "clubSandwich"), function(name) format(packageVersion(name)), simplify = FALSE),
               fits = fits, tests = tests, nested = nested,
               diagnostics = list(diagnostics("independent", "REML", "knha"), diagnostics("independent", "FE", "z"), diagnostics("tutorial", "DL", "z")))
write_json(pinned, "tests/data/baseline/pinned.json", auto_unbox = TRUE, digits = I(10), pretty = TRUE)
