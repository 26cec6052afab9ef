# Y. Gu and G. Xu, Sufficient and necessary conditions for the identifiability of the Q-matrix, Statistica Sinica.
# Source: only the authors' code for their Section 3.1, simulations/Q24_MSE_main.m at github.com/yuqigu/Identify_Q.
#
# They draw 100 sets of parameters, and 200 data sets from each. List more numbers under truth_seed for more sets.
name: gu_xu_identifiability
description: The error of DINA's estimates on a test of four items, which identifies them only generically.
replications: 200

design:
  q: gu_xu_identifiability_q.csv
  model: dina
  guess: {low: 0.1, high: 0.3}
  slip: {low: 0.1, high: 0.3}
  dirichlet: 3
  n: [100, 1000, 10000, 100000]
  truth_seed: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]

estimators:
  em: {method: em, attributes: saturated, starts: 10}

lead: [class_rmse, guess_rmse, slip_rmse]
