import itertools

import numpy as np
from scipy.special import ndtr

from dcm.data import read_q


def draw(seed, n, correlation):
    """Each skill is mastered to a degree from 0 to 1, and an item works with the product of its skills' degrees."""
    q, rng = read_q("k3"), np.random.default_rng(seed)
    degrees = ndtr(rng.multivariate_normal(np.zeros(3), correlation + (1 - correlation) * np.eye(3), n))
    floor, ceiling = rng.uniform(0.05, 0.2, q.n_items), rng.uniform(0.8, 0.95, q.n_items)
    chance = floor + (ceiling - floor) * np.prod(degrees[:, None] ** q.entries, axis=2)
    truth = {"floor": floor, "ceiling": ceiling}
    return {"responses": rng.random(chance.shape) < chance, "q": q, "profiles": degrees, "truth": truth}


def on_a_grid(responses, q, points):
    """Fit the model by EM on a grid of degrees, which it takes to be uniform and independent."""
    grid = np.array(list(itertools.product((np.arange(points) + 0.5) / points, repeat=q.n_attributes)))
    right, works = (responses.answers == 1).astype(float), np.prod(grid[:, None] ** q.entries, axis=2)
    floor, ceiling = 0.2, 0.8
    for _ in range(100):
        chance = floor + (ceiling - floor) * works
        weight = np.exp(right @ np.log(chance.T) + (1 - right) @ np.log1p(-chance.T))
        weight /= weight.sum(axis=1, keepdims=True)
        passed, failed = weight.T @ right / chance, weight.T @ (1 - right) / (1 - chance)
        counts = [
            (p * (passed * x).sum(0), (1 - p) * (failed * x).sum(0)) for p, x in ((floor, 1 - works), (ceiling, works))
        ]
        floor, ceiling = (hits / (hits + misses) for hits, misses in counts)
    return {"mastery": weight @ grid, "estimates": {"floor": floor, "ceiling": ceiling}}
