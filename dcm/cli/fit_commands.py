"""The commands for one data set: fit, score and compare-rules."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import dcm
from dcm.cli.flags import PANELS, with_flags
from dcm.cli.output_folder import MODEL, REPORT, SUMMARY, check_folder, csv_file, fit_folder
from dcm.errors import InputError
from dcm.io.reading_keywords import DESIGN_KEYWORDS
from dcm.writing import Outputs, write_text

Answers = Annotated[str, typer.Argument(metavar="RESPONSES", help="A file with a row per person, or per answer.")]
QSource = Annotated[str, typer.Argument(metavar="Q", help="A file of each item's attributes, or a built-in name.")]
Descriptions = Annotated[
    str | None, typer.Option(metavar="FILE", help="For reports: two columns, an attribute and what it means.")
]


@with_flags(*PANELS)
def fit(
    responses: Answers,
    q: QSource,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    persons: Annotated[
        bool, typer.Option("--persons", help="Keep the persons in the saved model and in the report too.")
    ] = False,
    descriptions: Descriptions = None,
    **keywords: Any,
) -> None:
    """Fit a model, and write its tables, the saved model and report.html."""
    from dcm.api.warm_up import compiling_ahead
    from dcm.io.descriptions import read_descriptions
    from dcm.io.persons.person_columns import ID_IF_ANY
    from dcm.io.q_reader import read_q
    from dcm.report.fit import TABLES, fit_tables
    from dcm.report.tables import to_csv

    given = [_model_file(keywords[name]) for name in ("fixed", "start") if name in keywords]
    outputs = fit_folder(out, TABLES, [responses, q, descriptions, keywords.get("key"), *map(str, given)])
    encoding, described = keywords.get("encoding"), {}
    if descriptions:
        described = read_descriptions(descriptions, read_q(q, encoding=encoding).attributes, encoding)
    keywords.setdefault("id", ID_IF_ANY)
    with compiling_ahead(keywords.get("threads")):
        fitted = dcm.fit(responses, q, **keywords)
        fitted = fitted if persons else fitted.without_small_groups()
        summary, tables = fitted.summary(), fit_tables(fitted).tables
    described = _at_each_occasion(described, fitted.q)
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
    descriptions: Descriptions = None,
    **keywords: Any,
) -> None:
    """Write the mastery probabilities of new persons under a saved model."""
    from dcm.api import scoring
    from dcm.io.descriptions import read_descriptions
    from dcm.io.persons.person_columns import ID_IF_ANY
    from dcm.messages import listing
    from dcm.report.fit.tables import score_table

    saved = _model_file(model)
    outputs = csv_file(out, "score", [str(saved), responses, descriptions, keywords.get("key")])
    if reports is not None:
        check_folder("--reports", reports)
    elif classes or descriptions:
        raise InputError("--class and --descriptions are for the pages, so give --reports too.")
    keywords.setdefault("id", ID_IF_ANY)
    fitted = dcm.load(saved)
    attributes, class_names = fitted.q.attributes, None
    described = None
    if descriptions:
        described = _at_each_occasion(
            read_descriptions(descriptions, fitted.q.once.attributes, keywords.get("encoding")), fitted.q
        )
    data = scoring.read(fitted.model, responses, keywords)
    unused = data.unused_columns
    if classes:
        by_class = scoring.read(fitted.model, responses, keywords | {"group": classes})
        class_names, unused = by_class.to_frame().iloc[:, -1], tuple(c for c in unused if c in by_class.unused_columns)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = score_table(data, fitted.q, fitted.score(data))
    notes = [*data.notes, *(str(warning.message) for warning in caught)]
    notes += [f"These columns were not used: {listing(unused)}."] if unused else []
    if unmeasured := int((table["no_evidence"] != "").sum()):
        notes.append(f"Persons without an answer on some attribute: {unmeasured:,}. The column no_evidence names it.")
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    _write_table(outputs, table)
    print(f"Wrote {len(table):,} persons to {out}.")
    if reports is not None:
        from dcm.report.school import write_pages

        print(f"Wrote {write_pages(table, attributes, reports, classes=class_names, descriptions=described)}.")


@with_flags("Data", "Model", "Estimation", methods=["em", "mcdm"], without=["method", "criterion", "tolerance"])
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


def _at_each_occasion(described: dict[str, str], q: Any) -> dict[str, str]:
    names = zip(q.attributes, q.once.attributes * q.n_occasions, strict=True)
    return {name: described[plain] for name, plain in names if plain in described}


def _write_table(outputs: Outputs, table: Any) -> None:
    from dcm.report.tables import to_csv

    with outputs.writing() as folder:
        write_text(folder / outputs.paths[0].name, to_csv(table))


def _model_file(given: str) -> Path:
    """A folder stands for the model that `dcm fit` wrote there."""
    path = Path(given).expanduser()
    return path / MODEL if path.is_dir() else path
