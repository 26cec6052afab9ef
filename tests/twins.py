"""Plain NumPy twins of the kernels: slow, dense and written from the formulas."""

import numpy as np
from scipy.special import logsumexp

from dcm.data import MISSING, QMatrix, Responses, all_profiles


def random_q(rng, k, j, most=3):
    entries = np.zeros((j, k), dtype=int)
    for item, row in enumerate(entries):
        row[rng.choice(k, rng.integers(1, min(most, k) + 1), replace=False)] = 1
        if item < k:
            row[:] = np.arange(k) == item
    return QMatrix.of(entries)


def random_responses(rng, q, n, missing=0.0, weighted=False, n_groups=1):
    answers = (rng.random((n, q.n_items)) < rng.random((n, 1))).astype(np.uint8)
    answers[rng.random(answers.shape) < missing] = MISSING
    weights = rng.random(n) + 0.1
    groups = rng.permutation(np.arange(n) % n_groups)
    return Responses(
        answers,
        weights=weights / weights.mean() if weighted else None,
        groups=groups if n_groups > 1 else None,
        group_names=tuple(map(str, range(n_groups))) if n_groups > 1 else (),
    )


def class_groups(q):
    """(C, J) positions in eta."""
    profiles = all_profiles(q.n_attributes).astype(int)
    return np.stack(
        [q.offsets[j] + profiles[:, need] @ (1 << np.arange(len(need))) for j, need in enumerate(q.required)], 1
    )


def posterior(q, responses, eta, pi):
    """Each person's log-likelihood and posterior."""
    p = eta[class_groups(q)]
    groups = np.zeros(len(responses.answers), int) if responses.groups is None else responses.groups
    with np.errstate(divide="ignore"):
        joint = (responses.answers == 1) @ np.log(p).T + (responses.answers == 0) @ np.log1p(-p).T
        joint += np.log(np.atleast_2d(pi))[groups]
    logliks = logsumexp(joint, axis=1)
    return logliks, np.exp(joint - logliks[:, None])


def expect(q, responses, eta, pi):
    logliks, post = posterior(q, responses, eta, pi)
    weights = np.ones(len(post)) if responses.weights is None else responses.weights
    post = post * weights[:, None]
    groups = np.zeros(len(post), int) if responses.groups is None else responses.groups
    right, total = (
        np.bincount(class_groups(q).ravel(), (post.T @ given).ravel(), len(eta))
        for given in (responses.answers == 1, responses.answers != MISSING)
    )
    return weights @ logliks, right, total, np.stack([post[groups == g].sum(0) for g in range(groups.max() + 1)])
