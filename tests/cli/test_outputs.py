"""The commands replace only their own files, all at once, and their rows can be merged and trusted."""

import errno
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.errors import InputError
from dcm.writing import check_replaceable, is_report, is_saved_fit

FIT = "fit data.csv q.csv --missing 9 --method em --starts 1"


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def outputs_in(folder):
    return {path: content for path, content in contents(folder).items() if path.name != ".dcm-written"}


def assert_refused(run, line, name, monkeypatch):
    before = contents()
    with monkeypatch.context() as patch:
        for work in ("fit", "compare_rules", "load"):
            patch.setattr(dcm, work, None)
        code, _, error = run(line)
    assert code == 2 and f"{name} would be replaced" in error
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        *((f"{FIT} --out .", name) for name in ("persons.csv", "summary.txt", "dif.csv", "report.html", "model.dcm")),
        ("score model.dcm data.csv --out grades.csv", "grades.csv"),
        ("compare-rules data.csv q.csv --out notes.txt", "notes.txt"),
    ],
)
def test_a_users_file_is_refused_before_any_work(line, name, run, monkeypatch):
    Path(name).write_text("id,add\n1,1\n")
    assert_refused(run, line, name, monkeypatch)


@pytest.mark.usefixtures("blank_charts")
def test_reruns_replace_only_what_the_same_command_wrote(run, monkeypatch):
    assert run(f"{FIT} --out .")[0] == 0
    Path("persons.csv").chmod(0o600)
    assert run(f"{FIT} --out .")[0] == 0 and Path("persons.csv").stat().st_mode & 0o777 == 0o600
    assert [run("score . data.csv --missing 9 --out scores.csv")[0] for _ in range(2)] == [0, 0]
    assert_refused(run, "score . data.csv --out persons.csv", "persons.csv", monkeypatch)

    Path("dif.csv").write_text("mine")
    assert_refused(run, f"{FIT} --out .", "dif.csv", monkeypatch)
    Path("dif.csv").unlink()
    for name, line in (("persons.csv", f"{FIT} --out ."), ("scores.csv", "score . data.csv --out scores.csv")):
        Path(name).write_text(Path(name).read_text() + "checked by the teacher\n")
        assert_refused(run, line, name, monkeypatch)


@pytest.mark.parametrize(("step", "name"), [("write_text", "summary.txt"), ("replace", "persons.csv")])
@pytest.mark.usefixtures("blank_charts")
def test_a_write_error_names_the_file_and_leaves_the_earlier_fit(step, name, run, monkeypatch):
    assert run(f"{FIT} --out out --model dina")[0] == 0
    earlier, original = outputs_in("out"), getattr(Path, step)

    def full_disk(path, target, *more, **options):
        if step == "write_text":
            raise OSError(errno.ENOSPC, "No space left on device")
        if (path.parent.name, path.name) == ("new", name):
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return original(path, target)

    monkeypatch.setattr(Path, step, full_disk)
    code, _, error = run(f"{FIT} --out out")
    assert code == 1 and f"No space left on device: 'out/{name}'" in error
    assert outputs_in("out") == earlier


def test_saved_fits_and_reports_are_known_by_their_contents(run):
    assert run(f"{FIT} --out out")[0] == 0
    for name, is_ours in (("model.dcm", is_saved_fit), ("report.html", is_report)):
        check_replaceable(Path("out", name), is_ours)
        with pytest.raises(InputError, match=r"persons\.csv would be replaced"):
            check_replaceable(Path("out/persons.csv"), is_ours)


@pytest.mark.parametrize("flag", ["", "--persons"])
def test_only_the_persons_table_holds_ids_unless_asked(flag, run):
    pd.read_csv("data.csv").assign(who=[f"pupil{i}" for i in range(300)]).to_csv("data.csv", index=False)
    assert run(f"{FIT} --out out --id who {flag}")[0] == 0
    files = {path.name: content for path, content in contents("out").items()}
    with zipfile.ZipFile("out/model.dcm") as archive:
        files["model.dcm"] = b"".join(map(archive.read, archive.namelist()))
    holders = {name for name, content in files.items() if b"pupil17" in content}
    assert holders == {"persons.csv", *(["model.dcm", "report.html"] if flag else [])}


@pytest.mark.usefixtures("blank_charts")
def test_scoring_notes_a_new_group_and_a_short_form(run):
    assert run(f"{FIT} --out out --group sex")[0] == 0
    Path("new.csv").write_text("sex,i0,i1\nother,1,0\n")
    code, _, notes = run("score out new.csv --group sex --background --out scores.csv")
    assert code == 0 and "'other'" in notes and "not given" in notes
    assert all(line.startswith("Note: ") for line in notes.splitlines())


