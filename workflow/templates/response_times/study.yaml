# yaml-language-server: $schema=study.schema.json
# A model of your own: answers and response times, fitted together. Run with `dcm run study.yaml`.
name: response_times # results go to results/response_times/
seed: 1
replications: 20

design: # the other keys go to the generator; lists are crossed
  generator: model.py:draw # its `extra` goes to the estimators, and its `truth` scores their `estimates`
  n: [300, 1000]
  gain: [0, 1] # how much faster, in log time, a master of all skills is than a master of none

common: [gain] # both levels have the same persons and answers, and are compared in pairs

estimators: # each sees the same data sets
  answers only: {method: em}
  joint: {function: model.py:joint}

lead: [par, gain_rmse, gain_coverage, intensity_rmse]
