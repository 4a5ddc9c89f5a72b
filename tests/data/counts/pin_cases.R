# Pins the results that the default rule's tests name. Run it from the repository's root.
suppressPackageStartupMessages({library(metafor); library(jsonlite)})
read <- function(name) read.csv(file.path("tests/data/counts", paste0(name, ".csv")))
ratios <- function(name, ...) rma(measure = "RR", ai = ai, n1i = n1i, ci = ci, n2i = n2i, data = read(name), ...)

peto <- suppressWarnings(rma.peto(ai = ai, n1i = n1i, ci = ci, n2i = n2i, data = read("peto_zero_cells")))
three <- ratios("three_trials")
cases <- list(
  metafor = format(packageVersion("metafor")),
  bcg = c(ratios("bcg", control = list(threshold = 1e-12))$beta),
  no_events_corrected = c(ratios("no_events")$beta),
  three_trials_z = c(three$ci.lb, three$ci.ub),
  peto_zero_cells = c(peto$beta, peto$se),
  prevalence_usual = c(rma(measure = "PLO", xi = xi, ni = ni, data = read("prevalence"), control = list(threshold = 1e-12))$beta))
write_json(cases, "tests/data/counts/cases.json", auto_unbox = TRUE, digits = I(8), pretty = TRUE)
