"""Users' own generators, estimators and measures: loading them, running them apart, and noticing edits."""
