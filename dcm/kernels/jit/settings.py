"""Read numba's version and settings, which decide how the kernels are compiled and what machine code results."""

import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding
import numba

_CONFIG: Any = numba.config

# Add a version only after the tests of the kernels have passed with the short cut on it.
TESTED_WITH_SHORTCUT = ("0.68.1",)
CHECKS_BOUNDS = bool(_CONFIG.BOUNDSCHECK)

# The short cut writes no checks and no debugging information, so it stands back for whoever asks for these.
SHORTCUT_IS_ALLOWED = numba.__version__ in TESTED_WITH_SHORTCUT and not (
    os.environ.get("DCM_PLAIN_NUMBA", "0") not in ("", "0")
    or "NUMBA_BOUNDSCHECK" in os.environ
    or CHECKS_BOUNDS
    or _CONFIG.DEBUGINFO_DEFAULT
    or _CONFIG.JIT_COVERAGE
)

# These settings cannot change a kernel's machine code. Every other one counts, including those of future versions.
_IRRELEVANT = re.compile("THREAD|CUDA|CACHE|DISABLE_JIT|WARN|COLOR")


def _cpu_features() -> str:
    """Return the instruction sets that numba compiles for, in LLVM's notation, such as "+avx2,-avx512f"."""
    if _CONFIG.CPU_FEATURES is not None:
        return _CONFIG.CPU_FEATURES
    try:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot read the features on every platform
        return ""
    return features if _CONFIG.ENABLE_AVX else features.replace("+avx", "-avx")


CPU_FEATURES = _cpu_features()
_MACHINE = sys.platform, platform.machine(), llvmlite.binding.get_host_cpu_name(), CPU_FEATURES
_VERSIONS = sys.version_info[:2], numba.__version__, llvmlite.__version__


def compiler_fingerprint() -> str:
    """Describe all that decides a kernel's machine code apart from its source: the CPU, versions and settings."""
    settings = [
        (name, value)
        for name, value in sorted(vars(_CONFIG).items())
        if name.isupper() and isinstance(value, int | float | str | None) and not _IRRELEVANT.search(name)
    ]
    return repr((_MACHINE, _VERSIONS, settings))


@contextmanager
def numba_settings(**values: Any) -> Iterator[None]:
    """Change some of numba's settings within a block, so that the user's own numba code never sees the change."""
    before = {name: getattr(_CONFIG, name, None) for name in values}
    vars(_CONFIG).update(values)
    try:
        yield
    finally:
        vars(_CONFIG).update(before)
