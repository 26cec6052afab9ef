from math import asin, pi

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from dcm.data import MISSING, all_profiles, read_q
from dcm.errors import InputError
from dcm.simulation import Scenario, as_data, generate, simulate
from dcm.simulation.population import FactorPopulation, TraitModel, class_moments


def item(data, j):
    return data.eta[data.q.offsets[j] : data.q.offsets[j + 1]]


def class_shares(profiles):
    k = profiles.shape[1]
    return np.bincount(profiles @ (1 << np.arange(k)), minlength=2**k) / len(profiles)


def assert_sampled_from(shares, probabilities, n):
    assert (np.abs(shares - probabilities) <= 4.5 * np.sqrt(probabilities * (1 - probabilities) / n) + 1e-12).all()


@pytest.mark.parametrize("rho", [0, 0.3, 0.7, 0.99])
def test_class_probabilities_match_the_orthant_formula(rho):
    assert simulate("k3", 1, correlation=rho).pi[0, -1] == pytest.approx(1 / 8 + 3 * asin(rho) / (4 * pi), abs=1e-11)


def test_every_count_of_attributes_is_equally_likely_at_correlation_one_half():
    data = simulate("k15", 1, correlation=0.5)
    assert np.bincount(all_profiles(15).sum(axis=1), data.pi[0]) == pytest.approx(np.full(16, 1 / 16), abs=1e-10)


def test_blocks_and_difficulties_match_thresholded_normal_draws():
    difficulty = [-1, -0.5, 0, 0.2, 0.5, 1, 0]
    data = simulate("k7", 1, correlation=0.6, between=0.2, blocks=[3, 4], difficulty=difficulty)
    sigma = np.full((7, 7), 0.2)
    sigma[:3, :3] = sigma[3:, 3:] = 0.6
    np.fill_diagonal(sigma, 1)
    theta = np.random.default_rng(1).multivariate_normal(np.zeros(7), sigma, 400_000)
    assert_sampled_from(class_shares(theta >= difficulty), data.pi[0], 400_000)


def test_higher_order_matches_logistic_draws():
    data = simulate("k3", 1, higher_order=[1, 2, 3], difficulty=[-1, 0, 1])
    rng = np.random.default_rng(2)
    chance = expit(np.array([1, 2, 3]) * (rng.normal(size=(200_000, 1)) - [-1, 0, 1]))
    assert_sampled_from(class_shares(rng.random(chance.shape) < chance), data.pi[0], 200_000)


def test_the_large_k_path_agrees_with_enumeration():
    traits = TraitModel((-0.5, 0, 0.3, 0, 0.6), None, 0.6, 0.25, (2, 3), ((0, 1), (0, 3), (1, 3)))
    factors = FactorPopulation(traits)
    classes = factors.class_probabilities()
    assert factors.moments == pytest.approx(class_moments(classes), abs=1e-12)
    assert_sampled_from(class_shares(factors.draw(100_000, np.random.default_rng(3))), classes, 100_000)


def test_large_k_has_rates_and_correlations_but_no_classes():
    data = simulate("random", 4000, k=60, n_items=200, correlation=0.5, blocks=2)
    assert data.pi is None
    assert data.mastery_rates == pytest.approx(np.full((1, 60), 0.5))
    assert data.correlations[0, [0, 58]] == pytest.approx([2 * asin(0.5) / pi, 0], abs=1e-10)
    assert np.abs(np.corrcoef(data.profiles.T)[np.triu_indices(60, 1)] - data.correlations[0]).max() < 0.07


def test_a_chain_gives_equal_probabilities_to_the_permitted_classes():
    data = simulate("k4_j16", 500, hierarchy=[("A1", "A2"), ("A2", "A3")])
    assert data.pi[0] == pytest.approx(np.isin(np.arange(16) % 8, [0, 1, 3, 7]) / 8)
    assert set(np.unique(data.q.groups_of(data.profiles))) == set(np.flatnonzero(data.possible))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("GDINA", [0.2, 0.5, 0.5, 0.8]),
        ("dina", [0.2, 0.2, 0.2, 0.8]),
        ("dino", [0.2, 0.8, 0.8, 0.8]),
        ("acdm", [0.2, 0.5, 0.5, 0.8]),
        ("llm", [0.2, 0.5, 0.5, 0.8]),
        ("rrum", [0.2, 0.4, 0.4, 0.8]),
    ],
)
def test_items_follow_their_model(model, expected):
    assert simulate(np.array([[1, 1]]), 1, model=model).eta == pytest.approx(expected, abs=1e-12)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.integers(0, 12), st.integers(0, 1000))
def test_drawn_items_are_monotone_and_a_drawn_q_identifies(k, extra, seed):
    ranges = {"guess": {"low": 0.05, "high": 0.3}, "slip": {"low": 0.1, "high": 0.15}}
    data = simulate(
        "random",
        5,
        k=k,
        n_items=3 * k + extra,
        model="gdina+acdm+dina+lcdm+rrum+llm+dino",
        effects="random",
        seed=seed,
        **ranges,
    )
    assert (data.q.entries[: 2 * k] == np.vstack([np.eye(k)] * 2)).all()
    assert data.q.entries.sum(axis=0).min() >= 3
    for j, required in enumerate(data.q.required):
        eta, groups = item(data, j), np.arange(2 ** len(required))
        assert 0.05 <= eta[0] <= 0.3 and 0.85 <= eta[-1] <= 0.9
        assert all((eta[groups | 1 << bit] >= eta).all() for bit in range(len(required)))


