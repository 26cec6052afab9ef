"""A model is a value that holds no person. It has two independent parts.

`items` says how each answer depends on a person's profile of attributes, and `structure` how the profiles are
distributed. Each part brings its own starting values, its own M-step for EM and its own draw for the samplers.
`model.py` puts the two together. To add an item model, see `items/families.py`.
"""
