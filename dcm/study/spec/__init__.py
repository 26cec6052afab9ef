"""This package reads a study file, and spells it out as a plan of conditions and estimators."""
