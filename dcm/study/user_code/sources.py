"""What a user's function is made of, as far as its source text tells, without running it."""

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path

from dcm.errors import InputError

# Through these, code reaches names and modules that no import or reference shows.
_ANY_NAME = {"globals", "eval", "exec", "vars"}
_ANY_MODULE = {"importlib", "__import__", "runpy", "site", "exec"}
_FITTING = {"fit", "fit_rules", "compare_rules", "learn_q"}


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def parse(path: Path) -> list[ast.stmt]:
    """The file's statements, without comments and docstrings."""
    try:
        module = ast.parse(read(path))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from error
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return module.body


def one_import_each(statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    split: list[ast.stmt] = []
    for statement in statements:
        if isinstance(statement, ast.Import):
            split += [ast.Import([alias]) for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            split += [ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names]
        else:
            split.append(statement)
    return split


def reached(statements: Sequence[ast.stmt], used: set[str]) -> list[ast.stmt]:
    """Leave out the definitions, constants and imports that these names never reach. All else may affect them."""
    used, kept = set(used), set[ast.stmt]()
    while found := [x for x in statements if x not in kept and (not _defines(x) or _defines(x) & used)]:
        kept.update(found)
        used |= _names(found)
    return [statement for statement in statements if statement in kept]


def with_side_effects(statements: Sequence[ast.stmt], needed: Sequence[ast.stmt], folder: Path) -> list[ast.stmt]:
    """The other statements that may change what the needed ones do, although these do not name them."""
    if _names(needed) & _ANY_NAME or "modules" in _attributes(needed):
        return [statement for statement in statements if statement not in needed]
    imports = [statement for statement in statements if isinstance(statement, ast.Import | ast.ImportFrom)]
    own = {name for x in statements if x not in imports or any(_local_files([x], folder)) for name in _defines(x)}
    roots = {name for x in imports if any(_local_files([x], folder)) for name in _defines(x)} - _names(statements)
    for statement in statements:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            called = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
            roots |= _defines(statement) if _names(called) & own else set()
    return [statement for statement in reached(statements, roots) if statement not in needed]


def with_modules(statements: Sequence[ast.stmt], folder: Path, seen: set[Path]) -> list[ast.stmt]:
    """These statements, and those of the modules and packages beside the file that they import. Adds to `seen`."""
    found = list(statements)
    for path in _local_files(statements, folder):
        if path not in seen:
            seen.add(path)
            found += with_modules(parse(path), folder, seen)
    return found


def finds_modules_itself(statements: Sequence[ast.stmt]) -> bool:
    changes_path = any(
        ast.unparse(node) == "sys.path" for node in _nodes(statements) if isinstance(node, ast.Attribute)
    )
    return changes_path or bool((_names(statements) | set(_imported(statements))) & _ANY_MODULE)


def methods_named(statements: Sequence[ast.stmt]) -> set[str]:
    """The `method` of each call of dcm's estimators. Where the text does not say, `auto` and any text in the code."""
    if "dcm" not in _imported(statements):
        return set()
    calls = [node for node in _nodes(statements) if isinstance(node, ast.Call)]
    variables = {node.id for node in _nodes(statements) if isinstance(node, ast.Name) and type(node.ctx) is ast.Store}
    mentions = [node for node in _nodes(statements) if _may_be_fitting(node, variables)]
    stated = {
        call.func: keyword.value.value
        for call in calls
        for keyword in call.keywords
        if keyword.arg == "method" and isinstance(keyword.value, ast.Constant)
    }
    if all(node in stated for node in mentions):
        return {str(method) for node, method in stated.items() if node in mentions}
    texts = {node.value for node in _nodes(statements) if isinstance(node, ast.Constant)}
    return {"auto", *(text for text in texts if isinstance(text, str) and len(text) < 40)}


def _may_be_fitting(node: ast.AST, variables: set[str]) -> bool:
    match node:
        case ast.Name(id=name):
            return name in _FITTING - variables
        case ast.Attribute(attr=name) | ast.alias(name=name, asname=str()):
            return name in _FITTING
    return False


def _nodes(trees: Sequence[ast.AST]) -> Iterator[ast.AST]:
    return (node for tree in trees for node in ast.walk(tree))


def _names(trees: Sequence[ast.AST]) -> set[str]:
    return {node.id for node in _nodes(trees) if isinstance(node, ast.Name)}


def _attributes(trees: Sequence[ast.AST]) -> set[str]:
    return {node.attr for node in _nodes(trees) if isinstance(node, ast.Attribute)}


def _defines(statement: ast.stmt) -> set[str]:
    """The names that a statement binds, where that is all it does."""
    match statement:
        case ast.FunctionDef(name=name, decorator_list=[]) | ast.ClassDef(name=name, decorator_list=[]):
            return {name}
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
            return {alias.asname or alias.name.partition(".")[0]}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
    return set()


def _imported(statements: Sequence[ast.stmt]) -> Iterator[str]:
    """The top-level package of each import."""
    for node in _nodes(statements):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for module in [x.name for x in node.names] if isinstance(node, ast.Import) else [node.module or "."]:
                yield module.partition(".")[0]


def _local_files(statements: Sequence[ast.stmt], folder: Path) -> Iterator[Path]:
    for top in _imported(statements):
        if top not in ("", "dcm"):
            yield from [*folder.glob(f"{top}.py"), *sorted(folder.glob(f"{top}/**/*.py"))]
