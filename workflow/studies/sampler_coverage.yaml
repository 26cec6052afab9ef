# Do the samplers' intervals cover? docs/inference.md has the results.
name: sampler_coverage
description: Coverage of 95% intervals of success probabilities from eMHRM and MH, with EM beside them at K = 5.
seed: 6
replications: 20

design:
  size:
    k5: {q: random, k: 5, n_items: 40, truth_seed: 1}
    k15: {q: k15}
  model: [gdina, dina]
  n: 2000
  correlation: 0.3

estimators:
  em:
    method: em
    outputs: [se]
    overrides:
      - {where: {size: k15}, replications: 0}
  emhrm: {method: emhrm, outputs: [se]}
  mh: {method: mh, chains: 1, outputs: [se]}
