# yaml-language-server: $schema=study.schema.json
# Your own estimator beside a standard one. Check with `dcm plan study.yaml`, run with `dcm run study.yaml`.
name: own # results go to results/own/
seed: 1
replications: 20
time_limit: 60 # seconds; a call of your function that takes longer is a failed fit

design: # keywords of dcm.simulate; lists are crossed
  model: dina
  q: k3
  n: [50, 200]
  quality: [0.4, 0.8]

estimators: # each sees the same data sets
  em: {method: em}
  nearest:
    function: estimators.py:nearest_pattern # editing that file reruns these fits, and not those of em
    slip_weight: 1 # other keys go to the function

baseline: em # the report gives paired differences from this one
