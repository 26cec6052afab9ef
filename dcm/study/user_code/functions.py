"""This module finds and loads a user's own function, which a study file names as file.py:name."""

import ast
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from dcm.errors import InputError
from dcm.messages import suggestion
from dcm.study.spec.keys_and_seeds import digest
from dcm.study.user_code.named_files import file_digest, quoted_strings, relative_name, script_text

_MENTIONS_FITTING = re.compile(r"(\.|\bimport\b.*)\b(fit|fit_rules|compare_rules|learn_q)\b|\bfit\(")


class UserFunction(BaseModel):
    """This holds what the text of a user's file tells about one of its functions, without running the file."""

    model_config = ConfigDict(frozen=True)

    path: Path
    name: str
    files: tuple[Path, ...]  # The study file lists these under `files`.
    modules: tuple[Path, ...] = ()  # These lie beside the function's file, which imports them.
    libraries: tuple[str, ...] = ()  # These are the other top-level imports, and "Rscript" if the code names it.
    methods: tuple[str, ...] = ()  # If the code calls dcm.fit, these strings may name the estimators that it uses.
    code: str  # This is a digest of the contents of `path`, `modules` and `files`.
    parameters: tuple[str, ...] | None  # These can be given by name; it is None in plans of earlier formats only.
    positional: tuple[str, ...] = ()  # These can be given by position, and "*" stands for any further ones.
    required: tuple[str, ...] = ()  # These have no default.
    switches: tuple[str, ...] = ()  # These are true or false by default.
    takes_any_keyword: bool = False

    @classmethod
    def find(cls, reference: str, folder: Path, files: Iterable[str | Path] = ()) -> Self:
        """Look up the function that `reference` names as file.py:name. File names are relative to `folder`."""
        file, _, name = str(reference).rpartition(":")
        if not file.endswith(".py"):
            raise InputError(f"name a function as file.py:name, not {reference!r}.")
        path, listed = folder / file, tuple(folder / other for other in files)
        functions = {node.name: node for node in _parse(path).body if isinstance(node, ast.FunctionDef)}
        if name not in functions:
            raise InputError(f"{file} defines no function {name!r}. {suggestion(name, list(functions))}")
        if absent := [other for other in listed if not other.is_file()]:
            raise InputError(f"{absent[0]}: No such file.")
        modules, libraries = _imports(path)
        scripts = (path, *modules)
        strings = {text for script in scripts for text in quoted_strings(script)}
        calls_fit = "dcm" in libraries and any(_MENTIONS_FITTING.search(script_text(x)) for x in scripts)
        return cls(
            path=path,
            name=name,
            files=listed,
            modules=modules,
            libraries=tuple(sorted(libraries | (strings & {"Rscript"}))),
            methods=tuple(sorted({"auto", *(text for text in strings if len(text) < 40)})) if calls_fit else (),
            code=_code_digest(path, (*modules, *listed)),
            **_signature(functions[name]),
        )

    @property
    def own_files(self) -> tuple[Path, ...]:
        """These are the function's file, the modules beside it that it imports, and the files that the study lists."""
        return (self.path, *self.modules, *self.files)

    def is_unedited(self) -> bool:
        """Say whether the function's own files are still as they were when it was looked up."""
        return _code_digest(self.path, self.own_files[1:]) == self.code

    def accepts(self, keyword: str) -> bool:
        """Say whether the function can be called with this keyword."""
        return self.takes_any_keyword or keyword in (self.parameters or ())

    def check_call(self, keywords: Collection[str], supplied: Collection[str], remedy: str) -> None:
        """Refuse a keyword that the function lacks, and a required parameter that nothing would supply.

        `keywords` come from the study file, and dcm itself fills the parameters in `supplied`.
        """
        for keyword in keywords:
            if not self.accepts(keyword):
                hint = suggestion(keyword, self.parameters or ())
                raise InputError(f"{self.name}() has no parameter {keyword!r}. {hint}")
        for parameter in self.required:
            if parameter not in keywords and parameter not in supplied:
                raise InputError(f"{self.name}() needs a value for {parameter!r}, which nothing supplies. {remedy}")


def edited(what: str) -> InputError:
    """Return the error for a file that is no longer the one that the run was planned with."""
    return InputError(f"{what} was edited after this run began. The next run uses the new version.")


@cache
def loaded(function: UserFunction) -> Callable[..., Any]:
    """Run the function's file and return the function. A module beside it replaces any loaded one of that name."""
    for path in function.modules:
        name = ".".join(path.relative_to(function.path.parent).with_suffix("").parts).removesuffix(".__init__")
        if getattr(sys.modules.get(name), "__file__", None) != str(path):
            sys.modules.pop(name, None)
        with suppress(OSError):  # Cached bytecode would hide an edit that kept the file's size and its second.
            Path(cache_from_source(str(path))).unlink()
    module = ModuleType(f"{function.path.stem}_{function.code}")
    module.__file__ = str(function.path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(function.path.parent))
    exec(compile(function.path.read_bytes(), function.path, "exec"), vars(module))
    found: Callable[..., Any] = getattr(module, function.name)
    return found


def _code_digest(path: Path, others: Iterable[Path]) -> str:
    return digest([file_digest(path), {relative_name(other, path.parent): file_digest(other) for other in others}])


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from error


def _imports(path: Path) -> tuple[tuple[Path, ...], set[str]]:
    """Return the modules beside a file that it imports, directly or through each other, and the other packages."""
    folder, seen, waiting, libraries = path.parent, {path}, [path], set()
    while waiting:
        for package in _imported_packages(_parse(waiting.pop())):
            local = {*folder.glob(f"{package}.py"), *folder.glob(f"{package}/**/*.py")} if package != "dcm" else set()
            if not local:
                libraries.add(package)
            waiting += local - seen
            seen |= local
    return tuple(sorted(seen - {path})), libraries


def _imported_packages(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _signature(definition: ast.FunctionDef) -> dict[str, Any]:
    """Return the fields of `UserFunction` that describe the function's parameters."""
    arguments = definition.args
    positional = arguments.posonlyargs + arguments.args
    given = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults + arguments.kw_defaults
    defaults = dict(zip(positional + arguments.kwonlyargs, given, strict=True))
    required = [argument.arg for argument, default in defaults.items() if default is None]
    return {
        "parameters": tuple(argument.arg for argument in arguments.args + arguments.kwonlyargs),
        "positional": (*(argument.arg for argument in positional), *(["*"] if arguments.vararg else [])),
        "required": () if definition.decorator_list else tuple(required),  # A decorator may supply any of them.
        "switches": tuple(
            argument.arg
            for argument, default in defaults.items()
            if getattr(argument.annotation, "id", "") == "bool" or isinstance(getattr(default, "value", None), bool)
        ),
        "takes_any_keyword": arguments.kwarg is not None,
    }
