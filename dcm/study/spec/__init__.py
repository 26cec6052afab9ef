"""The study file, and the plan of conditions and estimators that follows from it."""
