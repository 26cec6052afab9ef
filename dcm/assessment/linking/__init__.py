"""Linking a new form to earlier calibrations: tests of its anchors, and the errors that it inherits from them."""
