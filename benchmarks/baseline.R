# Seconds for one REML meta-regression. Arguments: a CSV file, repeats, the moderators.
suppressPackageStartupMessages(library(metafor))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE)
repeats <- as.integer(arguments[2])
fit <- function(rows) rma(yi, vi, mods = reformulate(arguments[-(1:2)]), data = rows, test = "knha")
for (warming in 1:3) fit(head(data, 120))
seconds <- system.time(for (i in seq_len(repeats)) model <- fit(data))[["elapsed"]] / repeats
cat(sprintf('{"seconds": %g, "tau2": %.10g}\n', seconds, model$tau2))
