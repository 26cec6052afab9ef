"""vb, npc and gnpc against plain NumPy, with missing answers, weights, groups and a hierarchy."""

import numpy as np
import pytest
from scipy.special import betaln, digamma, gammaln

import dcm
from dcm.api.fitted_model import parts_of
from dcm.data import all_profiles


@pytest.fixture(scope="module")
def case():
    data, rng = dcm.simulate("random", k=3, n_items=14, n=240, seed=3), np.random.default_rng(0)
    answers = np.where(rng.random((240, 14)) < 0.15, np.nan, np.asarray(data.responses))
    weights = rng.lognormal(0, 0.5, 240)
    profiles = all_profiles(3).astype(int)
    profiles = profiles[profiles[:, 1] <= profiles[:, 0]]
    keywords = {"weights": weights, "group": np.arange(240) % 2, "hierarchy": [data.q.attributes[:2]]}
    return answers, data.q, weights / weights.mean(), profiles, keywords


@pytest.mark.parametrize("graded", [False, True])
def test_vb_reaches_the_fixed_point_of_its_equations(case, graded):
    answers, q, weights, profiles, keywords = case
    prior = {"graded_prior": True} if graded else {"prior": (2, 3)}
    fit = dcm.fit(answers, q, method="vb", class_prior=0.7, tolerance=1e-11, **prior, **keywords)
    cells, groups, size = q.groups_of(profiles), keywords["group"], len(fit.eta)
    a0, b0 = np.full(size, 2.0), np.full(size, 3.0)
    if graded:
        a0[cells] = 1 + profiles @ q.entries.T / q.entries.sum(axis=1).max()
        b0 = 3 - a0
    right, wrong = 1.0 * (answers == 1), 1.0 * (answers == 0)
    start = parts_of(fit).sample.problem.start(0).eta
    log_right, log_wrong, log_pi = np.log(start), np.log(1 - start), np.zeros((2, len(profiles)))
    for _ in range(1500):
        joint = np.exp(right @ log_right[cells].T + wrong @ log_wrong[cells].T + log_pi[groups])
        members = weights[:, None] * joint / joint.sum(axis=1, keepdims=True)
        a, b = (
            own + np.bincount(cells.ravel(), (members.T @ y).ravel(), size) for own, y in ((a0, right), (b0, wrong))
        )
        delta = 0.7 + np.array([members[groups == g].sum(axis=0) for g in range(2)])
        log_right, log_wrong = digamma(a) - digamma(a + b), digamma(b) - digamma(a + b)
        log_pi = digamma(delta) - digamma(delta.sum(axis=1, keepdims=True))
    bound = weights @ np.log(joint.sum(axis=1))
    bound += np.sum(betaln(a, b) - betaln(a0, b0) - (a - a0) * log_right - (b - b0) * log_wrong)
    bound += gammaln(delta).sum() - gammaln(delta.sum(axis=1)).sum() - np.sum((delta - 0.7) * log_pi)
    bound -= 2 * (len(profiles) * gammaln(0.7) - gammaln(0.7 * len(profiles)))
    assert fit.eta[cells] == pytest.approx((a / (a + b))[cells], abs=1e-5)
    assert fit.pi[:, profiles @ [1, 2, 4]] == pytest.approx(delta / delta.sum(axis=1, keepdims=True), abs=1e-5)
    assert fit.solution.objective == pytest.approx(bound, abs=1e-6)


def nearest_one_by_one(answers, profiles, ideal, item_weights=1.0, guess=1.0, slip=1.0):
    chosen = []
    for row in answers:
        costs = item_weights * np.where(row == 1, guess, slip)
        distances = [round(np.nansum(costs * (row - own) ** 2), 8) for own in ideal]
        chosen.append(min(range(len(profiles)), key=lambda c: (distances[c], profiles[c].sum(), c)))
    return np.array(chosen)


@pytest.mark.parametrize(
    "options", [{}, {"model": "dino"}, {"distance": "weighted", "guess_penalty": 2.5, "model": ["dina", "dino"] * 7}]
)
def test_npc_is_the_nearest_profile(case, options, monkeypatch):
    monkeypatch.setattr("dcm.estimators.npc._CLASSES_AT_ONCE", 4)
    monkeypatch.setattr("dcm.estimators.npc._PERSONS_AT_ONCE", 100)
    answers, q, weights, profiles, keywords = case
    fit = dcm.fit(answers, q, method="npc", **options, **keywords)
    held = profiles @ q.entries.T
    ideal = np.where(np.array(options.get("model")) == "dino", held > 0, held == q.entries.sum(axis=1))
    p = weights @ (answers == 1) / (weights @ ~np.isnan(answers))
    item_weights = 1 / (p * (1 - p)) if "distance" in options else 1.0
    chosen = nearest_one_by_one(answers, profiles, ideal, item_weights, options.get("guess_penalty", 1))
    assert (fit.classify().to_numpy() == profiles[chosen]).all()
    assert (fit.score(answers[:7], group=keywords["group"][:7]).to_numpy() == profiles[chosen[:7]]).all()
    guessers = weights[:, None] * (~ideal[chosen] & ~np.isnan(answers))
    assert fit.guess_slip()["guess"].to_numpy() == pytest.approx(
        np.nansum(guessers * answers, 0) / guessers.sum(0), abs=1.1e-4
    )
    rates = [np.average(profiles[chosen][g::2], axis=0, weights=weights[g::2]) for g in range(2)]
    assert fit.mastery_rates()["rate"].to_numpy() == pytest.approx(np.ravel(rates))


@pytest.mark.parametrize("rule", ["dina", "dino"])
def test_gnpc_follows_the_published_steps(case, rule):
    answers, q, weights, profiles, keywords = case
    held, cells = profiles @ q.entries.T, q.groups_of(profiles)
    conjunctive, disjunctive = 1.0 * (held == q.entries.sum(axis=1)), 1.0 * (held > 0)
    ideal = (conjunctive if rule == "dina" else disjunctive).copy()
    chosen, before = nearest_one_by_one(answers, profiles, ideal), None
    while not np.array_equal(chosen, before):
        for c, j in np.argwhere(conjunctive != disjunctive):
            members = (cells[chosen, j] == cells[c, j]) & ~np.isnan(answers[:, j])
            if members.any():
                w = np.average(answers[members, j] - disjunctive[c, j], weights=weights[members])
                w /= conjunctive[c, j] - disjunctive[c, j]
                ideal[c, j] = w * conjunctive[c, j] + (1 - w) * disjunctive[c, j]
        chosen, before = nearest_one_by_one(answers, profiles, ideal), chosen
    fit = dcm.fit(answers, q, method="gnpc", model="dina", first_rule=rule, tolerance=1e-9, **keywords)
    assert fit.converged and fit.iterations > 1
    assert (fit.classify().to_numpy() == profiles[chosen]).all()
