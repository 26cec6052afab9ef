"""Number the predictors of an attribute's logistic regression. Importing this file does not load numba.

The constant comes first, then the person's trait, then the K attributes, and then any covariates.
"""

CONSTANT, TRAIT, FIRST_ATTRIBUTE = range(3)
