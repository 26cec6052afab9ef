"""This package models each attribute as a continuous skill, of which a person may have any degree.

`skill_model` has the formulas, `calibration` fits the model, and `scoring` applies it to persons. `choice` decides
whether a fit uses this model or binary attributes.

In the shapes of arrays, N counts persons, J columns of answers, K attributes, G groups and D draws from the posterior.
"""
