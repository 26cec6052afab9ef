"""This package finds what some answers show of a person's profile. Start reading at `interface`."""
