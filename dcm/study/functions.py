"""A user's own function, named as file.py:name: finding it, and telling when its code has changed."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from dcm.data.wording import suggestion
from dcm.errors import InputError
from dcm.study.identity import digest


class UserFunction(BaseModel):
    """`parameters` is None where the function takes any keyword. `code` is a digest of all that it depends on."""

    model_config = ConfigDict(frozen=True)

    path: Path
    name: str
    files: tuple[Path, ...]
    parameters: tuple[str, ...] | None
    code: str

    @classmethod
    def find(cls, reference: str, folder: Path, files: Iterable[str | Path] = ()) -> Self:
        """Look the function up without running its file."""
        file, _, name = str(reference).rpartition(":")
        if not file.endswith(".py"):
            raise InputError(f"name a function as file.py:name, not {reference!r}.")
        path, others = folder / file, tuple(folder / other for other in files)
        statements = _parse(path)
        functions = {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}
        if name not in functions:
            raise InputError(f"{file} defines no function {name!r}. {suggestion(name, list(functions))}")
        arguments = functions[name].args
        parameters = None if arguments.kwarg else tuple(x.arg for x in arguments.args + arguments.kwonlyargs)
        contents = sorted(hashlib.sha256(_read(other)).hexdigest() for other in others)
        code = digest([name, _sources(_needed(statements, name), path.parent, {path}), contents])
        return cls(path=path, name=name, files=others, parameters=parameters, code=code)

    def check_keywords(self, keywords: Iterable[str]) -> None:
        for keyword in keywords:
            if self.parameters is not None and keyword not in self.parameters:
                raise InputError(f"{self.name}() has no parameter {keyword!r}. {suggestion(keyword, self.parameters)}")

    def load(self) -> Callable[..., Any]:
        """Run the file and give the function, unless it was edited since `find`."""
        if self.find(f"{self.path}:{self.name}", Path(), self.files).code != self.code:
            raise InputError(f"{self.path.name} was edited after this run began. Run the study again.")
        function: Callable[..., Any] = getattr(_import(self.path, self.code), self.name)
        return function


@cache
def loaded(function: UserFunction) -> Callable[..., Any]:
    """A process checks and loads each function once."""
    return function.load()


@cache
def _import(path: Path, code: str) -> ModuleType:
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(f"{path.stem}_{code}", None))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    # Compiled from source, since cached bytecode misses an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def _parse(path: Path) -> list[ast.stmt]:
    """The file's statements, without comments and docstrings."""
    try:
        module = ast.parse(_read(path))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from error
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return module.body


def _needed(statements: Sequence[ast.stmt], name: str) -> list[ast.stmt]:
    """Leave out the definitions, constants and imports that `name` never reaches. All else may affect it."""
    statements = [part for statement in statements for part in _one_import_each(statement)]
    used, kept = {name}, set[ast.stmt]()
    while reached := [x for x in statements if x not in kept and (not _defines(x) or _defines(x) & used)]:
        kept.update(reached)
        used.update(node.id for statement in reached for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [statement for statement in statements if statement in kept]


def _one_import_each(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        return [ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names]
    return [statement]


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


def _sources(statements: Sequence[ast.stmt], folder: Path, seen: set[Path]) -> list[str]:
    """These statements as text, with the modules and packages beside the file that they import."""
    sources = [ast.unparse(statement) for statement in statements]
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for module in [x.name for x in node.names] if isinstance(node, ast.Import) else [node.module or "."]:
                top = module.partition(".")[0]
                paths = [*folder.glob(f"{top}.py"), *sorted(folder.glob(f"{top}/**/*.py"))] if top else []
                for path in paths:
                    if path not in seen and top != "dcm":
                        seen.add(path)
                        sources += _sources(_parse(path), folder, seen)
    return sources
