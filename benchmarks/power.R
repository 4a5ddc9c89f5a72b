# Seconds for one simulated meta-analysis in the usual loop. Argument: the number of simulations.
suppressPackageStartupMessages(library(metafor))
simulations <- as.integer(commandArgs(trailingOnly = TRUE)[1])
rejects <- function(k = 10, n = 30, effect = 0.3, tau2 = 0.2) {
  df <- 2 * n - 2
  d <- rnorm(k, rnorm(k, effect, sqrt(tau2)), sqrt(2 / n)) / sqrt(rchisq(k, df) / df)
  g <- d * exp(lgamma(df / 2) - lgamma((df - 1) / 2)) / sqrt(df / 2)
  rma(g, 2 / n + g^2 / (4 * n), method = "REML")$pval < 0.05
}
set.seed(1)
invisible(replicate(20, rejects()))
seconds <- system.time(power <- mean(replicate(simulations, rejects())))[["elapsed"]]
cat(sprintf('{"seconds": %g, "power": %g}\n', seconds / simulations, power))
