"""The docs' examples run, the tutorials do what they say, and links lead somewhere."""

import doctest
import inspect
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

import dcm
from dcm.api.learnt_q import LearntQ
from dcm.cli import main
from dcm.estimators.base import ESTIMATORS
from dcm.estimators.registry import estimators

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, languages="python"):
    """Pairs of language and code."""
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Do what these blocks say in an empty folder, and give their Python names. A `bash` block needs a cluster."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        words = shlex.split(line)
        if words[1] == "run":  # Snakemake wants a process of its own. One core spares the start of workers
            cores = [] if "--profile" in words else ["--cores", "1"]
            subprocess.run([sys.executable, "-m", "dcm.cli", *words[1:], *cores], check=True)
            return
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0, line

    def run(steps):
        names = {}
        for language, code in steps:
            if language == "python":
                exec(code, names)
            elif language == "yaml":
                Path("study.yaml").write_text(code)
            else:
                command(code)
        return names

    return run


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and "tutorial" not in page.name], ids=lambda page: page.name
)
def test_examples_run(page, follow):
    follow(blocks(page))


def modules_with_examples():
    package = Path(dcm.__file__).parent
    files = [path for path in sorted(package.rglob("*.py")) if ">>> " in path.read_text("utf-8")]
    return [
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__") for path in files
    ]


@pytest.mark.parametrize("module", modules_with_examples())
def test_the_docstrings_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    estimators()
    with patch.dict(ESTIMATORS):  # an example may define an estimator
        flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
        failed, attempted = doctest.testmod(import_module(module), optionflags=flags)
    assert attempted and not failed


def test_every_public_call_describes_its_parameters_and_has_an_example():
    calls = {name: getattr(dcm, name) for name in dcm.__all__ if name.islower()}
    for kind in (dcm.FittedModel, dcm.Fit, LearntQ):
        members = {f"{kind.__name__}.{name}": member for name, member in vars(kind).items() if name[0] != "_"}
        assert [name for name, member in members.items() if not member.__doc__] == []
        calls |= {name: member for name, member in members.items() if inspect.isfunction(member)}
    lacking = []
    for name, call in calls.items():
        text, parameters = call.__doc__, inspect.signature(getattr(call, "__wrapped__", call)).parameters
        described = set(re.findall(r"\w+", text.partition("Parameters\n")[2].partition("Examples\n")[0]))
        lacking += [f"{name}: {parameter}" for parameter in parameters.keys() - described - {"self"}]
        lacking += [] if ">>> " in text else [f"{name}: an example"]
    assert lacking == []


def test_the_analysis_tutorial(follow):
    names = follow(blocks(DOCS / "tutorial-analysis.md", "python|sh"))
    fit, truth = names["fit"], names["data"]
    assert (fit.q.entries == truth.q.entries).all() and fit.converged and fit.model_fit().p_value > 0.05
    scores = pd.read_csv("scores.csv")[list(fit.q.attributes)]
    assert ((scores.to_numpy() > 0.5) == truth.profiles[770:]).mean() > 0.85
    assert all(Path(name).exists() for name in ("report.html", "pages/index.html", "pages/classes/7a.html"))


def test_the_bank_tutorial(follow):
    names = follow(blocks(DOCS / "tutorial-bank.md", "python|sh"))
    assert names["found"].accuracy.query("attribute != '(profile)'")["accuracy"].min() >= 0.9
    assert names["replay"].persons["certainty"].mean() == pytest.approx(names["right"], abs=0.04)
    assert Path("forms/report.html").exists()


def test_the_study_tutorial_runs_a_pilot(follow):
    summary = follow(blocks(DOCS / "tutorial-study.md", "python|sh|yaml")[:3])["summary"]
    assert summary.query("metric == 'par'")["replications"].tolist() == [3] * 4
    assert Path("results/small_samples/report.html").exists()


def test_the_study_tutorial_plans_for_slurm(follow, capfd):
    study, _, _, *later = blocks(DOCS / "tutorial-study.md", "python|sh|yaml")
    follow([study, *later])
    printed = "".join(capfd.readouterr())
    assert Path("slurm/config.yaml").exists() and "rule estimate" in printed and "2,000 pending" in printed


def test_the_calls_from_r(tmp_path, monkeypatch):
    if int(pd.__version__.split(".")[0]) >= 3:
        pytest.skip("the page asks for pandas<3")
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(reticulate)"]).returncode:
        pytest.skip("R with reticulate is not installed")
    monkeypatch.setenv("RETICULATE_PYTHON", sys.executable)
    ((_, code),) = blocks(DOCS / "from-r.md", "r")
    checks = """
        stopifnot(is.data.frame(mastery), dim(mastery) == c(500, 3), nrow(chain$class_probabilities()) == 6)
        responses[1, ] <- NA
        stopifnot(dcm$fit(as.matrix(responses), as.matrix(q), method = "em")$n_persons == 499)
    """
    (tmp_path / "page.R").write_text(code + checks)
    subprocess.run(["Rscript", "page.R"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
