# Median seconds for one cross-validated metacart fit. Arguments: file, model, lookahead, repeats.
suppressPackageStartupMessages(library(metacart))
arguments <- commandArgs(trailingOnly = TRUE)
studies <- read.csv(arguments[1], stringsAsFactors = TRUE)
formula <- reformulate(setdiff(names(studies), c("yi", "vi")), "yi")

fit <- function(data, lookahead) suppressWarnings(
  if (arguments[2] == "random") REmrt(formula, data = data, vi = vi, lookahead = lookahead)
  else FEmrt(formula, data = data, vi = vi, lookahead = lookahead, maxdepth = 30)
)

set.seed(1)
for (warm_up in 1:3) invisible(fit(head(studies, 60), FALSE))
times <- replicate(as.integer(arguments[4]), {
  start <- Sys.time()
  fit(studies, as.logical(arguments[3]))
  as.numeric(Sys.time() - start, units = "secs")
})
cat(median(times), "\n")
