"""Each estimator is a subclass of `base.Estimator` in a file of its own, where `registry` finds it by its name."""
