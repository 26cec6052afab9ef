"""These engines sum over all classes: the likelihood, EM and variational Bayes."""
