"""Rules for new input do not bind stored models. Release 0.1.0 wrote the files in `format1`, with their scores."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcm

FOLDER = Path(__file__).parent / "format1"
RECORDED = json.loads((FOLDER / "scores.json").read_text())
ANSWERS = pd.read_csv(FOLDER.parents[1] / "released/v2/answers.csv").filter(regex=r"^I\d").head(12)


@pytest.mark.parametrize("name", ["decimal_groups", "group_without_answers"])
def test_it_scores_as_it_did_also_when_saved_again(name, tmp_path):
    opened = dcm.load(FOLDER / f"{name}.dcm")
    opened.save(tmp_path / "model.dcm")
    opened.save(tmp_path / "whole.dcm", persons=True)
    for model in (opened, dcm.load(tmp_path / "model.dcm"), dcm.load(tmp_path / "whole.dcm")):
        with warnings.catch_warnings(action="error"):
            scores = model.score(ANSWERS, group=RECORDED[name]["group"], background=True)
        np.testing.assert_allclose(scores, RECORDED[name]["score"], atol=1e-8)
        assert model.score(ANSWERS).notna().all(axis=None) and model.summary()


def test_a_group_without_answers_has_no_rates_and_stops_no_step(tmp_path):
    fit = dcm.load(FOLDER / "group_without_answers.dcm")
    assert fit.mastery_rate_intervals()["rate"].isna().tolist() == [True] * 2 + [False] * 4
    assert len(fit.mastery()) == len(fit.classify("map", background=True)) == 120
    assert fit.accuracy()["accuracy"].gt(0.7).all()
    fit.report(tmp_path / "report.html")
