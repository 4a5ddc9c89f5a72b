# Prints subgroup_cr2.json: the CR2 of clubSandwich for two subgroups of assink2016.csv, as means of
# study means under the weights of a fixed-effect tree. Run from the repository's root.
suppressPackageStartupMessages({library(metafor); library(clubSandwich)})
data <- read.csv("data/raw/assink2016.csv")
data$w <- 1 / (data$vi * (1 + 0.5 * (ave(data$yi, data$study, FUN = length) - 1)))
robust <- function(rows) {
  weight <- c(tapply(rows$w, rows$study, sum))
  mean <- c(tapply(rows$w * rows$yi, rows$study, sum)) / weight
  test <- coef_test(rma(mean, 1 / weight, method = "FE"), "CR2", cluster = seq_along(mean))
  list(studies = length(mean), estimate = unname(test$beta), se = test$SE, df = test$df_Satt)
}
groups <- split(data, ifelse(data$deltype == "general", "general", "specific"))
cat(jsonlite::toJSON(lapply(groups, robust), auto_unbox = TRUE, digits = NA, pretty = TRUE), "\n")
