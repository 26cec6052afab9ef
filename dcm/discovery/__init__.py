"""This package learns from the answers what a fit takes as given: Q, the number of attributes, and prerequisites."""
