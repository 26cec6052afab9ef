"""Keys, seeds and provenance: what makes a stored number the same number."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

# Of the store and the result files. Earlier formats stay readable: see format1.py.
FORMAT_VERSION = 2

_NUMERICAL_PACKAGES = ("kernels", "model", "engines", "estimators", "inference", "simulation", "api")


def digest(content: Any) -> str:
    """A short hash of JSON-able content, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def derive_seed(*content: Any) -> int:
    """A seed of 53 bits, which R and JSON hold exactly."""
    return int(digest(content), 16) >> 11


@cache
def code_version() -> str:
    """The package's version, and a digest of the code that computes results."""
    package = Path(__file__).parents[2]
    sources = [path for name in _NUMERICAL_PACKAGES for path in sorted((package / name).rglob("*.py"))]
    return f"{version('dcm')}+{digest([path.read_text(encoding='utf-8') for path in sources])[:8]}"


@cache
def provenance() -> dict[str, str]:
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {"version": code_version(), "cpu": next(models, platform.machine())}
