"""A study's tables and figures say what its numbers say, in the layout that the author asks for."""

import re

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.errors import InputError
from dcm.report.study.averages import comparable
from dcm.report.study.summary_charts import summary_chart
from dcm.report.study.view import StudyView
from dcm.study.spec.planner import plan_study

STUDY = """
name: my_study
replications: 12
design: {q: k3, n: [90, 30, 60], quality: [0.3, 0.7]}
exclude: [{n: 90, quality: 0.3}]
estimators:
  good: {function: "own.py:subscores"}
  twin: {function: "own.py:subscores", same: true}
  picky: {function: "own.py:subscores", picky: true}
report:
  names: {aar: Hit rate, good: Subscores, n: N, quality=0.3: weak, quality=0.7: strong, pra: Typo}
  digits: {aar: 2}
  exports: [aar]
  tables:
    wide: {measures: [aar, par], rows: [estimator], columns: [measure, quality, n], errors: false}
    means: {measures: [aar], rows: [n], columns: [estimator], digits: 5, caption: "Mine & only mine."}
    middle: {measures: [par, nothing], statistic: median}
    overview: {measures: [par], columns: [n]}
"""

# The picky estimator is worse on every data set, but fails on the harder ones, and so has the higher mean.
CODE = """
def subscores(responses, q, seed, truth, picky=False, same=False):
    calls = responses.answers @ q.entries / q.entries.sum(axis=0) > 0.5
    right = calls == truth.profiles
    if picky:
        if right.mean() < {0.3: 0.72, 0.7: 0.925}[0.3 if truth.eta.max() < 0.7 else 0.7]:
            raise ValueError("too hard")
        calls.flat[right.argmax()] ^= True
    return {"mastery": calls.astype(float), "stray": 7.0}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layout")
    (folder / "study.yaml").write_text(STUDY)
    (folder / "own.py").write_text(CODE)
    with pytest.warns(UserWarning, match="fits failed"):
        return dcm.run_study(folder / "study.yaml", results=folder)


def values(folder, metric, column="value"):
    summary = dcm.load_results(folder).summary
    return summary[summary["metric"] == metric].set_index(["n", "quality", "estimator"])[column].sort_index()


def latex_rows(path):
    body = path.read_text("utf-8").split("\\midrule\n")[1].split("\\bottomrule")[0]
    return [line.removesuffix(r" \\").split(" & ") for line in body.splitlines()]


def test_bold_is_best_on_the_shared_replications_and_the_table_gives_their_count(folder):
    own, counts = values(folder, "aar").unstack(), values(folder, "aar", "replications").unstack()
    assert (own["picky"] > own["good"]).any()
    rows = latex_rows(folder / "tables" / "aar.tex")
    assert not any("textbf" in row[-1] for row in rows) and any("textbf" in row[2] for row in rows)
    for n, quality, good, _, _ in rows:
        shared = counts.loc[(int(n), {"weak": 0.3, "strong": 0.7}[quality]), "picky"]
        assert "textbf" not in good or shared == 12 or f"S={shared:.0f}" in good
    assert "Replications per condition: 12." in (folder / "tables" / "aar.tex").read_text("utf-8")


def test_lines_stand_at_their_values_and_in_the_order_of_the_levels(folder):
    view = StudyView(folder)
    weak, strong = summary_chart(view, view.metrics["aar"], "AAR")[0].to_matplotlib().axes
    assert [label.get_text() for label in strong.get_xticklabels()] == ["30", "60", "90"]
    for axes, quality in ((weak, 0.3), (strong, 0.7)):
        lines = {line.get_label(): line.get_xydata() for line in axes.lines}
        expected = values(folder, "aar").xs((quality, "good"), level=(1, 2)).reindex([30, 60, 90])
        np.testing.assert_array_equal(lines["Subscores"], np.column_stack([range(3), expected]))
        np.testing.assert_array_equal(lines["twin"], lines["Subscores"])


def test_a_table_has_the_rows_columns_names_and_digits_that_were_asked_for(folder):
    table = pd.read_csv(folder / "tables" / "wide.csv", index_col="Estimator")
    assert list(table.index) == ["Subscores", "twin", "picky"] and not table.columns.str.endswith("mcse").any()
    assert table.loc["Subscores", "Hit rate quality = weak N = 60"] == pytest.approx(
        values(folder, "aar")[60, 0.3, "good"]
    )
    assert table.loc["picky", "PAR quality = strong N = 90"] == pytest.approx(values(folder, "par")[90, 0.7, "picky"])
    twin = latex_rows(folder / "tables" / "wide.tex")[1]
    assert f"{values(folder, 'aar')[30, 0.3, 'twin']:.2f}" in re.findall(r"\d\.\d+", twin[1])
    medians = pd.read_csv(folder / "tables" / "middle.csv").set_index(["N", "quality"])
    fits = dcm.load_results(folder).fits.query("n == 30 and quality == 0.7 and estimator == 'twin'")
    assert medians.loc[(30, "strong"), "twin"] == pytest.approx(fits["par"].median())


def test_means_over_a_factor_compare_like_with_like(folder):
    table = pd.read_csv(folder / "tables" / "means.csv", index_col="N")
    assert table["twin"].to_dict() == pytest.approx(values(folder, "aar").xs((0.7, "twin"), level=(1, 2)).to_dict())
    assert r"Mine \& only mine. Means over quality. A measure leaves out" in (folder / "tables/means.tex").read_text(
        "utf-8"
    )


def test_whatever_is_lacking_all_compared_means_cover_the_same_levels():
    rng = np.random.default_rng(1)
    full = pd.DataFrame(np.argwhere(np.ones((2, 3, 2, 4))), columns=["panel", "x", "series", "left_out"])
    for share in np.linspace(0.3, 1, 15):
        rows = full[rng.random(len(full)) < share]
        kept = comparable(rows, ["panel"], ["x", "series"], ["left_out"])
        levels = kept.groupby(["panel", "x", "series"])["left_out"].agg(frozenset)
        assert (levels.groupby("panel").nunique() == 1).all() and set(kept["panel"]) == set(rows["panel"])
    assert len(kept) == len(full)


def test_few_files_are_written_and_no_stray_number_leads(folder):
    tables = {path.stem for path in folder.glob("tables/*")} - {"aar", "wide", "means", "middle"}
    assert tables == {"overview", "results", "differences", "differences-by-condition", "variance-shares"}
    assert {path.stem for path in folder.glob("figures/*")} == {"aar", "par"}
    assert "N = 30" in (folder / "tables" / "overview.csv").read_text("utf-8")
    results = (folder / "tables" / "results.tex").read_text("utf-8")
    assert "stray" not in results and "Table: stray" in (folder / "report.html").read_text("utf-8")
    assert r"\label{tab:my_study:results}" in results


def test_names_that_match_nothing_are_pointed_out(folder):
    html = (folder / "report.html").read_text("utf-8")
    assert "key report names “pra”, which" in html and "no median of “nothing”" in html


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"t": {"rows": ["qualty"]}}, "'qualty' is not a factor. Did you mean 'quality'"),
        ({"t": {"rows": ["n"], "columns": ["n"]}}, "'n' is given twice"),
        ({"../t": {}}, "cannot name a table's file"),
    ],
)
def test_a_bad_table_is_refused_before_any_work(folder, tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        plan_study(folder.parent / "study.yaml", tmp_path, {"report": {"tables": tables}})


OWN_STUDY = """
name: speeds
replications: 10
design: {generator: "own.py:times", n: [20, 80], noise: [1, 2]}
common: [noise]
estimators:
  mean: {function: "own.py:average"}
  shrunk: {function: "own.py:average", factor: 0.5}
