# Do intervals cover, and do the tests of fit, of item models and of DIF keep their level? docs/inference.md has the results.
name: calibration
description: >-
  Coverage of 95% intervals, and rejection rates at 5% of M2, the Wald tests and the DIF test, under the null and under
  a real misfit. The items of the case "additive" follow the A-CDM.
seed: 7
replications: 500

design:
  q: k3
  n: 2000
  correlation: 0.3
  forms:
    complete: {}
    booklets: {booklets: 4, missing: 0.5}
  case:
    additive: {model: gdina}
    dina: {model: dina}
    wrong_q: {model: gdina, q_errors: 0.05, q_error_kind: dropped}
    groups: {model: gdina, groups: 2, impact: 0.4}
    dif: {model: gdina, groups: 2, impact: 0.4, dif: 0.1}

estimators:
  generating:               # the model that made the data
    method: em
    outputs: [se, model_fit]
    overrides:
      - {where: {case: [wrong_q, dif]}, replications: 100}
  saturated:
    method: em
    model: gdina
    outputs: [select_models]
    replications: 0
    overrides:
      - {where: {case: [additive, dina]}, replications: 300}
  dif:
    method: em
    outputs: [dif]
    replications: 0
    overrides:
      - {where: {case: groups}, replications: 200}
      - {where: {case: dif}, replications: 100}
