"""Turn the cells of items into scores: by a key, by the codes that the user states, or as the numbers they are.

One rule holds throughout: a cell is scored only if its own item gives it a meaning. Any other cell is refused.
"""
