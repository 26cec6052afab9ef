import pandas as pd
import pytest

import dcm
from dcm.errors import InputError
from dcm.study.store import records


def test_plan_writes_nothing_and_counts_what_is_left(project, cli):
    assert "2 conditions, 1 estimators, 6 fits. 6 are still to do" in cli("plan", "study.yaml")
    assert list(project.folder.iterdir()) == [project.file]
    project.compute()
    text = project.write(replications=5) and cli("plan", "study.yaml")
    assert "10 fits. 4 are still to do" in text and "from stored fits" in text


def test_status_tells_of_fits_by_other_code(project, cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(records, "provenance", lambda: {"version": "0.0.1+older", "cpu": "any"})
        project.compute()
    project.write(replications=4).compute()
    assert "6 by 0.0.1+older, 2 by" in cli("status", "study.yaml")


def test_replay_repeats_a_stored_fit(project, cli):
    project.write(estimators={"emhrm": {"method": "emhrm"}}).compute()
    text = cli("replay", "study.yaml", "--where", "n=80", "--replication", 2, "--out", "data")
    assert "n=80, replication 2" in text and text.endswith("stored success probabilities: 0\n")
    assert pd.read_csv(project.folder / "data" / "responses.csv").shape == (80, 40)
    with pytest.raises(InputError, match="no such fit"):
        cli("replay", "study.yaml", "--replication", 4)


def test_replay_goes_to_the_failure_and_raises_it(project, cli):
    project.code("def picky(responses, q):\n    return {'loglik': 1 / (responses.n_persons - 80)}\n")
    project.write(estimators={"picky": {"function": "own.py:picky"}}).compute()
    with pytest.raises(ZeroDivisionError):
        cli("replay", "study.yaml")


def test_init_never_overwrites(project, cli):
    before = project.file.read_text()
    with pytest.raises(InputError, match="exists already"):
        cli("init", "own")
    assert list(project.folder.iterdir()) == [project.file] and project.file.read_text() == before
    with pytest.raises(InputError, match="Did you mean 'recovery'"):
        cli("init", "recovry")


def test_files_that_a_study_did_not_write_stay(project, cli):
    project.results.mkdir(parents=True)
    for path in (project.results / "report.html", project.folder / "study.schema.json"):
        path.write_text("mine")
    with pytest.raises(InputError, match=r"report\.html is not from a study"):
        dcm.run_study(project.file)
    with pytest.raises(InputError, match="schema"):
        cli("init", "emhrm_2022")


@pytest.mark.parametrize("template", ["recovery", "misspecification", "own", "q_validation", "dif"])
def test_templates_run_without_a_failure(project, cli, template):
    project.file.unlink()
    cli("init", template)
    project.file.write_text(project.file.read_text().replace("replications: 20", "replications: 1"))
    project.compute()
    assert len(project.rows()) >= 8  # more than were computed, where estimators share a fit
    assert {row["message"] for row in project.rows().values() if row["status"] == "failed"} == set()


def test_letters_that_the_consoles_code_page_lacks_do_not_end_a_command(project):
    project.write(estimators={"η": {"method": "em"}}).environment["PYTHONIOENCODING"] = "cp1252"
    assert "Estimators: \\u03b7" in project.call("dcm", "plan", "study.yaml")
