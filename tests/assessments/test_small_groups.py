"""Nothing that may be passed on tells of a group of under 5 persons."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.cli import main
from dcm.report.fit import fit_tables

READING = {"id": "id", "time": "wave", "group": "place"}
BY_GROUP = {"mastery_rates", "class_probabilities", "attribute_parameters", "transitions", "covariate_effects"}


@pytest.fixture(scope="module")
def frame(survey):
    frame = survey(1, n=103, top=1)
    return frame.assign(place=np.where(frame["id"] < 103, "home", frame["track"]))


@pytest.fixture(scope="module", params=[{"kept": 40}, {"method": "em"}], ids=["default", "em"])
def fit(request, frame, q):
    return dcm.fit(frame, q, model="dina", covariates="ses", **READING, **request.param)


def test_no_table_has_a_number_for_it_and_the_others_keep_theirs(fit):
    whole, shown = fit_tables(fit).tables, fit_tables(fit.without_small_groups()).tables
    assert whole.keys() == shown.keys() >= BY_GROUP
    for name in BY_GROUP:
        home = whole[name]["group"] == "home"
        assert shown[name][home].select_dtypes("number").isna().all(axis=None), name
        if name != "attribute_parameters":  # its covariates are standardised anew, without the small group
            pd.testing.assert_frame_equal(shown[name][~home], whole[name][~home])
    for name in shown.keys() - BY_GROUP - {"persons"}:
        assert "home" not in shown[name].to_csv(), name
    for name in ("persons", "accuracy", "success_probabilities"):
        pd.testing.assert_frame_equal(shown[name], whole[name])
    pd.testing.assert_series_equal(shown["item_fit"]["p_value"], whole["item_fit"]["p_value"])


def test_the_file_holds_none_of_its_numbers(fit, tmp_path):
    fit.save(tmp_path / "model.dcm")
    home = fit.model.groups.index("home")
    with np.load(tmp_path / "model.dcm") as archive:
        derived = json.loads(archive["header"].tobytes())["parts"]["facts"]["derived"]
        assert not np.isin(fit.parameters.attributes[home], archive["solution.attributes"]).all()
    assert all(np.isnan(np.array(derived[name])[:, home]).all() for name in ("transitions", "effects"))
    loaded = dcm.load(tmp_path / "model.dcm")
    pd.testing.assert_frame_equal(loaded.transitions(), fit.without_small_groups().transitions())
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "rate in group arts" in page and "home" not in page


def test_the_folder_of_a_fit_shows_it_only_among_the_persons(frame, q, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("answers.csv", index=False)
    q.to_csv("q.csv")
    line = "dcm fit answers.csv q.csv --out out --method em " + " ".join(f"--{k} {v}" for k, v in READING.items())
    for flags, hidden in (("", True), (" --persons", False)):
        monkeypatch.setattr(sys, "argv", (line + flags).split())
        with pytest.raises(SystemExit, match="0"):
            main()
        for name in ("transitions", "class_probabilities"):
            home = pd.read_csv(f"out/{name}.csv").query("group == 'home'")
            assert home.select_dtypes("number").filter(regex="gain|probability").isna().all(axis=None) == hidden
        assert (" home " not in (tmp_path / "out/summary.txt").read_text("utf-8")) == hidden


def test_if_all_groups_are_small_the_report_has_none(q, survey, tmp_path):
    frame = survey(2, n=24, schools=6, waves=["pre"], top=1)
    fit = dcm.fit(frame, q, model="dina", method="em", group="school")
    fit.report(tmp_path / "report.html")
    assert "6 groups with fewer than 5" in (tmp_path / "report.html").read_text("utf-8")
    assert fit.without_small_groups().mastery_rates()["rate"].isna().all()
