"""A lock on a file. The system frees it when its holder ends, however that happens."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def locked(path: Path, patience: float) -> Iterator[bool]:
    """Wait so many seconds for the lock, and say whether it was got."""
    with ExitStack() as stack:
        is_ours = True
        try:
            stack.enter_context(FileLock(path, timeout=patience))
        except Timeout:
            is_ours = False
        except (OSError, NotImplementedError):
            pass  # Some network file systems have no locks. Two processes then repeat work, with the same result.
        yield is_ours
