"""Saved models: what a file may hold, its format, and the migrations from released formats."""
