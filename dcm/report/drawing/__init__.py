"""This package holds the parts from which all charts are built. Each is a matplotlib figure, made without pyplot."""
