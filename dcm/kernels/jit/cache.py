"""Name, check and lock the files of compiled kernels on disk. Both ways of compiling share these rules.

Cached code is used only if nothing that it depends on has changed and not one of its bits has. Its name is a hash of
the source, the CPU, the compiler's version and the compiler's settings. Its checksum covers that name too, so a sound
file of another kernel is refused like a damaged one. Whatever is refused is compiled again.
"""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from dcm.writing import write_atomically

ON_FIRST_COMPILING: list[Callable[[], None]] = []  # these are called when a process first has to compile
_LONGEST_WAIT = 60  # seconds for another process's lock
_CHECKSUM_BYTES = 32
_COMPILER_FOLDER = Path(__file__).parent


def cache_folder() -> Path:
    """Return the folder that DCM_CACHE_DIR names, or else the folder dcm in the user's cache folder."""
    if chosen := os.environ.get("DCM_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "dcm"  # noqa: PTH111


def is_empty() -> bool:
    """Return whether the cache on disk holds no compiled kernel yet."""
    return not any(cache_folder().rglob("*.nbc"))


@cache
def _compiler_hash() -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(_COMPILER_FOLDER.rglob("*.py")))).hexdigest()


@cache
def _file_hash(file: Path) -> str:
    if file.is_relative_to(_COMPILER_FOLDER):
        return _compiler_hash()
    source = file.read_text("utf-8")
    names = re.findall(r"^from (dcm\.[\w.]+) import", source, re.MULTILINE)
    imported = [Path(inspect.getfile(sys.modules[name])) for name in names if name in sys.modules]
    return hashlib.sha256("".join([source, *map(_file_hash, imported)]).encode()).hexdigest()


def source_hash(function: Callable[..., Any]) -> str:
    """Hash a kernel's file and all of dcm's files that it imports, directly or not, including the compiler's."""
    return _file_hash(Path(inspect.getfile(function)))


def cache_path(name: str, *dependencies: Any) -> Path:
    """Return the place in the cache for a kernel's code, given all that decides this code."""
    key = hashlib.sha256(repr(dependencies).encode()).hexdigest()[:24]
    return cache_folder() / f"{name.strip('<>')}-{key}"  # Windows refuses the brackets of "<lambda>"


def checksum(path: Path, content: bytes) -> bytes:
    """Return a checksum that holds only for this content under this name."""
    return hashlib.sha256(path.name.encode() + content).digest()


def read_checked(path: Path) -> bytes | None:
    """Return the compiled code in a cache file, or None if the file is missing or does not match its checksum."""
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_CHECKSUM_BYTES] == checksum(path, code := stored[_CHECKSUM_BYTES:]):
            return code
    return None


def write_checked(path: Path, code: bytes) -> None:
    """Write compiled code to a cache file, after its checksum. A failure is ignored, since no cache is needed."""
    with suppress(OSError), write_atomically(path) as temporary:
        temporary.write_bytes(checksum(path, code) + code)


@cache
def announce_compiling() -> None:
    """Tell the user that the wait is for compiling the kernels. Only the first call in a process does so."""
    print("dcm: compiling kernels for this machine. This happens once.", file=sys.stderr)
    for listener in ON_FIRST_COMPILING:
        listener()


@contextmanager
def turn_to_write(path: Path) -> Iterator[None]:
    """Wait while another process writes this place in the cache, and then keep other writers out of it."""
    from dcm.locking import locked  # filelock is slow to import, and a process that compiles nothing needs no lock

    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(path.with_suffix(".lock"), _LONGEST_WAIT):
        yield