report: {names: {tau: Speed}}
"""

OWN_CODE = """
import numpy as np

def times(n, noise, seed):
    tau = np.array([1.0, 2.0, 3.0])
    return {"extra": {"times": tau + noise * np.random.default_rng(seed).normal(size=(n, 3))}, "truth": {"tau": tau}}

def average(extra, factor=1):
    times = extra["times"]
    errors = times.std(axis=0, ddof=1) / len(times) ** 0.5
    return {"estimates": {"tau": factor * times.mean(axis=0)}, "errors": {"tau": errors}, "my_rmse": 5.0}
"""


def test_own_parameters_and_paired_conditions_reach_the_tables_and_figures(tmp_path):
    (tmp_path / "study.yaml").write_text(OWN_STUDY)
    (tmp_path / "own.py").write_text(OWN_CODE)
    folder = dcm.run_study(tmp_path / "study.yaml", results=tmp_path)
    results, tables = dcm.load_results(folder), {path.stem: pd.read_csv(path) for path in folder.glob("tables/*.csv")}

    def of_mean(table, metric):
        return table.query("estimator == 'mean' and metric == @metric")["value"].tolist()

    assert list(tables["results"].columns[2::2]) == ["Speed RMSE mean", "Speed RMSE shrunk"]
    pooled = tables["own-parameters"].query("Measure == 'Speed coverage'")
    assert pooled["mean"].tolist() == pytest.approx(of_mean(results.summary, "tau_coverage"))
    each = tables["each-tau"].query("Estimator == 'shrunk'")
    assert len(each) == 12 and each["Bias"].tolist() == pytest.approx((-each["True"] / 2).tolist(), abs=0.25)
    assert tables["paired-noise"]["Speed RMSE mean"].tolist() == pytest.approx(of_mean(results.contrasts, "tau_rmse"))
    shares = tables["variance-shares"].set_index("Term")["Speed RMSE"]
    assert shares.idxmax() == "estimator" and shares.sum() == pytest.approx(1)
    assert [path.name for path in folder.glob("figures/*.pdf")] == ["tau_rmse.pdf"]
    # With twice the noise on the same numbers, the two conditions' errors move together, so their SEs add.
    errors = results.summary.query("estimator == 'mean' and metric == 'tau_rmse'").groupby("n")["mcse"].sum()
    assert tables["overview"]["Speed RMSE mcse"][0] == pytest.approx(np.hypot(*errors) / 4)
