"""Tests of the model, of its items and of Q."""
