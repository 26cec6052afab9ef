name: released
seed: 27
replications: 2
common: [share]

design: {generator: "mine.py:with_guessers", share: [0, 0.1]}

estimators:
  continuous: {latent: continuous, kept: 16, chains: 2, outputs: [accuracy]}
  em: {method: em, outputs: [se]}
  subscores: {function: "mine.py:subscores", cut: 0.6}
