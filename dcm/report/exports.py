"""A report's files are written into a folder that may hold the user's own files, none of which is ever lost."""

import json
from collections.abc import Mapping
from hashlib import sha256
from itertools import count
from pathlib import Path

from dcm.writing import write_atomically, write_text

LISTING = ".exports.json"  # It lists the paths that the last report wrote.
_DIGESTS = ".digests.json"  # It holds digests of their contents. Release 0.1 kept none.


def export(files: Mapping[str, bytes], folder: Path) -> list[Path]:
    """Write the files, which are given by their paths within the folder, and remove those of an earlier report.

    A file that is in the way, and that no report wrote or that was edited since, gets another name. The result lists
    those new paths.
    """
    listed, digests = set(_read(folder / LISTING)), set(_read(folder / _DIGESTS))

    def is_ours(name: str) -> bool:
        return _digest(name, (folder / name).read_bytes()) in digests if digests else name in listed

    moved = []
    for name in sorted(listed | files.keys()):
        path = folder / name
        if not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
            continue
        if name not in files:
            if is_ours(name):
                path.unlink()
        elif not is_ours(name) and path.read_bytes() != files[name]:
            others = (path.with_stem(f"{path.stem}.yours{number or ''}") for number in count())
            moved.append(path.rename(next(other for other in others if not other.exists())))
    new = {_digest(name, content) for name, content in files.items()}
    # Until all is written, files of either report count as ours.
    write_text(folder / _DIGESTS, json.dumps(sorted(digests | new)))
    write_text(folder / LISTING, json.dumps(list(files)))
    for name, content in files.items():
        with write_atomically(folder / name) as path:
            path.write_bytes(content)
    write_text(folder / _DIGESTS, json.dumps(sorted(new)))
    return moved


def _digest(name: str, content: bytes) -> str:
    return sha256(name.encode() + content).hexdigest()[:24]


def _read(path: Path) -> list[str]:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # Then no file counts as ours.
        return []
