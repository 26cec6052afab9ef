# A small recovery study. `snakemake` runs it, and docs/studies.md explains every key.
name: quickstart # results go to results/quickstart/
description: Three estimators recover DINA and G-DINA models with 3, 7 and 15 attributes.
seed: 2027
replications: 8

design: # keywords of dcm.simulate; lists are crossed
  model: [dina, gdina]
  q: [k3, k7, k15] # a built-in name or a file
  n: [500, 2000]
  correlation: 0.3

exclude:
  - {q: k15, n: 2000}

estimators: # label: keywords of dcm.fit; each sees the same data sets
  em:
    method: em
    criterion: ip
    tolerance: 1e-4
  mh:
    method: mh
    chains: 1
  emhrm:
    method: emhrm
