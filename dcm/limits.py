"""Up to which K the 2^K classes are handled one by one."""

MAX_EXACT_ATTRIBUTES = 20  # for EM, and for saturated attributes
MAX_ENUMERATED_ATTRIBUTES = 16  # for all else: simulated truths, exact posteriors, inference and stored results
