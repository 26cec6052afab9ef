"""These limits on a problem's size are shared by several packages."""

MAX_EXACT_ATTRIBUTES = 20  # EM and saturated attribute distributions go up to this K
MAX_CONDITIONAL_CELLS = 1 << 24  # persons × classes, where covariates give each person their own
MAX_ENUMERATED_ATTRIBUTES = 16  # simulated truths, exact posteriors and inference list classes up to this K
SMALLEST_GROUP = 5  # persons; the results of a smaller one would give its members away
