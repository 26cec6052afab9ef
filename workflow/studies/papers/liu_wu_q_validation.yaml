# Y. Liu and Q. Wu, An empirical Q-matrix validation method using complete information matrix (in Chinese).
# Source: the full text, ChinaXiv 202207.00131.
#
# The paper does not state the higher-order slope, which is 1.5 here. Its floor of 0.15 on each attribute's effect is
# not imposed. dcm's own validation and the paper's baseline, a cutoff of 0.95, stand in for its five methods.
name: liu_wu_q_validation
description: The recovery of a random Q with errors that spare one identity matrix.
replications: 500

design:
  q: random
  k: 4
  n_items: [16, 32]
  composition: {half single: [2, 1, 1]}
  n: [500, 1000]
  effects: random
  items:
    high: {guess: {low: 0, high: 0.2}, slip: {low: 0, high: 0.2}}
    medium: {guess: {low: 0.1, high: 0.3}, slip: {low: 0.1, high: 0.3}}
    low: {guess: {low: 0.2, high: 0.4}, slip: {low: 0.2, high: 0.4}}
  attributes:
    uniform: {}
    higher order: {higher_order: 1.5, difficulty: [-1.5, -0.5, 0.5, 1.5]}
  q_errors: [0.15, 0.3]
  spared_identities: 1

common: [q_errors]

estimators:
  own rule: {method: em, outputs: [validate_q]}
  cutoff: {method: em, outputs: [{validate_q: {threshold: 0.95}}]}

lead: [q_recovery, q_errors_corrected, q_entries_kept]
