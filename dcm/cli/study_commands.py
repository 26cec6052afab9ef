"""Defines the commands for studies, from `dcm init` to `dcm archive`."""

import json
import math
import os
from pathlib import Path
from typing import Annotated

import typer

StudyFile = Annotated[Path, typer.Argument(help="The study file.", metavar="STUDY.yaml")]


def init(
    template: Annotated[
        str,
        typer.Argument(
            help="A question: recovery, planning, misspecification, q_validation, dif or adaptive. "
            "Your own code: own, r, gdina, response_times or partial_mastery. "
            "A paper's study: dina_2009, emhrm_2022, mcdm_2023 or thompson_2018. Or slurm, for a cluster's settings."
        ),
    ] = "recovery",
) -> None:
    """Write a commented study file into this folder."""
    from dcm.study.run.templates import write_template

    written = write_template(template, Path())
    print(f"Wrote {', '.join(map(str, written))}.")
    if written[0].parent == Path():
        print(f"Next: dcm plan {written[0]}, then dcm run {written[0]}")


def run(study: StudyFile, context: typer.Context) -> None:
    """Run or resume a study, and write its report.

    Further arguments go to Snakemake. These are the usual ones:

    --config replications=3  Run a pilot.
    --cores 4                Use so many cores, rather than all.
    --dry-run                Show the jobs, and run none.
    --profile slurm          Run on a cluster, after `dcm init slurm`.
    partial                  Report what is stored, and fit nothing.
    """
    from dcm.study.run.snakemake_call import call_snakemake, has_snakemake

    if has_snakemake():
        call_snakemake(study, context.args)
    else:
        from dcm.study.run.local_run import run_without_snakemake

        raise typer.Exit(0 if run_without_snakemake(study, context.args) else 1)


def plan(study: StudyFile) -> None:
    """Check a study file, and show its conditions, its jobs, and a forecast of time and memory."""
    from dcm.study.run.plan_text import plan_text
    from dcm.study.spec.planner import plan_study

    print(plan_text(plan_study(study)))


def status(study: StudyFile) -> None:
    """Show which fits are done, failed and pending, with the reasons."""
    from dcm.study.run.plan_text import status_text
    from dcm.study.spec.planner import plan_study

    print(status_text(plan_study(study)))


def replay(
    study: StudyFile,
    condition: Annotated[int | None, typer.Option(min=1, help="Its number in `dcm plan`.")] = None,
    where: Annotated[list[str] | None, typer.Option(help="A factor's level, as n=500. May be repeated.")] = None,
    estimator: Annotated[str | None, typer.Option(help="Its label.")] = None,
    replication: Annotated[int | None, typer.Option(min=1)] = None,
    out: Annotated[Path | None, typer.Option(help="Write responses.csv and q.csv into this folder.")] = None,
) -> None:
    """Run one fit in the foreground, with any traceback: the first that failed among those chosen, or the first."""
    from dcm.study.run.replay import choose_fit, replay_fit
    from dcm.study.spec.planner import plan_study

    checked = plan_study(study)
    replay_fit(checked, *choose_fit(checked, condition, where or [], estimator, replication), out)


def archive(
    study: StudyFile, out: Annotated[Path, typer.Option(help="The zip file to write.", metavar="FILE")]
) -> None:
    """Write one file with all that is needed to check a finished study and to rebuild its tables."""
    from dcm.study.sharing.archive import write_archive

    print(*write_archive(study, out), sep="\n")


def verify(
    study: Annotated[Path, typer.Argument(help="A study file, or an archive. Its functions are run.")],
    seconds: Annotated[float, typer.Option(min=0, help="Start no further fit after so long.")] = 30,
    every_fit: Annotated[bool, typer.Option("--all", help="Repeat every stored fit.")] = False,
) -> None:
    """Repeat a sample of the stored fits, and change nothing. The status is 0 only if they agree."""
    from dcm.study.sharing.verify import verify_study

    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # The user's modules would otherwise leave files in their folder.
    verdict = verify_study(study, math.inf if every_fit else seconds)
    print(*verdict.lines, sep="\n")
    raise typer.Exit(0 if verdict.agrees else 1)


def merge(
    study: StudyFile, other: Annotated[Path, typer.Argument(help="Another folder of its results, or an archive.")]
) -> None:
    """Take in fits of a study that were computed elsewhere."""
    from dcm.study.sharing.merge import merge_results

    print(*merge_results(study, other), sep="\n")


def schema() -> None:
    """Print the JSON schema of study files, for editors."""
    from dcm.study.run.schema import study_schema

    print(json.dumps(study_schema(), indent=1))
