# yaml-language-server: $schema=study.schema.json
# An R script as an estimator. It needs Rscript on the PATH. Run with `dcm run study.yaml`.
name: with_r # results go to results/with_r/
seed: 1
replications: 10
time_limit: 120 # seconds; a script that takes longer is stopped, and is a failed fit

design: # keywords of dcm.simulate; lists are crossed
  model: dina
  q: k3
  n: [200, 1000]

estimators: # each sees the same data sets
  em: {method: em}
  subscores in R:
    function: r_script.py:run_script
    script: subscores.R # other keys go to the function
    files: [subscores.R] # editing it reruns this estimator's fits

baseline: em
