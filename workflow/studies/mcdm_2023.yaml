# The simulation study of Liu, Chen, Wang and Jiang (2023), "On the reliability of point estimation of model
# parameters: taking cognitive diagnostic models as an example", Acta Psychologica Sinica. docs/mcdm_2023.md has the
# results, and marks what the paper states apart from what this project decided.
name: mcdm_2023
description: >-
  mCDM's restarts against a single start of EM, under five stopping rules at three tolerances, after Liu, Chen, Wang
  and Jiang (2023). The saturated model is fitted without monotonicity, also to hierarchical data.
seed: 2023
replications: 500

design:
  model: gdina
  structure:
    saturated: {}
    saturated, weak items: {quality: 0.4}   # success from 0.3 to 0.7, not 0.2 to 0.8
    hierarchical: {hierarchy: [[A1, A2], [A2, A3]]}
  q: [k4_j16, k4_j32]
  n: [500, 1000, 4000]

estimators:                 # one trajectory of EM serves all 15 stopping rules
  single:
    method: em
    attributes: saturated
    monotone: false
    accelerate: false
    max_iterations: 50000
    criterion: [dp, ip, ll, rl, comp]
    tolerance: [1.0e-4, 1.0e-6, 1.0e-8]
  mcdm:
    method: mcdm
    attributes: saturated
    monotone: false
    accelerate: false
    max_iterations: 50000
    criterion: [dp, ip, ll, rl, comp]
    tolerance: [1.0e-4, 1.0e-6, 1.0e-8]

baseline: single comp 1e-08
