"""This module reads a study file, and words errors so that they point at a line in it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from dcm.arguments import fault_of
from dcm.errors import InputError, OptionError
from dcm.study.spec.yaml_text import DottedNumber, Loader

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 200_000

_UNSEEN = {"\t": "tabs", "\u00a0": "non-breaking spaces"}


class _PlacedError(InputError):
    """This is an error whose message already names the place in the study file."""


class StudyFile:
    """This is a study file that has been read as YAML. Its values, not yet checked, are in `content`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        try:
            if self.path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"{path}: a study file may have at most {MAX_FILE_BYTES:,} bytes.")
            loader = Loader(self.path.read_bytes())
            self._root = loader.get_single_node()
            if not isinstance(self._root, yaml.MappingNode):
                raise InputError(f"{path}: a study file holds `key: value` lines. `dcm init` writes an example.")
            self._check_size(self._root)
            self.content: dict[str, Any] = loader.construct_document(self._root)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from error
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            text = self.path.read_text("utf-8", "replace")
            hint = "".join(f" The file has {name}; use plain spaces." for x, name in _UNSEEN.items() if x in text)
            raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}.{hint}") from error
        except yaml.reader.ReaderError as error:
            raise InputError(f"{path}, byte {error.position}: not UTF-8 text. Save the file as UTF-8.") from error
        except RecursionError as error:
            raise InputError(f"{path}: values are nested too deeply.") from error

    def error(self, place: Sequence[Any], cause: str) -> InputError:
        """Return an error that names the line to which the keys in `place` lead, as far as the file has them."""
        node, line, found = self._root, "", []
        for step in place:
            if isinstance(node, yaml.MappingNode):
                children = {key.value: (key, value) for key, value in node.value}
            else:
                children = {i: (item, item) for i, item in enumerate(node.value) if isinstance(item, yaml.Node)}
            if step in children:
                marked, node = children[step]
                line = f", line {marked.start_mark.line + 1}"
                found += [step] if isinstance(step, str) else []
        where = f" ({'.'.join(found)})" if found else ""
        return _PlacedError(f"{self.path}{line}{where}: {cause.rstrip('.')}{'' if cause.endswith('?') else '.'}")

    @contextmanager
    def checking(self, *place: Any, keys: Sequence[str] = (), within: str = "") -> Iterator[None]:
        """Turn a validation error in the `with` block into one message that points at a line of the study file.

        `place` holds the keys that lead to that line, and `keys` are those that are valid there.
        """
        try:
            yield
        except ValidationError as error:
            fault = fault_of(error, keys)
            raise self.error([*place, *fault.place], within + fault.cause) from error
        except _PlacedError:
            raise
        except OptionError as error:
            raise self.error([*place, error.option], within + str(error)) from error
        except InputError as error:
            raise self.error(place, within + str(error)) from error

    def check_read_as_typed(self, given: Any, checked: Any, *place: Any) -> None:
        """Compare a study file's values with their validated forms, and refuse numbers that may not be meant.

        These are true or false where a number is needed, and 2.000 where a whole number is needed.
        """
        if isinstance(checked, BaseModel):
            checked = dict(checked)
        if isinstance(given, Mapping) and isinstance(checked, Mapping):
            for key in given.keys() & checked.keys():
                self.check_read_as_typed(given[key], checked[key], *place, key)
        elif isinstance(given, list) and isinstance(checked, list | tuple):
            for index, pair in enumerate(zip(given, checked, strict=False)):
                self.check_read_as_typed(*pair, *place, index)
        elif isinstance(given, bool) and type(checked) in (int, float):
            raise self.error(place, f"a number is needed, not {str(given).lower()}")
        elif isinstance(given, DottedNumber) and type(checked) is int:
            raise self.error(place, f"{given:.3f} may mean {checked} or {checked}000. Write one of these")

    def _check_size(self, root: yaml.Node) -> None:
        """Refuse a file with too many values. YAML's aliases let a small file stand for a huge one."""
        waiting: list[Any] = [root]
        for _ in range(MAX_VALUES):
            if not waiting:
                return
            node = waiting.pop()
            waiting += node if isinstance(node, tuple) else node.value if isinstance(node.value, list) else []
        raise InputError(f"{self.path}: a study file may hold at most {MAX_VALUES:,} values.")


def read_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """Return top-level keys from texts such as replications=5. The values are read as they would be in the file."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, _, value = assignment.partition("=")
        try:
            changes |= yaml.load(f"{json.dumps(key)}: {value}", Loader)
        except yaml.MarkedYAMLError as error:
            raise InputError(f"--config {assignment}: not valid YAML: {error.problem}.") from error
    return changes
