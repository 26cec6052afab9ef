# The design of W. J. Thompson's dissertation, as analyses/simulation.R of github.com/wjakethompson/dissertation has it.
# He fitted the saturated LCDM with Mplus, and five reductions of it that are not repeated here.
#
# His Q has 20 items with one attribute and 10 that are drawn from all rows with one or two; the composition below is
# the mean of that. He turns each 0 of Q into a 1 with a chance of 10% or 20%, which is about 6.5% or 13% of all entries.
#
# His own figures average Fisher's z of the accuracies, and so lie above the plain means.
# At K = 3 they are .850, .845 and .892. The published file has the plain means, which a study's PAR can be set beside.
name: thompson_2018
description: The saturated LCDM on random tests of 30 items, with log-linear classes and an overspecified Q.
seed: 2018
replications: 100

design:
  q: random
  n_items: 30
  identities: 0
  balanced: false
  test:
    K3: {k: 3, composition: [25, 5]}
    K4: {k: 4, composition: [24, 6]}
  n: [500, 1000, 5000]
  model: lcdm
  intercept: {low: -3, high: 3}
  main_effect: {low: 0, high: 5}
  interaction: {low: -5, high: 2} # This is truncated at minus the smaller main effect.
  loglinear_main: {mean: 0, sd: 2}
  loglinear_interaction: {mean: 0, sd: 2}
  loglinear_order: 4
  q_errors: [0, 0.065, 0.13]
  q_error_kind: added

common: [q_errors]

estimators:
  em: {method: em, attributes: saturated}
  default: {}

lead: [par, aar]

published:
  file: thompson_2018_published.csv
  credit: >-
    W. J. Thompson's dissertation, from data/sim-allreps.rds of github.com/wjakethompson/dissertation. The figures
    cover the 64 to 87 of 100 fits that converged.
