# The study of cores.py in SimDesign with GDINA. Arguments: the folder of Q-matrices, replications, Q's names, sizes.
suppressMessages(library(SimDesign))
arguments <- commandArgs(trailingOnly = TRUE)
names <- strsplit(arguments[3], ",")[[1]]
sizes <- as.integer(strsplit(arguments[4], ",")[[1]])
matrices <- sapply(names, function(name) as.matrix(read.csv(file.path(arguments[1], paste0(name, ".csv")))), simplify = FALSE)

generate <- function(condition, fixed_objects) {
  Q <- fixed_objects[[condition$q]]
  k <- ncol(Q)
  traits <- sqrt(0.3) * rnorm(condition$n) + sqrt(0.7) * matrix(rnorm(condition$n * k), ncol = k)
  profiles <- 1 * (traits >= 0)
  chance <- function(share) 0.2 + 0.6 * if (condition$model == "DINA") share == 1 else share
  answers <- 1 * (runif(condition$n * nrow(Q)) < chance(t(Q %*% t(profiles) / rowSums(Q))))
  eta <- unlist(lapply(rowSums(Q), function(size) chance(rowMeans(GDINA::attributepattern(size)))))
  list(answers = answers, profiles = profiles, eta = eta)
}

analyse <- function(condition, dat, fixed_objects) {
  fit <- GDINA::GDINA(dat$answers, fixed_objects[[condition$q]], condition$model, verbose = 0, control = list(nstarts = 1, Cpp = TRUE))
  right <- GDINA::personparm(fit) == dat$profiles
  c(aar = mean(right), par = mean(rowSums(!right) == 0), error = unname(unlist(GDINA::extract(fit, "catprob.parm")) - dat$eta))
}

summarise <- function(condition, results, fixed_objects) {
  errors <- as.matrix(results[, -(1:2)])
  c(colMeans(results[, 1:2]), item_bias = mean(abs(colMeans(errors))), item_rmse = mean(sqrt(colMeans(errors^2))))
}

library(future)
plan(multicore, workers = 2) # forked workers, which unlike a cluster open no port
summary <- runSimulation(
  createDesign(model = c("DINA", "GDINA"), q = names, n = sizes), as.integer(arguments[2]), generate, analyse, summarise,
  fixed_objects = matrices, parallel = "future", packages = "GDINA", verbose = FALSE, save = FALSE
)
write.csv(as.data.frame(summary)[c("aar", "item_rmse")], "summary.csv")
