"""This module derives the hashes ("keys") under which results are stored, and the seeds that they are computed from."""

import hashlib
import json
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

FORMAT_VERSION = 3  # This is the format of plan.json and the result files. Earlier ones stay readable.
STORE_FORMAT = 2  # This is the format of the stored rows. Those of format 1 are read by store/format1.py.

_NUMERICAL_PACKAGES = ("kernels", "model", "engines", "estimators", "inference", "simulation", "api")


def digest(content: Any) -> str:
    """Return a short hash of any value that JSON can hold. The order of a dict's keys does not matter."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


@lru_cache(maxsize=256, typed=True)
def derive_seed(*content: str | int | None) -> int:
    """Return a seed that depends on these values alone. It has 53 bits, which R and JSON hold exactly."""
    return int(digest(content), 16) >> 11


def condition_key(study_seed: int, content: Any) -> str:
    """Return the hash that identifies a condition's data sets, from its settings (`content`) and the study's seed."""
    return digest([study_seed, content])


def store_folder(results: Path) -> Path:
    """Return the folder of the stored rows within the folder of a study's results."""
    return results / "store" / f"v{STORE_FORMAT}"


@cache
def code_version() -> str:
    """Return the package's version, followed by a digest of the code that computes results."""
    package = Path(__file__).parents[2]
    sources = [
        path for name in _NUMERICAL_PACKAGES for path in sorted((package / name).rglob("*.py"), key=Path.as_posix)
    ]
    return f"{version('dcm')}+{digest([path.read_text(encoding='utf-8') for path in sources])[:8]}"
