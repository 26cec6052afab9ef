"""What a study measures, computed from its stored rows. docs/measures.md has the definitions."""
