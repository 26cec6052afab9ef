"""`dcm archive`, `dcm verify` and `dcm merge`."""

import math
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dcm
from dcm.errors import InputError
from dcm.study.run.local_run import run_without_snakemake
from dcm.study.sharing.archive import write_archive
from dcm.study.sharing.merge import merge_results
from dcm.study.sharing.verify import verify_study
from dcm.study.spec.plan import Plan

STUDY = """
name: small
replications: 3
design: {q: ../q.csv, n: [60, 80]}
estimators: {em: {method: em}, own: {function: "own.py:own"}}
"""
OWN = """
from pathlib import Path

def own(responses, q):
    unused = "../private.csv"
    return {"loglik": float(responses.answers.sum()) * float(Path(__file__).with_name("helper.R").read_text())}
"""
Q = "item,a,b\n" + "".join(f"i{j},{j % 2},{1 - j % 2}\n" for j in range(8))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "work").mkdir()
    files = {"work/study.yaml": STUDY, "work/own.py": OWN, "work/helper.R": "2", "q.csv": Q, "private.csv": "pupils"}
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder / "work")
        dcm.run_study("study.yaml")
        (folder / "said").write_text("\n".join(write_archive(Path("study.yaml"), Path("study.zip"))))
    return folder


@pytest.fixture
def study(finished, tmp_path, monkeypatch):
    """The study file in a copy of the finished study, which is the working folder."""
    shutil.copytree(finished, tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy" / "work")
    return Path("study.yaml")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def replace_in(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def change_a_number(path, column, row):
    table = pq.read_table(path)
    values = table[column].to_pylist()
    values[row] += 1
    field = table.schema.field(column)
    pq.write_table(table.set_column(table.column_names.index(column), field, pa.array(values, field.type)), path)


def part_of_em(results):
    cell = next(x for x in Plan.load(results).cells if x.estimator == "em" and x.condition.n == 80)
    (part,) = Path(results, "store", "v2", "estimates", cell.condition.key, cell.key).iterdir()
    return part


def test_an_unchanged_study_verifies_and_stays_as_it_is(study):
    before = contents("..")
    verdict = verify_study(study, math.inf)
    assert verdict.agrees and "12 of 12" in verdict.lines[0] and "tables agree" in verdict.lines[1]
    assert contents("..") == before


def test_an_archive_verifies_elsewhere_and_rebuilds_its_tables_without_a_fit(study, tmp_path, monkeypatch, capsys):
    assert "private.csv" in Path("../said").read_text().splitlines()[1]
    shutil.move("study.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("copy")
    verdict = verify_study(Path("study.zip"), 0)
    assert verdict.agrees and "2 of 12" in verdict.lines[0] and "tables agree" in verdict.lines[1]

    shutil.unpack_archive("study.zip", "unpacked")
    assert not list(Path("unpacked").rglob("private.csv"))
    assert f"pandas=={pd.__version__}" in Path("unpacked/requirements.txt").read_text().splitlines()
    monkeypatch.chdir("unpacked/study/work")
    tables = contents("results/small/tables")
    shutil.rmtree("results/small/tables")
    assert run_without_snakemake(study, ["partial"]) and "0 of 0 fits" in capsys.readouterr().err
    assert contents("results/small/tables") == tables != {}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda: replace_in("own.py", "sum()", "mean()"), "own with q=../q.csv, n=60, replication 1"),
        (lambda: replace_in("helper.R", "2", "3"), "own with q=../q.csv, n=60, replication 1"),
        (lambda: replace_in("../q.csv", "i0,0,1", "i0,1,1"), "em with q=../q.csv, n=60, replication 1"),
        (lambda: change_a_number(part_of_em("results/small"), "loglik", 2), "em with q=../q.csv, n=80, replication 3"),
    ],
)
def test_a_change_makes_it_fail_with_the_first_fit_that_differs(study, change, named):
    change()
    verdict = verify_study(study, 0)
    assert not verdict.agrees and f"The first fit that differs is {named}" in verdict.lines[0]


def test_a_changed_table_fails_although_the_fits_agree(study):
    change_a_number("results/small/summary.parquet", "value", 0)
    verdict = verify_study(study, 0)
    assert not verdict.agrees and "Row 1 of summary.parquet" in verdict.lines[0]


def test_a_changed_number_in_an_archive_is_traced_to_its_fit(study):
    shutil.unpack_archive("study.zip", "unpacked")
    change_a_number(part_of_em("unpacked/study/work/results/small"), "loglik", 1)
    changed = Path(shutil.make_archive("changed", "zip", "unpacked"))
    verdict = verify_study(changed, math.inf)
    assert not verdict.agrees and "em with q=../q.csv, n=80, replication 2" in verdict.lines[0]
    with pytest.raises(InputError, match="was changed after"):
        merge_results(study, changed)


def test_what_cannot_be_archived_is_refused(study):
    with zipfile.ZipFile("mine.zip", "w") as mine:
        mine.writestr("thesis.txt", "years of work")
    with pytest.raises(InputError, match="would be replaced"):
        write_archive(study, Path("mine.zip"))
    replace_in(study, "../q.csv", Path("../q.csv").resolve().as_posix())
    with pytest.raises(InputError, match="by its full path"):
        write_archive(study, Path("new.zip"))
    replace_in(study, "replications: 3", "replications: 4")
    with pytest.raises(InputError, match=r"4 fits of study\.yaml are still to do"):
        write_archive(study, Path("new.zip"))


def test_merged_halves_are_the_whole_study(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    both = {"em": {"method": "em", "outputs": ["se"]}, "dino": {"method": "em", "model": "dino"}}
    project.write(estimators={"em": both["em"]}, replications=3).compute()
    shutil.move("results", "elsewhere")
    project.write(estimators=both, replications=1).compute()
    ours = project.rows()
    project.write(estimators=both, replications=3)
    assert "Took in 4 fits, and 4 are still to do" in merge_results(project.file, Path("elsewhere"))[0]
    assert "Took in 0 fits" in merge_results(project.file, Path("elsewhere/small"))[0]
    assert project.compute() == 4 and project.estimates() == project.undisturbed()
    assert all(project.rows()[key]["seconds"] == row["seconds"] for key, row in ours.items())
    with pytest.raises(InputError, match="holds no fit of"):
        merge_results(project.write(seed=8).file, Path("elsewhere"))


def test_fits_of_other_data_sets_are_not_merged(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.code("import dcm, os\ndef draw(seed):\n    return dcm.simulate('k3', 60, seed=os.getpid())\n")
    project.write(design={"generator": "own.py:draw"}, replications=2).compute()
    shutil.move("results", "elsewhere")
    project.write(
        design={"generator": "own.py:draw"}, replications=1, estimators={"dino": {"method": "em", "model": "dino"}}
    ).compute()
    project.write(design={"generator": "own.py:draw"}, replications=2)
    took, left_out = merge_results(project.file, Path("elsewhere"))
    assert "Took in 1 fits" in took and left_out.startswith("1 fits were left out")


def test_a_study_of_format_1_is_checked_as_far_as_its_estimators_are_todays(tmp_path, monkeypatch):
    released = Path(__file__).parents[1] / "released" / "v1"
    shutil.copytree(released / "study_results", tmp_path / "results" / "released")
    for name in ("study.yaml", "mine.py"):
        shutil.copy(released / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    verdict = verify_study(Path("study.yaml"), 0)
    assert not verdict.agrees and any("has changed since default" in line for line in verdict.lines)
