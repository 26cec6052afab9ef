"""This package computes a study's measures from its stored rows. docs/measures.md defines them.

To add a measure, describe it in `catalogue.py`, and then write it in the one place that fits:

    one number from the columns of a stored fit     `_numbers_of_fits` in cell.py
    one number from a fit's decisions and truth     a function in decisions.py
    bias, RMSE and coverage of some parameters      a scale in scales.py, or another source in estimates.py
    anything that needs a further call on the Fit   an `Output` in outputs.py, whose `statistics` become measures
    a comparison of estimators on one data set      `add_rankings` in comparison.py

Means, medians, Monte Carlo SEs, paired differences and the report's tables then follow by themselves.
"""
