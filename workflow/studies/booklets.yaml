# Does the default recover a large assessment in booklets? docs/many-attributes.md has the results.
name: booklets
description: 27 attributes, 163 items and 10,000 persons, each of whom gets half of the items.
seed: 1
replications: 3

design:
  q: random
  k: 27
  n_items: 163
  n: 10000
  correlation: 0.5
  booklets: 10
  missing: 0.5

estimators:
  default: {}
