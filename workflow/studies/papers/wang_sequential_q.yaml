# D. Wang, X. Gao, Y. Cai and D. Tu, A method of Q-matrix validation for polytomous response cognitive diagnosis model
# based on relative fit statistics (in Chinese). Source: the full text, ChinaXiv 201909.00184.
#
# Four of its six kinds of error are here, and may fall on any step. Two illegible entries of Q are read as 0.
# dcm's own validation stands in for the paper's methods.
name: wang_sequential_q
description: The recovery of a Q with a row for each step of partial credit.
replications: 200

design:
  q: wang_sequential_q.csv
  model: [dina, rrum, gdina]
  effects: random
  guess: {low: 0, high: 0.25}
  slip: {low: 0, high: 0.25}
  correlation: 0.5
  n: [500, 1000, 2000]
  errors:
    five added: {q_errors: 0.025, q_error_kind: added}
    five dropped: {q_errors: 0.025, q_error_kind: dropped}
    10%: {q_errors: 0.1}
    20%: {q_errors: 0.2}

common: [errors]

estimators:
  em: {method: em, outputs: [validate_q]}

lead: [q_row_recovery, q_recovery]
