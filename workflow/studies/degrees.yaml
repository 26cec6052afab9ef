# Eight truths, from binary attributes to one continuous ability: do the claims of the default hold on all of them?
# Under continuous skills, calls are judged against a cut at the fit's own mastery rate.
name: degrees
description: Claimed and true accuracy of the default and of the binary model, where skills are a matter of degree.
seed: 2801
replications: 30

design:
  q: random
  test:
    K4: {k: 4, n_items: 32, composition: [23, 9], difficulty: [-0.4, -0.133, 0.133, 0.4]}
    K15:
      k: 15
      n_items: 120
      composition: [75, 45]
      difficulty: [-0.4, -0.343, -0.286, -0.229, -0.171, -0.114, -0.057, 0, 0.057, 0.114, 0.171, 0.229, 0.286, 0.343, 0.4]
  n: [150, 1000]
  truth:
    binary: &binary
      correlation: 0.6
      guess: {low: 0.1, high: 0.25}
      slip: {low: 0.1, high: 0.25}
      exponent: 2
    2pl: &logistic
      latent: continuous
      correlation: 0.6
      slope: {low: 1.2, high: 2.2}
      location: {mean: 0, sd: 0.8}
    3pl: {<<: *logistic, guess: 0.2}
    product: {<<: *logistic, form: product}
    partial: {<<: *binary, latent: continuous, form: partial, slope: 3}
    one ability: {<<: *logistic, correlation: 1}
    binary + ability: {<<: *binary, ability: 0.8}
    testlets: {<<: *binary, testlet_effect: 1.2}

estimators:
  default: {outputs: [accuracy]}
  binary: {latent: binary, outputs: [accuracy]}
