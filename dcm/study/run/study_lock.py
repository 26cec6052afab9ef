"""This module lets only one run at a time use the folder of a study's results."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dcm.errors import InputError
from dcm.locking import locked
from dcm.study.results import FILES


@contextmanager
def exclusive(results: Path) -> Iterator[None]:
    """Lock the folder of a study's results for the `with` block. This raises if another run is using the folder."""
    if not any((results / name).exists() for name in (".lock", "store", "conditions.parquet")):
        for name in (*FILES, "plan.json", "report.html", "jobs", "logs"):
            if (results / name).exists():
                raise InputError(f"{results / name} is not from a study. Move it, or give the study another name.")
    results.mkdir(parents=True, exist_ok=True)
    with locked(results / ".lock", patience=0.5) as is_ours:  # `is_running` may hold it for a moment.
        if not is_ours:
            raise InputError(f"Another run is using {results}. Wait for it to end, or stop it.")
        yield


def is_running(results: Path) -> bool:
    """Say whether a run of the study has locked this folder of results at the moment."""
    if not (results / ".lock").exists():
        return False
    with locked(results / ".lock", patience=0) as is_ours:
        return not is_ours
