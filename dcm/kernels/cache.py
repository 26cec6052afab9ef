"""The disk cache of compiled kernels.

numba's own cache returns stale code when a kernel in another file changes, fails on read-only installs, and has
an index that concurrent jobs race for. Here each compiled signature is one file, named by all that it depends on.
"""

import contextlib
import hashlib
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys


def cache_folder() -> Path:
    """DCM_CACHE_DIR, or else dcm in the user's cache folder."""
    if chosen := os.environ.get("DCM_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "dcm"  # noqa: PTH111


@cache
def _source_hash(module: str) -> str:
    """A hash of a kernel file and of the kernel files that it imports."""
    source = (Path(__file__).parent / f"{module}.py").read_text("utf-8")
    imported = re.findall(r"^from dcm\.kernels\.(\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_hash, imported)]).encode()).hexdigest()


@cache
def _announce_compiling() -> None:
    print("dcm: compiling kernels for this machine. This happens once.", file=sys.stderr)


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.module = function.__module__.rpartition(".")[2]
        self.name = function.__name__

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = (_source_hash(self.module), signature, codegen.magic_tuple(), numba.__version__, sys.version_info[:2])
        return cache_folder() / f"{self.name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own cache loads all of its compiler here, which is slow. Compiled code needs only the allocator.
        rtsys.initialize(context)
        try:
            payload = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce_compiling()
            return None
        return numba.core.compiler.CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature, compiled.codegen)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            partial.write_bytes(serialize.dumps(compiled._reduce()))
            partial.replace(path)
        except OSError:  # without a cache the kernel still runs
            with contextlib.suppress(OSError):
                partial.unlink()
