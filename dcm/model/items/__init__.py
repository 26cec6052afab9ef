"""This package says how the chance of a right answer depends on the attributes that an item needs.

An item that needs n attributes divides persons into 2^n *latent groups*. `eta` is one flat array with the success
probability of every latent group of every item, and an array that is "like eta" has that layout too. Latent groups to
which an item's model gives the same probability form a *pool*. Numbered over all items, the pools are called *cells*.
"""
