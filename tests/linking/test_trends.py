"""`dcm.trend` and `dcm trend`."""

import sys

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.cli import main


def test_separate_fits_of_one_form_have_independent_errors(years, first_by_em):
    later = dcm.fit(years.answers(years.old, 1000, 20, mean=0.3), years.q_old, method="em")
    table = dcm.trend({2025: first_by_em, 2026: later}).set_index("label")
    before, after = (own.mastery_rate_intervals() for own in (first_by_em, later))
    assert not table.loc[2025, ["change", "se"]].any(axis=None)
    np.testing.assert_allclose(table.loc[2026, "change"], after["rate"] - before["rate"])
    np.testing.assert_allclose(table.loc[2026, "rate_se"], after["se"], rtol=0.01)
    np.testing.assert_allclose(table.loc[2026, "se"], np.hypot(before["se"], after["se"]), rtol=0.12)


def test_the_errors_of_changes_match_their_spread_over_repeated_programmes(years):
    """The calibration is small and the later samples are large, so nearly all of the error is the link's."""
    options, found = {"method": "em", "model": "dina"}, []
    for seed in range(40):
        first = dcm.fit(years.answers(years.old, 250, 100 + seed), years.q_old, **options)
        later = dcm.fit(years.answers(years.new[:9], 4000, 200 + seed), years.q_new[:9], fixed=first, **options)
        found.append(dcm.trend({1: first, 2: later})[3:].assign(miss=lambda own: own["rate"] - 0.5))
    spread = np.sqrt((pd.concat(found)[["change", "se", "miss", "rate_se"]] ** 2).mean())
    assert spread["se"] == pytest.approx(spread["change"], rel=0.2)
    assert spread["rate_se"] == pytest.approx(spread["miss"], rel=0.2)


def test_a_harder_form_with_continuous_skills_shows_no_change(first_in_degrees, second_in_degrees, tmp_path):
    table = dcm.trend({"then": first_in_degrees, "now": second_in_degrees})
    assert table[3:].eval("abs(change) < 2.5 * se").all() and table["se"][3:].between(0.015, 0.06).all()
    first_in_degrees.save(tmp_path / "then.dcm")
    pd.testing.assert_frame_equal(dcm.trend({"then": tmp_path / "then.dcm", "now": second_in_degrees}), table)


def test_models_that_cannot_be_compared_are_refused(years, first_by_em, first_in_degrees):
    data = years.answers(years.new, 200, 21, continuous=True)
    other_cuts = dcm.fit(data, years.q_new, fixed=first_in_degrees, cuts=0.6, kept=32)
    published = dcm.from_table(first_by_em.success_probabilities(), years.q_old)
    for models, cause in [
        ({1: first_by_em, 2: dcm.fit(data, years.q_new, method="em")}, "no fixed item links '2' to 1"),
        ({1: first_by_em, 2: first_in_degrees}, "are binary and those of 2 are continuous"),
        ({1: first_in_degrees, 2: other_cuts}, "2 has another standard of mastery for add"),
        ({1: published, 2: first_by_em}, "1: this model does not know its errors"),
        ([first_by_em], "takes models by their labels"),
    ]:
        with pytest.raises(dcm.InputError, match=cause):
            dcm.trend(models)


def test_the_command_writes_a_page_and_withholds_a_small_group(years, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options = {"method": "em", "group": ["home"] * 2 + ["<b>north", "south"] * 299}
    first = dcm.fit(years.answers(years.old, 600, 22), years.q_old, **options)
    data = years.answers(years.new, 600, 23, mean=0.8, drift={"a3": -0.3})
    first.save("2025.dcm", persons=True)
    dcm.fit(data, years.q_new, fixed=first, drift="free", **options).save("later.dcm")
    monkeypatch.setattr(sys, "argv", ["dcm", "trend", "2025.dcm", "2026=later.dcm", "--out", "out"])
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 0, capsys.readouterr()
    table, page = pd.read_csv("out/trend.csv"), (tmp_path / "out/report.html").read_text(encoding="utf-8")
    is_small = table["group"] == "home"
    assert table[is_small].loc[:, "rate":].isna().all(axis=None)
    assert (table[~is_small].query("label == 2026")["lower"] > 0).all()
    assert "Yes, for 6 of 6 rates" in page and ">a3<" in page and "<svg" in page and "<b>north" not in page
