"""The commands for one data set: fit, score and compare-rules."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import dcm
from dcm.cli.flags import PANELS, with_flags
from dcm.errors import InputError
from dcm.writing import write_text

Answers = Annotated[str, typer.Argument(metavar="RESPONSES", help="A file with a row per person.")]
QSource = Annotated[str, typer.Argument(metavar="Q", help="A file with a row per item, or a built-in name.")]

MODEL, SUMMARY, REPORT = "model.dcm", "summary.txt", "report.html"


@with_flags(*PANELS)
def fit(
    responses: Answers,
    q: QSource,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    **keywords: Any,
) -> None:
    """Fit a model, and write its tables, the saved model and report.html."""
    from dcm.report.fit import TABLES, fit_tables
    from dcm.report.tables import to_csv

    out = out.expanduser()
    table_paths = {name: out / f"{name}.csv" for name in TABLES}
    _check_outputs([out / MODEL, out / SUMMARY, out / REPORT, *table_paths.values()], responses, q)
    fitted = dcm.fit(responses, q, **keywords)
    if (out / MODEL).exists():  # nothing of an earlier fit may pass for this one's
        for path in (out / SUMMARY, out / REPORT, *table_paths.values()):
            path.unlink(missing_ok=True)
    fitted.save(out / MODEL)
    summary = fitted.summary()
    write_text(out / SUMMARY, summary + "\n")
    tables = fit_tables(fitted).tables
    for name, table in tables.items():
        write_text(table_paths[name], to_csv(table))
    fitted.report(out / REPORT)
    print(f"{summary}\n\nWrote {out / REPORT}, with {MODEL} and {len(tables)} tables beside it.")


@with_flags("Data", without=["weights"])
def score(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A saved fit, or the folder that `dcm fit` wrote.")],
    responses: Answers,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    **keywords: Any,
) -> None:
    """Write the mastery probabilities of new persons under a saved model."""
    from dcm.data import read_responses
    from dcm.data.wording import listing
    from dcm.report.tables import to_csv

    saved = Path(model) / MODEL if Path(model).is_dir() else Path(model)
    _check_csv(out, str(saved), responses)
    fitted = dcm.load(saved)
    data = read_responses(responses, fitted.q, **keywords)
    unused = [f"These columns were not used: {listing(data.unused_columns)}."] if data.unused_columns else []
    for note in (*data.notes, *unused):
        print(f"Note: {note}", file=sys.stderr)
    table = fitted.score(data)
    table.insert(0, "id", range(1, len(table) + 1) if data.ids is None else data.ids, allow_duplicates=True)
    write_text(out, to_csv(table))
    print(f"Wrote {len(table):,} persons to {out}.")


@with_flags("Data", "Model", "Estimation", "EM", without=["method"])
def compare_rules(
    responses: Answers,
    q: QSource,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the table as CSV.")] = None,
    criteria: Annotated[list[str] | None, typer.Option("--criterion", help="Repeat it. By default all five.")] = None,
    tolerances: Annotated[
        list[float] | None, typer.Option("--tolerance", help="Repeat it. By default 1e-4, 1e-6 and 1e-8.")
    ] = None,
    **keywords: Any,
) -> None:
    """Compare EM's stopping rules on one data set, with a single start and with mCDM.

    The defaults here are the paper's: --attributes saturated --no-monotone --no-accelerate.
    """
    from dcm.report.tables import to_csv

    if out is not None:
        _check_csv(out, responses, q)
    rules = {name: given for name, given in (("criteria", criteria), ("tolerances", tolerances)) if given}
    table = dcm.compare_rules(responses, q, **rules, **keywords)
    print(table.to_string(index=False, float_format="{:.6f}".format, formatters={"tolerance": "{:g}".format}))
    if out is not None:
        write_text(out, to_csv(table))


def _check_csv(out: Path, *inputs: str) -> None:
    _check_outputs([out], *inputs)
    if out.suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"--out: the table is written as CSV, so name it {out.with_suffix('.csv')}, not {out}.")


def _check_outputs(outputs: Iterable[Path], *inputs: str) -> None:
    """Refuse, before any work, what could not be written or would replace an input."""
    from dcm.data.files import split_path

    files = [file for file, _ in map(split_path, inputs) if file.exists()]
    for path in map(Path.expanduser, outputs):
        if path.exists() and any(map(path.samefile, files)):
            raise InputError(f"--out: {path} is an input, and would be overwritten. Choose another place.")
        if path.exists() and not path.is_file():
            raise InputError(f"--out: {path} exists and is not a file.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise InputError(f"--out: {folder} is a file, not a folder.")
        if not os.access(folder, os.W_OK):
            raise InputError(f"--out: {folder} cannot be written to.")
