"""Stored models: the one schema of their parts, the file that holds them, and the migrations from released formats."""
