# P. Zhan, Z. Yu, F. Li and L. Wang, Using a multi-order cognitive diagnosis model to assess scientific literacy (in
# Chinese). Source: the full text, ChinaXiv 201809.00187.
#
# Its Q and its structure are figures that our copy lacks. Here Q is random, and each of the three traits has three
# attributes. dcm's DINA stands in for the paper's model, so the traits are not estimated.
name: zhan_three_orders
description: The recovery of DINA where nine attributes depend on three traits, and those on one.
replications: 30 # Our copy does not state their number.

design:
  generator: "zhan.py:three_orders"
  n: 1000

estimators:
  dina: {method: bayes}

lead: [aar, par, guess_rmse, slip_rmse]
