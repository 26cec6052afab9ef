"""The commands for one data set: fit, score and compare-rules."""

import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import dcm
from dcm.cli.flags import FLAG_SETS, with_flags
from dcm.cli.output_folder import MODEL, REPORT, SUMMARY, check_folder, csv_file, output_folder
from dcm.errors import InputError
from dcm.io.reading_keywords import DESIGN_KEYWORDS
from dcm.writing import Outputs, write_text

if TYPE_CHECKING:
    from dcm.data import QMatrix

Answers = Annotated[str, typer.Argument(metavar="RESPONSES", help="A file with a row per person, or per answer.")]
QSource = Annotated[str, typer.Argument(metavar="Q", help="A file of each item's attributes, or a built-in name.")]
Descriptions = Annotated[
    str | None, typer.Option(metavar="FILE", help="For reports: two columns, an attribute and what it means.")
]
Background = Annotated[
    bool,
    typer.Option("--background", help="Let a person's group and covariates bear on their result in the CSV files."),
]


@with_flags(*FLAG_SETS)
def fit(
    responses: Answers,
    q: QSource,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    persons: Annotated[
        bool, typer.Option("--persons", help="Keep the persons in the saved model and in the report too.")
    ] = False,
    descriptions: Descriptions = None,
    background: Background = False,
    **keywords: Any,
) -> None:
    """Fit a model, and write its tables, the saved model and report.html."""
    from dcm.api.value_readers import model_path
    from dcm.api.warm_up import compiling_ahead
    from dcm.io.persons.person_columns import ID_IF_ANY
    from dcm.io.q_reader import read_q
    from dcm.report.fit import TABLES, fit_tables, person_table
    from dcm.report.tables import to_csv

    given = [model_path(Path(own)) for own in [*keywords.get("fixed", ()), keywords.get("start")] if own]
    outputs = output_folder(out, "fit", TABLES, [responses, q, descriptions, keywords.get("key"), *map(str, given)])
    described = {}
    if descriptions:  # a faulty file is refused before the fit
        described = _read_descriptions(descriptions, read_q(q, encoding=keywords.get("encoding")), keywords)
    keywords.setdefault("id", ID_IF_ANY)
    with compiling_ahead(keywords.get("threads")):
        fitted = dcm.fit(responses, q, **keywords)
        fitted = fitted if persons else fitted.without_small_groups()
        summary, tables = fitted.summary(), fit_tables(fitted).tables
        if background:
            tables["persons"] = person_table(fitted.responses, fitted.q, fitted.mastery(background=True))
            if "accuracy" in tables:
                tables["accuracy"] = fitted.accuracy(background=True)
    described = fitted.q.coding.for_each_attribute(described)
    with outputs.writing() as folder:
        fitted.save(folder / MODEL, persons=persons)
        write_text(folder / SUMMARY, summary + "\n")
        for name, table in tables.items():
            write_text(folder / f"{name}.csv", to_csv(table))
        fitted.report(folder / REPORT, persons=persons, descriptions=described)
    print(f"{summary}\n\nWrote {outputs.folder / REPORT}, with {MODEL} and {len(tables)} tables beside it.")


