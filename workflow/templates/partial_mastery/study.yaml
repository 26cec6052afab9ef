# yaml-language-server: $schema=study.schema.json
# A model of your own, in which skills are mastered by degrees. Run with `dcm run study.yaml`.
name: partial_mastery # results go to results/partial_mastery/
seed: 1
replications: 20

design: # the other keys go to the generator; lists are crossed
  generator: model.py:draw # its profiles are not binary, so an estimator's `mastery` gets profiles_rmse
  n: [300, 1000]
  correlation: [0, 0.5]

estimators: # each sees the same data sets
  DINA: {method: em, model: dina}
  partial mastery: {function: model.py:on_a_grid, points: 5}

lead: [profiles_rmse, floor_rmse, ceiling_rmse]
