import csv
import shutil
import subprocess

import pandas as pd
import pytest

import dcm
from dcm.errors import InputError
from dcm.report.study import write_report
from dcm.study.run.steps import compute, summarise
from dcm.study.spec.planner import plan_study

LABELS = ["<b>", "=1+1", "a_b & c"]

STUDY = """
name: labels
description: "</p><script>throw 1</script>"
replications: 6
design:
  q: k3
  n: [30, 60]
  "a.b <i>": {"<b>": {correlation: 0.1}, "=1+1": {correlation: 0.2}, "a_b & c": {correlation: 0.3}}
estimators:
  "<b>": {function: "own.py:guess", noise: 0.01}
  "=1+1": {function: "own.py:guess", noise: 0.2}
  "a_b & c": {function: "own.py:guess", noise: 0.1, flaky: true}
measures: {"../<b>": "own.py:first"}
report: {exports: all}
published: {file: paper.csv, credit: "Our own <b> pilot & more"}
"""

CODE = """
import numpy as np

def guess(responses, q, seed, noise, flaky=False):
    rng = np.random.default_rng(seed)
    if flaky and rng.random() < 0.3:
        raise ValueError("<b> failed")
    return {"eta": rng.normal(0.5, noise, q.offsets[-1]), "pi": rng.dirichlet(np.ones(8)), "iterations": 3,
            "mastery": responses.answers[:, :3], "converged": not flaky or rng.random() < 0.6}

def first(fit, data):
    return fit.eta[0]
"""

CHARTS = """charts => charts.map(chart => [
    chart.getBoundingClientRect().height,
    chart.querySelectorAll("path").length,
    [...chart.querySelectorAll("text")].map(text => text.textContent),
])"""


def planned(folder, **changes):
    (folder / "study.yaml").write_text(STUDY)
    (folder / "own.py").write_text(CODE)
    (folder / "paper.csv").write_text("table,n,estimator,metric,value\n1,30.0,<b>,aar,0.812\n1,60,<b>,aar,0.823\n")
    return plan_study(folder / "study.yaml", folder, changes)


def report_of(plan):
    summarise(plan)
    return write_report(plan.folder).read_text("utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    plan = planned(tmp_path_factory.mktemp("labels"))
    compute(plan)
    report_of(plan)
    return plan.folder


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_charts_are_drawn_and_labels_stay_text(folder):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        errors, requests = [], []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((folder / "report.html").as_uri())
        charts = page.locator(".chart svg").evaluate_all(CHARTS)
        assert len(charts) >= 8
        assert all(height > 100 and paths > 5 for height, paths, _ in charts)
        assert sum(set(LABELS[1:]) <= set(texts) for *_, texts in charts) >= 8
        assert set(LABELS) <= set(page.locator("td").all_text_contents())
        assert page.locator("main i, main script").count() == 0
        assert page.locator("h2").first.inner_text() == "What differs"
        table = page.locator("details", has_text="Table: Bias and RMSE per item")
        table.locator("summary").click()
        table.locator("input").fill("I17 =1+1")
        assert table.locator("tbody tr:visible").count() == 2
        links = page.locator("figcaption a").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    assert links and all(
        (folder / link).resolve().parent.parent == folder and (folder / link).stat().st_size for link in links
    )
    assert errors == [] and requests == [(folder / "report.html").as_uri()]


def test_failures_stand_beside_what_they_affect(folder):
    html = (folder / "report.html").read_text("utf-8")
    assert "Incomplete: of 108 fits" in html and "ValueError: &lt;b&gt; failed" in html and "Hollow points" in html
    rows = list(csv.DictReader((folder / "tables" / "aar.csv").open(encoding="utf-8")))
    assert {row["a.b <i>"] for row in rows} == {"<b>", "'=1+1", "a_b & c"}
    assert {"×", "†"} <= set("".join(row["a_b & c note"] for row in rows))
    assert not any(row["<b> note"] for row in rows)


def test_converged_fits_have_a_table_of_their_own(folder):
    rows = list(csv.DictReader((folder / "tables" / "converged.csv").open(encoding="utf-8")))
    fits = dcm.load_results(folder).fits.query("estimator == 'a_b & c' and status == 'converged'")
    shown = [float(row["AAR"]) for row in rows if row["Estimator"] == "a_b & c"]
    assert shown == pytest.approx(fits.groupby("condition")["aar"].mean().tolist())


def test_published_figures_stand_beside_ours(folder):
    (path,) = folder.glob("tables/published-*.csv")
    rows, ours = (list(csv.DictReader(each.open(encoding="utf-8"))) for each in (path, folder / "tables" / "aar.csv"))
    assert [row["<b> paper"] for row in rows] == ["0.812"] * 3 + ["0.823"] * 3
    assert [row["<b> ours"] for row in rows] == [row["<b>"] for row in ours]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_table_and_figure_compiles_in_a_paper(folder, tmp_path):
    body = [rf"\input{{{path}}}\clearpage" for path in folder.glob("tables/*.tex")]
    body += [
        rf"\begin{{figure*}}\includegraphics{{{path}}}\end{{figure*}}\clearpage"
        for path in folder.glob("figures/*.pdf")
    ]
    head = r"\documentclass[twocolumn]{article}\usepackage[margin=18mm]{geometry}"
    head += r"\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([head, *body, r"\end{document}"]))
    run = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b"")
    assert len(body) > 20 and run.returncode == 0, run.stdout.decode()[-2000:]
    assert b"Overfull" not in run.stdout and b"multiply" not in run.stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("n;estimator;metric;value\n30;<b>;aar;0,8\n", "line 2: the value is not a number such as 0.975"),
        ("N,estimator,metric,value\n30,<b>,aar,0.8\n", "'N' is not a factor. Did you mean 'n'"),
        ("n,estimator,metric,value\n30,<b>,aar,0.8\n60,<b>,aar,high\n", "line 3: the value is not a number"),
        ("n,estimator,metric,value\n30,<b>,aar,0.8\n30.0,<b>,aar,0.7\n", "line 3: this figure was given before"),
        ("n,estimator,metric,value\n30,em,aar,0.8\n", "none of the study's estimators"),
    ],
)
def test_bad_published_figures_are_refused_before_any_work(tmp_path, content, message):
    (tmp_path / "bad.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        planned(tmp_path, published={"file": "bad.csv", "credit": ""})


def test_a_forced_refit_that_failed_is_the_first_thing_said(tmp_path):
    plan = planned(tmp_path, design={"q": "k3", "n": 30}, replications=1, measures={}, published=None, report={})
    summarise(plan)
    problems = pd.read_parquet(plan.folder / "problems.parquet")
    problems.assign(kind="refit_failed").to_parquet(plan.folder / "problems.parquet")
    html = write_report(plan.folder).read_text("utf-8")
    assert html.index('class="notice bad">3 fits failed when run again') < html.index("<h2")


def test_a_study_with_no_fit_yet_is_reported(tmp_path):
    assert "108 have not run" in report_of(planned(tmp_path))


def test_one_fit_is_reported_and_only_stale_exports_go(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "labels")
    (tmp_path / "labels" / "tables" / "mine.tex").write_text("")
    design = {"q": "k3", "n": 30, "correlation": 0.1}
    estimators = {"<b>": {"function": "own.py:guess", "noise": 0.01}}
    plan = planned(tmp_path, design=design, estimators=estimators, replications=1, measures={})
    assert "Incomplete" not in report_of(plan)
    names = {path.name for path in plan.folder.glob("tables/*")}
    assert {"aar.csv", "mine.tex"} <= names and "differences.csv" not in names
