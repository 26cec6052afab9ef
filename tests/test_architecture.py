"""What keeps the code easy to see through."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import dcm

SOURCES = {path: path.read_text("utf-8") for path in Path(dcm.__file__).parent.rglob("*.py")}


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("dcm", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)  # a circle raises, and is named


def test_no_name_serves_two_classes():
    names = Counter(
        node.name
        for source in SOURCES.values()
        for node in ast.parse(source).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_compiler_touches_the_private_parts_of_numba():
    private = re.compile(r"numba\.core(?! import cgutils(, event)?\n)|\b_nrt\b")  # numba documents those two.
    assert {path.parent.name for path, source in SOURCES.items() if private.search(source)} == {"shortcut"}
