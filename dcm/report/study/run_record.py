"""This module reports the state of a study, what went wrong in it, and all that is needed to repeat it."""

import json

import yaml

from dcm.messages import duration
from dcm.report.page import Page
from dcm.report.study.view import StudyView
from dcm.report.tables import ReportTable, frame_of
from dcm.report.wording import counted
from dcm.study.measures.catalogue import PROBLEM_KINDS
from dcm.study.store.status import job_failures

_MAX_PROBLEMS = 500
_MAX_JOBS = 20


def add_state(page: Page, view: StudyView) -> None:
    """Add the study's size, and a notice for each kind of trouble that bears on the results."""
    counts = view.results.problems.groupby("kind")["fits"].sum().reindex(list(PROBLEM_KINDS), fill_value=0)
    planned, replications = view.cells["planned"].sum(), view.cells["planned"]
    done = planned - counts["failed"] - counts["pending"]
    seconds = view.summary[view.summary["metric"] == "seconds"]
    seconds = seconds.assign(total=seconds["value"] * seconds["replications"])  # Stopping rules share one run.
    page.facts(
        {
            "Conditions": f"{len(view.plan.conditions):,}",
            "Estimators": len(view.estimators),
            "Replications": " to ".join(f"{n:,}" for n in sorted({replications.min(), replications.max()})),
            "Fits": f"{done:,}" if done == planned else f"{done:,} of {planned:,}",
            "Not converged": f"{counts['not_converged']:,}",
            "Time in fits": duration(seconds.groupby(["condition", "series"])["total"].max().sum()),
        }
    )
    if done < planned:
        page.notice(
            f"Incomplete: of {counted(planned, 'fit')}, {counts['failed']:,} failed and {counts['pending']:,} "
            f"{'has' if counts['pending'] == 1 else 'have'} not run. "
            "The summaries leave them out; “Problems” says which and why. Running the study again retries only these.",
            "bad",
        )
    if counts["refit_failed"]:
        page.notice(
            f"{counted(counts['refit_failed'], 'fit')} failed when run again. The results below still hold the earlier "
            "fits in their place, so they may not be those of the present code. See “Problems”.",
            "bad",
        )
    if lacking := counts["measure"] + counts["output"]:
        page.notice(f"A measure or output could not be computed {counted(lacking, 'time')}. See “Problems”.")
    if counts["subset"]:
        page.notice("Some measures rest on only a part of the successful fits. See “Problems”.")
    if counts["precision"]:
        page.notice(
            "Some conditions ran out of replications before they reached the precision asked for. See “Problems”."
        )
    if counts["warning"]:
        page.notice(f"The fits gave {counted(counts['warning'], 'warning')}. See “Problems”.")
    if len(versions := view.results.provenance["version"]) > 1:
        page.notice(f"These results mix fits from {len(versions)} versions of the code: {_with_fits(versions)}.")


def add_problems(page: Page, view: StudyView) -> None:
    """Add a table of the failures, warnings and notes, with the gravest first."""
    problems = view.results.problems[["condition", "estimator", "kind", "message", "fits"]]
    if not len(problems):
        return
    page.section("Problems")
    is_incomplete = problems["kind"].isin(["failed", "pending", "refit_failed"]).any()
    if reasons := job_failures(view.plan) if is_incomplete else []:
        page.bullets(reasons[:_MAX_JOBS])
    rows = view.cells.merge(problems).assign(rank=lambda rows: rows["kind"].map(list(PROBLEM_KINDS).index))
    rows = rows.sort_values(["rank", "fits"], ascending=[True, False], kind="stable")[:_MAX_PROBLEMS].reset_index()
    details = {
        "Estimator": rows["estimator"].map(view.estimator_name),
        "Problem": rows["kind"].map(PROBLEM_KINDS),
        "Fits": rows["fits"],
        "Of": rows["planned"],
        "Message": rows["message"],
    }
    frame = frame_of(view.labels(rows, view.design_factors) | {("", name): own for name, own in details.items()})
    caption = "For fits that did not converge, the message is the first one's. "
    caption += "The command “dcm replay” runs one replication in the foreground."
    if len(problems) > len(rows):
        caption += f" These are the first {len(rows)} of the {len(problems):,} rows of problems.parquet."
    page.table(ReportTable(frame, caption), "problems-met", searchable=len(rows) > 25)


def add_design(page: Page, view: StudyView) -> None:
    """Add the report's section that shows the study file, and the seed, software and processors behind the results."""
    study, provenance = view.plan.study, view.results.provenance
    page.section("Design and provenance")
    page.text("The study file, to repeat with “dcm run”:")
    content = study.model_dump(mode="json", exclude_defaults=True, exclude={"description"}) | {"seed": study.seed}
    page.code(yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110))
    page.bullets(
        [
            f"Seed {study.seed}. A data set's seed comes from it, the condition's values and the replication. "
            "All estimators see the same data sets, and fits.parquet has every seed.",
            f"Code: {_with_fits(provenance['version'])}.",
            f"Software: {_software(provenance.get('software', {}))}.",
            f"Processors: {_with_fits(provenance['cpu'])}.",
            f"In Python, dcm.load_results('results/{study.name}') gives all tables of results.",
        ]
    )


def _software(fits: dict[str, int]) -> str:
    """List the software versions behind a study's fits. `fits` counts the fits by the JSON text of their versions."""
    known = {text: json.loads(text) for text in fits if text.startswith("{")}
    named = {", ".join(f"{name} {own}" for name, own in each.items()): fits[text] for text, each in known.items()}
    return _with_fits(named) if named else "these fits did not record their versions"


def _with_fits(fits: dict[str, int]) -> str:
    return "; ".join(f"{name} ({counted(count, 'fit')})" for name, count in fits.items()) or "no fits yet"
