"""Standard errors and intervals of the estimates."""
