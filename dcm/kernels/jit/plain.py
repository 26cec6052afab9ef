"""Compile the kernels with plain numba, through its public interfaces. This is the reference, and runs on any version.

numba's own cache stores the machine code. Left to itself, it would return stale code after an edit to another file or a
change of settings, load a damaged file, and let two processes garble its index. So each kernel gets a folder of its
own, named by all that its code depends on. The folder is written under a lock and then sealed with a checksum, and it
is emptied whenever its files do not match that checksum.
"""

import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, event
from numba.extending import register_jitable

from dcm.kernels.jit.cache import announce_compiling, cache_folder, cache_path, checksum, source_hash, turn_to_write
from dcm.kernels.jit.settings import compiler_fingerprint, numba_settings

empty: Any = np.empty
zeros: Any = np.zeros


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk if the cache can be written."""
    folder, is_cached = _SealedFolder(function), _is_writable(cache_folder())
    # NUMBA_DISABLE_JIT is meant for the user's own code. Our vector instructions exist only in compiled form.
    with numba_settings(DISABLE_JIT=False, CACHE_DIR=str(folder.path), CACHE_LOCATOR_CLASSES=""):
        is_cached = is_cached and folder.prepare()
        dispatcher = numba.njit(nogil=True, error_model="numpy", cache=is_cached)(function)
    _FOLDERS[dispatcher] = folder
    return dispatcher


unrolled_kernel = kernel  # plain numba unrolls and vectorises every kernel


def step(function: Callable[..., Any]) -> Any:
    """Make a helper function callable from kernels, which are the functions that numba compiles."""
    return register_jitable(error_model="numpy")(function)


def inlined_step(function: Callable[..., Any]) -> Any:
    """Make a function callable from kernels, and have LLVM copy its body into each of them."""
    return register_jitable(error_model="numpy", forceinline=True)(function)


def array_field(context: Any, builder: Any, kind: Any, array: Any, name: str) -> Any:
    """Emit the code that reads a field of an array, such as "data" or "nitems"."""
    return getattr(cgutils.create_struct_proxy(kind)(context, builder, value=array), name)


@cache
def _is_writable(folder: Path) -> bool:
    """Return whether a file as large as a compiled kernel can be written here, since numba fails on a full disk."""
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(1 << 20))
        return True
    return False


class _SealedFolder:
    """The folder in which numba caches one kernel, with a checksum of its files in a file beside it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._fingerprint = compiler_fingerprint()
        self.path = cache_path(function.__name__, source_hash(function), "plain", self._fingerprint)
        self._seal = self.path.with_suffix(".sha256")

    def _files(self) -> list[Path]:
        return sorted(file for file in self.path.rglob("*") if file.is_file())

    def _checksum(self) -> bytes:
        return checksum(self.path, b"".join(file.name.encode() + file.read_bytes() for file in self._files()))

    def _is_sound(self) -> bool:
        with suppress(OSError):
            return not self._files() or self._seal.read_bytes() == self._checksum()
        return False

    def clear_if_unsound(self) -> None:
        """Delete the cached files unless they match their stored checksum. The caller holds the folder's lock."""
        if not self._is_sound():
            for file in self._files():
                file.unlink(missing_ok=True)

    def prepare(self) -> bool:
        """Create the cache folder and empty it if its files are damaged. Return whether numba may use it."""
        with suppress(OSError):
            self.path.mkdir(exist_ok=True)
            if not self._is_sound():
                with turn_to_write(self.path):  # the files may only be waiting for their writer to seal them
                    self.clear_if_unsound()
            return True
        return False

    def seal(self) -> None:
        """Store the checksum of the cached files, unless numba's settings have changed since the folder was named."""
        with suppress(OSError):
            if compiler_fingerprint() == self._fingerprint:
                self._seal.write_bytes(self._checksum())
            self.clear_if_unsound()


_FOLDERS: dict[Any, _SealedFolder] = {}  # each kernel's dispatcher leads to its folder


class _Compilations(threading.local):
    """The kernels that one thread is compiling, the innermost last."""

    def __init__(self) -> None:
        self.lock_depth = 0  # how many times the thread has taken numba's compiler lock
        self.unfinished: list[tuple[int, ExitStack]] = []  # each kernel's depth, and what to do once it is saved


_COMPILATIONS = _Compilations()


class _CompileListener(event.Listener):
    """This locks a kernel's cache folder when numba ends compiling it, which is just before numba saves it there."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] in _FOLDERS:
            announce_compiling()
            _COMPILATIONS.unfinished.append((_COMPILATIONS.lock_depth, afterwards := ExitStack()))
            afterwards.enter_context(numba_settings(DISABLE_JIT=False))

    def on_end(self, compilation: Any) -> None:
        if folder := _FOLDERS.get(compilation.data["dispatcher"]):
            afterwards = _COMPILATIONS.unfinished[-1][1]
            afterwards.enter_context(turn_to_write(folder.path))
            with suppress(OSError):
                folder.clear_if_unsound()
            afterwards.callback(folder.seal)


class _CompilerLockListener(event.Listener):
    """This stores the checksum of a kernel's cache folder and unlocks it, once numba has saved the kernel there.

    numba shows that it has by releasing its compiler lock.
    """

    def on_start(self, locking: Any) -> None:
        _COMPILATIONS.lock_depth += 1

    def on_end(self, locking: Any) -> None:
        _COMPILATIONS.lock_depth -= 1
        unfinished = _COMPILATIONS.unfinished
        if unfinished and unfinished[-1][0] > _COMPILATIONS.lock_depth:
            unfinished.pop()[1].close()


event.register("numba:compile", _CompileListener())
event.register("numba:compiler_lock", _CompilerLockListener())
