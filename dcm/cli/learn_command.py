"""The command that learns Q from answers."""

from pathlib import Path
from typing import Annotated, Any

import typer

import dcm
from dcm.cli.fit_commands import Answers
from dcm.cli.flags import with_flags
from dcm.cli.output_folder import MODEL, REPORT, SUMMARY, output_folder
from dcm.writing import write_text

_TABLES = ("q", "probabilities", "rows", "evidence", "hierarchy")


@with_flags("Data", "Estimation", without=["method"])
def learn(
    responses: Answers,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    k: Annotated[
        list[int] | None, typer.Option("--k", help="The number of attributes. Repeat it to choose; by default any.")
    ] = None,
    fixed: Annotated[
        str | None,
        typer.Option("--fixed", metavar="Q", help="Entries to hold. Absent items and empty cells are learnt."),
    ] = None,
    expert: Annotated[str | None, typer.Option(metavar="Q", help="A Q to compare with in the report.")] = None,
    max_attributes: Annotated[int | None, typer.Option(help="The most attributes of a learnt row. (4)")] = None,
    starts: Annotated[int | None, typer.Option(help="Chains for each K. (3, or 2 for large data)")] = None,
    burn_in: Annotated[int | None, typer.Option(help="Iterations that a chain discards. (80)")] = None,
    kept: Annotated[int | None, typer.Option(help="Iterations that it uses. (80)")] = None,
    **keywords: Any,
) -> None:
    """Learn Q, the number of attributes and their prerequisites, and write q.csv, the fit and report.html."""
    from dcm.io.persons.person_columns import ID_IF_ANY
    from dcm.report.tables import to_csv

    outputs = output_folder(out, "learn", _TABLES, [responses, fixed, expert, keywords.get("key")])
    chains = {"max_attributes": max_attributes, "starts": starts, "burn_in": burn_in, "kept": kept}
    keywords |= {name: value for name, value in chains.items() if value is not None}
    keywords.setdefault("id", ID_IF_ANY)
    learnt = dcm.learn_q(responses, k or None, fixed=fixed, expert=expert, **keywords)
    by_item = (table.reset_index(allow_duplicates=True) for table in (learnt.q.to_frame(), learnt.probabilities))
    tables = (*by_item, learnt.rows, learnt.evidence, learnt.hierarchy.evidence)
    with outputs.writing() as folder:
        for name, table in zip(_TABLES, tables, strict=True):
            write_text(folder / f"{name}.csv", to_csv(table))
        write_text(folder / SUMMARY, learnt.summary() + "\n")
        learnt.fit.save(folder / MODEL)
        learnt.report(folder / REPORT)
    print(f"{learnt.summary()}\n\nWrote {outputs.folder / 'q.csv'}, with {REPORT} and {MODEL} beside it.")
