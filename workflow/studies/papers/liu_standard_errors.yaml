# Y. Liu, Standard errors and confidence intervals for cognitive diagnostic models: parallel bootstrap methods (in
# Chinese). Source: the full text, ChinaXiv 202201.00088.
#
# Its Q is a figure that our copy lacks, so one random Q with three attributes stands in. The three information matrices
# are compared here, and the paper's two bootstraps are not.
name: liu_standard_errors
description: The coverage of G-DINA's intervals, also where a hierarchy makes some of its parameters needless.
replications: 500

design:
  q: random
  k: 3
  n_items: 30
  truth_seed: 1
  effects: equal_terms
  quality: [0.8, 0.6, 0.4]
  n: [1000, 3000]
  hierarchy: {none: [], divergent: [[A1, A2], [A1, A3]]}

estimators:
  outer product: {method: em, outputs: [{se: {information: outer_product}}]}
  observed: {method: em, outputs: [{se: {information: observed}}]}
  sandwich: {method: em, outputs: [{se: {information: sandwich}}]}

lead: [coverage, se_ratio]
