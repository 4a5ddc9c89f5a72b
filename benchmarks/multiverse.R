# Seconds for each specification of a three-level model. Arguments: the sheet, the specifications.
suppressPackageStartupMessages(library(metafor))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
chosen <- read.csv(arguments[2])
fit <- function(at) {
  rows <- data[data$quality != chosen$quality[at] & data$year != chosen$year[at], ]
  rows$id <- seq_len(nrow(rows))
  V <- vcalc(vi, cluster = study, obs = id, rho = chosen$rho[at], data = rows)
  coef(rma.mv(yi, V, random = ~ 1 | study / id, data = rows, sparse = TRUE))[[1]]
}
invisible(fit(1))
seconds <- system.time(estimates <- sapply(seq_len(nrow(chosen)), fit))[["elapsed"]] / nrow(chosen)
cat(sprintf('{"seconds": %g, "estimates": [%s]}\n', seconds, toString(sprintf("%.10g", estimates))))
