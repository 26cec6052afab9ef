# yaml-language-server: $schema=study.schema.json
# Which items should the next test have? Check with `dcm plan study.yaml`, run with `dcm run study.yaml`.
name: adaptive # results go to results/adaptive/
seed: 1
replications: 20

design: # the bank and its calibration; lists are crossed
  model: gdina
  q: random
  k: 4
  n_items: 60
  quality: {low: 0.4, high: 0.8}
  n: [100, 1000]

estimators: # they share each calibration, and the 500 new persons who take their tests
  fixed form: {outputs: [{next_test: {rule: fixed, length: 12}}]}
  GDI: {outputs: [{next_test: {rule: gdi, length: 12}}]}
  MPWKL: {outputs: [{next_test: {rule: mpwkl, length: 12}}]}
  random: {outputs: [{next_test: {rule: random, length: 12}}]}
  GDI capped: {outputs: [{next_test: {rule: gdi, length: 12, max_exposure: 0.3}}]}
  GDI until sure: {outputs: [{next_test: {rule: gdi, length: 30, stop: 0.9}}]}

baseline: fixed form # the report gives paired differences from this one
lead: [test_par, test_claimed_par, test_length, test_exposure]
