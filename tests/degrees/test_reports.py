"""What reports, commands and the students' pages say when skills come in degrees."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import dcm
from dcm.cli import app, fit_commands
from dcm.report.fit.sections import fit_page
from dcm.report.school import write_pages


def words(markup):
    return " ".join(html.unescape(re.sub(r"<(style|svg|script).*?</\1>|<[^>]+>", " ", markup, flags=re.S)).split())


def findings(fit):
    return {block["question"]: block for block in fit_page(fit, "")._blocks if block["kind"] == "finding"}


def test_the_report_says_that_mastery_is_a_convention_and_judges_the_model_in_use(continuous):
    found = findings(continuous.fit)
    assert "mastery is a convention" in found["Who masters what?"]["text"]
    assert found["Does the diagnosis tell more than the total score?"]["answer"] == "Yes, on every attribute."
    assert found["Does the model fit the answers?"]["level"] == "good"
    assert "continuous skills" in found["Does the model fit the answers?"]["text"]


def test_binary_attributes_get_no_trust_where_skills_come_in_degrees(make_test):
    test = make_test(8, k=2, per_attribute=16, correlation=1)
    fit = dcm.fit(test.answers(test.skills(600)), test.q, method="em")
    found = findings(fit)
    assert fit.accuracy()["accuracy"][:-1].min() > 0.9
    assert found["How far can the classifications be trusted?"]["level"] == "bad"
    assert "skills come in degrees" in found["Does the model fit the answers?"]["answer"]
    assert found["Does the diagnosis tell more than the total score?"]["answer"].startswith("No")


def test_sure_suggestions_are_listed_however_many_there_are():
    data = dcm.simulate("k3", n=1500, model="dina", quality=0.8, seed=1)
    wrong = data.q.to_frame()
    changed = wrong.index[wrong.sum(axis=1) == 1][:15]
    wrong.loc[changed] |= np.roll(wrong.loc[changed], 1, axis=1)
    answer = findings(dcm.fit(data.responses, wrong, method="em"))["Which items need a look?"]["answer"]
    assert int(answer.split()[0]) >= 14


def test_the_commands_take_cuts_and_flag_guessers_and_fill_the_pages(continuous, tmp_path):
    def run(*arguments):
        getattr(fit_commands, arguments[0]).add_flags()
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output

    answers, q = tmp_path / "answers.csv", tmp_path / "q.csv"
    table = continuous.answers[:300].assign(id=range(300), name=[f"<b>Pupil {i}" for i in range(300)])
    table.to_csv(answers, index=False)
    continuous.test.q.to_csv(q)
    run("fit", answers, q, "--out", tmp_path / "fit", "--cuts", "a=0.6,c=0.45", "--kept", 16)
    assert pd.read_csv(tmp_path / "fit" / "cuts.csv")["cut"][[0, 2]].tolist() == [0.6, 0.45]
    run("score", tmp_path / "fit", answers, "--out", tmp_path / "before.csv")
    before = pd.read_csv(tmp_path / "before.csv")
    assert before["p_random"].between(0, 1).all() and before["flagged"].mean() < 0.02
    table[:3].assign(id=[1, 0, 999]).to_csv(answers, index=False)
    pages = (
        "--reports",
        tmp_path / "pages",
        "--names",
        "name",
        "--title",
        "Spring",
        "--earlier",
        tmp_path / "before.csv",
    )
    run("score", tmp_path / "fit", answers, "--out", tmp_path / "after.csv", *pages)
    page = words((tmp_path / "pages" / "students" / "1.html").read_text("utf-8"))
    assert "Spring: <b>Pupil 0" in page and "a 60%" in page and "Pupil 1" not in page
    now, then = (np.clip(round(100 * before["a"][row]), 1, 99) for row in (0, 1))
    assert re.search(rf"\b{now}% . {then}%", page)
    assert "Last time" not in (tmp_path / "pages" / "students" / "999.html").read_text("utf-8")


@pytest.mark.parametrize(("ids", "cause"), [(["a", "a"], "occurs twice"), (["x", "y"], "none of its ids")])
def test_earlier_results_that_cannot_be_matched_are_refused(tmp_path, ids, cause):
    table = pd.DataFrame({"id": ["a", "b"], "adding": [0.9, 0.1]})
    with pytest.raises(dcm.InputError, match=cause):
        write_pages(table, ["adding"], tmp_path, earlier=table.assign(id=ids))


def test_a_page_says_when_answers_look_like_guessing(tmp_path):
    write_pages(pd.DataFrame({"id": ["a", "b"], "adding": [0.5, 0.1], "flagged": [True, False]}), ["adding"], tmp_path)
    assert ["guessing" in (tmp_path / "students" / f"{name}.html").read_text("utf-8") for name in "ab"] == [True, False]
