# yaml-language-server: $schema=study.schema.json
# R's GDINA package as the baseline. It needs Rscript on the PATH, and GDINA. Run with `dcm run study.yaml`.
name: with_gdina # results go to results/with_gdina/
seed: 1
replications: 10
time_limit: 600 # seconds; a script that takes longer is stopped, and is a failed fit

design: # keywords of dcm.simulate; lists are crossed
  model: gdina
  effects: random # main effects and interactions of unequal size
  truth_seed: 1
  q: k3
  n: [500, 2000]

estimators: # each sees the same data sets
  GDINA:
    function: r_gdina.py:gdina # editing this file or gdina.R reruns its fits
    model: GDINA # other keys go to the function
  em: {method: em, attributes: saturated, monotone: false}

baseline: GDINA # its time includes starting R; `r_seconds` is that of the fit alone
