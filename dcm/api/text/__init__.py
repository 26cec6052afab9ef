"""A fit in words: its printed summary and its notes."""
