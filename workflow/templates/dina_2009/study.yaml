# yaml-language-server: $schema=study.schema.json
# The design of de la Torre (2009), DINA model and parameter estimation: a didactic.
# Check with `dcm plan study.yaml`, run with `dcm run study.yaml`.
name: dina_2009 # results go to results/dina_2009/
seed: 1
replications: 100

design: # all 32 profiles are equally likely
  model: dina
  q: dina_2009_q.csv # each attribute alone twice, then every pair and every triple
  n: 2000
  guess: 0.2
  slip: 0.2

estimators:
  em: {method: em, outputs: [se]}

# tables/guess-slip-means.csv has the bias, empirical SD, mean SE and coverage by the number of attributes.
lead: [guess_bias, guess_rmse, slip_bias, slip_rmse]

report: {exports: [guess-slip-means]} # written as files, besides the main tables
