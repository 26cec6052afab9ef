"""Every step gives numbers, a note or a clear refusal on small, sparse and degenerate data."""

from dataclasses import replace

import numpy as np
import pytest

import dcm
from dcm.data import MISSING
from dcm.report.fit import fit_tables


def awkward_fit(seed):
    rng = np.random.default_rng(seed)
    k, n, groups = rng.choice([1, 2, 3, 6]), int(rng.choice([6, 20, 60, 300])), int(rng.integers(1, 4))
    q = np.vstack([np.eye(k, dtype=int), np.ones((1, k), dtype=int), rng.random((rng.integers(12), k)) < 0.5])
    q = q[q.any(axis=1)]
    hierarchy = [("A1", "A2")] if k > 1 and rng.random() < 0.4 else []
    data = dcm.simulate(
        q, n=n, groups=groups, quality=rng.choice([0.2, 0.6, 0.98]), missing=rng.choice([0, 0.6]), seed=seed
    )
    answers = data.responses.answers.copy()
    if rng.random() < 0.5:
        answers[:, rng.integers(len(q))] = rng.choice([0, 1, MISSING])
    if rng.random() < 0.3:
        answers[:, -1] = answers[:, 0]
    weights = rng.choice([0.0, 1, 10], n) + (np.arange(n) % max(n // 6, 1) == 0)
    responses = replace(
        data.responses, answers=answers, weights=weights / weights.mean() if rng.random() < 0.5 else None
    )
    return dcm.fit(
        responses,
        data.q,
        model=rng.choice(["gdina", "gdina", "lcdm", "dina", "dino", "acdm", "llm", "rrum"], len(q)),
        method="em",
        attributes=rng.choice(["saturated", "saturated", "independent", "higher_order", "pairwise"]),
        hierarchy=hierarchy,
        monotone=rng.random() < 0.5,
        bound=rng.choice([1e-4, 1e-10]),
        prior=(2, 2) if rng.random() < 0.2 else None,
        max_iterations=200,
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", [*range(30), 40])
def test_no_step_gives_a_bare_nan(seed):
    fit = awkward_fit(seed)
    tables = fit_tables(fit).tables
    assert {"success_probabilities", "model_fit", "item_fit", "validate_q", "accuracy", "persons"} <= set(tables)
    for name, table in tables.items():
        numbers = table.select_dtypes("number").to_numpy(float)
        explained = table["note"].to_numpy() != "" if "note" in table else False
        assert (np.isfinite(numbers).all(axis=1) | explained).all(), name
    known = tables["success_probabilities"].dropna()
    assert ((known["lower"] <= known["estimate"]) & (known["estimate"] <= known["upper"])).all()
