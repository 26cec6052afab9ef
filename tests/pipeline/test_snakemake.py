"""The real commands, with real faults."""

import os
import signal

import pandas as pd
import psutil

from dcm.cluster import local_cluster
from dcm.pipeline.run import compute


def test_a_run_then_nothing_then_only_the_summaries(project):
    project.write(estimators={"em": {"method": "em"}, "emhrm": {"method": "emhrm"}}).as_clone()
    project.call("snakemake")
    assert project.estimates() == project.undisturbed()
    assert len(pd.read_parquet(project.results / "fits.parquet")) == 12
    assert {"aar", "item_rmse"} <= set(pd.read_parquet(project.results / "summary.parquet")["metric"])
    assert "Nothing to be done" in project.call("snakemake")

    other = project.folder / "other.yaml"
    other.write_text(
        "{name: small, seed: 7, replications: 2, design: {q: k3, n: 60, model: dina}, estimators: {x: {method: em}}}"
    )
    output = project.call("snakemake", "--configfile", other)
    assert "Rule: aggregate" in output and "Rule: estimate" not in output
    assert list(pd.read_parquet(project.results / "fits.parquet")["estimator"]) == ["x", "x"]


def test_a_misspelt_key_is_one_message(project):
    output = project.write(replicatons=3).call("dcm", "run", "study.yaml", succeeds=False)
    assert "Did you mean 'replications'?" in output and "Traceback" not in output
    assert not project.results.exists()


def test_a_second_run_is_refused_and_kills_lose_no_stored_fit(project):
    """In turn: a second run, a killed Dask worker, a killed job, a killed Snakemake, and the plain rerun."""
    project.with_gate(after=4, replications=6)
    command = ("dcm", "run", "study.yaml", "--cores", 1)
    first = project.start(*command)
    worker = project.wait_until_held()
    assert "Another run is using" in project.call(*command, succeeds=False)

    (project.folder / "held").unlink()
    os.kill(worker, signal.SIGKILL)
    replacement = project.wait_until_held()
    assert replacement != worker

    next(x for x in psutil.Process(replacement).parents() if "dcm.pipeline.job" in x.cmdline()).kill()
    assert "Incomplete" in project.finish(first, succeeds=False)
    kept = project.rows()
    assert 0 < len(kept) < 24
    report = (project.results / "report.html").read_text()
    assert "ncomplete" in report and "stopped without a message" in report

    (project.folder / "held").unlink()
    second = project.start(*command)
    project.wait_until_held()
    second.kill()  # its job lives on, beside the next run's
    second.wait()
    (project.folder / "hold").write_text("1000")  # lets new calls pass, while the orphan's still waits
    project.call(*command)
    project.release()
    project.finish(second, succeeds=False)
    assert project.estimates() == project.undisturbed()
    assert all(project.rows()[key]["seconds"] == row["seconds"] for key, row in kept.items())
    assert "stopped without a message" not in (project.results / "report.html").read_text()


def test_a_fit_that_always_kills_its_worker_fails_alone(project):
    project.code("""
        import os, signal

        def fatal(responses, q):
            if responses.n_persons == 60:
                os.kill(os.getppid(), signal.SIGKILL)
            return {"loglik": 0}
    """)
    project.write(estimators={"fatal": {"function": "own.py:fatal"}}, replications=1)
    compute(project.plan(), workers=1)
    assert [row["message"][:23] for row in project.rows().values()] == ["The worker process died", ""]


def test_a_study_on_the_cluster_of_a_scheduler_file(project, monkeypatch):
    with local_cluster(1) as client:
        client.write_scheduler_file(project.folder / "scheduler.json")
        files = {"CA_FILE": "tls_ca_file", "CLIENT__CERT": "tls_client_cert", "CLIENT__KEY": "tls_client_key"}
        for setting, name in files.items():
            (project.folder / name).write_text(getattr(client.security, name))
            monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{setting}", name)
        project.call("dcm", "run", "study.yaml", "--config", "scheduler_file=scheduler.json")
        assert list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= [2]
    assert project.estimates() == project.undisturbed()
