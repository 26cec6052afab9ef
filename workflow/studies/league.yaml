# Every estimator on the same data. Those that list all classes stop at K = 8. docs/choosing.md has the results.
name: league
description: From 30 to 10,000 persons and 3 to 30 attributes, with weak and mixed items, lopsided rates and a partly wrong Q.
seed: 1900
replications: {until: {par: 0.005}, min: 8, max: 1000}
keep_draws: false           # they would take several GB

design:
  q: random
  effects: random
  truth_seed: 19
  size:
    K=3, N=30: {k: 3, n_items: 15, n: 30}
    K=5, N=100: {k: 5, n_items: 30, n: 100}
    K=5, N=10000: {k: 5, n_items: 30, n: 10000}
    K=8, N=500: {k: 8, n_items: 40, n: 500}
    K=15, N=1000: {k: 15, n_items: 75, n: 1000}
    K=30, N=3000: {k: 30, n_items: 150, n: 3000}
  correlation: 0.5
  case:
    good items: {guess: {low: 0.05, high: 0.2}, slip: {low: 0.05, high: 0.2}}
    weak items: {guess: {low: 0.2, high: 0.35}, slip: {low: 0.2, high: 0.35}}
    mixed items: {guess: {low: 0.05, high: 0.35}, slip: {low: 0.05, high: 0.35}, model: dina+dino+acdm+gdina}
    lopsided rates: {difficulty: {low: -1.5, high: 1.5}}
    wrong Q: {q_errors: 0.02}

exclude: # the costliest sizes get fewer cases
  - {size: "K=3, N=30", case: [good items, weak items, wrong Q]}
  - {size: "K=5, N=100", case: lopsided rates}
  - {size: "K=30, N=3000", case: [good items, weak items]}

estimators:
  default: {model: gdina}
  em:
    model: gdina
    method: em
    overrides: &few_attributes
      - {where: {size: ["K=15, N=1000", "K=30, N=3000"]}, replications: 0}
  search: {model: gdina, method: search}
  mcdm: {model: gdina, method: mcdm, overrides: *few_attributes}
  emhrm: {model: gdina, method: emhrm}
  mh: {model: gdina, method: mh, chains: 1, burn_in: 500, kept: 1000}
  gibbs: {model: gdina, method: gibbs, chains: 1, burn_in: 500, kept: 1000}
  stem: {model: gdina, method: stem}
  vb: {model: gdina, method: vb, overrides: *few_attributes}
  npc: {model: dina, method: npc, overrides: *few_attributes}
  gnpc: {model: gdina, method: gnpc, overrides: *few_attributes}

lead: [par, aar, brier, seconds]
