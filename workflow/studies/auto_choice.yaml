# The evidence for what method: auto and attributes: auto choose. docs/many-attributes.md has the results.
name: auto_choice
description: Saturated against pairwise attributes, and EM against eMHRM, from 0.3 to 190 persons a class.
seed: 616
replications: 10

design:
  q: random
  n_items: 40
  k: [4, 6, 8, 10]
  n: [300, 1000, 3000]
  structure:
    correlation 0.5: {correlation: 0.5}
    hierarchy: {correlation: 0.3, hierarchy: [[A1, A2], [A2, A3], [A1, A4]]}    # not told to the estimators

estimators:
  em saturated: {method: em, attributes: saturated, tolerance: 1.0e-4}
  em pairwise: {method: em, attributes: pairwise, tolerance: 1.0e-4}
  emhrm saturated: {method: emhrm, attributes: saturated}
  emhrm pairwise: {method: emhrm, attributes: pairwise}
