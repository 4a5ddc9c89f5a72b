# Pins metafor's results for the tables of this folder. Run it from the repository's root.
suppressPackageStartupMessages({library(metafor); library(jsonlite)})
read <- function(name) read.csv(file.path("tests/data/counts", paste0(name, ".csv")))
roles <- function(data) as.list(data[intersect(names(data), c("ai", "n1i", "ci", "n2i", "x1i", "t1i", "x2i", "t2i", "xi", "ni", "ti"))])
call <- function(fitter, data, ...) suppressMessages(suppressWarnings(do.call(fitter, c(roles(data), list(...)))))
case <- function(name, measure, method, fit, moderators = character(), ...)
  list(data = name, measure = measure, method = method, moderators = I(moderators),
       estimate = I(c(fit$beta)), se = I(fit$se), values = list(...))

common <- list()
for (name in c("catheters", "rosiglitazone", "bcg", "catheter_days")) {
  for (measure in if (name == "catheter_days") c("IRR", "IRD") else c("OR", "RR", "RD")) {
    fit <- call(rma.mh, read(name), measure = measure)
    common <- c(common, list(case(name, measure, "MH", fit, qe = fit$QE, i2 = fit$I2)))
  }
  if (name != "catheter_days") {
    fit <- call(rma.peto, read(name))
    common <- c(common, list(case(name, "PETO", "FE", fit, qe = fit$QE, i2 = fit$I2)))
  }
}

# The defaults, 7 quadrature points and loose tolerances, are good to two or three digits.
mixed <- function(name, measure, moderators = character(), data = read(name), as = measure) {
  settings <- list(rma.glmm, data, measure = as, nAGQ = 100)
  if (length(moderators)) settings$mods <- model.matrix(reformulate(moderators), data)[, -1, drop = FALSE]
  if (as %in% c("OR", "IRR")) settings$model <- "CM.EL"
  if (as == "OR") settings$control <- list(optimizer = "BFGS", reltol = 1e-12)
  fit <- do.call(call, settings)
  case(name, measure, "GLMM", fit, moderators, tau2 = fit$tau2, i2 = fit$I2, log_likelihood = c(logLik(fit)))
}
as_rates <- function(data) with(data, data.frame(x1i = ai, t1i = n1i, x2i = ci, t2i = n2i))
glmm <- list(
  mixed("catheters", "OR"), mixed("rosiglitazone", "OR"), mixed("catheters", "OR", "year"),
  mixed("catheters", "RR", data = as_rates(read("catheters")), as = "IRR"),
  mixed("catheter_days", "IRR"), mixed("catheter_days", "IRR", "year"),
  mixed("vasospasm", "PLO"), mixed("prevalence", "PLO"), mixed("strokes", "IRLN"), mixed("strokes", "IRLN", "year"))

write_json(list(metafor = format(packageVersion("metafor")), common = common, glmm = glmm),
           "tests/data/counts/pinned.json", auto_unbox = TRUE, digits = I(10), pretty = TRUE)
