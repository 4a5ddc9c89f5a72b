# A workspace as people save it, with more than its table: Rscript tests/data/sheets/workspace.R
coding <- data.frame(y = c(0.1, 0.2, 0.3), v = 1:3, y = 4:6, check.names = FALSE,
                     row.names = c("Lee 2001", "Kim 2004", "Roy 2009"))
coding$seen <- as.POSIXct("2020-01-02 23:30:00", tz = "America/New_York") + c(0, NA, 1800)
coding$age <- structure(c(30, 998, 41), na_range = c(990, 999), labels = c(refused = 998),
                        class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
coding$doses <- list(1:2, 3, NULL)
coding$sorted <- sort(c(3, 1, 2))
helper <- compiler::cmpfun(function(x) x + 1)
fit <- lm(v ~ sorted, coding)
save(helper, coding, fit, file = "tests/data/sheets/workspace.RData")
