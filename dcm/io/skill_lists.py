"""Read a Q-matrix that is given as a list of skills for each item, or as pairs of item and skill."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from dcm.data.cell_values import INVALID, MISSING, is_absent, loose, natural_order, number, several, text, texts
from dcm.data.qmatrix import MAX_ATTRIBUTES, QMatrix
from dcm.errors import InputError
from dcm.io.table import Table


def _headings(*words: str) -> frozenset[str]:
    """List the ways in which a column of such things may be headed, such as "items" and "item id"."""
    endings = ("", "s", " id", " ids", " name", " names", " code", " codes", " list")
    return frozenset(word + ending for word in words for ending in endings)


ITEM_HEADINGS = _headings("item", "question", "problem", "task", "exercise")
_SKILL = _headings("skill", "attribute", "knowledge", "concept", "kc")
_ITEM_LISTS = {heading for heading in ITEM_HEADINGS if heading.endswith(("s", "list"))}
HEADINGS = ITEM_HEADINGS | _SKILL
_BRACKETS = re.compile(r"(?:c?\(|\[|\{)(.*)[)\]}]", re.DOTALL)


def names_skills(table: Table) -> bool:
    """Tell whether any column of the table is headed like one that lists skills."""
    return not _SKILL.isdisjoint(map(loose, table.names))


def from_mapping(source: Any) -> QMatrix | None:
    """Read Q from a dict or Series that maps items to skills. Anything else, such as a dict of columns, gives None."""
    if not (isinstance(source, Mapping) or (hasattr(source, "keys") and getattr(source, "ndim", None) == 1)):
        return None
    items, lists = [text(item) for item, _ in source.items()], [several(skills) for _, skills in source.items()]
    named = sum(any(number(skill) not in (0, 1) and not is_absent(skill) for skill in skills) for skills in lists)
    even = len(set(map(len, lists))) == 1 and len(lists[0]) > 1
    nested = any(hasattr(skills, "keys") for _, skills in source.items())
    has_repeats = any(len(set(map(text, skills))) < len(skills) for skills in lists)
    # Equally long lists are a table's columns if they repeat values, have a heading, or if only one holds names.
    if (
        not named
        or nested
        or (even and has_repeats)
        or (even and (named == 1 or not HEADINGS.isdisjoint(map(loose, items))))
    ):
        return None
    cells = [
        skills if isinstance(skills, str) else str(list(map(text, several(skills)))) for _, skills in source.items()
    ]
    return _of(items, cells, "Q", lambda row: f"Q, item {items[row]!r}")


def from_lists(table: Table, cells: np.ndarray, codes: np.ndarray) -> QMatrix | None:
    """Read Q from a table that lists each item's skills, or give None if the table is to be read as a matrix.

    `codes` are its `cells` as 0, 1, MISSING and INVALID.
    """
    columns = _find_columns(table, cells, codes)
    if columns is None:
        return None
    item_column, column = columns
    names = table.row_names if item_column is None else cells[:, item_column]
    items, lists = None if names is None else texts(names), texts(cells[:, column])
    if items is not None and "" in items:
        raise InputError(f"{table.source}, {table.row(items.index(''))}: the item has no name.")
    table.check_decoded([*(items or ()), *lists])
    if table.lines is not None and item_column is not None and _has_unnamed_column(table):
        raise InputError(f"{table.source}: the rows have more cells than the header. Put lists in quotation marks.")
    if row := next((row + 1 for row, cell in enumerate(cells[:, column]) if _is_list_as_number(cell, lists)), None):
        raise InputError(f"{table.place(row - 1, column)}: a list seems to have become a number. Write it as 1;2.")
    if items is not None and item_column is not None and loose(table.names[item_column]) in _ITEM_LISTS:
        listed = [(row, item) for row, own in enumerate(_split(items, pairs=False)) for item in own]
        if len(listed) > len(items):  # Each row then holds a skill and a list of its items.
            items, lists = [item for _, item in listed], [lists[row] for row, _ in listed]
            return _of(items, lists, table.source, lambda pair: table.place(listed[pair][0], column))
    above = 0
    if table.has_header and items is not None and item_column is not None and not names_skills(table):
        item, skills = table.names[item_column], table.names[column]
        known = {skill for listed in _split(lists, pairs=False) for skill in listed}
        if item in items or _BRACKETS.fullmatch(skills) or not known.isdisjoint(_split([skills], pairs=False)[0]):
            items, lists, above = [item, *items], [skills, *lists], 1  # The first row was no header.
    return _of(items, lists, table.source, lambda row: table.place(max(row - above, 0), column))


def _has_unnamed_column(table: Table) -> bool:
    """Tell whether the rows are wider than the header, as happens when the commas of a list split it."""
    return "" in table.names or (table.row_names is not None and not all(map(str.isdecimal, table.row_names)))


def _is_list_as_number(cell: Any, lists: Sequence[str]) -> bool:
    """Tell whether a number such as 1.2 was the list "1,2", which a spreadsheet with decimal commas has changed."""
    return isinstance(cell, float) and "." in text(cell) and all(part in lists for part in text(cell).split("."))


def _find_columns(table: Table, cells: np.ndarray, codes: np.ndarray) -> tuple[int | None, int] | None:
    """Find the column of items, if any, and the column of skills. Give None if the table is no list of skills.

    Any further columns must hold text, since numbers could be the entries of a matrix.
    """
    width, headings = len(table.names), [loose(name) for name in table.names]
    items, skills = ([k for k in range(width) if headings[k] in words] for words in (ITEM_HEADINGS, _SKILL))
    spare = [k for k in skills if headings[k].endswith(" id") and f"{headings[k][:-3]} name" in headings]
    skills = [k for k in skills if k not in spare]
    if len(skills) != 1 and width > 2:
        return None
    column = skills[0] if len(skills) == 1 else 0 if items == [1] else width - 1
    others = [k for k in range(width) if k != column and k not in spare]
    item_column = next(iter([k for k in items if k != column] or others), None)
    if any(
        number(cell) is not None and not is_absent(cell) for k in others if k != item_column for cell in cells[:, k]
    ):
        return None
    if item_column is None:
        names = table.row_names
        if names is None and not skills and not any(map(_BRACKETS.fullmatch, texts(cells[:, column]))):
            return None
    elif item_column in items or 2 * (codes[:, item_column] == INVALID).sum() >= table.n_rows:
        names = cells[:, item_column]
    else:
        return None
    if not skills and all(re.fullmatch("[01]+", cell) for cell in texts(cells[:, column])):
        return None  # These are entries of Q, perhaps run together.
    repeats = names is not None and len(set(texts(names))) < table.n_rows
    if (repeats and len(set(codes[:, column]) - {MISSING}) > 1) or (skills and (codes[:, column] == MISSING).all()):
        return item_column, column
    # One stray value is more likely a slip in a matrix of one attribute.
    return (item_column, column) if (codes[:, column] == INVALID).sum() >= (1 if skills else 2) else None


def _of(items: Sequence[str] | None, cells: Sequence[str], source: str, place: Callable[[int], str]) -> QMatrix:
    """Build Q from a cell of skills for each row. Items may repeat, and `place` says where a row stands."""
    names = None if items is None else list(dict.fromkeys(items))
    lists = _split(cells, pairs=names is not None and len(names) < len(cells))
    if [] in lists:
        raise InputError(f"{place(lists.index([]))}: the item has no skill. Give it one, or remove it.")
    spelt: dict[str, str] = {}
    for skill in dict.fromkeys(skill for skills in lists for skill in skills):
        spelt.setdefault(skill.casefold(), skill)
    spellings: dict[str, str] = {}
    for skill in spelt.values():
        if (other := spellings.setdefault(loose(skill), skill)) != skill:
            row = next(row for row, skills in enumerate(lists) if skill in skills)
            cause = f"the skills {other!r} and {skill!r} look like one. Spell them alike, or more differently."
            raise InputError(f"{place(row)}: {cause}")
    if len(spelt) > MAX_ATTRIBUTES:
        raise InputError(f"{source}: there are {len(spelt)} skills, and the limit is {MAX_ATTRIBUTES}.")
    column_of = {skill: k for k, skill in enumerate(sorted(spelt, key=natural_order))}
    row_of = {item: j for j, item in enumerate(names or ())}
    entries = np.zeros((len(names or cells), len(spelt)), dtype=np.uint8)
    for row, skills in enumerate(lists):
        for skill in skills:
            entries[row if items is None else row_of[items[row]], column_of[skill.casefold()]] = 1
    return QMatrix.of(entries, names, [spelt[skill] for skill in column_of], source)


def _split(cells: Sequence[str], pairs: bool) -> list[list[str]]:
    """Split each text that lists an item's skills into their names.

    With `pairs` the table has a row per item and skill, so a text is one name, commas and all, unless it is plainly a
    list.
    """
    different = dict.fromkeys(cells)
    marks = r"[;|\n]|~~" if any(re.search(r"[;|]|~~", cell) for cell in different) else r"[,\n]"
    listed = {cell: _parts(cell, None if pairs else marks) for cell in different}
    alone = {skill.casefold() for skills in listed.values() for skill in skills}

    def apart(skill: str) -> list[str]:
        """Split a name at spaces or marks such as + and /, if each part is a number or occurs as a skill elsewhere."""
        parts = re.split(r"\s*[,;|+&/]\s*|\s+", skill)
        return parts if all(part.isdecimal() or part.casefold() in alone for part in parts) else [skill]

    lists = {cell: [part for skill in skills for part in apart(skill)] for cell, skills in listed.items()}
    return [lists[cell] for cell in cells]


def _parts(cell: str, marks: str | None) -> list[str]:
    """Split a cell at the pattern `marks`, or else read it as a list in the brackets of Python or R."""
    parts: Iterable[Any] = re.split(marks, cell) if marks else [cell]
    if inner := _BRACKETS.fullmatch(cell):
        parts = re.split(r"[,;|]", inner[1])
        if re.match(r"\s*['\"]", inner[1]):
            with suppress(ValueError, SyntaxError):  # NumPy prints lists without commas.
                parts = ast.literal_eval("[" + re.sub(r"(['\"])\s+\1", r"\1,\1", inner[1]) + "]")
    names = (re.sub(r"^(\d+)\.0$", r"\1", text(part)) for part in parts)
    return [name for name in names if not is_absent(name)]
