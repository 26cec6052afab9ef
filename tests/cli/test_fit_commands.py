import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.api.fit_keywords import option_fields
from dcm.cli.flags import panels
from dcm.io.reading_keywords import READING_KEYWORDS


def test_every_keyword_has_a_flag():
    keywords = {*inspect.signature(dcm.fit).parameters, *option_fields(), *READING_KEYWORDS}
    flags = {name for panel in panels().values() for name in panel}
    assert flags - {"prior_for"} == keywords - {"responses", "q", "keywords", "progress"}


def test_fit_and_score_agree_with_the_library(run):
    columns = "--id who --group sex --missing 8,9"
    code, printed, _ = run(f"fit data.csv q.csv --out out {columns} --weights w --no-monotone --hierarchy add:=carry")
    options = {"id": "who", "group": "sex", "weights": "w", "monotone": False, "hierarchy": [("add", "=carry")]}
    expected = dcm.fit("data.csv", "q.csv", missing=[8, 9], **options)
    assert code == 0 and printed.startswith(expected.summary())
    assert dcm.load("out/model.dcm").loglik == expected.loglik
    assert "<svg" in Path("out/report.html").read_text("utf-8")

    assert run(f"score out data.csv --out scores.csv {columns}")[0] == 0
    for name, attributes in (("scores.csv", ["add", "'=carry"]), ("out/persons.csv", ["P(add)", "P(=carry)"])):
        table = pd.read_csv(name, dtype={"id": str})
        assert table["id"][:3].tolist() == ["'=1+1", "00", "01"]
        np.testing.assert_allclose(table[attributes], expected.mastery())

    assert Path("out/dif.csv").exists()
    assert run(f"fit data.csv q.csv --out out --missing 9 --method em --model {'dina,gdina,' * 4}dino")[0] == 0
    assert not Path("out/dif.csv").exists()


def test_compare_rules(run):
    flags = "--missing 9 --criterion rl --criterion comp --tolerance 1e-4 --restarts 1"
    code, printed, _ = run(f"compare-rules data.csv q.csv --out rules.csv {flags}")
    table = pd.read_csv("rules.csv")
    options = {"method": "em", "criterion": "rl", "tolerance": 1e-4, "accelerate": False, "monotone": False}
    expected = dcm.fit("data.csv", "q.csv", missing=9, **options)
    assert code == 0 and set(table["criterion"]) == {"rl", "comp"}
    assert f"{expected.loglik:.6f}" in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data.csv q.csv --out out", "found '9'"),
        ("fit absent.csv q.csv --out out", "absent.csv cannot be read"),
        ("fit data.csv k3 --out out", "no column for"),
        ("fit data.csv q.csv --out out --model gdna", "gdna"),
        ("fit data.csv q.csv --out out --hierarchy add", "PREREQUISITE:DEPENDENT"),
        ("fit data.csv q.csv --out q.csv", "is a file, not a folder"),
        ("fit persons.csv q.csv --out . --missing 9", "is an input"),
        ("score q.csv data.csv --out out.csv", "not a fit saved by dcm"),
        ("score model.dcm data.csv --out ./data.csv", "is an input"),
        ("score model.dcm data.csv --out out.xlsx", "written as CSV"),
        ("compare-rules data.csv q.csv --out q.csv", "is an input"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(line, message, run):
    Path("persons.csv").write_bytes(Path("data.csv").read_bytes())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, printed, error = run(line)
    assert (code, printed, error.count("\n")) == (2, "", 1)
    assert message in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"]])
def test_help_loads_no_heavy_library(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dcm.cli", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported
    assert imported.isdisjoint({"pandas", "numba", "scipy.linalg", "pyarrow", "distributed", "snakemake"})
    assert "numpy" not in imported or "fit" in arguments  # whose flags come from the estimators
