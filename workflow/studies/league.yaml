# Every estimator on the same data. Each runs wherever its time and memory allow.
name: league
description: From 30 to 10,000 persons and 3 to 30 attributes, with weak and mixed items, lopsided rates and a partly wrong Q.
seed: 1900
replications: {until: {par: 0.005}, min: 20, max: 1000}
keep_draws: false           # they would take several GB

design:
  q: random
  effects: random
  size:
    K=3: {k: 3, n_items: 15}
    K=5: {k: 5, n_items: 30}
    K=8: {k: 8, n_items: 40}
    K=15: {k: 15, n_items: 75}
    K=30: {k: 30, n_items: 150}
  n: [30, 100, 1000, 10000]
  correlation: 0.5
  case:
    good items: {guess: {low: 0.05, high: 0.2}, slip: {low: 0.05, high: 0.2}}
    weak items: {guess: {low: 0.2, high: 0.35}, slip: {low: 0.2, high: 0.35}}
    mixed items: {guess: {low: 0.05, high: 0.35}, slip: {low: 0.05, high: 0.35}, model: dina+dino+acdm+gdina}
    lopsided rates: {difficulty: {low: -1.5, high: 1.5}}
    wrong Q: {q_errors: 0.02}

exclude:
  - {size: [K=15, K=30], n: 30}

estimators:
  default: {model: gdina}
  em:
    model: gdina
    method: em
    overrides: &few_attributes
      - {where: {size: [K=15, K=30]}, replications: 0}
  search: {model: gdina, method: search}
  mcdm: {model: gdina, method: mcdm, overrides: *few_attributes}
  emhrm: {model: gdina, method: emhrm}
  mh: {model: gdina, method: mh, chains: 1}
  gibbs: {model: gdina, method: gibbs, chains: 1}
  stem: {model: gdina, method: stem}
  vb: {model: gdina, method: vb, overrides: *few_attributes}
  npc: {model: dina, method: npc, overrides: *few_attributes}
  gnpc: {model: gdina, method: gnpc, overrides: *few_attributes}

lead: [par, aar, brier, seconds]
