"""These are the generator and the indices of yu_person_fit.yaml. The aberrant persons are the extra data."""

import numpy as np
from scipy.special import ndtr

import dcm


def generate(seed, n_items, least_noise, most_noise, misfit):
    rng, noise = np.random.default_rng(seed), {"low": least_noise, "high": most_noise}
    test = {"k": 6, "n_items": n_items, "identities": 1, "max_attributes": 4}
    data = dcm.simulate("random", 1000, **test, model="dina", guess=noise, slip=noise, seed=rng)
    profiles = rng.random((1000, 6)) < {"creative": 0.8, "cheating": 0.2}.get(misfit, 0.5)
    chances, sizes = data.eta[data.q.groups_of(profiles.astype(np.uint8))], data.q.entries.sum(axis=1)
    if misfit == "creative":
        chances[:, sizes == 1] = 0
    elif misfit == "random":
        chances[:] = 0.25
    elif misfit == "sleeping":
        chances[:, : n_items // 4] = 0
    elif misfit == "fatigue":
        chances[:, -(n_items // 4) :] = 0
    else:
        chances[np.ix_(profiles.sum(axis=1) <= 2, sizes >= 3)] = 1
    aberrant = (rng.random(chances.shape) < chances).astype(np.uint8)
    return {"responses": data.responses, "q": data.q, "extra": {"aberrant": aberrant}}


def indices(fit, answers):
    """Give each person's R and lz, at the profile that the fit calls."""
    right = fit.eta[fit.q.groups_of((fit.score(answers).to_numpy() > 0.5).astype(np.uint8))]
    given, log_odds = np.where(answers == 1, right, 1 - right), np.log(right / (1 - right))
    lz = ((answers - right) * log_odds).sum(axis=1) / np.sqrt((right * (1 - right) * log_odds**2).sum(axis=1))
    return 2 * np.log((1 - given) / given).sum(axis=1), lz


def flag(responses, q, extra, seed):
    fit = dcm.fit(responses, q, model="dina", method="em", threads=1)
    null = np.sort(indices(fit, dcm.simulate(from_fit=fit, n=10_000, seed=seed).responses.answers)[0])
    p_values = {}
    for name, answers in {"ordinary": responses.answers, "aberrant": extra["aberrant"]}.items():
        r, lz = indices(fit, answers)
        p_values |= {f"p_r_{name}": 1 - null.searchsorted(r) / len(null), f"p_lz_{name}": ndtr(lz)}
    return p_values