@with_flags("Data", without=["weights", *DESIGN_KEYWORDS, "occasions"])
def score(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A saved fit, or the folder that `dcm fit` wrote.")],
    responses: Answers,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    reports: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write a page for each student and each class.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option("--class", metavar="COLUMN", help="The pages' classes; by default the groups.")
    ] = None,
    schools: Annotated[
        str | None, typer.Option("--school", metavar="COLUMN", help="The classes' schools; by default the groups.")
    ] = None,
    names: Annotated[str | None, typer.Option(metavar="COLUMN", help="The students' names on the pages.")] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The heading of the pages.")] = None,
    earlier: Annotated[
        str | None, typer.Option(metavar="FILE", help="An earlier table of this command, to show on the pages too.")
    ] = None,
    descriptions: Descriptions = None,
    background: Background = False,
    **keywords: Any,
) -> None:
    """Write the mastery probabilities of new persons under a saved model."""
    from dcm.api.fitted_model import common_rates, read_to_score
    from dcm.api.value_readers import model_path
    from dcm.io.earlier_scores import read_earlier_scores
    from dcm.io.persons.person_columns import ID_IF_ANY
    from dcm.report.fit import score_table

    saved = model_path(Path(model))
    outputs = csv_file(out, "score", [str(saved), responses, descriptions, earlier, keywords.get("key")])
    if reports is not None:
        check_folder("--reports", reports)
    elif classes or schools or names or title or earlier or descriptions:
        raise InputError("--class, --school, --names, --title, --earlier and --descriptions need --reports too.")
    keywords.setdefault("id", ID_IF_ANY)
    fitted = dcm.load(saved)
    described = fitted.q.coding.for_each_attribute(_read_descriptions(descriptions, fitted.q, keywords))
    scorer, data = read_to_score(fitted, responses, keywords, background)
    unused = list(data.unused_columns)
    units: dict[str, Any] = {}
    for keyword, column in (("classes", classes), ("schools", schools), ("names", names)):
        if column:  # it is read as the groups would be, which checks it and gives one name for each person
            _, labelled = read_to_score(fitted, responses, keywords | {"group": column}, background)
            units[keyword] = labelled.to_frame().iloc[:, -1]
            unused = [name for name in unused if name in labelled.unused_columns]
    if earlier:
        units["earlier"] = read_earlier_scores(earlier, fitted.q.attributes, keywords.get("encoding"))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = score_table(data, scorer.q, scorer.score(data, background=background, flags=True))
    notes = [*data.notes, *(str(warning.message) for warning in caught)]
    if flagged := int(table["flagged"].sum()):
        notes.append(f"Persons who seem to have answered at random: {flagged:,}. The column flagged marks them.")
    _print_notes(notes, unused, int((table["no_evidence"] != "").sum()))
    _write_table(outputs, table)
    print(f"Wrote {len(table):,} persons to {out}.")
    if reports is not None:
        from dcm.report.school import write_pages

        shown: dict[str, Any] = units | {"descriptions": described, "rates": common_rates(fitted)}
        if title:
            shown["title"] = title
        if fitted.latent == "continuous":
            shown["cuts"] = fitted.cuts().set_index("attribute")["cut"].to_dict()
        print(f"Wrote {write_pages(table, fitted.q.attributes, reports, **shown)}.")


@with_flags(
    "Data",
    "Model",
    "Estimation",
    methods=["em", "mcdm"],
    without=["method", "criterion", "tolerance", "latent", "cuts"],
)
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
    outputs = None if out is None else csv_file(out, "compare-rules", [responses, q, keywords.get("key")])
    rules = {name: given for name, given in (("criteria", criteria), ("tolerances", tolerances)) if given}
    table = dcm.compare_rules(responses, q, **rules, **keywords)
    print(table.to_string(index=False, float_format="{:.6f}".format, formatters={"tolerance": "{:g}".format}))
    if outputs is not None:
        _write_table(outputs, table)


def _read_descriptions(file: str | None, q: "QMatrix", keywords: dict[str, Any]) -> dict[str, str]:
    """Read what each of the user's attributes means. Without a file, none is described."""
    from dcm.io.descriptions import read_descriptions

    return read_descriptions(file, q.coding.attributes, keywords.get("encoding")) if file else {}


def _print_notes(notes: list[str], unused_columns: list[str], n_without_evidence: int) -> None:
    from dcm.messages import listing

    if unused_columns:
        notes = [*notes, f"These columns were not used: {listing(unused_columns)}."]
    if n_without_evidence:
        count = f"Persons without an answer on some attribute: {n_without_evidence:,}."
        notes = [*notes, f"{count} The column no_evidence names it."]
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def _write_table(outputs: Outputs, table: Any) -> None:
    from dcm.report.tables import to_csv

    with outputs.writing() as folder:
        write_text(folder / outputs.paths[0].name, to_csv(table))
