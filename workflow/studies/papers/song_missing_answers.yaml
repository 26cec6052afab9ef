# Z. Song, L. Guo and T. Zheng compare ways of treating missing answers in cognitive diagnosis (in Chinese).
# Source: the full text, ChinaXiv 202111.00025.
#
# Their Qs were illegible in our copy, so these are random ones of the same make. Under MAR they let the rate of gaps
# fall in six steps along a proxy variable; here it falls along a logistic curve. Imputation is left out.
name: song_missing_answers
description: Ignoring missing answers against scoring them as wrong, under three mechanisms.
replications: 100 # Our copy does not state their number.

design:
  q: random
  k: 5
  test:
    15 items: {n_items: 15, composition: [10, 5]}
    30 items: {n_items: 30, composition: [10, 10, 10]}
  n: [200, 400, 1000]
  correlation: 0.5
  effects: random
  items:
    sharp: {guess: {low: 0.05, high: 0.15}, slip: {low: 0.05, high: 0.15}}
    medium: {guess: {low: 0.15, high: 0.25}, slip: {low: 0.15, high: 0.25}}
    blunt: {guess: {low: 0.25, high: 0.35}, slip: {low: 0.25, high: 0.35}}
  missing: [0.1, 0.2, 0.3]
  mechanism:
    MCAR: {missing_by: chance}
    MAR: {missing_by: covariate, covariates: 1, effect: 0}
    MNAR: {missing_by: answer, missing_effect: 0.8}

common: [missing, mechanism]

estimators:
  ignored: {function: "song_missing_answers.py:fit", as_wrong: false}
  as wrong: {function: "song_missing_answers.py:fit", as_wrong: true}

lead: [par, item_rmse]
