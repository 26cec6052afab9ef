"""A study: its file, its plan, its store of data sets and fits, and the measures computed from them."""
