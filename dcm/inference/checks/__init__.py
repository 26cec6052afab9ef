"""This package tests the fit of the model, of its items and of Q."""
