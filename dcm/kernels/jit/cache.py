"""The disk cache of compiled kernels.

numba's own cache returns stale code when a kernel in another file changes, fails on read-only installs, and has
an index that concurrent jobs race for. Here each compiled signature is one file, named by all that it depends on.
"""

import contextlib
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from dcm.writing import write_atomically

ON_FIRST_COMPILING: list[Callable[[], None]] = []
_PATIENCE = 60  # seconds


def cache_folder() -> Path:
    """DCM_CACHE_DIR, or else dcm in the user's cache folder."""
    if chosen := os.environ.get("DCM_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "dcm"  # noqa: PTH111


@cache
def _source_hash(file: Path) -> str:
    """A hash of a kernel file and of the kernel files that it imports, the compiler's among them."""
    source = file.read_text("utf-8")
    names = re.findall(r"^from (dcm\.kernels\.[\w.]+) import", source, re.MULTILINE)
    imported = [Path(inspect.getfile(sys.modules[name])) for name in names]
    return hashlib.sha256("".join([source, *map(_source_hash, imported)]).encode()).hexdigest()


def is_empty() -> bool:
    return not any(cache_folder().glob("*.nbc"))


def cache_path(function: Callable[..., Any], *target: Any) -> Path:
    """`target` is whatever else decides the machine code: the signature, the CPU, the compiler."""
    key = (_source_hash(Path(inspect.getfile(function))), *target, sys.version_info[:2])
    return cache_folder() / f"{function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.nbc"


@cache
def announce_compiling() -> None:
    print("dcm: compiling kernels for this machine. This happens once.", file=sys.stderr)
    for listener in ON_FIRST_COMPILING:
        listener()


@contextlib.contextmanager
def turn_to_compile(path: Path) -> Iterator[None]:
    """While another process compiles the same kernel, wait for that."""
    with contextlib.ExitStack() as stack:
        if not os.path.exists(path):  # noqa: PTH110
            from dcm.locking import locked

            announce_compiling()
            with contextlib.suppress(OSError):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(locked(path.with_suffix(".lock"), _PATIENCE))
        yield


def keep(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError), write_atomically(path) as temporary:  # without a cache the kernel still runs
        temporary.write_bytes(code)
