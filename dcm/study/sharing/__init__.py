"""Shares a study with others: it writes an archive, verifies stored fits, and takes in fits made elsewhere."""
