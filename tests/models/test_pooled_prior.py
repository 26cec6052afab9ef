import numpy as np
import pytest

from dcm.model.structure.shrinkage import CoefficientPrior, Pooled


def test_the_normal_bound_has_the_priors_slope_and_lies_below_it():
    rng, shapes = np.random.default_rng(0), np.zeros((2, 12))
    shapes[0, :5], shapes[1, 5:10] = rng.uniform(0.5, 2, 5), 1
    prior = CoefficientPrior(12, [Pooled(shapes[0], 0.3), Pooled(shapes[1], 0.1, levelled=False)])
    for p in rng.normal(0.5, 1, (20, 12)):
        value, (means, precisions) = prior.bound(p)
        slopes = [(prior.bound(p + step)[0] - prior.bound(p - step)[0]) / 2e-6 for step in 1e-6 * np.eye(12)]
        assert slopes == pytest.approx(precisions * (means - p), abs=1e-6)
        for other in p + rng.normal(0, 0.7, (10, 12)):
            assert prior.bound(other)[0] >= value - precisions @ ((other - means) ** 2 - (p - means) ** 2) / 2 - 1e-9
