"""This package analyses a fit: its standard errors, tests of fit, classification, Q validation and DIF."""
