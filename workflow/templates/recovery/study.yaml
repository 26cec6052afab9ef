# yaml-language-server: $schema=study.schema.json
# How well are item parameters and profiles recovered? Check with `dcm plan study.yaml`, run with `dcm run study.yaml`.
name: recovery # results go to results/recovery/
seed: 1
replications: 20 # raise it later; only the new fits will run

design: # keywords of dcm.simulate; lists are crossed
  model: [dina, gdina]
  q: k3 # a built-in name or a file
  n: [500, 2000]
  correlation: 0.3
  items: # a factor of your own, whose named levels set any keywords
    good: {guess: 0.1, slip: 0.1}
    weak: {guess: {low: 0.2, high: 0.3}, slip: {low: 0.2, high: 0.3}}

exclude: # combinations to leave out
  - {model: dina, items: weak}

estimators: # label: keywords of dcm.fit; each sees the same data sets, and fits the generating model
  em: {method: em, outputs: [se]}
  emhrm: {method: emhrm}
