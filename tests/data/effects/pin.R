# Pins R's values: Rscript tests/data/effects/pin.R (needs metafor 4.8 or later).
suppressMessages({library(metafor); library(jsonlite)})
set.seed(1)

n <- rep(c(5, 9, 25, 60, 400), 8)
five <- t(sapply(seq_along(n), function(i) quantile(10 + 3 * rgamma(n[i], 1 + i %% 8), names = FALSE)))
five <- data.frame(min = five[, 1], q1 = five[, 2], median = five[, 3], q3 = five[, 4],
                   max = five[, 5], n = n)
converted <- function(kept) {
  found <- do.call(conv.fivenum, c(five[c(kept, "median", "n")], test = FALSE))
  tested <- suppressWarnings(do.call(conv.fivenum, c(five[c(kept, "median", "n")], test = TRUE)))
  list(mean = as.vector(found$mean), sd = as.vector(found$sd), skewed = is.na(tested$mean))
}
medians <- list(data = five, "median and range" = converted(c("min", "max")),
                "median and quartiles" = converted(c("q1", "q3")),
                "five-number summary" = converted(c("min", "q1", "q3", "max")))

rows <- data.frame(study = sample(12, 40, TRUE), yi = rnorm(40, 0.3, 0.4),
                   vi = runif(40, 0.01, 0.2), age = runif(40, 10, 60))
merged <- lapply(c("0" = 0, "0.5" = 0.5, "0.9" = 0.9), function(rho)
  data.frame(aggregate(escalc(yi = yi, vi = vi, data = rows), cluster = study, rho = rho)))
averaged <- lapply(c("0" = 0, "0.5" = 0.5, "1" = 1), function(rho)
  data.frame(aggregate(escalc(yi = yi, vi = vi, data = rows), cluster = study, rho = rho,
                       weighted = FALSE, checkpd = FALSE)))

trials <- data.frame(pre_m1i = c(30.6, 23.5, 0.5), pre_sd1i = c(15, 3.1, 0.1), m1i = c(38.5, 26.8, 0.7),
                     sd1i = c(11.6, 4.1, 0.1), n1i = c(20, 50, 9), pre_m2i = c(23.1, 24.9, 0.6),
                     pre_sd2i = c(13.8, 4.1, 0.2), m2i = c(19.7, 25.3, 0.6), sd2i = c(14.8, 3.3, 0.2),
                     n2i = c(20, 42, 9), ri = c(0.47, 0.64, 0.77))
change <- function(measure, g) escalc(
  measure, m1i = trials[[paste0("m", g, "i")]], m2i = trials[[paste0("pre_m", g, "i")]],
  sd1i = trials[[paste0("pre_sd", g, "i")]], sd2i = trials[[paste0("sd", g, "i")]],
  ni = trials[[paste0("n", g, "i")]], ri = trials$ri)
contrast <- function(measure) list(yi = as.vector(change(measure, 1)$yi - change(measure, 2)$yi),
                                   vi = change(measure, 1)$vi + change(measure, 2)$vi)

changes <- lapply(1:2, function(g) change("MC", g))
of_changes <- escalc("SMD", m1i = changes[[1]]$yi, sd1i = sqrt(changes[[1]]$vi * trials$n1i), n1i = trials$n1i,
                     m2i = changes[[2]]$yi, sd2i = sqrt(changes[[2]]$vi * trials$n2i), n2i = trials$n2i)
paired <- lapply(c(SMD = "SMCRP", MD = "MC", ROM = "ROMC", SMCC = "SMCC"), function(measure)
  lapply(with(trials, escalc(measure, m1i = m1i, sd1i = sd1i, m2i = pre_m1i, sd2i = pre_sd1i,
                             ni = n1i, ri = ri)), as.vector))
paired$ti <- paired$MD$yi / sqrt(paired$MD$vi)

hazards <- read.csv("tests/data/effects/hazard_ratio_ci.csv")
wald <- conv.wald(out = HR, ci.lb = Lower.CI, ci.ub = Upper.CI, data = hazards, transf = log)

cases <- read.csv("tests/data/effects/prevalence.csv")
limits <- function(test) t(mapply(function(x, n) test(x, n, conf.level = 0.9)$conf.int, cases$Cases, cases$Total))
angles <- c(-0.1, 0.05, 0.08, 0.2, 0.7, pi / 4, 1.2, 1.49, 1.55, 1.7)

# Trials of participants, as one row an arm. All but the last have further controls.
arm <- data.frame(study = rep(1:4, c(3, 4, 3, 2)), n = c(12, 8, 30, 25, 6, 14, 40, 9, 9, 11, 20, 22),
                  arm = c("drug", "placebo", "waiting", "drug", "waiting", "waiting", "placebo",
                          "waiting", "drug", "placebo", "waiting", "drug"))
people <- lapply(seq_len(nrow(arm)), function(i) rnorm(arm$n[i], 10 + i %% 3, 1 + i %% 2))
arm <- cbind(arm, t(sapply(people, function(x) c(
  mean = mean(x), SD = sd(x), variance = var(x), SE = t.test(x)$stderr, events = sum(x > 11),
  low = t.test(x)$conf.int[1], high = t.test(x)$conf.int[2]))))
against <- function(measure, control) do.call(rbind, lapply(1:4, function(s) {
  x <- unlist(people[arm$study == s & arm$arm == "drug"])
  y <- unlist(people[arm$study == s & arm$arm %in% control[[min(s, length(control))]]])
  if (measure == "RR") escalc(measure, ai = sum(x > 11), n1i = length(x), ci = sum(y > 11), n2i = length(y))
  else escalc(measure, m1i = mean(x), sd1i = sd(x), n1i = length(x), m2i = mean(y), sd2i = sd(y), n2i = length(y))
}))
of_arms <- function(control) lapply(c(SMD = "SMD", MD = "MD", RR = "RR"), function(measure)
  lapply(against(measure, control), as.vector))
arms <- list(data = arm, combine = of_arms(list(c("placebo", "waiting"))),
             prefer = of_arms(list("placebo", "placebo", "placebo", "waiting")))

models <- do.call(rbind, lapply(1:4, function(m) {
  x <- matrix(rnorm(25 * m * m), ncol = m)
  y <- x[, 1] * (m - 2.5) / 3 + rnorm(nrow(x))
  fit <- coef(summary(lm(y ~ x)))[2, ]
  others <- cbind(1, x[, -1])
  data.frame(beta = fit[[1]], se_beta = fit[[2]], ti = fit[[3]], pi = fit[[4]], ni = nrow(x), predictors = m,
             ri = cor(lm.fit(others, y)$residuals, lm.fit(others, x[, 1])$residuals))
}))
partial <- c(list(data = models), lapply(c(COR = "PCOR", ZCOR = "ZPCOR"), function(measure)
  lapply(escalc(measure, ti = models$ti, ni = models$ni, mi = models$predictors), as.vector)))

write_json(list(
  metafor = unbox(as.character(packageVersion("metafor"))), medians = medians,
  aggregate = list(data = rows, merged = merged, averaged = averaged),
  pre_post = list(data = trials, SMD = contrast("SMCR"), MD = contrast("MC"),
                  change = lapply(of_changes, as.vector), paired = paired),
  arms = arms, partial = partial, hazards = list(yi = as.vector(wald$yi), vi = wald$vi),
  exact = list(PLO = limits(binom.test), IRLN = limits(poisson.test)),
  inverse = list(angles = angles, p = transf.ipft.hm(angles, targs = list(ni = cases$Total)))
), "tests/data/effects/pinned.json", digits = I(14), dataframe = "columns")
