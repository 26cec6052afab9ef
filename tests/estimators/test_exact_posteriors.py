"""Chains against importance sampling from the prior, on data small enough for it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import dcm
from dcm.data import all_profiles
from dcm.engines.sampling.convergence import effective_size

DRAWS = 60_000
Q = np.array([[1, 0], [0, 1], [1, 1], [1, 1]])
ROWS = "1111 0000 1010 010. 1101 1000 0010 1111 .110 0101 10.1 0001"
ANSWERS = np.array([[np.nan if answer == "." else int(answer) for answer in row] for row in ROWS.split()])
WEIGHTS = np.array([1.4, 1.45, 0.1, 0.2, 0.15, 3.4, 0.1, 2.4, 0.3, 1.4, 1.0, 0.1])
LINKS = {"acdm": (np.positive, np.positive), "llm": (logit, expit), "rrum": (np.log, np.exp)}


def frame(q):
    return pd.DataFrame(q, [f"I{j + 1}" for j in range(len(q))], [f"A{k + 1}" for k in range(q.shape[1])])


def anchors(n):
    rows = [(f"I{j + 1}", group, p) for j in range(n) for group, p in (("0", 0.2), ("1", 0.85))]
    return pd.DataFrame(rows, columns=["item", "group", "estimate"])


def monotone_cells(rng, width):
    values = np.sort(rng.random((DRAWS, 1 << width)))
    return values if width == 1 else np.where(rng.random((DRAWS, 1)) < 0.5, values, values[:, [0, 2, 1, 3]])


def additive_cells(rng, model, width, monotone=True):
    """Flat in guess, top and the attributes' shares; or else in the effects' differences, within the bounds."""
    link, inverse = LINKS[model]
    ends = rng.uniform(1e-4, 1 - 1e-4, (DRAWS, 2))
    low, top = link(np.sort(ends) if monotone else ends).T[:, :, None]
    if monotone:
        effects = (top - low) * rng.dirichlet(np.ones(width), DRAWS)
    else:
        effects = (top - low) / 2 + rng.uniform(-1, 1, (DRAWS, 1)) * [1, -1] * (0.5 if model == "acdm" else 9.3)
    cells = inverse(low + effects @ all_profiles(width).T)
    return np.where((np.abs(cells - 0.5) < 0.5 - 1e-4).all(axis=1, keepdims=True), cells, np.nan)


def posterior_shares(q, answers, weights, cells, pi, groups=None):
    """Of draws from the prior: `cells` by item, and `pi` (draws, G, C). A draw with NaN is outside the prior."""
    profiles, log_weights = all_profiles(q.shape[1]), 0
    chances = [own[:, profiles[:, row > 0] @ (1 << np.arange(row.sum()))] for own, row in zip(cells, q, strict=True)]
    for n, row in enumerate(answers):
        joint = pi[:, 0 if groups is None else groups[n]].copy()
        for p, answer in zip(chances, row, strict=True):
            joint *= 1 if np.isnan(answer) else p if answer else 1 - p
        log_weights += weights[n] / weights.mean() * np.log(joint.sum(axis=1))
    shares = np.nan_to_num(np.exp(log_weights - np.nanmax(log_weights)))
    return shares / shares.sum()


def largest_gap(chains, draws, shares):
    """Between the means and between the variances, in Monte Carlo standard errors."""
    draws, chains = np.nan_to_num(draws), chains.astype(float)
    centre, gaps = shares @ draws, []
    for power in (1, 2):
        theirs, ours = (draws - centre) ** power, (chains - centre) ** power
        variance = shares**2 @ (theirs - shares @ theirs) ** 2 + ours.var(axis=(0, 1)) / effective_size(ours)
        gaps.append((ours.mean(axis=(0, 1)) - shares @ theirs) / np.sqrt(variance))
    return np.abs(gaps).max()


def trace(answers, q, kept=4000, **options):
    fit = dcm.fit(answers, frame(q), **{"method": "gibbs", "chains": 1, "burn_in": 200, "kept": kept} | options)
    return fit.solution.trace


@pytest.mark.parametrize("weighted", [False, True])
def test_gibbs_has_the_posterior_of_a_saturated_model(weighted):
    rng = np.random.default_rng(1)
    cells, pi = [monotone_cells(rng, row.sum()) for row in Q], rng.dirichlet(np.ones(4), (DRAWS, 1))
    shares = posterior_shares(Q, ANSWERS, WEIGHTS if weighted else np.ones(12), cells, pi)
    chains = trace(ANSWERS, Q, 4000, weights=WEIGHTS if weighted else None)
    assert largest_gap(chains, np.hstack([*cells, pi[:, 0]]), shares) < 4


def test_the_correction_is_what_makes_weighted_draws_exact():
    """One weak anchor leaves the profiles in doubt, and the weights that count are far from whole."""
    q, pi = np.ones((1, 1), dtype=int), np.random.default_rng(2).dirichlet(np.ones(2), (DRAWS, 1))
    answers, weights = np.tile([[0], [1]], (30, 1)), np.repeat([0.02, 1.49, 1.49], 20)
    shares = posterior_shares(q, answers, weights, [np.tile([0.25, 0.75], (DRAWS, 1))], pi)
    options = {"weights": weights, "fixed": anchors(1).assign(estimate=[0.25, 0.75])}
    exact, rough = (trace(answers, q, 8000, exact_weights=flag, **options)[..., 2:] for flag in (True, False))
    assert largest_gap(exact, pi[:, 0], shares) < 4 < largest_gap(rough, pi[:, 0], shares)


def test_weighted_gibbs_with_regressions_groups_ties_and_a_prior():
    rng, groups = np.random.default_rng(3), np.arange(12) % 2
    tied = np.sort(rng.beta(2, 2, (DRAWS, 2)))
    cells = [np.tile([0.2, 0.85], (DRAWS, 1))] * 2 + [tied[:, [0, 0, 0, 1]]] * 2
    intercepts = rng.normal(0, 5, (DRAWS, 2, 2))
    first, second = expit(intercepts).transpose(2, 0, 1)
    pi = np.stack([1 - first, first * (1 - second), 0 * first, first * second], axis=-1)
    shares = posterior_shares(Q, ANSWERS, WEIGHTS, cells, pi, groups)
    options = {"attributes": "independent", "hierarchy": [("A1", "A2")], "tied": [("I3", "I4")], "fixed": anchors(2)}
    chains = trace(ANSWERS, Q, model="dina", weights=WEIGHTS, group=groups, prior=(2, 2), **options)
    chains[..., 8:] = expit(chains[..., 8:])  # a short chain seldom visits the intercepts' long tails
    assert largest_gap(chains[..., 6:], np.hstack([tied, expit(intercepts).reshape(-1, 4)]), shares) < 4


@pytest.mark.parametrize(
    ("model", "width", "monotone", "weighted"),
    [(model, *case, False) for model in LINKS for case in ((3, True), (2, False))] + [("llm", 2, True, True)],
)
def test_additive_items_have_their_posterior(model, width, monotone, weighted):
    rng, q = np.random.default_rng(4), np.vstack([np.eye(width, dtype=int), np.ones((1, width), dtype=int)])
    answers, own = ANSWERS[:, : width + 1], additive_cells(rng, model, width, monotone)
    pi = rng.dirichlet(np.ones(1 << width), (DRAWS, 1))
    cells = [np.tile([0.2, 0.85], (DRAWS, 1))] * width + [own]
    shares = posterior_shares(q, answers, WEIGHTS if weighted else np.ones(12), cells, pi)
    options = {"model": model, "monotone": monotone, "fixed": anchors(width), "weights": WEIGHTS if weighted else None}
    chains = trace(answers, q, 3000 if monotone else 12_000, **options)  # without an order the chain mixes slowly
    assert largest_gap(chains[..., 2 * width :], np.hstack([own, pi[:, 0]]), shares) < 4
