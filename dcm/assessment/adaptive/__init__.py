"""This package gives adaptive tests, to one person at a time or to stored answers."""
