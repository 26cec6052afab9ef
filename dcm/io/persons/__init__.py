"""Read the columns that describe persons: ids, weights, groups, covariates, occasions and survey designs."""
