"""The short cuts for many persons or many classes agree with the sums over all of them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm import kernels
from dcm.api.fitted_model import parts_of
from dcm.api.parts import sample as sample_module
from dcm.api.persons import binary_skills
from dcm.engines.posterior.drawn import Drawn
from dcm.inference import analysis
from dcm.inference.checks.pair_fit import PairFit
from dcm.inference.errors import person_scores
from dcm.report.fit.latent import overstates_accuracy


def _posterior(fit):
    return parts_of(fit).sample.analysis.posterior


def test_the_kernel_counts_packed_draws_as_numpy_does():
    rng, needs = np.random.default_rng(1), [[2], [0, 3], [1, 2, 4], list(range(8))]
    profiles = (rng.random((5, 8, 128)) < rng.random((5, 8, 1)).round(1)).astype(np.uint8)
    offsets, ends = np.cumsum([0, *(1 << len(own) for own in needs)]), np.cumsum([0, *map(len, needs)])
    cell_of, counts = np.arange(offsets[-1]) * 2 // 3, np.zeros((5, offsets[-1]))
    words = np.ascontiguousarray(np.packbits(profiles, axis=2).view(np.uint64).transpose(0, 2, 1))
    kernels.numeric.information_sums.count_cells(words, np.concatenate(needs), ends, offsets, cell_of, counts)
    for own, found in zip(profiles, counts, strict=True):
        groups = [first + (1 << np.arange(len(need))) @ own[need] for first, need in zip(offsets, needs, strict=False)]
        np.testing.assert_array_equal(found, np.bincount(cell_of[np.concatenate(groups)], minlength=len(found)))


@pytest.mark.parametrize(
    "options",
    [{}, {"model": "llm", "attributes": "higher_order"}, {"model": "dina", "hierarchy": [("A1", "A2")]}],
    ids=["saturated", "additive", "hierarchy"],
)
def test_totals_give_the_sum_of_the_persons_own_gradients(options):
    data, rng = dcm.simulate("k3", 300, missing=0.2, seed=2), np.random.default_rng(2)
    persons = {"group": rng.integers(2, size=300), "weights": rng.uniform(0.5, 2, 300)}
    fit = dcm.fit(data.responses.to_frame(), data.q, method="bayes", latent="binary", kept=16, **persons, **options)
    exact = _posterior(fit)
    for fitted in (exact, Drawn(exact.problem, exact.parameters)):
        features = fitted.features(hold_empty=True)
        by_person, at_once = person_scores.sum_scores(fitted, features), person_scores.sum_gradients(fitted, features)
        assert np.abs(by_person.gradient).max() > 1
        for name in ("gradient", "by_cells", "cell_sizes"):
            np.testing.assert_allclose(getattr(at_once, name), getattr(by_person, name), atol=1e-6)


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("random", 24_000, k=2, n_items=8, seed=3)


def _fitted(data, **options):
    return dcm.fit(data.responses.to_frame(), data.q, method="em", starts=1, **options)


def test_the_expected_information_of_a_part_stands_for_each_whole_group(data, monkeypatch):
    monkeypatch.setattr(person_scores, "_SIMULATED_PERSONS", 5000)
    fit = _fitted(data, group=np.arange(24_000) % 24 == 0)
    fitted = _posterior(fit)
    rows = person_scores._rows_to_copy(fitted, fitted.features(True), 5000)
    assert np.bincount(fitted.responses.groups[rows]).tolist() == [4792, 1000]
    expected, observed = (fit.covariance(kind) for kind in ("expected", "observed"))
    for name in ("root", "rate_root"):
        ratios = np.linalg.norm(getattr(expected, name), axis=-1) / np.linalg.norm(getattr(observed, name), axis=-1)
        np.testing.assert_allclose(ratios, 1, atol=0.08)


def test_a_thin_latent_group_calls_for_more_simulated_persons():
    thin = dcm.simulate("random", 24_000, k=2, n_items=8, correlation=0.99, guess=0.05, slip=0.05, seed=3)
    fitted = _posterior(_fitted(thin))
    rows = person_scores._rows_to_copy(fitted, fitted.features(True), 3000)
    assert len(rows) == pytest.approx(200 / fitted.classes().shares.min(), rel=0.01) and len(rows) > 6000


def test_checks_of_a_sample_agree_with_those_of_everyone_and_the_report_says_so(data, monkeypatch, tmp_path):
    whole = _fitted(data)
    accuracy, pvaf = whole.accuracy(), whole.pvaf()
    assert "sampled_persons" not in accuracy.attrs | pvaf.attrs
    monkeypatch.setattr(binary_skills, "_MOST_JUDGED", 6000)
    monkeypatch.setattr(analysis, "_COUNTED_ANSWERS", 8000)
    monkeypatch.setattr(analysis, "_COUNTED_CELLS", 0)
    monkeypatch.setattr(sample_module, "_COMPARED_ANSWERS", 500)
    fit = _fitted(data)
    numbers = ["accuracy", "consistency", "accuracy_map"]
    assert 0 < (fit.accuracy()[numbers] - accuracy[numbers]).abs().max(axis=None) < 0.012
    assert (
        0
        < (fit.pvaf().set_index(["item", "q"]) - pvaf.set_index(["item", "q"]).astype(float))["pvaf"].abs().max()
        < 0.07
    )
    assert fit.accuracy(by="profile")["persons"].sum() == 24_000
    fit.report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    for words in ("random sample of the 24,000 persons", "consistency on 6,000", "RMSD on 8,000", "added value on 500"):
        assert words in text


def test_the_accuracy_of_whole_profiles_by_draws_is_that_by_sums():
    data = dcm.simulate("random", 600, k=11, n_items=40, seed=4)
    fit = dcm.fit(data.responses, data.q, latent="binary", kept=32)
    np.testing.assert_allclose(fit.accuracy("eap")["accuracy"], fit.accuracy()["accuracy"], atol=0.008)


def test_the_noise_of_a_simulated_population_does_not_pass_for_misfit(monkeypatch):
    data = dcm.simulate("random", 20_000, k=4, n_items=16, correlation=0.3, guess=0.1, slip=0.1, seed=5)
    exact = _posterior(_fitted(data))
    monkeypatch.setattr("dcm.engines.posterior.drawn.SIMULATED_PERSONS", 2048)
    by_sums = PairFit(exact).listed[0]["z_r"]
    tables = [PairFit(Drawn(replace(exact.problem, seed=seed), exact.parameters)).listed[0] for seed in range(20)]
    gaps = np.array([np.arctanh(own["observed_r"]) - np.arctanh(own["expected_r"]) for own in tables])
    assert np.mean(gaps**2) * 20_000 > 2
    assert np.mean(by_sums**2) * 0.7 < np.mean([own["z_r"] ** 2 for own in tables]) < 1.1


@pytest.mark.parametrize(("gap", "overstates"), [(0.0017, False), (0.0037, True)])
def test_a_gap_that_the_chains_noise_can_open_does_not_condemn_a_binary_fit(gap, overstates):
    """These gaps came from a binary and from a continuous truth, at K = 15 and N = 3,000."""
    table = pd.DataFrame({"model": ["binary", "continuous"], "gap": [gap, 0], "se": [0.0004, 0]})
    found = SimpleNamespace(fit=SimpleNamespace(latent="binary"), tables={"compare_latent": table})
    assert overstates_accuracy(found) == overstates
