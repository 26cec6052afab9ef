"""Seeing which files a user's function reads, however it finds them. This runs in the function's own process."""

import os
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from dcm.study.user_code.functions import UserFunction, compiled, edited, named_files
from dcm.study.user_code.ledger import Ledger, file_digest

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", "/usr/bin", "~/.cache", "~/.config")
_NOT_THE_USERS = {"site-packages", "dist-packages", "__pycache__"}
_CLOCK_TICK_NS = 20_000_000  # files get their times from a coarse clock


class Watcher:
    """A function may keep what it has read, so every file that its process has read counts for each later call.

    A file's content is its digest at the latest opening, or None once the process has written to it.
    """

    def __init__(self) -> None:
        self._known: dict[Path, str | None] = {}
        self._news: list[tuple[Path, str | None]] = []  # all changes of `_known`, but for files named by keywords
        self._entered: dict[Path, int] = {}  # how much of the news each ledger has
        self._verified: dict[UserFunction, list[str | None]] = {}
        # Of the call in hand:
        self._opened: dict[Path, str | None] = {}
        self._handed_on: set[Path] = set()  # to other programs
        self._since: int | None = None
        sys.addaudithook(self._hear)
        _ignore_bytecode()

    @contextmanager
    def watch(self, function: UserFunction, keywords: dict[str, Any], ledger: Ledger) -> Iterator[None]:
        """Enter what the block reads in the ledger, and raise if that is not what the results' key stands for."""
        compiled(function)  # our own reading of its file is not watched
        named, since = named_files(keywords, ledger.source, function.path.parent), time.time_ns() - _CLOCK_TICK_NS
        self._opened, self._handed_on, self._since = {}, set(), since
        try:
            yield
        finally:
            self._since = None
            news = {path: x for path, x in self._opened.items() if self._known.get(path, "") != x and path.exists()}
            self._known |= news
            self._news += [(path, content) for path, content in news.items() if path not in named]
        in_code = {path.resolve() for path in (*function.modules, *function.files)}
        state = list(map(file_digest, function.files))
        if self._opened.keys() & in_code or self._verified.get(function) != state:
            self._verified.pop(function, None)
            function.check_unedited()
            self._verified[function] = state
        read = dict(self._news[self._entered.get(ledger.folder, 0) :])
        read |= {path: self._known[path] for path in (*named, *self._opened) if path in self._known}
        unopened = {path: file_digest(path) for path in named | self._handed_on if _is_older(path, since)}
        for path, content in (unopened | read).items():
            if content is None:
                ledger.disregard(path)
            elif path not in in_code and not ledger.agrees(path, content) and path in read:
                raise edited(path.name)
        self._entered[ledger.folder] = len(self._news)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._since is None or event not in ("open", "subprocess.Popen"):
            return
        since, self._since = self._since, None  # what follows opens files too
        try:
            if event == "open":
                self._note_opening(arguments[0], arguments[2], since)
            else:
                given = named_files(list(arguments[1])[1:], Path(os.fsdecode(arguments[2] or "")))
                self._handed_on.update(filter(_is_users, given))
        finally:
            self._since = since

    def _note_opening(self, name: Any, flags: int, since: int) -> None:
        if isinstance(name, int) or not _is_users(path := Path(os.fsdecode(name)).absolute()):
            return
        path = path.resolve()
        if flags & (os.O_WRONLY | os.O_RDWR) or self._opened.get(path, self._known.get(path, "")) is None:
            self._opened[path] = None
        elif (path in self._known or _is_older(path, since)) and (content := file_digest(path)):
            self._opened[path] = content


_watcher = cache(Watcher)


def watched(function: UserFunction, keywords: Any, ledger: Ledger, call: Callable[..., Any], *arguments: Any) -> Any:
    """Make a call that runs the function with these keywords."""
    with _watcher().watch(function, keywords, ledger):
        return call(*arguments)


@cache
def _libraries() -> tuple[str, ...]:
    folders = [*_SYSTEM, *map(sysconfig.get_path, ("stdlib", "platstdlib", "scripts")), str(Path(__file__).parents[2])]
    folders += [os.environ[name] for name in ("DCM_CACHE_DIR", "XDG_CACHE_HOME") if os.environ.get(name)]
    return tuple(f"{Path(folder).expanduser().absolute()}{os.sep}" for folder in folders)


def _is_users(path: Path) -> bool:
    return not str(path).startswith(_libraries()) and _NOT_THE_USERS.isdisjoint(path.parts)


def _is_older(path: Path, since: int) -> bool:
    """A file that is newer than the call is one that it has had another program write."""
    return path.is_file() and path.stat().st_mtime_ns < since


def _ignore_bytecode() -> None:
    """Compile the user's modules from source, since cached bytecode misses an edit made within the same second."""
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        if _is_users(Path(loader.path).absolute()):
            return loader.source_to_code(loader.get_data(loader.path), loader.path)
        return usual(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
