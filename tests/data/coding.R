# Saves a small table as R itself does: Rscript tests/data/coding.R
coding <- data.frame(
  study = c("N\u00f5mme 01", iconv("\u00c9tude 02", "UTF-8", "latin1"), NA, "Study 04"),
  g = c(0.1, NA, -0.3, 0.4), n = c(10L, 20L, NA, 40L), blind = c(TRUE, FALSE, NA, TRUE),
  drug = factor(c("None", NA, "A", "None")), seen = as.Date("2020-01-02") + 0:3,
  dose = factor(c("high", "low", NA, "mid"), c("low", "mid", "high"), ordered = TRUE))
class(coding) <- c("tbl_df", "tbl", "data.frame")
saveRDS(coding, "tests/data/coding.rds")
notes <- "not a table"
save(coding, notes, file = "tests/data/coding.rda", compress = "xz")
