name: released
seed: 26
replications: 2

design: {generator: "mine.py:with_guessers", share: [0, 0.1]}

estimators:
  default: {kept: 16, chains: 2, outputs: [se]}
  em: {method: em, outputs: [se]}
  subscores: {function: "mine.py:subscores", cut: 0.6}
