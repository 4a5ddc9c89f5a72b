# Pins subgroups, curves, predictions and clusters. Run it from the repository's root.
suppressPackageStartupMessages({library(metafor); library(clubSandwich); library(jsonlite)})

tight <- list(threshold = 1e-12, tol = 1e-12, maxiter = 10000)
means <- function(p) list(estimate = p$pred, se = p$se, ci_low = p$ci.lb, ci_high = p$ci.ub,
                          prediction_low = p$pi.lb, prediction_high = p$pi.ub)
field <- function(items, name) unname(sapply(items, function(item) c(item[[name]])))
data <- read.csv("tests/data/baseline/independent.csv")
fit <- function(mods = ~ 1, rows = data, ...) suppressWarnings(rma(yi, vi, mods = mods, data = rows, control = tight, ...))

# The variances are inflated so that the ad hoc correction differs from Knapp and Hartung's.
wide <- transform(data, vi = 9 * vi)
adhoc <- lapply(list(data, wide), function(rows) with(fit(~ year + species, rows, test = "adhoc"),
  list(se = se, p = pval, ci_low = ci.lb, qm = QM, qm_p = QMp)))

common <- fit(~ species, test = "knha", level = 90)
own <- lapply(split(data, data$species), function(rows) fit(rows = rows, test = "z"))
between <- rma(field(own, "beta"), sei = field(own, "se"), method = "FE")
levels <- list(
  common = means(predict(common, rbind(c(0, 0), diag(2)))),
  common_test = list(statistic = common$QM, p = common$QMp),
  common_tau2 = unname(confint(common, control = list(tol = 1e-12))$random[1, 2:3]),
  separate = list(k = field(own, "k"), estimate = field(own, "beta"), se = field(own, "se"), ci_low = field(own, "ci.lb"),
                  tau2 = field(own, "tau2"), i2 = field(own, "I2"), qe = field(own, "QE"), qe_p = field(own, "QEp")),
  separate_test = list(statistic = between$QE, p = between$QEp))

doses <- seq(min(data$dose, na.rm = TRUE), max(data$dose, na.rm = TRUE), length.out = 5)
parabola <- fit(~ dose + I(dose^2), test = "knha")
curves <- list(line = means(predict(fit(~ dose, test = "knha"), doses)), parabola = means(predict(parabola, cbind(doses, doses^2))),
               coefficients = c(parabola$beta), p = parabola$QMp)

full <- fit(~ year + blind + species, test = "knha")
shrunken <- blup(full)
inflation <- function(columns) unlist(vif(full, btt = columns)[c("gvif", "vifs")])[[1]]
regression <- list(
  predicted = means(predict(full, rbind(c(2000, 1, 0, 1), c(2030, 0, 0, 0)))),
  blup = list(estimate = shrunken$pred, se = shrunken$se, ci_low = shrunken$pi.lb, ci_high = shrunken$pi.ub),
  vif = sapply(2:5, inflation), moderator_vif = sapply(list(2, 3, 4:5), inflation))

redundant <- fit(~ species + kind + year, transform(data, kind = ifelse(species == "vole", "wild", ifelse(blind == "yes", "b", "a"))), test = "knha")
collinear <- list(estimate = c(redundant$beta), se = redundant$se, tau2 = redundant$tau2)

in_labs <- function(rows) transform(rows, lab = study %/% 3, yi = yi + 0.4 * sin(2 * (study %/% 3)), row = seq_along(yi))
clustered <- function(name, terms, method, rho, random) {
  rows <- in_labs(read.csv(sprintf("tests/data/baseline/%s.csv", name)))
  V <- outer(sqrt(rows$vi), sqrt(rows$vi)) * outer(rows$study, rows$study, "==") * rho
  diag(V) <- rows$vi
  model <- rma.mv(yi, V, mods = reformulate(c("1", terms)), random = random, data = rows, method = method,
                  control = list(optimizer = "BFGS", reltol = 1e-14, maxit = 2000))
  robust <- vcovCR(model, cluster = rows$lab, type = "CR2")
  tests <- coef_test(model, robust)
  names <- c("tau2_cluster", "tau2_between", "tau2_within")[seq_along(model$sigma2)]
  values <- c(setNames(as.list(model$sigma2), names), list(qe = model$QE, log_likelihood = c(logLik(model)), aic = AIC(model)))
  case <- list(data = name, terms = I(terms), settings = list(method = method, rho = rho))
  if (length(terms)) {
    joint <- Wald_test(model, constrain_zero(2:model$p), robust)
    values <- c(values, list(qm = joint$Fstat, qm_df2 = joint$df_denom))
  } else {
    for (at in seq_along(names))
      values[paste0(names[at], c("_low", "_high"))] <- confint(model, sigma2 = at, control = list(tol = 1e-9))$random[1, 2:3]
    effects <- ranef(model)
    labs <- sub("/.*", "", rownames(effects[[2]]))
    blups <- c(model$beta) + effects[[2]]$intrcpt + effects[[1]][labs, "intrcpt"]
    case$blup <- blups[order(as.integer(sub(".*/", "", rownames(effects[[2]]))))]
    case$weights <- unname(weights(model, type = "rowsum"))
  }
  c(case, list(values = values, coefficients = lapply(list(estimate = c(model$beta), se_model = model$se, se = tests$SE, df = tests$df_Satt), I)))
}
clusters <- list(
  clustered("nested", character(), "REML", 0.5, ~ 1 | lab / study / row),
  clustered("nested", c("dose", "species"), "REML", 0.3, ~ 1 | lab / study / row),
  clustered("nested", "year", "ML", 0.5, ~ 1 | lab / study / row),
  clustered("independent", character(), "REML", 0.5, ~ 1 | lab / study),
  clustered("independent", c("year", "species"), "REML", 0.5, ~ 1 | lab / study))

versions <- sapply(c("metafor", "clubSandwich"), function(name) format(packageVersion(name)), simplify = FALSE)
write_json(list(versions = versions, adhoc = adhoc, levels = levels, curves = curves, regression = regression,
                collinear = collinear, clusters = clusters),
           "tests/data/baseline/subgroups.json", auto_unbox = TRUE, digits = I(10), pretty = TRUE)
