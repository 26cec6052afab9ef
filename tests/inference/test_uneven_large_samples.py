"""A random part of a large sample must be large enough for uneven weights, rare items and rare categories."""

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.api.fitted_model import parts_of
from dcm.api.parts import sample
from dcm.api.persons import binary_skills, continuous_skills
from dcm.data import Responses
from dcm.engines.counted_persons import thinned_rows
from dcm.inference import analysis
from dcm.inference.errors import person_scores

N = 24_000


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("random", N, k=2, n_items=8, seed=3)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(binary_skills, "_MOST_JUDGED", 2000)
    monkeypatch.setattr(analysis, "_COUNTED_ANSWERS", 2000)
    monkeypatch.setattr(analysis, "_COUNTED_CELLS", 0)
    monkeypatch.setattr(sample, "_COMPARED_ANSWERS", 2000)
    monkeypatch.setattr(person_scores, "_SIMULATED_PERSONS", 3000)


def test_a_part_of_a_weighted_sample_has_the_effective_size_that_was_asked_for(data):
    weights = np.where(np.arange(N) % 5, 1.0, 50.0)
    fit = dcm.fit(data.responses.to_frame(), data.q, method="em", weights=weights)
    own, effective_share = parts_of(fit).sample, weights.mean() ** 2 / np.mean(weights**2)
    sizes = [table.attrs["sampled_persons"] for table in (fit.accuracy(), fit.item_fit(), fit.pvaf())]
    sizes.append(own.compared.problem.responses.n_persons)
    assert np.array(sizes) * effective_share == pytest.approx(2000, abs=1)
    fitted = own.analysis.posterior
    copied = person_scores._rows_to_copy(fitted, fitted.features(True), 3000)
    assert len(copied) * effective_share == pytest.approx(3000, abs=1)


def test_the_accuracy_of_continuous_skills_allows_for_weights_in_the_size_of_its_part(data, monkeypatch):
    monkeypatch.setattr(continuous_skills, "_MOST_JUDGED", 50)
    weights = np.where(np.arange(400) % 5, 1.0, 50.0)
    fit = dcm.fit(data.responses.to_frame()[:400], data.q, latent="continuous", weights=weights)
    effective_share = weights.mean() ** 2 / np.mean(weights**2)
    assert fit.accuracy().attrs["sampled_persons"] * effective_share == pytest.approx(50, abs=1)


def test_an_item_that_few_persons_had_is_judged_on_all_its_answers(data, monkeypatch):
    answers = data.responses.to_frame().astype(float)
    answers.iloc[300:, -1] = np.nan
    fit = dcm.fit(answers, data.q, method="em")
    rmsd, pvaf = fit.item_fit()["rmsd"], fit.pvaf()
    monkeypatch.setattr(analysis, "_COUNTED_ANSWERS", N * 10)
    whole = dcm.fit(answers, data.q, method="em")
    assert rmsd.iloc[-1] == pytest.approx(whole.item_fit()["rmsd"].iloc[-1])
    pd.testing.assert_frame_equal(pvaf, whole.pvaf())


@pytest.mark.parametrize("rare", ["a", "z"], ids=["first", "last"])
def test_the_expected_information_covers_a_rare_category_of_a_covariate(data, rare):
    kind = np.where(np.arange(N) % 2, "m", "n")
    kind[np.delete(np.arange(N), _copied_without_covariates(data))[:40]] = rare
    fit = dcm.fit(data.responses.to_frame().assign(kind=kind), data.q, method="em", covariates="kind")
    expected, observed = (fit.attribute_parameters(se=True, information=own)["se"] for own in ("expected", "observed"))
    np.testing.assert_allclose(expected, observed, rtol=0.35)


def _copied_without_covariates(data):
    fitted = parts_of(dcm.fit(data.responses, data.q, method="em")).sample.analysis.posterior
    return person_scores._rows_to_copy(fitted, fitted.features(True), 3000)


def test_a_part_of_many_groups_does_not_favour_the_first_person_of_each():
    groups = np.arange(N) // 24
    responses = Responses(np.zeros((N, 1), np.uint8), groups=groups, group_names=tuple(map(str, range(1000))))
    rows = thinned_rows(responses, 2000, np.inf, seed=0)
    assert len(set(groups[rows])) == 1000 and len(rows) < 2200
    assert np.mean(rows % 24) == pytest.approx(11.5, abs=0.5)
