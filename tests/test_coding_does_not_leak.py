"""Steps, options, levels and occasions are coded in one place, and the rest of the package need not know how."""

import ast
import re
from pathlib import Path

import dcm

ROOT = Path(dcm.__file__).parent
USERS_TERMS = {"steps", "occasions", "n_occasions", "top_scores", "levels", "options", "row_options", "row_items"}
JOINTS = re.compile(r" (step|option|at) |>=")


def sources(*packages):
    paths = [path for package in packages for path in (ROOT / package).rglob("*.py")]
    assert paths
    return {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}


def asks_for_the_users_terms(source):
    return any(
        isinstance(node, ast.Attribute) and node.attr in USERS_TERMS and ast.unparse(node.value).endswith("coding")
        for node in ast.walk(ast.parse(source))
    )


def builds_or_parses_a_name(source):
    """Find a joint such as " step " between two values alone, or as a text of its own to add, split or search by."""
    nodes = list(ast.walk(ast.parse(source)))
    templates = [node.values for node in nodes if isinstance(node, ast.JoinedStr)]
    in_sentences = {part for parts in templates if len(parts) != 3 for part in parts}
    in_sentences |= {part for parts in templates for part in (*parts[:1], *parts[-1:])}
    texts = (node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return any(JOINTS.fullmatch(node.value) for node in texts if node not in in_sentences)


def test_the_checks_find_leaks():
    for leak in ('f"{item} step {n}"', 'name + " at " + time', 'name.split(">=")', '" option " in name'):
        assert builds_or_parses_a_name(leak)
    assert not builds_or_parses_a_name('f"It stood at {place}, and at {other}."')
    assert asks_for_the_users_terms("if q.coding.steps: pass") and not asks_for_the_users_terms("space.steps(1)")


def test_engines_and_estimators_know_nothing_of_the_users_terms():
    found = sources("kernels", "engines", "estimators")
    assert [name for name, source in found.items() if re.search("occasion|partial.credit", source, re.IGNORECASE)] == []
    assert [name for name, source in found.items() if asks_for_the_users_terms(source)] == []


def test_only_the_coding_builds_or_parses_the_name_of_a_column():
    found = {name for name, source in sources(".").items() if builds_or_parses_a_name(source)}
    assert {name for name in found if not name.startswith("data/coding/")} == set()
    assert "data/coding/columns.py" in found
