"""This package finds users' own generators, estimators and measures, runs them apart, and notices their edits."""
