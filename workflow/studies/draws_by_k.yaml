# How M, the draws that an eMHRM iteration averages, interacts with K: the question that Liu (2022) leaves open.
# docs/many-attributes.md has the results.
name: draws_by_k
description: eMHRM with 1, 2 and 8 draws an iteration, and with one draw and stages twice as long.
seed: 617
replications: 20

design:
  size:
    K=3: {q: k3}
    K=7: {q: k7}
    K=15: {q: k15}
  n: [500, 2000]
  correlation: 0.3

estimators:
  M=1: {method: emhrm, attributes: saturated, draws: 1}
  M=2: {method: emhrm, attributes: saturated, draws: 2}
  M=8: {method: emhrm, attributes: saturated, draws: 8}
  M=1 longer: {method: emhrm, attributes: saturated, draws: 1, burn_in: 400, kept: 400}
