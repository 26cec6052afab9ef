"""This package computes the standard errors and intervals of the estimates."""
