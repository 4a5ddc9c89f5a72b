# Prints r_folds.json: R's shuffle of the rows, and the ten folds that metacart makes of it.
deal <- function(sampler, seed, k) {
  suppressWarnings(set.seed(seed, sample.kind = c(rejection = "Rejection", rounding = "Rounding")[[sampler]]))
  shuffle <- sample(k)
  random <- cut(seq_len(k), 10, labels = FALSE)[order(shuffle)]
  list(sampler = sampler, seed = seed, k = k, shuffle = shuffle, random = random, fixed = rep_len(1:10, k)[shuffle])
}
cases <- Map(deal, rep(c("rejection", "rounding"), each = 3), c(2018, 2018, 1), c(54, 106, 23))
cat(jsonlite::toJSON(unname(cases), auto_unbox = TRUE), "\n")
