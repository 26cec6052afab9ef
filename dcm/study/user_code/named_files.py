"""This module finds the files that a user's code names, and takes digests of their bytes.

The search only reads text. A quoted string that is the name of an existing file counts, in Python and in R alike, and
a script that is found is searched in turn. A file whose name is put together at run time is not found here. Its edits
are caught when stored fits are repeated, in `dcm.study.run.spot_checks`.
"""

import hashlib
import io
import os
import re
import tokenize
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

_SCRIPT_SUFFIXES = {".py", ".r", ".jl", ".stan", ".sh", ".bat"}
_QUOTED = re.compile(r"""(?=(["'])([^"'\n]{1,260})\1)""")
_IMPORTED = re.compile(r"\b(?:import|from) +(\w+)")
_LARGE_BYTES = 100_000


def script_text(script: Path) -> str:
    """Return a script's text with plain line ends, and for Python without comments and empty lines.

    So neither a comment nor Git's line ends on Windows cost a refit.
    """
    text = script.read_bytes().replace(b"\r\n", b"\n").decode("utf-8-sig", "surrogateescape")
    return _without_comments(text) if script.suffix == ".py" else text


def quoted_strings(script: Path) -> set[str]:
    """Return every piece of a script's text that stands between two quotes on one line."""
    return {match[2] for match in _QUOTED.finditer(script_text(script))}


def strings_in(keywords: Any) -> set[str]:
    """Return the strings among the values of a function's keywords, however deeply they are nested."""
    if isinstance(keywords, dict | list | tuple):
        values = keywords.values() if isinstance(keywords, dict) else keywords
        return {text for value in values for text in strings_in(value)}
    return {keywords} if isinstance(keywords, str) else set()


def existing_files(names: Iterable[str], folders: Iterable[Path]) -> set[Path]:
    """Return the files that have one of these names in one of these folders. Absolute names count too."""
    return {path.resolve() for path in _candidates(names, folders) if os.path.isfile(path)}  # noqa: PTH113


def files_named_by(scripts: Iterable[Path], keywords: Any, study_folder: Path) -> set[Path]:
    """Return the files that these scripts or keywords name, and the files that the scripts among those name."""
    given = {path.resolve() for path in scripts}
    folders = {study_folder, *(path.parent for path in given)}
    found = given | existing_files(strings_in(keywords), [Path(), *folders])
    waiting = set(found)
    while waiting:
        script = waiting.pop()
        if script.suffix.lower() in _SCRIPT_SUFFIXES and os.access(script, os.R_OK):
            names, near = quoted_strings(script), {script.parent, *folders}
            subfolders = {path for path in _candidates(names, near) if os.path.isdir(path)}  # noqa: PTH112
            modules = {f"{name}.py" for name in (*names, *_IMPORTED.findall(script_text(script)))}
            new = existing_files(names | modules, near | subfolders) - found
            found |= new
            waiting |= new
    # Logs are written and not read, and the system's own files, such as /proc/cpuinfo, have no size.
    return {path for path in found - given if path.suffix != ".log" and path.stat().st_size}


def relative_name(path: Path, study_folder: Path) -> str:
    """Return a file's name as seen from the study file, so that it stays the same when the study is moved."""
    try:
        return Path(os.path.relpath(path.resolve(), study_folder.resolve())).as_posix()
    except ValueError:  # Windows has no relative path to another drive.
        return path.resolve().as_posix()


def file_stamp(path: Path) -> tuple[int, ...] | None:
    """Return a file's size and times, which change whenever it is written, or None if there is no such file."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def file_digest(path: Path) -> str | None:
    """Return a digest of a script's text or of any other file's bytes, or None if the file cannot be read."""
    stamp = file_stamp(path)
    with suppress(OSError):
        # A small file is read each time, since the clock may not tell two quick edits apart.
        return _cached_digest(path, stamp) if stamp and stamp[0] > _LARGE_BYTES else _digest(path)
    return None


def bytes_digest(path: Path) -> str:
    """Return a digest of all the bytes of a file that exists."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@lru_cache(maxsize=256)
def _without_comments(text: str) -> str:
    """Return Python code without its comments and empty lines. Text that is not valid Python is left as it is."""
    lines = dict(enumerate(text.split("\n"), 1))
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            row, column = token.start
            if token.type == tokenize.COMMENT:
                lines[row] = lines[row][:column].rstrip()
            elif token.type == tokenize.NL and not lines[row].strip():
                del lines[row]
    except (tokenize.TokenError, SyntaxError, UnicodeError):
        return text
    return "\n".join(lines.values()).rstrip()


def _candidates(names: Iterable[str], folders: Iterable[Path]) -> Iterator[Path]:
    """Yield the path that each name would have in each folder, whether or not it exists.

    Callers test the paths with `os.path`, since pathlib raises on text that is no file name.
    """
    expanded = [os.path.expanduser(name) for name in names if "\0" not in name]  # noqa: PTH111
    return (folder / name for folder in folders for name in expanded)


def _digest(path: Path) -> str:
    if path.suffix.lower() in _SCRIPT_SUFFIXES:
        return hashlib.sha256(script_text(path).encode("utf-8", "surrogateescape")).hexdigest()[:32]
    return bytes_digest(path)


@lru_cache(maxsize=1024)
def _cached_digest(path: Path, stamp: tuple[int, ...]) -> str:
    return _digest(path)
