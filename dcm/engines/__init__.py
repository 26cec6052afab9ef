"""The engines go from a model and a sample to likelihoods and posteriors, by exact sums or by sampling.

They know only binary items and binary attributes. There are N persons, J items, K attributes, C = 2^K classes and G
groups. `eta` is the flat array of all items' success probabilities, and `pi` holds the class probabilities.
"""
