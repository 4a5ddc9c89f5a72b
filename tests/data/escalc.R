# Pins metafor's effect sizes: Rscript tests/data/escalc.R (needs metafor 4.8 or later).
suppressMessages({library(metafor); library(jsonlite)})

means <- data.frame(
  m1i = c(5.1, 22.33, 0.02, -3, 100.2, 7), sd1i = c(1.2, 5.72, 0.004, 1, 15, 0),
  n1i = c(20, 4.5, 2, 12, 4200000, 9), m2i = c(4.4, 27.07, 0.01, -5.5, 100, 6),
  sd2i = c(1.9, 2.37, 0.003, 4, 14, 1), n2i = c(35, 4, 2, 11, 9000000, 9))
paired <- data.frame(means[1:5, c("m1i", "m2i", "sd1i", "sd2i")],
                     ni = c(20, 4.5, 3, 12, 4200000), ri = c(0.5, 0, -0.3, 0.95, 0.7))
tables <- data.frame(ai = c(4, 0, 0, 10, 2.5, 1200000, 7), bi = c(119, 20, 15, 0, 8, 3000000, 0),
                     ci = c(11, 5, 0, 12, 4, 900000, 2), di = c(128, 15, 16, 0, 6.5, 3500000, 9))
sized <- with(tables, data.frame(ai, n1i = ai + bi, ci, n2i = ci + di))
rates <- data.frame(x1i = c(9, 0, 0, 2e6), t1i = c(100.5, 40, 3, 9e8),
                    x2i = c(14, 3, 0, 1e6), t2i = c(90, 45, 4, 8e8))
shares <- data.frame(xi = c(3, 0, 12, 2.5, 1e6), ni = c(20, 14, 12, 9, 7e6))
correlations <- data.frame(ri = c(0.3, -0.85, 0, 0.999), ni = c(30, 4, 12.5, 5e6))
groups <- data.frame(n1i = c(20, 4.5, 12, 4e6), n2i = c(35, 4, 12, 3e6))
statistics <- list(di = c(0.5, -1.2, 0, 0.01), ti = c(2.1, -0.4, 0, 30),
                   pi = c(0.04, 0.9, 1e-12, 0.5), fi = c(4.4, 0.1, 0, 900), ri = correlations$ri)

cases <- list()
pin <- function(measure, data, ..., as = measure, settings = list(...)) {
  result <- suppressWarnings(do.call(escalc, c(list(measure = as), data, list(...))))
  cases[[length(cases) + 1]] <<- list(measure = unbox(measure), data = data,
    settings = lapply(settings, unbox), yi = as.vector(result$yi), vi = result$vi)
}
for (measure in c("SMD", "SMDH", "MD", "ROM")) pin(measure, means)
pin("OR", means, as = "D2ORL")
pin("SMCC", paired)
pin("SMCR", paired[names(paired) != "sd2i"])
for (measure in c("COR", "ZCOR")) {
  pin(measure, correlations)
  for (role in c("ti", "pi")) pin(measure, data.frame(statistics[role], ni = correlations$ni))
}
for (role in c("di", "ti", "pi", "ri")) pin("SMD", data.frame(statistics[role], groups))
for (role in c("di", "ti", "pi")) pin("SMCC", data.frame(statistics[role], ni = groups$n1i))
pin("SMD", tables, as = "OR2DL")
counted <- list(OR = tables, RR = tables, RD = tables, PETO = tables, OR = sized, IRR = rates,
                PR = shares, PLO = with(shares, data.frame(xi, mi = ni - xi)))
for (i in seq_along(counted)) {
  measure <- names(counted)[i]
  data <- counted[[i]]
  pin(measure, data)
  pin(measure, data, to = "all", add = 0.25)
  pin(measure, data, to = "if0all")
  pin(measure, data[1, ], to = "if0all")
  pin(measure, data[1, ], to = "none")
  if (!measure %in% c("PR", "PLO")) pin(measure, data, drop00 = TRUE)
}
pin("PETO", tables[c(1, 2, 5, 7), ], add = 0)
pin("PFT", shares)
pin("IRD", rates)
pin("IRD", rates, to = "all", add = 0.25)
pin("IRLN", data.frame(xi = rates$x1i, ti = rates$t1i))
one <- data.frame(mi = means$m2i, sdi = means$sd2i, ni = paired$ni[c(1:5, 1)])
for (measure in c("MN", "SMN")) pin(measure, one)
lines <- sapply(cases, toJSON, digits = I(15), dataframe = "columns", na = "null")
writeLines(c(sprintf('{"metafor": "%s", "cases": [', packageVersion("metafor")),
             paste0(lines, c(rep(",", length(lines) - 1), "")), "]}"), "tests/data/escalc.json")
