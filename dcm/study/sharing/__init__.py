"""This package shares a study: it writes an archive, verifies stored fits, and takes in fits made elsewhere."""
