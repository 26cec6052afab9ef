"""Fits that a released version saved open whole, and named methods still give their numbers."""

import json
from pathlib import Path

import numpy as np
import pytest

import dcm

FOLDER = Path(__file__).parent / "v1"
RECORDED = json.loads((FOLDER / "fits.json").read_text())
V2 = FOLDER.with_name("v2")
RECORDED_IN_V2 = json.loads((V2 / "fits.json").read_text())


def assert_as_recorded(fit, recorded, tolerance):
    assert (fit.n_parameters, fit.converged) == (recorded["n_parameters"], recorded["converged"])
    np.testing.assert_allclose(fit.eta, recorded["eta"], atol=tolerance)
    np.testing.assert_allclose(fit.mastery_rates()["rate"], recorded["rates"], atol=tolerance)
    np.testing.assert_allclose(fit.mastery(background=True).to_numpy()[:4], recorded["mastery"], atol=10 * tolerance)
    assert (fit.loglik, fit.bic) == pytest.approx((recorded["loglik"], recorded["bic"]), abs=100 * tolerance)


@pytest.mark.parametrize("name", RECORDED)
def test_a_released_fit_opens_whole(name):
    fit = dcm.load(FOLDER / f"{name}.dcm")
    assert_as_recorded(fit, RECORDED[name], 1e-9)
    assert (fit.method, fit.iterations) == (RECORDED[name]["method"], RECORDED[name]["iterations"])
    assert fit.responses.shape == (120, 12)
    assert len(fit.success_probabilities(se=True)) and fit.summary()


def test_a_released_fit_keeps_its_ids():
    assert dcm.load(FOLDER / "em.dcm").mastery().index[:2].tolist() == ["p000", "p001"]


@pytest.mark.parametrize("name", [name for name in RECORDED if name != "default"])
def test_a_named_method_keeps_its_numbers(name):
    saved = dcm.load(FOLDER / f"{name}.dcm")
    assert_as_recorded(dcm.fit(saved.responses, saved.q, **RECORDED[name]["keywords"]), RECORDED[name], 1e-5)


@pytest.mark.parametrize("kind", ["with_persons", "without_persons"])
@pytest.mark.parametrize("name", RECORDED_IN_V2)
def test_a_fit_of_format_2_opens_whole_and_survives_saving_again(name, kind, tmp_path):
    case, persons = RECORDED_IN_V2[name], kind == "with_persons"
    recorded, opened = case[kind], dcm.load(V2 / (f"{name}.dcm" if persons else f"{name}_model.dcm"))
    reading = {
        key: value for key, value in case["reading"].items() if key not in ("weights", "cluster", "partial_credit")
    }
    opened.save(tmp_path / "again.dcm", persons=persons)
    for fit in (opened, dcm.load(tmp_path / "again.dcm")):
        assert isinstance(fit, dcm.Fit) and isinstance(fit, dcm.FittedModel) and fit.has_persons == persons
        for figure in ("method", "converged", "iterations", "n_persons", "n_parameters"):
            assert getattr(fit, figure) == recorded[figure], figure
        np.testing.assert_array_equal(fit.eta, recorded["eta"])
        np.testing.assert_allclose(fit.mastery_rates()["rate"], np.array(recorded["rates"], float), atol=1e-7)
        scores = fit.score(V2 / case["responses"], background=True, **reading).head(4)
        assert (scores.index.tolist(), list(scores)) == (recorded["score"]["index"], recorded["score"]["columns"])
        np.testing.assert_allclose(scores, recorded["score"]["data"], atol=1e-6)
    assert opened.loglik == pytest.approx(recorded["loglik"], abs=1e-6)
    assert opened.summary() and opened.score(V2 / case["responses"], **reading).notna().all(axis=None)
    if persons:
        np.testing.assert_allclose(opened.mastery(background=True).head(4), recorded["mastery"], atol=1e-9)