@pytest.mark.usefixtures("blank_charts")
def test_the_first_column_is_the_inputs_id_or_its_row(run):
    frame, ids = pd.read_csv("data.csv"), np.arange(300, 0, -1)
    frame.assign(ID=ids).to_csv("data.csv", index=False)
    assert run(f"{FIT} --out out")[0] == run("score out data.csv --missing 9 --out scores.csv")[0] == 0
    for name in ("out/persons.csv", "scores.csv"):
        assert pd.read_csv(name)["id"].tolist() == ids.tolist()

    frame.assign(id=7).reindex([0, -1, 1]).to_csv("gap.csv", index=False)
    assert run("score out gap.csv --missing 9 --out scores.csv")[0] == 0
    scores = pd.read_csv("scores.csv")
    assert "id" not in scores and scores["row"].tolist() == [1, 3]


def test_an_attribute_named_id_doubles_no_header(run):
    pd.read_csv("q.csv").rename(columns={"add": "id"}).to_csv("q.csv", index=False)
    dcm.fit("data.csv", "q.csv", missing=9).save("model.dcm")
    assert run("score model.dcm data.csv --missing 9 --id who --out scores.csv")[0] == 0
    header = Path("scores.csv").read_text().splitlines()[0].split(",")
    assert header[:3] == ["id", "P(id)", "P(=carry)"] and len(set(header)) == len(header)


@pytest.mark.usefixtures("blank_charts")
def test_every_row_shows_what_it_rests_on(run):
    frame = pd.read_csv("data.csv")
    frame.iloc[:3, :9] = [[9] * 9, [1, 9, 9, 0, 9, 9, 9, 9, 9], [1] * 9]
    frame.to_csv("data.csv", index=False)
    assert run(f"{FIT} --out out")[0] == run("score out data.csv --missing 9 --out scores.csv")[0] == 0
    for name in ("out/persons.csv", "scores.csv"):
        table = pd.read_csv(name, dtype={"profile": str}, keep_default_na=False).head(3)
        counts = table[["answered", "right", "answered(add)", "answered(=carry)"]]
        assert counts.to_numpy().tolist() == [[0, 0, 0, 0], [2, 1, 2, 0], [9, 9, 6, 6]]
        assert table["no_evidence"].tolist() == ["add; =carry", "'=carry", ""]
        assert (table["profile"][0], table["profile"][1][1], table["profile"][2]) == ("??", "?", "11")


def test_raw_files_go_through_fit_and_score(run):
    expected = dcm.fit("data.csv", "q.csv", missing=9, method="em", starts=1)
    log = pd.read_csv("data.csv", dtype={"who": str}).melt(["who", "w", "sex"], var_name="task", value_name="chose")
    log.assign(chose=log["chose"].map({0: "a", 1: "C", 9: "-"})).to_csv("log.csv", sep=";", index=False)
    Path("key.csv").write_text("item,key\n" + "".join(f"i{j},c\n" for j in range(9)))
    skills = ["add", "=carry", "add; =carry"]
    Path("skills.csv").write_text("item,skills\n" + "".join(f"i{j},{skills[j % 3]}\n" for j in range(9)))
    Path("about.csv").write_text("attribute,description\nadd,Adds two numbers\n")
    flags = "--long who,task,chose --key key.csv --missing - --descriptions about.csv"
    assert run(f"fit log.csv skills.csv --out out --method em --starts 1 {flags}")[0] == 0
    assert "Adds two numbers" in Path("out/report.html").read_text("utf-8")
    assert run(f"score out log.csv --out scores.csv {flags} --reports pages --class sex")[0] == 0
    np.testing.assert_allclose(pd.read_csv("scores.csv")[["add", "'=carry"]], expected.mastery(), atol=1e-4)
    assert sorted(path.name for path in Path("pages/classes").iterdir()) == ["f.html", "m.html"]


def test_a_class_lies_within_its_school(run):
    pd.read_csv("data.csv").assign(school=["north", "south", "west"] * 100, form="5A").to_csv("data.csv", index=False)
    dcm.fit("data.csv", "q.csv", missing=9, method="em", group="school").save("model.dcm")
    for flag in ("group", "school"):
        assert (
            run(f"score model.dcm data.csv --missing 9 --out s.csv --reports {flag} --{flag} school --class form")[0]
            == 0
        )
        assert len(list(Path(flag, "classes").iterdir())) == 3


@pytest.mark.usefixtures("blank_charts")
def test_the_background_is_used_only_with_its_flag(run):
    Path("twins.csv").write_text("sex,i0,i1\nf,1,0\nm,1,0\n")
    assert run(f"{FIT} --out out --group sex --background")[0] == 0
    fit = dcm.fit("data.csv", "q.csv", missing=9, method="em", starts=1, group="sex")
    np.testing.assert_allclose(pd.read_csv("out/persons.csv")["P(add)"], fit.mastery(background=True)["add"])
    for flag, n_results in (("", 1), ("--background", 2)):
        assert run(f"score out twins.csv --group sex --out scores.csv {flag}")[0] == 0
        assert pd.read_csv("scores.csv")["add"].nunique() == n_results
