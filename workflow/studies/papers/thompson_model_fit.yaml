# W. J. Thompson, An evaluation of methods for assessing model fit for Bayesian diagnostic classification models.
# Source: the manuscript and the code at github.com/wjakethompson/bdcm-simulation.
#
# There each further item has a second attribute with a chance of one half; here half of them do. A DINA item's step is
# drawn like a main effect. M2 is recorded, but not the paper's posterior predictive check or LOO.
name: thompson_model_fit
description: How often M2 rejects the LCDM and DINA, on data from either.
replications: 50

design:
  q: random
  identities: 3
  test:
    2 x 5: {k: 2, n_items: 10, composition: [8, 2]}
    2 x 7: {k: 2, n_items: 14, composition: [10, 4]}
    3 x 5: {k: 3, n_items: 15, composition: [12, 3]}
    3 x 7: {k: 3, n_items: 21, composition: [15, 6]}
  n: [500, 1000]
  intercept: {low: -3, high: 0.6}
  main_effect: {low: 1, high: 5}
  truth:
    lcdm: {model: lcdm, interaction: {low: -5, high: 2}}
    dina: {model: dina}

estimators:
  lcdm: {model: lcdm, method: bayes, outputs: [model_fit]}
  dina: {model: dina, method: bayes, outputs: [model_fit]}

lead: [m2_rejection]
