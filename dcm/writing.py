"""Writes files so that no reader meets half of one, a failure leaves the old one, and only ours are replaced."""

import hashlib
import json
import os
import shutil
import tempfile
import time
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dcm.errors import InputError

LEDGER = ".dcm-written"  # a line of JSON for each file that a command wrote into its folder

_WINDOWS_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0, 2.0)  # seconds between attempts to replace a file


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Give a temporary path, which takes the place of `path` only if the block succeeds."""
    path = path.expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        _keep_permissions(path, temporary)
        _replace(temporary, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write text atomically as UTF-8, with the same bytes on every system."""
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def check_replaceable(path: Path, is_ours: Callable[[Path], bool]) -> None:
    """Raise an InputError if the path holds something that `is_ours` does not recognise as an earlier output."""
    path = path.expanduser()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} exists and is not a file.")
    if path.exists() and path.stat().st_size and not is_ours(path):
        raise InputError(
            f"{path} would be replaced, but it is no earlier output of this kind, or it was changed since. "
            "Move or delete it, or write to another place."
        )


def is_saved_fit(path: Path) -> bool:
    """Say whether the file is a model that dcm saved."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # a damaged zip raises errors of many kinds
        return b'"format": "dcm fit"' in archive.read("header.npy")
    return False


def is_report(path: Path) -> bool:
    """Say whether the file is a page that dcm wrote."""
    with path.open("rb") as file:
        head = file.read(1000)
    return b'name="generator" content="dcm' in head


class Outputs:
    """The files that a command may write into one folder. They are replaced all together, or not at all.

    A file is the command's own if the folder's ledger has its checksum.
    """

    def __init__(self, folder: Path, names: Iterable[str], command: str) -> None:
        self.folder, self.command = folder.expanduser(), command
        self.paths = [self.folder / name for name in names]

    def check(self) -> None:
        """Raise an InputError if any of the names is taken by a file that this command did not write."""
        ledger, recorded = self.folder / LEDGER, []
        if ledger.is_file():
            recorded = [line for line in ledger.read_text("utf-8", "replace").splitlines() if self._opening in line]
        for path in self.paths:
            check_replaceable(path, lambda own: self._entry(own) in recorded)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Give an empty folder to write into. Earlier outputs that are not written again are removed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".tmp", ".dcm-", self.folder) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            try:
                yield new
                self.check()  # The work may have taken hours, so the folder is checked again.
                self._record([*new.iterdir(), *(path for path in self.paths if path.exists())])
                self._swap(new, old)
            except OSError as error:
                name = Path(error.filename or LEDGER).name
                if error.errno and (not error.filename or Path(error.filename).is_relative_to(scratch)):
                    raise OSError(error.errno, error.strerror, str(self.folder / name)) from None
                raise

    @property
    def _opening(self) -> str:
        return json.dumps({"format_version": 1, "command": self.command})[:-1]

    def _entry(self, path: Path) -> str:
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        return f"{self._opening}, {json.dumps({'name': path.name, 'sha256': checksum})[1:]}"

    def _record(self, paths: list[Path]) -> None:
        # Commands may share a folder, so this appends once. It precedes the swap, so a kill leaves no file unknown.
        with (self.folder / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write("\n" + "\n".join(map(self._entry, paths)))

    def _swap(self, new: Path, old: Path) -> None:
        with ExitStack() as undo:
            for path in self.paths:
                if (new / path.name).exists():
                    _keep_permissions(path, new / path.name)
                if path.exists():
                    undo.callback(path.replace(old / path.name).replace, path)
            for path in self.paths:
                if (new / path.name).exists():
                    undo.callback((new / path.name).replace(path).unlink)
            undo.pop_all()


def _replace(new: Path, old: Path) -> None:
    """Put a file in the place of another. Windows refuses that while a reader or a virus scanner has either open."""
    for pause in _WINDOWS_PAUSES if os.name == "nt" else ():
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(pause)
    new.replace(old)


def _keep_permissions(old: Path, new: Path) -> None:
    """Give the new file the permissions of the old one, so that a file that was closed to others stays closed."""
    if old.is_file():
        with suppress(PermissionError):  # some shared drives have no modes
            shutil.copymode(old, new)
