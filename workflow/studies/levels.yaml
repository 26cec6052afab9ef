# Do the tests keep their level where that is hard? docs/inference.md has the results.
name: levels
description: >-
  Rejection rates at 5% of true hypotheses under routing, omissions and weights, in thin latent groups, with nearly
  flawless items, and between attribute distributions. The default's tests are those of the method search.
seed: 11
replications: 200

design:
  generator: levels.py:hard_sample
  case:
    complete: {n: 1000}
    small: {n: 300}
    weights: {n: 1000, weighted: true}
    routed: {n: 1000, missing: routed}
    unreached: {n: 1000, missing: unreached}
    flawless: {n: 500, noise: [0.01, 0.06], groups: 2}
    pairwise: {n: 500, chain: true}

estimators:
  em: &tests
    function: levels.py:p_values
    method: em
    overrides:
      - {where: {case: pairwise}, ratio: true}
  search: {<<: *tests, method: search}
