"""This module locks a file. The system frees the lock when its holder ends, however that happens."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def locked(path: Path, patience: float) -> Iterator[bool]:
    """Wait at most `patience` seconds for the lock, and yield False if another process still holds it."""
    with ExitStack() as stack:
        is_ours = True
        try:
            # A marker file in place of the system's lock would outlive a killed holder, and block every later run.
            stack.enter_context(FileLock(path, timeout=patience, fallback_to_soft=False, preserve_lock_file=True))
        except Timeout:
            is_ours = False
        except (OSError, NotImplementedError):
            pass  # Some network file systems have no locks. Two processes then repeat work, with the same result.
        yield is_ours
