"""Years of a testing programme, simulated in NumPy. Each form shares its first eight items with the one before."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import dcm

NAMES = ["add", "carry", "borrow"]


def form(prefix, n_items, seed, harder=0.0):
    rng = np.random.default_rng(seed)
    q = np.eye(3, dtype=int)[np.arange(n_items) % 3]
    q[9::2] |= np.roll(q[9::2], 1, axis=1)
    table = pd.DataFrame(q, [f"{prefix}{j}" for j in range(n_items)], NAMES)
    guess, slip = rng.uniform(0.1, 0.25, (2, n_items))
    return table.assign(guess=guess, slip=slip, location=rng.normal(harder, 0.4, n_items))


def answers(items, n, seed, mean=0.0, continuous=False, drift=None):
    """Half of the persons are masters at a `mean` of 0. `drift` adds to the chances of success, by item."""
    rng, q = np.random.default_rng(seed), items[NAMES].to_numpy()
    skills = mean + 0.6 * rng.normal(size=(n, 1, 1)) + 0.8 * rng.normal(size=(n, 1, 3))
    degrees = expit(2 * (skills - items["location"].to_numpy()[:, None])) if continuous else skills > 0
    rise = (1 - items["slip"] - items["guess"]).to_numpy() * np.where(q, degrees, 1).prod(axis=2)
    chances = items["guess"].to_numpy() + rise + [(drift or {}).get(name, 0) for name in items.index]
    return pd.DataFrame((rng.random(chances.shape) < chances).astype(int), columns=items.index)


@pytest.fixture(scope="session")
def years():
    old = form("a", 15, 0)
    new = pd.concat([old[:8], form("b", 12, 1, harder=0.6)])
    return SimpleNamespace(form=form, answers=answers, old=old, new=new, q_old=old[NAMES], q_new=new[NAMES])


@pytest.fixture(scope="session")
def first_by_em(years):
    return dcm.fit(answers(years.old, 1000, 2), years.q_old, method="em")


@pytest.fixture(scope="session")
def first_in_degrees(years):
    return dcm.fit(answers(years.old, 1000, 3, continuous=True), years.q_old, latent="continuous")


@pytest.fixture(scope="session")
def second_in_degrees(years, first_in_degrees):
    data = answers(years.new, 1000, 4, continuous=True, drift={"a1": 0.25})
    return dcm.fit(data, years.q_new, fixed=first_in_degrees)
