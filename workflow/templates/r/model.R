# Hours of practice raise the log odds of mastering each of three skills by `slope`. The items follow DINA.
draw <- function(n, slope) {
  q <- rbind(diag(3), diag(3), diag(3), diag(3), 1 - diag(3))
  hours <- rnorm(n)
  profiles <- matrix(rbinom(3 * n, 1, plogis(slope * hours)), n)
  has_all <- sweep(profiles %*% t(q), 2, rowSums(q), "==")
  answers <- matrix(rbinom(length(has_all), 1, 0.15 + 0.7 * has_all), n)
  list(
    responses = answers, q = q, profiles = profiles, model = "dina",
    extra = list(hours = hours), truth = list(slope = rep(slope, 3))
  )
}

# A skill counts as mastered above a share of right answers, and is then regressed on the hours. Put your method here.
subscores <- function(answers, q, hours, cut) {
  mastery <- replace(answers, is.na(answers), 0) %*% q > cut * (!is.na(answers)) %*% q
  slopes <- apply(mastery, 2, function(master) coef(summary(glm(master ~ hours, binomial)))["hours", 1:2])
  list(mastery = mastery, estimates = list(slope = slopes[1, ]), errors = list(slope = slopes[2, ]))
}
