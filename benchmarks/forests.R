# Times grf on the tables that forests.py wrote. Prints the seconds of each step, and then,
# for many arms, the out-of-bag effects, arm by arm.
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
trees <- as.integer(arguments[2])
threads <- as.integer(arguments[3])
horizon <- as.numeric(arguments[4])
trials <- lapply(arguments[-(1:4)], function(file) {
  table <- read.csv(file)
  list(X = as.matrix(table[-(1:3)]), W = table$treatment, Y = table$time, D = table$event)
})
library(grf)

seconds <- function(work) cat(system.time(work)[["elapsed"]], "")
survival_forest_of <- function(trial, ...) {
  causal_survival_forest(trial$X, trial$Y, trial$W, trial$D, horizon = horizon,
                         num.trees = trees, num.threads = threads, fast.logrank = TRUE, ...)
}
first <- trials[[1]]

if (job == "causal") {
  seconds(causal_forest(first$X, first$Y, first$W, num.trees = trees, num.threads = threads))
} else if (job == "arms") {
  seconds(forest <- multi_arm_causal_forest(first$X, first$Y, factor(first$W), num.trees = trees,
                                            num.threads = threads, seed = 0))
  cat(predict(forest)$predictions)
} else if (job == "survival") {
  seconds(forest <- survival_forest_of(first))
  seconds(predict(forest, first$X, estimate.variance = TRUE, num.threads = threads))
} else {
  seconds({
    forests <- lapply(trials, function(trial) survival_forest_of(trial, W.hat = mean(trial$W)))
    for (i in 1:2) {
      priorities <- predict(forests[[3 - i]], trials[[i]]$X, num.threads = threads)$predictions
      rank_average_treatment_effect(forests[[i]], priorities)
    }
  })
}
