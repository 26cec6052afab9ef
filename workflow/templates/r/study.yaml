# yaml-language-server: $schema=study.schema.json
# A generator and an estimator in R, with a parameter of their own. It needs Rscript on the PATH, and no R package.
name: with_r # results go to results/with_r/
seed: 1
replications: 10
time_limit: 120 # seconds; a call that takes longer is stopped, and is a failed fit

design: # the other keys go to the generator; lists are crossed
  generator: in_r.py:draw
  n: [200, 1000]
  slope: 1

estimators: # each sees the same data sets
  em: {method: em}
  subscores in R:
    function: in_r.py:subscores # editing in_r.py, model.R or a file that it sources reruns these fits
    cut: 0.45 # other keys go to the function

baseline: em
lead: [par, slope_signed_bias, slope_rmse, slope_coverage]
