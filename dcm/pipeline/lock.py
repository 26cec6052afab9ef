"""One run of a study at a time. The system frees the lock when its holder ends, however that happens."""

import fcntl
from pathlib import Path
from typing import IO

from dcm.errors import InputError


def exclusive(folder: Path) -> IO[bytes]:
    """Lock the results folder until the returned file is closed."""
    folder.mkdir(parents=True, exist_ok=True)
    file = (folder / ".lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise InputError(f"Another run is using {folder}. Wait for it to end, or stop it.") from None
    except OSError:
        pass  # Some network file systems have no locks. Two runs then repeat work, but store the same numbers.
    return file


def is_running(folder: Path) -> bool:
    try:
        if (folder / ".lock").exists():
            exclusive(folder).close()
    except InputError:
        return True
    except OSError:
        pass  # someone else's results, which may be read but not locked
    return False
