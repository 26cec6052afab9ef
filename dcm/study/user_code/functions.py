"""A user's own function, named as file.py:name: finding it, loading it, and telling when its code has changed."""

import ast
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from dcm.errors import InputError
from dcm.messages import suggestion
from dcm.study.spec.keys_and_seeds import digest
from dcm.study.user_code import sources


class UserFunction(BaseModel):
    model_config = ConfigDict(frozen=True)

    path: Path
    name: str
    files: tuple[Path, ...]
    parameters: tuple[str, ...] | None  # None where it takes any keyword
    switches: tuple[str, ...] = ()  # the parameters that are true or false by default
    code: str  # a digest of the code that it reaches, and of `files`. A generator's seeds come from it
    context: str = ""  # a digest of the file's other code that may affect it
    modules: tuple[Path, ...] = ()  # beside the file, and imported by it
    methods: tuple[str, ...] = ()  # what may name an estimator of dcm that it calls
    is_doubtful: bool = False  # whether `code` alone fails to tell what ran

    @classmethod
    def find(cls, reference: str, folder: Path, files: Iterable[str | Path] = ()) -> Self:
        """Look the function up without running its file."""
        file, _, name = str(reference).rpartition(":")
        if not file.endswith(".py"):
            raise InputError(f"name a function as file.py:name, not {reference!r}.")
        path, others = folder / file, tuple(folder / other for other in files)
        statements = sources.one_import_each(sources.parse(path))
        functions = {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}
        if name not in functions:
            raise InputError(f"{file} defines no function {name!r}. {suggestion(name, list(functions))}")
        arguments, modules = functions[name].args, {path}
        needed = sources.reached(statements, {name})
        code = sources.with_modules(needed, path.parent, {path})
        context = sources.with_modules(sources.with_side_effects(statements, needed, path.parent), path.parent, {path})
        sources.with_modules(statements, path.parent, modules)
        contents = sorted(hashlib.sha256(sources.read(other)).hexdigest() for other in others)
        return cls(
            path=path,
            name=name,
            files=others,
            parameters=None if arguments.kwarg else tuple(x.arg for x in arguments.args + arguments.kwonlyargs),
            switches=tuple(_switches(arguments)),
            code=digest([name, list(map(ast.unparse, code)), contents]),
            context=digest(list(map(ast.unparse, context))) if context else "",
            modules=tuple(sorted(modules - {path})),
            methods=tuple(sorted(sources.methods_named(code))),
            is_doubtful=sources.finds_modules_itself(code),
        )

    def check_keywords(self, keywords: Iterable[str]) -> None:
        for keyword in keywords:
            if self.parameters is not None and keyword not in self.parameters:
                raise InputError(f"{self.name}() has no parameter {keyword!r}. {suggestion(keyword, self.parameters)}")

    def check_unedited(self) -> None:
        now = self.find(f"{self.path}:{self.name}", Path(), self.files)
        if (now.code, now.context) != (self.code, self.context):
            raise edited(f"{self.path.name}, or a file that it uses,")


def edited(what: str) -> InputError:
    return InputError(f"{what} was edited after this run began. The next run uses the new version.")


def named_files(keywords: Any, *folders: Path) -> set[Path]:
    """The files that texts among the keywords name, as seen from the working folder or from these."""
    if isinstance(keywords, dict | list | tuple):
        values = keywords.values() if isinstance(keywords, dict) else keywords
        return {path for value in values for path in named_files(value, *folders)}
    if not isinstance(keywords, str | Path):
        return set()
    paths = (folder / os.path.expanduser(keywords) for folder in (Path(), *folders))  # noqa: PTH111
    return {path.resolve() for path in paths if os.path.isfile(path)}  # noqa: PTH113, since any text may come


@cache
def compiled(function: UserFunction) -> CodeType:
    """The function's file, unless it was edited since `find`."""
    source = sources.read(function.path)
    function.check_unedited()
    return compile(source, function.path, "exec")


@cache
def loaded(function: UserFunction) -> Callable[..., Any]:
    """Run the file and give the function. A module beside it takes the place of any that has its name."""
    for path in function.modules:
        name = ".".join(path.relative_to(function.path.parent).with_suffix("").parts).removesuffix(".__init__")
        if getattr(sys.modules.get(name), "__file__", None) != str(path):
            sys.modules.pop(name, None)
    module = ModuleType(f"{function.path.stem}_{function.code}")
    module.__file__ = str(function.path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(function.path.parent))
    exec(compiled(function), vars(module))
    found: Callable[..., Any] = getattr(module, function.name)
    return found


def _switches(arguments: ast.arguments) -> Iterator[str]:
    positional = zip(reversed(arguments.args), reversed(arguments.defaults), strict=False)
    defaults = {
        x.arg: default for x, default in [*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    }
    for argument in arguments.args + arguments.kwonlyargs:
        is_annotated = argument.annotation is not None and ast.unparse(argument.annotation) == "bool"
        if is_annotated or isinstance(getattr(defaults.get(argument.arg), "value", None), bool):
            yield argument.arg