def test_answers_follow_each_groups_probabilities():
    data = simulate("k3", 40_000, groups=2, dif=0.1, impact=0.5, missing=0.25, seed=4)
    assert np.mean(data.responses.answers == MISSING) == pytest.approx(0.25, abs=0.002)
    assert sum((item(data, j) != data.focal_eta[data.q.offsets[j] :][0]).all() for j in range(40)) == 8
    assert data.mastery_rates[:, 0] == pytest.approx([0.5, 0.3085375387])
    for group, eta in enumerate([data.eta, data.focal_eta]):
        rows = data.responses.groups == group
        assert_sampled_from(class_shares(data.profiles[rows]), data.pi[group], rows.sum())
        answers = data.responses.answers[rows]
        positions = data.q.groups_of(data.profiles[rows])[answers != MISSING]
        counts = np.bincount(positions)
        assert_sampled_from(np.bincount(positions, answers[answers != MISSING]) / counts, eta, counts)


def test_booklets_cover_every_item_equally():
    absent = simulate("k7", 400, booklets=4, missing=0.5).responses.answers == MISSING
    assert len(np.unique(absent, axis=0)) == 4
    assert set(absent.mean(axis=0)) == set(absent.mean(axis=1)) == {0.5}


@pytest.mark.parametrize(("kind", "changes"), [("both", {-1, 1}), ("added", {1}), ("dropped", {-1})])
def test_q_errors_have_the_stated_rate_and_kind(kind, changes):
    data = simulate("k7", 1, q_errors=0.1, q_error_kind=kind)
    difference = data.fitted_q.entries.astype(int) - data.q.entries
    assert np.count_nonzero(difference) == 28
    assert set(difference[difference != 0]) == changes


def test_seeds():
    design = {"q": "random", "k": 4, "n_items": 20, "quality": {"low": 0.4, "high": 0.8}}
    a, again, b = (simulate(**design, seed=seed) for seed in (1, 1, 2))
    assert (a.responses.answers == again.responses.answers).all()
    assert a.q != b.q and (a.q.offsets == b.q.offsets).all()
    a, b = (simulate(**design, seed=seed, truth_seed=9) for seed in (1, 2))
    assert a.q == b.q and (a.eta == b.eta).all() and (a.profiles != b.profiles).any()


@pytest.mark.parametrize("quality", [0.6, {"low": 0.4, "high": 0.8}])
def test_a_data_set_does_not_depend_on_those_drawn_before(quality):
    scenario = Scenario(q="k3", n=20, quality=quality)
    generate(scenario, 1).eta[:] = 0
    later, alone = generate(scenario, 2), simulate("k3", 20, quality=quality, seed=2)
    assert (later.eta == alone.eta).all() and (later.responses.answers == alone.responses.answers).all()


def test_fingerprint_depends_on_content_alone(tmp_path):
    read_q("k3").to_frame().to_csv(tmp_path / "mine.csv")
    from_file = Scenario.model_validate(
        {"q": "mine.csv", "correlation": 0, "model": "GDINA"}, context={"folder": tmp_path}
    )
    assert from_file.fingerprint() == Scenario(q="k3").fingerprint() != Scenario(q="k7").fingerprint()
    assert Scenario(q="k3", guess=0.1).fingerprint() != Scenario(q="k3", slip=0.1).fingerprint()


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"model": "dyna"}, "'dyna' is not an item model"),
        ({"model": ["dina"] * 3}, "one per item: 40"),
        ({"guess": 0.6, "slip": 0.5}, "guess \\+ slip"),
        ({"guess": "low"}, "guess: 'low' is not a number"),
        ({"k": 4}, "k is 4, but Q has 3"),
        ({"q": "random", "k": 5, "n_items": 10}, "n_items ≥ 12"),
        ({"dif": 0.1}, "need groups"),
        ({"booklets": 2, "missing": 0.7}, "in no booklet"),
        ({"hierarchy": [("A1", "B")]}, "B"),
        ({"q_errors": 0.5, "q_error_kind": "dropped"}, "only"),
        ({"n": 10**9}, "limit"),
        ({"corelation": 0.3}, "Did you mean 'correlation'"),
    ],
)
def test_bad_designs_are_refused(design, message):
    with pytest.raises(InputError, match=message):
        simulate(**{"q": "k3"} | design)


def test_a_generators_result_is_checked():
    result = {"responses": np.array([[0, 1], [1, np.nan]]), "q": np.eye(2), "eta": [[0.1, 0.9], [0.2, 0.8]]}
    assert as_data(result).eta.tolist() == [0.1, 0.9, 0.2, 0.8]
    with pytest.raises(InputError, match=r"profiles has shape \(3, 2\)"):
        as_data(result | {"profiles": np.zeros((3, 2))})
