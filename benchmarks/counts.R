# Seconds for one fit, and its estimate. Arguments: a CSV file, the model, repeats.
suppressPackageStartupMessages(library(metafor))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
repeats <- as.integer(arguments[3])
fit <- switch(arguments[2],
  hypergeometric = function() rma.glmm(ai = ai, n1i = n1i, ci = ci, n2i = n2i, data = data, measure = "OR", model = "CM.EL"),
  binomial = function() rma.glmm(xi = ai, ni = n1i, data = data, measure = "PLO"),
  selection = function() selmodel(rma(yi, vi, data = data, method = "ML"), type = "stepfun", steps = 0.025),
  mh = function() rma.mh(ai = ai, n1i = n1i, ci = ci, n2i = n2i, data = data, measure = "OR"))
model <- suppressWarnings(fit())
times <- replicate(repeats, { start <- Sys.time(); suppressWarnings(fit()); as.numeric(Sys.time() - start, units = "secs") })
cat(sprintf('{"seconds": %g, "estimate": %.10g}\n', median(times), c(model$beta)))
