"""The command that assembles forms from a saved model."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

import dcm
from dcm.cli.output_folder import MODEL, REPORT, output_folder
from dcm.errors import InputError
from dcm.writing import write_text

_TABLES = ("forms", "accuracy", "by_length", "information")
_COUNT = re.compile(r"(?P<name>.+)=(?:(?P<exactly>\d+)|(?P<lowest>\d*):(?P<highest>\d*))")


def _constraint(help: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Constraints")


def assemble(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A saved fit, or the folder that `dcm fit` wrote.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    length: Annotated[int | None, typer.Option(help="The items in a form. With --accuracy, the most.")] = None,
    accuracy: Annotated[float | None, typer.Option(help="What the shortest form must reach on each attribute.")] = None,
    forms: Annotated[int, typer.Option(help="The number of parallel forms.")] = 1,
    overlap: Annotated[int, _constraint("The most items that two forms share, beside the required.", "N")] = 0,
    counts: Annotated[
        list[str] | None, _constraint("As A1=3, A1=2:5, A1=2: or topic=algebra=:4. Repeat it for more.", "NAME=N")
    ] = None,
    required: Annotated[list[str] | None, _constraint("An item of every form. Repeat it for more.", "ITEM")] = None,
    excluded: Annotated[list[str] | None, _constraint("An item of no form. Repeat it for more.", "ITEM")] = None,
    enemies: Annotated[list[str] | None, _constraint("Items of which a form has at most one.", "ITEM,ITEM")] = None,
    max_time: Annotated[float | None, _constraint("The most that the column `time` may sum to.", "TIME")] = None,
    item_table: Annotated[str | None, _constraint("A column `item`, and `time` or others to count by.", "FILE")] = None,
) -> None:
    """Assemble the best forms of a length, or the shortest for an accuracy, and write forms.csv and report.html."""
    from dcm.report.assembly import assembly_page
    from dcm.report.tables import to_csv

    saved = Path(model).expanduser()
    saved = saved / MODEL if saved.is_dir() else saved
    outputs, fitted = output_folder(out, "assemble", _TABLES, [str(saved), item_table]), dcm.load(saved)
    information = fitted.item_information()
    items = set(information.index)
    found = fitted.assemble(
        length,
        accuracy,
        forms,
        overlap=overlap,
        counts=_counts(counts or [], {*information.columns, *fitted.q.coding.attributes}),
        required=[name for own in required or () for name in _names(own, items)],
        excluded=[name for own in excluded or () for name in _names(own, items)],
        enemies=[_names(own, items) for own in enemies or ()],
        max_time=max_time,
        item_table=item_table,
    )
    by_length = found.by_length()
    tables = found.to_frame(), found.accuracy, by_length, information.reset_index(allow_duplicates=True)
    page = assembly_page(found, by_length).html()
    with outputs.writing() as folder:
        for name, table in zip(_TABLES, tables, strict=True):
            write_text(folder / f"{name}.csv", to_csv(table))
        write_text(folder / REPORT, page)
    for number, own in found.accuracy.groupby("form"):
        *by_attribute, whole = own["accuracy"]
        print(
            f"Form {number} has {len(found.forms[0])} items. It gets {whole:.1%} of the profiles right, "
            f"and at least {min(by_attribute):.1%} of each attribute."
        )
    print(f"\nWrote {outputs.folder / 'forms.csv'}, with {REPORT} beside it.")


def _names(given: str, items: set[str]) -> list[str]:
    """Split names at commas, unless the whole text is the name of an item."""
    return [given] if given in items else [name.strip() for name in given.split(",")]


def _counts(given: list[str], attributes: set[str]) -> dict[str, Any]:
    """Turn the texts of --counts into the keyword `counts`."""
    counts: dict[str, Any] = {}
    for text in given:
        if not (match := _COUNT.fullmatch(text)):
            raise InputError(f"--counts: write {text!r} as A1=3, as A1=2:5, or as COLUMN=VALUE=2:5.")
        ends = (match["exactly"] or match[end] for end in ("lowest", "highest"))
        name, within = match["name"], counts
        if name not in attributes and "=" in name:
            column, name = name.split("=", 1)
            within = counts.setdefault(column, {})
        if not isinstance(within, dict) or name in within:
            raise InputError(f"--counts: {match['name']!r} is given twice.")
        within[name] = tuple(int(end) if end else None for end in ends)
    return counts
