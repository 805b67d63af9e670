# Times grf's RATE on the table that rate.py wrote. Prints seconds, estimate and standard error.
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[2])
columns <- matrix(readBin(arguments[1], "double", 2 * n), n)
library(grf)
seconds <- system.time(
  result <- rank_average_treatment_effect.fit(columns[, 1], columns[, 2], q = (1:20) / 20, R = 200)
)[["elapsed"]]
cat(seconds, format(result$estimate, digits = 15), result$std.err)
