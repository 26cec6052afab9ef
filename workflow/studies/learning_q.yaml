name: learning_q
description: How well Q and K are learnt from the answers alone.
seed: 1601
replications: 50
lead: [learnt_rows, k_recovery, sure_entries_right]

design:
  q: random
  guess: {low: 0.1, high: 0.3}
  slip: {low: 0.1, high: 0.3}
  correlation: 0.3
  model: [dina, gdina, dina+dino+acdm+gdina]
  size:
    K5: {k: 5, n_items: 30, n: 1000}
    K15: {k: 15, n_items: 90, n: 2000}
    K30: {k: 30, n_items: 180, n: 5000}
    K50: {k: 50, n_items: 300, n: 10000, missing: 0.5, booklets: 6}

estimators:
  K given:
    {learn: q, method: emhrm, model: gdina, overrides: &fewer [{where: {size: [K30, K50]}, replications: 10}]}
  K learnt:
    {learn: k, method: emhrm, model: gdina, overrides: [{where: {size: [K30, K50]}, replications: 0}]}
  true Q: {method: emhrm, model: gdina, overrides: *fewer}
