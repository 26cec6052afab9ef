"""This module decides under which key the results of a user's function are stored.

A *use* is a function together with its keywords. A *version* of a use is one state of the function's code and of the
input files that the code names. Each version has a key of its own, so the results of two versions never mix, and the
results of an earlier one come back when an edit is undone. The store remembers the versions in small files:

    store/v2/versions/<use>/<key>.json      holds the digests of the version's code and inputs
    store/v2/versions/<use>/<key>.retired   says that the version's stored results could not be repeated
    store/v2/versions/written/<digest>      names a file that a function writes, and which is therefore no input
"""

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from dcm.study.spec.keys_and_seeds import digest, store_folder
from dcm.study.user_code.functions import UserFunction, edited
from dcm.study.user_code.named_files import file_digest, file_stamp, files_named_by, relative_name
from dcm.writing import write_text

_MOST_EARLIER = 5


class Version(BaseModel):
    """This identifies one state of the code and input files of a user's function, called with given keywords.

    Its results are stored under the hash `key`, so that those from before and after an edit never mix.
    """

    key: str
    folder: Path  # This folder holds the records of all versions of the function with these keywords.
    source: Path  # This is the study file's folder, to which the names in `inputs` are relative.
    code: str
    inputs: dict[str, str]  # Each input file's name has its digest.
    earlier: tuple[str, ...] = ()  # These are the keys of the latest other versions, the newest first.
    released_key: str | None = None  # dcm 0.2 stored the function's results under this key.

    @classmethod
    def find(
        cls,
        use: Any,
        code: str,
        inputs: dict[str, str],
        results: Path,
        source: Path,
        released_key: str | None = None,
    ) -> Self:
        """Return the recorded state of a user's function that has this code and these input files, or else a new one.

        Nothing is written. `use` is any JSON value that identifies the function and its keywords. Only the inputs that
        exist both then and now are compared, since results should stand on a machine that lacks a data file.
        """
        folder = store_folder(results) / "versions" / digest(use)
        inputs = {name: content for name, content in inputs.items() if not _written_mark(folder, name).exists()}
        newest_first = sorted(folder.glob("*.json"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
        records = {path.stem: json.loads(path.read_bytes()) for path in newest_first}
        retired = {path.stem for path in folder.glob("*.retired")}
        matching = [
            key
            for key, record in records.items()
            if record["code"] == code and all(inputs.get(name, x) == x for name, x in record["inputs"].items())
        ]
        matching.sort(key=lambda key: len(records[key]["inputs"].keys() & inputs.keys()), reverse=True)
        new = (digest([folder.name, code, inputs, attempt]) for attempt in itertools.count())
        unused = (key for key in itertools.chain([released_key] if released_key else [], new) if key not in records)
        key = next(key for key in itertools.chain(matching, unused) if key not in retired)
        earlier = tuple(other for other in records if other != key)[:_MOST_EARLIER]
        return cls(
            key=key, folder=folder, source=source, code=code, inputs=inputs, earlier=earlier, released_key=released_key
        )

    @property
    def is_remembered(self) -> bool:
        """This is true once a run has recorded this state of the function's code and input files with the results."""
        return (self.folder / f"{self.key}.json").exists()

    def remember(self) -> None:
        """Record the hashes of the function's code and input files, so that later runs notice any change."""
        if not self.is_remembered:
            write_text(self.folder / f"{self.key}.json", json.dumps({"code": self.code, "inputs": self.inputs}))

    def disregard(self, name: str) -> None:
        """Note that a function writes the file of this name, so that it is no input of any function from now on."""
        write_text(_written_mark(self.folder, name), name)

    def retire(self) -> None:
        """Mark the stored results of this state of a user's function as stale, so that they are computed again.

        They are not deleted, and the new ones are stored under another hash.
        """
        self.remember()
        write_text(self.folder / f"{self.key}.retired", "")


def input_files(function: UserFunction, keywords: dict[str, Any], source: Path) -> dict[str, Path]:
    """Return the files that a function's code or keywords name, by their names as seen from the folder `source`."""
    return {relative_name(path, source): path for path in files_named_by(function.own_files, keywords, source)}


# For each version that this process has called, this holds the stamps of its files when they were last found unedited.
_checked_stamps: dict[str, list[Any]] = {}


def call_unedited(
    function: UserFunction, keywords: dict[str, Any], version: Version, call: Callable[..., Any], *arguments: Any
) -> Any:
    """Make a call that runs the function, and raise if its files are no longer those that `version` stands for.

    This runs in the function's own process. A file that changes during the first call there is taken for one that the
    function writes, such as a log or a cache. Any other change of a file is an edit.
    """
    if version.key in _checked_stamps:
        result = call(*arguments)
    else:
        if not function.is_unedited():
            raise edited(f"{function.path.name}, or a file that it uses,")
        version.remember()
        before = {name: file_stamp(path) for name, path in input_files(function, keywords, version.source).items()}
        try:
            result = call(*arguments)
        finally:
            for name, path in input_files(function, keywords, version.source).items():
                if file_stamp(path) != before.get(name):
                    version.disregard(name)
    _check_unedited(function, version)
    return result


def _check_unedited(function: UserFunction, version: Version) -> None:
    """Raise an error if the code or an input file of a user's function has been edited since the run was planned.

    Files are read only when their sizes or times have changed.
    """
    stamps = [file_stamp(path) for path in (*function.own_files, *(version.source / name for name in version.inputs))]
    if _checked_stamps.setdefault(version.key, []) == stamps:
        return
    if not function.is_unedited():
        raise edited(f"{function.path.name}, or a file that it uses,")
    for name, content in version.inputs.items():
        if not _written_mark(version.folder, name).exists() and file_digest(version.source / name) not in (
            content,
            None,
        ):
            raise edited(name)
    _checked_stamps[version.key] = stamps


def _written_mark(use_folder: Path, name: str) -> Path:
    return use_folder.parent / "written" / digest(name)
