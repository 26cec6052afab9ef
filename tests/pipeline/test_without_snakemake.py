"""`dcm run` where Snakemake is not installed, as on Windows."""

import errno
import sys

import pytest

import dcm
from dcm.cli import main
from dcm.study.run import snakemake_call
from dcm.study.run.study_lock import exclusive

PICKY = "def picky(responses, q):\n    return {'loglik': 1 / (responses.n_persons - 80)}\n"


@pytest.fixture
def run(project, monkeypatch, capsys):
    """Call `dcm run` in this process, and give its status and what it printed."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(snakemake_call, "find_spec", lambda name: None)
    monkeypatch.setattr("dcm.cli.spare_collections", lambda: None)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["dcm", "run", "study.yaml", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return call


def test_the_same_jobs_fill_the_same_store(project, run):
    assert "6 are still to do" in run("-n")[1] and not project.results.exists()
    status, text = run("--cores", "2", "--config", "replications=1")
    assert status == 0 and "2 of 2 fits" in text and (project.results / "report.html").exists()
    assert "4 of 4 fits" in run()[1] and project.estimates() == project.undisturbed()
    assert "6 are still to do" in run("-n", "--forcerun", "estimate")[1]
    assert not (project.folder / ".snakemake").exists()


@pytest.mark.parametrize("words", [("--profile", "slurm"), ("--dag",), ("aggregate",)])
def test_what_only_snakemake_can_do_is_refused(project, run, words):
    status, text = run(*words)
    assert status == 2 and f"{' '.join(words)} needs Snakemake" in text and not project.results.exists()


def test_failed_fits_give_a_status_of_1_and_a_warning_in_python(project, run):
    project.code(PICKY)
    project.write(estimators={"picky": {"function": "own.py:picky"}}, replications=1)
    status, text = run()
    assert status == 1 and "1 fits failed" in text
    with pytest.warns(UserWarning, match="1 fits failed"):
        dcm.run_study("study.yaml")


def test_without_flock_a_killed_run_does_not_block_the_next(project, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)
    never_released = exclusive(project.results)
    never_released.__enter__()
    dcm.run_study(project.file, results=project.results.parent)
    assert len(project.rows()) == 6
