"""Where the commands for one data set write, and which files there are their own."""

import os
from collections.abc import Iterable
from pathlib import Path

from dcm.errors import InputError
from dcm.writing import Outputs

MODEL, SUMMARY, REPORT = "model.dcm", "summary.txt", "report.html"


def output_folder(out: Path, command: str, tables: Iterable[str], inputs: Iterable[str | None]) -> Outputs:
    """Check that a command may write its model, summary, report and `tables` into `out`, and return those files.

    None may replace one of the `inputs`, or any other file of the user's.
    """
    return _checked(Outputs(out, [MODEL, SUMMARY, REPORT, *(f"{table}.csv" for table in tables)], command), inputs)


def csv_file(out: Path, command: str, inputs: Iterable[str | None]) -> Outputs:
    """Check that a command may write the CSV file `out` without replacing a file of the user's, and return it."""
    if out.expanduser().is_dir():
        raise InputError(f"--out: {out} is a folder. Name a file, such as {out / 'table.csv'}.")
    if out.suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"--out: the table is written as CSV, so name it {out.with_suffix('.csv')}, not {out}.")
    return _checked(Outputs(out.parent, [out.name], command), inputs)


def check_folder(flag: str, folder: Path) -> None:
    """Refuse a folder that could not be made or written to. The message blames `flag`."""
    folder = folder.expanduser().absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{flag}: {existing} is a file, not a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"{flag}: {existing} cannot be written to.")


def _checked(outputs: Outputs, inputs: Iterable[str | None]) -> Outputs:
    """Refuse, before any work, what could not be written or would replace an input or another file of the user's."""
    from dcm.io.formats.opening import split_path

    files = [file for file, _ in map(split_path, filter(None, inputs)) if file.exists()]
    for path in outputs.paths:
        if path.exists() and any(map(path.samefile, files)):
            raise InputError(f"--out: {path} is an input, and would be overwritten. Choose another place.")
    check_folder("--out", outputs.folder)
    outputs.check()
    return outputs
