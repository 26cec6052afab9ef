"""The real commands, with real faults."""

import os
import re
import signal
from collections import Counter

import pandas as pd
import psutil

from dcm.cluster import local_cluster
from dcm.study.run.job_limits import Limits
from dcm.study.run.job_list import JobList
from dcm.study.run.job_main import STEP_COMMAND
from dcm.study.run.steps import compute
from dcm.study.run.templates import WORKFLOW_ROOT


def jobs_of(dry_run):
    return Counter(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):", dry_run, re.MULTILINE))


def test_snakemakes_verbs_mean_what_its_manual_says(project):
    project.write(design={"q": "k3", "n": 60}, replications=2).as_clone()
    (job,) = set(re.findall(r"estimate-\w+", project.call("snakemake", "-n")))
    assert not project.results.exists()
    output = project.call("snakemake")
    assert len(output.splitlines()) <= 10 and "2 of 2 fits" in output and "results/small/report.html" in output
    assert project.estimates() == project.undisturbed()

    listed = [line.split("\t") for line in project.call("snakemake", "--summary").splitlines() if "results/" in line]
    assert {tuple(row[-2:]) for row in listed} == {("ok", "no update")}
    outputs = {row[0].removeprefix("results/small/") for row in listed}
    assert {f"jobs/{job}.done", "items.parquet", "tables/results.csv", "report.html"} <= outputs
    assert re.search(rf"estimate.*{job[9:]}.*dashed", project.call("snakemake", "--dag"))

    (project.results / "tables" / "results.csv").unlink()
    assert jobs_of(project.call("snakemake", "-n")) == {"report": 1, "all": 1}
    before = project.rows()
    for name in outputs:
        (project.results / name).unlink(missing_ok=True)
    project.call("snakemake")
    assert all((project.results / name).exists() for name in outputs)
    assert [row["seconds"] for row in project.rows().values()] == [row["seconds"] for row in before.values()]
    assert "Nothing to be done" in project.call("snakemake")

    everything = {"estimate": 1, "aggregate": 1, "report": 1, "all": 1}
    assert jobs_of(project.call("snakemake", "-n", "--forceall")) == everything
    assert "2 of 2 fits" in project.call("snakemake", "--forcerun", "estimate", "--until", "aggregate")
    seconds = pd.read_parquet(project.results / "fits.parquet")["seconds"]
    assert set(seconds).isdisjoint(row["seconds"] for row in before.values())

    other = project.folder / "other.yaml"
    other.write_text("{name: small, seed: 7, replications: 1, design: {q: k3, n: 60}, estimators: {x: {method: em}}}")
    assert jobs_of(project.call("snakemake", "-n", "--configfile", other)) == {"aggregate": 1, "report": 1, "all": 1}


def test_every_way_to_name_a_cluster_gets_the_same_jobs(project):
    project.write(design={"q": "k15", "n": 5000}, replications=400)
    for unrelated in ("slurm/notes.txt", "profiles/default/config.yaml"):
        (project.folder / unrelated).parent.mkdir(parents=True)
        (project.folder / unrelated).write_text("no-such-option: 1")
    project.code("{executor: slurm, jobs: 9, default-resources: {runtime: 1, slurm_account: a}}", "site/config.yaml")
    requests = []
    for words in (("slurm", "--default-resources", "slurm_account=a"), ("site",)):
        output = project.call("dcm", "run", "study.yaml", "-n", "--profile", *words)
        pattern = r"job=(\w+)\s+threads: (\d+)\s+(?=.*runtime=(\d+)).*mem_mb=(\d+)"
        requests.append(sorted(re.findall(pattern, output)))
    ours = JobList(project.plan(), Limits().job_seconds).jobs
    assert requests[0] == requests[1] and [f"estimate-{x[0]}" for x in requests[0]] == sorted(ours) and len(ours) > 1
    assert all(threads == "2" and 5 < int(minutes) < 100 for _, threads, minutes, _ in requests[0])


def test_until_resumes_after_a_kill_and_gives_the_rows_of_one_core(project):
    """The first six replications run on a Dask cluster, and the kill comes in those that are added."""
    project.with_gate(after=6, design={"q": "k3", "n": 60}, replications={"until": {"par": 0.011}, "min": 6, "max": 90})
    first = project.start("dcm", "run", "study.yaml", "--cores", 2)
    project.wait_until_held()
    os.killpg(first.pid, signal.SIGKILL)
    project.finish(first, succeeds=False)
    project.release()
    project.call("dcm", "run", "study.yaml", "--cores", 2)
    assert project.estimates() == project.undisturbed()
    par = pd.read_parquet(project.results / "summary.parquet").query("metric == 'par'").iloc[0]
    assert 6 < par["replications"] < 90 and par["mcse"] <= 0.011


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

    next(x for x in psutil.Process(replacement).parents() if STEP_COMMAND[-1] in x.cmdline()).kill()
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
    (project.folder / "pass").touch()  # lets new calls pass, while the orphan's still waits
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
    with local_cluster(1) as client:
        compute(project.plan(), client=client)
    assert [row["message"][:23] for row in project.rows().values()] == ["The worker process died", ""]


def test_a_study_on_the_cluster_of_a_scheduler_file(project, monkeypatch):
    with local_cluster(1) as client:
        client.write_scheduler_file(project.folder / "scheduler.json")
        files = {"CA_FILE": "tls_ca_file", "CLIENT__CERT": "tls_client_cert", "CLIENT__KEY": "tls_client_key"}
        for setting, name in files.items():
            (project.folder / name).write_text(getattr(client.security, name))
            monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{setting}", name)
        project.call("dcm", "run", "study.yaml", "--config", "scheduler_file=scheduler.json", "--until", "aggregate")
        assert list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= [2]
    assert project.estimates() == project.undisturbed()


def test_as_a_module_the_workflow_runs_the_configfile(project):
    (project.folder / "config.yaml").write_text("name: another")
    parent = f"""
        configfile: "study.yaml"
        config["replications"] = 1

        module dcm:
            snakefile: {str(WORKFLOW_ROOT / "Snakefile")!r}
            config: config

        use rule * from dcm as dcm_*
    """
    project.code(parent, "Snakefile")
    project.call("snakemake", "--cores", 1)
    assert len(project.rows()) == 2 and (project.results / "report.html").exists()


def test_a_forced_run_whose_fits_fail_has_a_status_other_than_0(project):
    project.code("""
        import os

        def moody(responses, q):
            assert "BROKEN" not in os.environ
            return {"loglik": 0}
    """)
    project.write(estimators={"moody": {"function": "own.py:moody"}}, replications=1).compute()
    project.environment["BROKEN"] = "1"
    assert "fits failed" in project.call("dcm", "run", "study.yaml", "--forcerun", "estimate", succeeds=False)
    assert "failed" in (project.results / "report.html").read_text("utf-8")
