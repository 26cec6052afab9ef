"""The command that reports the mastery rates of several years."""

from pathlib import Path
from typing import Annotated

import typer

import dcm
from dcm.cli.output_folder import REPORT, SUMMARY, output_folder
from dcm.errors import InputError
from dcm.writing import write_text

_TABLE = "trend.csv"


def trend(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="[LABEL=]MODEL...",
            help="Saved models, or folders of `dcm fit`, in order of time. A label is by default the file's name.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    title: Annotated[str, typer.Option(help="The page's heading.")] = "Mastery over time",
) -> None:
    """Compare the mastery rates of linked models, and write trend.csv and report.html."""
    from dcm.report.tables import to_csv
    from dcm.report.trend_page import trend_page

    paths = _by_label(models)
    outputs = output_folder(out, "trend", ["trend"], map(str, paths.values()))
    opened = {label: dcm.load(path) for label, path in paths.items()}
    shown = {label: model.without_small_groups() for label, model in opened.items()}
    table = dcm.trend(shown)
    summary = table.loc[:, :"upper"].to_string(index=False, float_format="{:.3f}".format, na_rep="-")
    with outputs.writing() as folder:
        write_text(folder / _TABLE, to_csv(table))
        write_text(folder / SUMMARY, summary + "\n")
        write_text(folder / REPORT, trend_page(table, shown, title).html())
    print(f"{summary}\n\nWrote {outputs.folder / _TABLE}, with {REPORT} beside it.")


def _by_label(arguments: list[str]) -> dict[str, Path]:
    """Give each argument's label and file. The usual name of a saved model says nothing, so its folder's is taken."""
    from dcm.api.saving.model_file import USUAL_NAME
    from dcm.api.value_readers import model_path

    paths: dict[str, Path] = {}
    for argument in arguments:
        has_label = "=" in argument and not Path(argument).expanduser().exists()
        label, _, name = argument.partition("=") if has_label else ("", "", argument)
        path = model_path(Path(name))
        label = label or (path.absolute().parent.name if path.name == USUAL_NAME else path.stem)
        if label in paths:
            raise InputError(f"Two models have the label {label!r}. Give each its own, as in 2026={name}.")
        paths[label] = path
    return paths
