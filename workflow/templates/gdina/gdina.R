# GDINA lists latent groups and classes in another order than dcm, so they go back with their labels.
fit_gdina <- function(answers, q, model, seed, most = 2000) {
  invisible(loadNamespace("GDINA"))
  control <- list(maxitr = most, randomseed = seed)
  time <- system.time(fit <- GDINA::GDINA(answers, q, model = model, verbose = 0, control = control))
  eta <- coef(fit, "catprob", digits = 10)
  profiles <- apply(GDINA::extract(fit, "attributepattern"), 1, paste, collapse = "")
  list(
    eta = data.frame(item = rep(rownames(q), lengths(eta)), group = unlist(lapply(eta, names)), estimate = unlist(eta)),
    pi = data.frame(profile = profiles, probability = c(GDINA::extract(fit, "posterior.prob"))),
    mastery = unname(as.matrix(GDINA::personparm(fit, "mp", digits = 10))),
    loglik = as.numeric(logLik(fit)),
    n_parameters = GDINA::extract(fit, "npar"),
    iterations = GDINA::extract(fit, "nitr"),
    converged = GDINA::extract(fit, "nitr") < most,
    r_seconds = time[["user.self"]] + time[["sys.self"]]
  )
}
