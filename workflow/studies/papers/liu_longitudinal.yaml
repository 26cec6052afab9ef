# Y. Liu, Q. Chen, H. Xu and P. Zhan, Longitudinal Hamming distance discrimination: developmental tracking of latent
# attributes (in Chinese). Source: the full text, ChinaXiv 202201.00037, Study 1.
#
# A form has I items: K anchors with one attribute, and new items from all the rows with two or more. The paper fixes
# the anchors' guess and slip at 0.1; here they are drawn like the others. dcm's DINA stands in for its three methods.
name: liu_longitudinal
description: Classification over occasions in small classes, with a new form each time.
replications: 50

design:
  q: random
  identities: 1
  balanced: false
  test:
    K3 I25 T2: {k: 3, anchors: 3, occasions: 2, n_items: 47, composition: [3, 33, 11]}
    K3 I25 T3: {k: 3, anchors: 3, occasions: 3, n_items: 69, composition: [3, 50, 16]}
    K3 I50 T2: {k: 3, anchors: 3, occasions: 2, n_items: 97, composition: [3, 70, 24]}
    K3 I50 T3: {k: 3, anchors: 3, occasions: 3, n_items: 144, composition: [3, 106, 35]}
    K5 I25 T2: {k: 5, anchors: 5, occasions: 2, n_items: 45, composition: [5, 15, 16, 7, 2]}
    K5 I25 T3: {k: 5, anchors: 5, occasions: 3, n_items: 65, composition: [5, 23, 23, 12, 2]}
    K5 I50 T2: {k: 5, anchors: 5, occasions: 2, n_items: 95, composition: [5, 35, 34, 18, 3]}
    K5 I50 T3: {k: 5, anchors: 5, occasions: 3, n_items: 140, composition: [5, 52, 52, 26, 5]}
  n: [25, 50, 100, 300]
  model: dina
  guess: &logit {mean: -2.197, sd: 1, high: -0.01, scale: logit}
  slip: *logit
  guess_slip_correlation: -0.6
  gain: 0.2
  loss: 0.05

estimators:
  dina: {method: bayes}

lead: [par, aar]
