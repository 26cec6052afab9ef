"""These limits on a problem's size are shared by several packages."""

MAX_EXACT_ATTRIBUTES = 20  # for EM, and for saturated attributes
MAX_CONDITIONAL_CELLS = 1 << 24  # persons × classes, where covariates give each person their own
MAX_ENUMERATED_ATTRIBUTES = 16  # for all else: simulated truths, exact posteriors, inference and stored results
SMALLEST_GROUP = 5  # persons; the results of a smaller one would give its members away
