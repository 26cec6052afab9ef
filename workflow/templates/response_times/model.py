import numpy as np

import dcm
from dcm.data import all_profiles


def draw(seed, n, gain):
    """Answers follow DINA, and log time is the item's intensity less the person's speed, which grows with mastery."""
    data, rng = dcm.simulate("k4_j16", n, model="dina", quality=0.6, seed=seed), np.random.default_rng([seed, 1])
    intensity, speed = np.linspace(3, 4, 16), gain * data.profiles.mean(axis=1) + rng.normal(0, 0.2, n)
    times = np.exp(intensity - speed[:, None] + rng.normal(0, 0.5, (n, 16)))
    return vars(data) | {"extra": {"times": times}, "truth": {"gain": gain, "intensity": intensity}}


def joint(responses, q, extra):
    """Fit answers and times together by EM. A person's mean log time is all that the times say about their class."""
    right, log_times, profiles = responses.answers == 1, np.log(extra["times"]), all_profiles(q.n_attributes)
    ideal, share, pace = (profiles[:, None] >= q.entries).all(axis=2), profiles.mean(axis=1), log_times.mean(axis=1)
    chance, pi, level, gain, variance = np.where(ideal, 0.8, 0.2), 1, pace.mean(), 0, pace.var()
    for _ in range(100):
        residual = pace[:, None] - level + gain * share
        weight = pi * np.exp(right @ np.log(chance.T) + ~right @ np.log1p(-chance.T) - residual**2 / (2 * variance))
        weight /= weight.sum(axis=1, keepdims=True)
        pi, variance = weight.mean(axis=0), (weight * residual**2).sum(axis=1).mean()
        guess, sure = (((x := weight @ own) * right).sum(axis=0) / x.sum(axis=0) for own in (~ideal, ideal))
        chance = np.where(ideal, sure, guess).clip(1e-4, 1 - 1e-4)
        gain = -np.cov(pace, weight @ share, ddof=0)[0, 1] / (pi @ share**2 - (pi @ share) ** 2)
        level = pace.mean() + gain * pi @ share
    scores = [(weight * x).sum(axis=1) for x in (residual * share / variance, residual, residual**2 - variance)]
    estimates = {
        "gain": gain,
        "intensity": log_times.mean(axis=0) + gain * pi @ share,
        "guess": guess,
        "slip": 1 - sure,
    }
    errors = {"gain": np.linalg.inv(len(pace) * np.cov(scores))[0, 0] ** 0.5}  # This takes the items as known.
    return {"mastery": weight @ profiles, "estimates": estimates, "errors": errors}
