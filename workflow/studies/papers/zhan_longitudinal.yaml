# P. Zhan (2020), A Markov estimation strategy for longitudinal learning diagnosis: providing timely diagnostic feedback,
# Educational and Psychological Measurement, doi:10.1177/0013164420912318. Source: the full text, ChinaXiv 201911.00003.
#
# Its Qs are a figure that our copy lacks, so they are random here. It does not state the attributes' slope, which is
# 1.5 here. dcm's DINA over all occasions stands in for the paper's four strategies.
name: zhan_longitudinal
description: Classification over occasions, where one growing ability lies behind four attributes.
replications: 50

design:
  generator: "zhan.py:growing_ability"
  n: [200, 400]
  occasions: [2, 3, 4]
  test:
    15 items: {length: 15, anchors: 2}
    30 items: {length: 30, anchors: 4}

estimators:
  dina: {method: bayes}

lead: [aar, par]
