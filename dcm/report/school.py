"""A printable page for each student and each class, from the table that `dcm score` writes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dcm.errors import InputError
from dcm.report.class_range import likely_masters
from dcm.report.exports import export
from dcm.report.templating import render
from dcm.report.wording import checked_descriptions

SURE = 0.8  # A result is called, either way, from this probability.
_RESERVED_NAMES = re.compile(r"con|prn|aux|nul|(com|lpt)\w", re.IGNORECASE)  # Windows forbids these.


class Verdict(NamedTuple):
    """How a page shows one kind of result: its CSS class, its sign and its words."""

    style: str
    sign: str
    text: str


VERDICTS = MASTERED, UNCLEAR, NOT_YET, UNTESTED = (
    Verdict("mastered", "✓", "Probably mastered"),
    Verdict("unclear", "?", "Too close to call"),
    Verdict("not-yet", "○", "Probably not yet"),
    Verdict("untested", "–", "Not tested"),
)


class Student(NamedTuple):
    """What the pages show of one student. `results` has a probability and a verdict for each attribute."""

    name: str
    file: str
    answered: int | None
    results: list[tuple[float, Verdict]]
    earlier: list[tuple[float, Verdict]] | None  # like `results`, if the student has earlier ones
    seems_random: bool


def write_pages(
    table: pd.DataFrame,
    attributes: Sequence[str],
    folder: str | Path,
    *,
    classes: Iterable[Any] | None = None,
    schools: Iterable[Any] | None = None,
    rates: Mapping[str, float] | None = None,
    descriptions: Mapping[str, str] | None = None,
    title: str = "Test results",
    names: Iterable[Any] | None = None,
    earlier: pd.DataFrame | None = None,
    cuts: Mapping[str, float] | None = None,
) -> Path:
    """Write a page for each student and each class, and an index of the classes.

    Parameters
    ----------
    table : DataFrame
        It has a row per student, who is named by the column `id`, or else by `row` or the index. An attribute's
        probability of mastery is in the column `P(<attribute>)` or `<attribute>`. A result counts as not tested where
        that is NaN, or where the column `answered` or `answered(<attribute>)` is 0. A column `flagged` marks the
        students who seem to have answered at random.
    attributes : list of str
        The attributes to show.
    folder : str or Path
        It gets students/<id>.html, classes/<class>.html and index.html.
    classes : list, optional
        Each student's class. By default the column `group` names it.
    schools : list, optional
        Each student's school. Classes of the same name in different schools are different classes. Where `classes`
        is given, the column `group` names the school by default.
    rates : dict, optional
        By attribute, the model's mastery rate, which a class's likely number of masters is corrected for. By default
        it is the mean over the table, which suits a table of many classes from the model's population.
    descriptions : dict, optional
        What each attribute means.
    title : str
        It opens the heading of every page.
    names : list, optional
        Each student's name, which the pages show in place of the id. The files are still named by the id.
    earlier : DataFrame, optional
        A table like `table` from an earlier test, such as last year's. It is matched to the students by `id`.
    cuts : dict, optional
        Where skills come in degrees, each attribute's `cut` from `fit.cuts()`. The pages then say what mastery means.

    Returns
    -------
    Path
        The path of index.html.

    Examples
    --------
    >>> import pandas as pd, tempfile
    >>> table = pd.DataFrame({"id": ["ann", "bob"], "adding": [0.95, 0.4]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     index = write_pages(table, ["adding"], folder, classes=["5A", "5B"])
    ...     sorted(page.name for page in index.parent.glob("*/*.html"))
    ['5A.html', '5B.html', 'ann.html', 'bob.html']
    """
    folder, described = Path(folder).expanduser(), checked_descriptions(descriptions, attributes)
    chances = _chances_of_the_tested(table, attributes)
    students = _students(table, attributes, chances, names, earlier)
    population = _population_rates(rates, attributes, chances)
    members = _classes(table, attributes, classes, schools)
    headings = [name or "All students" for name, _ in members]
    files = file_names(headings)
    skills = [(name, described.get(name, "")) for name in attributes]
    page = partial(render, title=title, skills=skills, verdicts=VERDICTS, sure=SURE, cuts=cuts or {})
    listing = [(name, file, len(rows)) for name, file, (_, rows) in zip(headings, files, members, strict=True)]
    pages = {"index.html": page("school/index.html", classes=listing)}
    for name, file, (class_name, rows) in zip(headings, files, members, strict=True):
        own = [students[row] for row in rows]
        tallies = [_tally([student.results[k] for student in own], rate) for k, rate in enumerate(population)]
        pages[f"classes/{file}"] = page("school/class.html", name=name, students=own, tallies=tallies)
        for student in own:
            pages[f"students/{student.file}"] = page("school/student.html", student=student, class_name=class_name)
    export({path: text.encode() for path, text in pages.items()}, folder)
    return folder / "index.html"


def file_names(names: Iterable[str]) -> list[str]:
    """Give each name a file name that is safe, and distinct on every file system. A plain name stays as it is."""
    files: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFKC", name))[:40].strip("_-")
        if stem != name or not stem or _RESERVED_NAMES.fullmatch(stem) or stem.upper().casefold() in files:
            stem = f"{stem or 'x'}-{sha256(name.encode(errors='surrogatepass')).hexdigest()[:8]}"
        if stem.upper().casefold() in files:  # An id may be repeated. No other stem has a dot.
            stem += f".{len(files) + 1}"
        files[stem.upper().casefold()] = f"{stem}.html"
    return list(files.values())


def _classes(
    table: pd.DataFrame, attributes: Sequence[str], classes: Iterable[Any] | None, schools: Iterable[Any] | None
) -> list[tuple[str, list[int]]]:
    """Give each class's name and its students' rows. The name includes the school, where there are several."""
    groups = _about(table, attributes, "group")
    given = {"classes": groups if classes is None else list(classes)}
    given["schools"] = list(schools) if schools is not None else None if classes is None else groups
    columns = []
    for keyword, lacking in (("schools", "No school"), ("classes", "No class")):
        if (names := given[keyword]) is None:
            continue
        if len(names) != len(table):
            raise InputError(f"{keyword}: there are {len(names):,} names for {len(table):,} students.")
        columns.append([lacking if pd.isna(name) else str(name) for name in names])
    if len(columns) == 2 and (len(set(columns[0])) == 1 or columns[0] == columns[1]):
        del columns[0]
    members: dict[tuple[str, ...], list[int]] = {}
    for row in range(len(table)):
        members.setdefault(tuple(column[row] for column in columns), []).append(row)
    shared = Counter(key[-1:] for key in members)
    # A class whose name occurs in one school only keeps that name.
    return [(", ".join(key if shared[key[-1:]] > 1 else key[-1:]), rows) for key, rows in members.items()]


def _population_rates(rates: Mapping[str, float] | None, attributes: Sequence[str], chances: np.ndarray) -> list[float]:
    means = pd.DataFrame(chances).mean().fillna(0.5)
    given = {} if rates is None else {name: rate for name, rate in rates.items() if not pd.isna(rate)}
    for name, rate in given.items():
        if name not in attributes or not 0 <= rate <= 1:
            raise InputError(f"rates: {name!r} must be one of the attributes, and have a rate from 0 to 1.")
    return [given.get(name, mean) for name, mean in zip(attributes, means, strict=True)]


def _chances_of_the_tested(table: pd.DataFrame, attributes: Sequence[str]) -> np.ndarray:
    """Give the probabilities of mastery as (students, attributes), with NaN where a student was not tested."""
    chances = np.column_stack([_chances(table, name) for name in attributes])
    if (answered := _about(table, attributes, "answered")) is not None:
        chances[np.equal(answered, 0)] = np.nan
    return chances


def _students(
    table: pd.DataFrame,
    attributes: Sequence[str],
    chances: np.ndarray,
    names: Iterable[Any] | None,
    earlier: pd.DataFrame | None,
) -> list[Student]:
    ids, rows = _about(table, attributes, "id"), _about(table, attributes, "row")
    labels = [str(name) for name in ids or (table.index if rows is None else [f"row-{row}" for row in rows])]
    if len(names := labels if names is None else list(names)) != len(table):
        raise InputError(f"names: there are {len(names):,} names for {len(table):,} students.")
    shown = [label if pd.isna(name) or name == "" else str(name) for name, label in zip(names, labels, strict=True)]
    before = {} if earlier is None else _earlier_results(earlier, attributes, ids)
    answered, flagged = (_about(table, attributes, name) or [None] * len(table) for name in ("answered", "flagged"))
    columns = shown, file_names(labels), answered, _results(chances), map(before.get, labels), map(bool, flagged)
    return [Student(*own) for own in zip(*columns, strict=True)]


def _results(chances: np.ndarray) -> list[list[tuple[float, Verdict]]]:
    shown = chances.round(2)  # A verdict must agree with the percentage that is printed beside it.
    kinds = np.select([shown >= SURE, shown <= round(1 - SURE, 2), shown >= 0], [0, 2, 1], 3)
    rows = zip(chances.tolist(), kinds.tolist(), strict=True)
    return [[(chance, VERDICTS[kind]) for chance, kind in zip(*row, strict=True)] for row in rows]


def _earlier_results(
    earlier: pd.DataFrame, attributes: Sequence[str], ids: list[Any] | None
) -> dict[str, list[tuple[float, Verdict]]]:
    """Give the earlier results by id. An attribute that the earlier test lacked counts as not tested."""
    if ids is None or (earlier_ids := _about(earlier, attributes, "id")) is None:
        raise InputError("earlier: results are matched to the students by the column id, so both tables need it.")
    for own in (ids, earlier_ids):
        if repeated := [name for name, count in Counter(map(str, own)).items() if count > 1]:
            raise InputError(f"earlier: the id {repeated[0]!r} occurs twice, so a student could get another's results.")
    if set(map(str, ids)).isdisjoint(map(str, earlier_ids)):
        raise InputError("earlier: none of its ids is that of one of these students.")
    lacking = {f"P({name})": np.nan for name in attributes if name not in earlier and f"P({name})" not in earlier}
    chances = _chances_of_the_tested(earlier.assign(**lacking), attributes)
    return dict(zip(map(str, earlier_ids), _results(chances), strict=True))


def _about(table: pd.DataFrame, attributes: Sequence[str], name: str) -> list[Any] | None:
    """Give the table's column `name`, such as "group", or None if it is absent or holds an attribute's results."""
    is_there = name in table and (name not in attributes or f"P({name})" in table)
    return table[name].tolist() if is_there else None


def _chances(table: pd.DataFrame, attribute: str) -> np.ndarray:
    column = f"P({attribute})" if f"P({attribute})" in table else attribute
    if column not in table:
        raise InputError(f"The table has no column for the attribute {attribute!r}.")
    chances = pd.to_numeric(table[column], errors="coerce").to_numpy(float, na_value=np.nan)
    if len(wrong := np.flatnonzero(table[column].notna() & ~(abs(chances - 0.5) <= 0.5 + 1e-6))):
        raise InputError(f"Column {column!r}, row {wrong[0] + 1}: the value is not a probability from 0 to 1.")
    return np.where(table.get(f"answered({attribute})", 1) == 0, np.nan, chances)


def _tally(results: list[tuple[float, Verdict]], population_rate: float) -> dict[str, Any]:
    """Count a class's students by verdict, and give the 95% range of the number of masters among the tested."""
    chances = np.array([chance for chance, verdict in results if verdict is not UNTESTED])
    low, high = likely_masters(chances, population_rate)
    counts = [sum(verdict is kind for _, verdict in results) for kind in VERDICTS]
    return {"counts": counts, "tested": len(chances), "low": low, "high": high}
