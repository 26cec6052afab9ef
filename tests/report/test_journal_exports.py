import pandas as pd
import pytest

import dcm
from dcm.report.study import write_report

STUDY = """
name: crossing
replications: 4
lead: [par, aar, each, no_such_thing]
design: {q: k3, n: [40, 80], correlation: [0, 0.3]}
estimators:
  small: {function: "own.py:subscores", good_at: 40}
  large: {function: "own.py:subscores", good_at: 80}
measures: {each: "own.py:sixty", no_such: "own.py:one"}
"""

CODE = """
import numpy as np

def subscores(responses, q, seed, good_at):
    shares = responses.answers @ q.entries / q.entries.sum(axis=0)
    return {"mastery": shares if responses.n_persons == good_at else 1 - shares}

def sixty(fit, data):
    return {f"v{index}": index + data.responses.n_persons / 100 for index in range(60)}

def one(fit, data):
    return 1.0
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crossing")
    (folder / "study.yaml").write_text(STUDY)
    (folder / "own.py").write_text(CODE)
    return dcm.run_study(folder / "study.yaml", results=folder)


def test_the_findings_follow_the_lead_and_say_where_the_ranking_reverses(folder):
    html = (folder / "report.html").read_text("utf-8")
    assert html.index("<li>PAR: ") < html.index("<li>AAR: ") and "lead with “no_such_thing”" in html
    sentences = (
        "“small” is clearly better than “large” at n = 40, but worse at n = 80.",
        "“large” is clearly better than “small” at n = 80, but worse at n = 40.",
    )
    assert any(f"AAR: the ranking reverses. {sentence}" in html for sentence in sentences)


@pytest.mark.parametrize(("name", "source"), [("results", "summary"), ("differences-by-condition", "differences")])
def test_measures_stand_side_by_side_by_condition(folder, name, source):
    table, rows = pd.read_csv(folder / "tables" / f"{name}.csv"), getattr(dcm.load_results(folder), source)
    rows = rows[rows["metric"].isin(["par", "aar"])]
    assert table.shape == (4, 2 + 2 * len(rows) // 4)
    for row in rows.itertuples():
        (line,) = table.index[(table["n"] == int(row.n)) & (table["correlation"] == float(row.correlation))]
        column = f"{row.metric.upper()} {row.estimator}"
        assert table.loc[line, [column, f"{column} mcse"]].tolist() == pytest.approx([row.value, row.mcse])
    assert rf"\label{{tab:crossing:{name}}}" in (folder / "tables" / f"{name}.tex").read_text("utf-8")


def test_a_measure_with_sixty_values_makes_one_table(folder):
    assert {path.name for path in folder.glob("*/each*")} == {"each.csv", "each.tex"}
    table = pd.read_csv(folder / "tables" / "each.csv")
    assert len(table) == 240
    assert table["small"].tolist() == pytest.approx((table["Value"].str[1:].astype(int) + table["n"] / 100).tolist())
    assert {path.stem for path in folder.glob("figures/*.pdf")} == {path.stem for path in folder.glob("figures/*.png")}


def test_an_edited_export_is_not_lost(folder):
    (folder / "tables" / "overview.tex").write_text("polished")
    assert "tables/overview.yours.tex" in write_report(folder).read_text("utf-8")
    assert (folder / "tables" / "overview.yours.tex").read_text() == "polished"
