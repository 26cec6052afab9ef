"""What follows a fit: standard errors, tests of fit, classification and its accuracy, Q validation and DIF."""
