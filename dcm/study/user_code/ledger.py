"""The files that a user's function was seen to read, so that an edit of any of them gives its results a new key.

    store/v2/reads/<key>/<digest of the file's name>.json

Each entry holds the file's name and the digest that it had when it was first read. The results' key takes in the files
that differ from that, so it stays as it is when an entry is added, and comes back when an edit is undone.
"""

import hashlib
import json
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from dcm.study.spec.keys_and_seeds import FORMAT_VERSION, digest
from dcm.writing import write_text


class Ledger(BaseModel):
    """Names are relative to `source`, so that a study can move. `changed` holds the digests that differ today."""

    folder: Path
    source: Path
    changed: dict[str, str]

    @classmethod
    def open(cls, results: Path, key: str, source: Path) -> Self:
        folder, changed = results / "store" / f"v{FORMAT_VERSION}" / "reads" / key, {}
        for entry in folder.glob("*.json"):
            name, first = json.loads(entry.read_bytes())
            # Without the file there is nothing to compute again with, so the results stand.
            if first and (now := file_digest(source.resolve() / name)) not in (first, None):
                changed[name] = now
        return cls(folder=folder, source=source, changed=changed)

    @property
    def key(self) -> str:
        return digest([self.folder.name, self.changed]) if self.changed else self.folder.name

    def agrees(self, path: Path, content: str) -> bool:
        """Note that the function read this content, and say whether `key` stands for it."""
        name, entry = self._entry(path)
        if not entry.exists():
            write_text(entry, json.dumps([name, content]))
        first = json.loads(entry.read_bytes())[1]
        return first is None or content == self.changed.get(name, first)

    def disregard(self, path: Path) -> None:
        """A file that the function writes, such as a log or a cache, is none of its inputs."""
        name, entry = self._entry(path)
        if entry.exists() and json.loads(entry.read_bytes())[1]:
            write_text(entry, json.dumps([name, None]))

    def _entry(self, path: Path) -> tuple[str, Path]:
        name = os.path.relpath(path, self.source.resolve())
        return name, self.folder / f"{digest(name)}.json"


def file_digest(path: Path) -> str | None:
    """None where there is no such file, or it cannot be read."""
    with suppress(OSError):
        if path.is_file():
            status = path.stat()
            # A small file is read each time, since a clock may not tell two quick edits apart.
            stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            return _large_digest(path, stamp) if status.st_size > 100_000 else _digest(path)
    return None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@lru_cache(maxsize=1024)
def _large_digest(path: Path, stamp: tuple[int, ...]) -> str:
    return _digest(path)
