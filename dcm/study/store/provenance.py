"""This module says which code, software and processor made a row, so that a study can be repeated with the same."""

import json
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

from dcm.study.spec.keys_and_seeds import code_version

_LIBRARIES = ("dcm", "llvmlite", "numba", "numpy", "pandas", "pyarrow", "scipy")
_distributions = cache(packages_distributions)

# `call_r` enters here the versions of R and of the R packages that a user's function has used in its latest call.
reported_software: dict[str, str] = {}


@cache
def provenance() -> dict[str, str]:
    """Return this process's dcm version, processor and library versions, as columns for a stored row."""
    description = Path("/proc/cpuinfo")
    lines = description.read_text("utf-8").splitlines() if description.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cpu = next(models, None) or platform.processor() or platform.machine()
    return {"version": code_version(), "cpu": cpu, "software": software_with(())}


def software_with(libraries: Iterable[str]) -> str:
    """Return as JSON the versions of Python, of dcm's numerical libraries, and of those that a user's code uses."""
    versions = _core_versions() | {name: found for each in libraries for name, found in _versions_of(each).items()}
    return json.dumps(versions | (reported_software if libraries else {}), sort_keys=True)


@cache
def _core_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


@cache
def _versions_of(library: str) -> dict[str, str]:
    """Return the versions of the distributions that provide an imported package, or R's version for "Rscript"."""
    if library == "Rscript":
        if not shutil.which(library):
            return {}
        printed = subprocess.run([library, "--version"], capture_output=True, text=True, errors="replace", check=False)
        return {"R": found[0]} if (found := re.search(r"\d+\.\d+\.\d+", printed.stdout + printed.stderr)) else {}
    if library in sys.stdlib_module_names or library in _LIBRARIES:
        return {}
    return {name: version(name) for name in _distributions().get(library, ())}
