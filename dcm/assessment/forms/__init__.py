"""This package measures items and fixed forms, and assembles forms from a bank."""
