"""Outputs with options, compared on shared fits."""

from typing import get_args

import numpy as np
import pytest

import dcm
from dcm.inference import classification
from dcm.inference.checks import chi_squared, wald
from dcm.inference.errors import information_matrix
from dcm.study.run.replication import data_for, run_fitters
from dcm.study.run.steps import compute, summarise
from dcm.study.spec import output_options as options
from dcm.study.spec.planner import plan_study
from dcm.study.store.store import Store

STUDY = """
name: options
replications: 1
design: {q: k4_j16, n: 300, model: dina, quality: 0.5}
estimators:
  plain: {method: em, outputs: [{se: {information: auto}}]}
  other: {method: em, outputs: [{se: {information: outer_product}}, {classify: {method: map}}]}
  strict: {method: em, outputs: [{classify: {cutoff: 0.8}}]}
"""


def planned(folder, text):
    (folder / "study.yaml").write_text(text)
    return plan_study(folder / "study.yaml", folder)


def test_each_estimator_has_its_own_options_on_one_stored_fit(tmp_path):
    plan = planned(tmp_path, STUDY)
    compute(plan)
    summarise(plan)
    cell, results = plan.cells[0], dcm.load_results(plan.folder)
    assert cell.fitter.outputs == ("se",) and len(list(plan.folder.glob("store/v2/estimates/*/*"))) == 1
    data = data_for(cell.fitter, next(Store(plan.folder).data(cell.condition).rows(1)))
    (fit,), _ = run_fitters([cell.fitter], data, cell.seed(1))
    right = np.array([fit.classify(), fit.classify("map"), fit.mastery() > 0.8]) == data.profiles
    assert results.fits.par.tolist() == pytest.approx(right.all(axis=2).mean(axis=1)) and results.fits.par.is_unique
    assert results.attributes.accuracy.to_numpy() == pytest.approx(right.mean(axis=1).ravel())
    for label, kind in (("plain", "auto"), ("other", "outer_product")):
        rows = results.parameters.query(f"estimator == '{label}' and kind == 'item'")
        assert rows.mean_se.to_numpy() == pytest.approx(fit.intervals(information=kind).se)


def test_a_rule_that_was_not_applied_is_not_stood_in_for(tmp_path):
    compute(planned(tmp_path, STUDY))
    plan = planned(tmp_path, STUDY.replace("0.8", "0.7"))
    summarise(plan)
    assert dcm.load_results(plan.folder).fits.par.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ("{classify: {cut: 0.8}}", "classify: cut: unknown key 'cut'.*cutoff"),
        ("{classify: {cutoff: 80}}", "cutoff: .*less than 1"),
        ("{classify: {cutoff: 0.8, method: map}}", "map takes no cutoff"),
        ("{classify: map}", "takes options by name"),
        ("se, {se: {information: sandwich}}", "se is listed twice"),
    ],
)
def test_bad_options_are_refused_when_planning(tmp_path, outputs, message):
    with pytest.raises(dcm.InputError, match=message):
        planned(tmp_path, STUDY.replace("{classify: {cutoff: 0.8}}", outputs))


def test_the_choices_are_those_of_a_fit():
    fields = options.SelectionOptions.model_fields
    assert get_args(fields["information"].annotation) == information_matrix.KINDS
    assert get_args(fields["rule"].annotation) == wald.RULES
    assert get_args(options.Rule) == classification.METHODS and get_args(options.Adjustment) == chi_squared.ADJUSTMENTS
