"""Item models, attribute distributions, and the likelihood that joins them.

Nothing is imported here, so that options and simulation can use `item_models` without loading numba.
"""
