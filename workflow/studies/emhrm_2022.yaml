# The simulation study of Liu (2022). docs/emhrm_2022.md has the results, and marks what the paper states apart from
# what this project decided.
name: emhrm_2022
description: >-
  EM, MH and eMHRM on tests of 40 items with 3, 7 and 15 attributes, after Liu (2022). The Q-matrices are
  reconstructions, since the paper's were not available.
seed: 2022
replications: 100

design:
  model: [dina, gdina]
  q: [k3, k7, k15]
  n: [500, 2000, 10000]
  correlation: [0, 0.3, 0.7]

estimators:                 # all monotone, as in the paper
  em:
    method: em
    attributes: saturated
    accelerate: false
    criterion: ip
    tolerance: 1.0e-4
    max_iterations: 2000
    overrides:
      - {where: {q: k15}, replications: 30}
  mh: {method: mh, attributes: saturated, chains: 1}
  emhrm: {method: emhrm, attributes: saturated}

published:
  file: emhrm_2022_published.csv
  credit: >-
    Liu, C.-W. (2022). Efficient Metropolis-Hastings Robbins-Monro algorithm for high-dimensional diagnostic
    classification models. Applied Psychological Measurement. doi:10.1177/01466216221123981.
    Its times are from a 4 GHz AMD 3970X.
