"""Steps, options, levels and occasions are coded in one place, and the rest of the package need not know how."""

import re
from pathlib import Path

import dcm

ROOT = Path(dcm.__file__).parent
USERS_TERMS = re.compile(r"occasion|partial.credit|coding\.(steps|top_scores|levels|options|row_\w+)\b", re.IGNORECASE)
NAME_OF_A_COLUMN = re.compile(
    r"""
      \}(\ step\ |\ option\ |>=)[{\d]                      # A template joins a name to a step, an option or a level,
    | \}\ at\ \{\w*(occasion|time|wave|\bt\b)[^}!]*\}["']  # or ends in an occasion.
    | ["'](\ step\ |\ option\ |\ at\ |>=)["']              # Or such a joint stands alone, to be added or split at.
    """,
    re.VERBOSE,
)


def files_with(pattern, *packages):
    paths = [path for package in packages for path in (ROOT / package).rglob("*.py")]
    assert paths
    return {path.relative_to(ROOT).as_posix() for path in paths if pattern.search(path.read_text("utf-8"))}


def test_the_patterns_find_leaks():
    leaks = 'f"{item} step {n}"', 'f"{name} step 1"', 'f"{name} at {t}"', 'name + " at " + time', 'name.split(">=")'
    assert all(map(NAME_OF_A_COLUMN.search, leaks))
    assert not NAME_OF_A_COLUMN.search('f"{item!r} has no row for step {n}, at {place}."')
    assert USERS_TERMS.search("if q.coding.steps:") and not USERS_TERMS.search("space.steps(first, last)")


def test_engines_and_estimators_know_nothing_of_the_users_terms():
    assert files_with(USERS_TERMS, "kernels", "engines", "estimators", "discovery") == set()


def test_only_the_coding_builds_or_parses_the_name_of_a_column():
    assert files_with(NAME_OF_A_COLUMN, ".") == {"data/coding/columns.py"}
