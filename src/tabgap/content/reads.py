"""Find out which files a user's code reads, through Python's audit events.

Each is noted in a log with its digest, so that a later run can tell whether any has changed.
"""

import json
import os
import sys
import sysconfig
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from unittest.mock import patch

from tabgap.content import digests
from tabgap.content.code import LIBRARY

_NOT_DATA = ("/proc/", "/sys/", "/dev/", "/etc/", f"{LIBRARY}/")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_WRITTEN = "written"
_CLOCK_TICK = 0.02  # file times may lag the clock by this many seconds
_path_stats = SourceFileLoader.path_stats


class Read(NamedTuple):
    name: str
    """Relative, so that a copy of the project looks at its own files."""
    state: str
    is_fresh: bool
    """Whether it was made after the job began, as a file is that the prior has a program write."""


class _Log:
    """The reads of one job. Forked workers inherit it, and append to the same file."""

    def __init__(self, path: Path) -> None:
        self._path, self._folder, self._began = path.absolute(), Path.cwd(), time.time()
        self._seen: set[tuple[str, bool]] = set()

    def hear(self, event: str, arguments: tuple, caller: FrameType) -> None:
        if event == "open":
            self._note(arguments[0], is_written=bool(arguments[2] & (os.O_WRONLY | os.O_CREAT)))
        elif event == "sqlite3.connect":
            self._note(arguments[0])
        elif event in ("os.listdir", "os.scandir") and not _is_importing(caller):
            self._note(arguments[0] or ".")
        elif event == "subprocess.Popen":
            for word in filter(os.path.isfile, arguments[1]):
                self._note(word)

    def _note(self, given: Any, is_written: bool = False) -> None:
        if not isinstance(given, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100 (links must stay unresolved)
        with suppress(ValueError):
            path = source_from_cache(path) if path.endswith(".pyc") else path
        is_installed = "site-packages" in path
        is_standard = path.startswith(_STANDARD_LIBRARY) and not is_installed
        if is_standard or path.startswith(_NOT_DATA) or (path, is_written) in self._seen:
            return
        self._seen.add((path, is_written))
        name, state = path if is_installed else os.path.relpath(path, self._folder), _WRITTEN
        state = state if is_written else _state(Path(path))
        is_fresh = Path(path).exists() and Path(path).stat().st_ctime > self._began - _CLOCK_TICK
        with self._path.open("a") as log:
            log.write(json.dumps(Read(name, state, is_fresh)) + "\n")


_logs: list[_Log] = []
_open_blocks: list[None] = []
_inside_hook = threading.local()


def _hook(event: str, arguments: tuple) -> None:
    if _logs and _open_blocks and not getattr(_inside_hook, "now", False):
        _inside_hook.now = True  # taking a digest opens files too
        try:
            _logs[-1].hear(event, arguments, sys._getframe(1))
        finally:
            _inside_hook.now = False


_add_hook_once = cache(partial(sys.addaudithook, _hook))  # a hook cannot be removed


def _is_importing(caller: FrameType) -> bool:
    """Python lists the folders on its path to find modules, and their other files do not count."""
    module = caller.f_globals.get("__name__", "")
    return "importlib" in module or module == "pkgutil"


def _state(path: Path) -> str:
    if path.is_dir():
        ours = ("__pycache__", "results")
        return digests.of_values(
            sorted(of.name for of in path.glob("[!.]*") if of.name not in ours)
        )
    return digests.of_file(path) if path.is_file() else digests.ABSENT


@contextmanager
def logging_to(log: Path) -> Iterator[None]:
    """Note in `log` what is read inside `users_code`, here and in forked workers."""
    _logs.append(_Log(log))
    try:
        yield
    finally:
        _logs.pop()


@contextmanager
def users_code() -> Iterator[None]:
    """Mark a block as a user's own: its reads are noted, and its modules come from their source.

    Python takes cached bytecode for current if its source has the same size and second.
    """
    if _logs:
        _add_hook_once()
    _open_blocks.append(None)
    try:
        with patch.object(SourceFileLoader, "path_stats", _installed_only):
            yield
    finally:
        _open_blocks.pop()


def _installed_only(loader: SourceFileLoader, path: str) -> Mapping[str, Any]:
    if "site-packages" in path or path.startswith((_STANDARD_LIBRARY, str(LIBRARY))):
        return _path_stats(loader, path)
    raise OSError("which tells the loader to neither read nor write bytecode")


def logged(log: Path) -> list[Read]:
    """What was read, less what the code wrote itself or had made and has removed again."""
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    entries = {Read(*json.loads(line)) for line in lines}
    own = {of.name for of in entries if of.state == _WRITTEN}
    own |= {of.name for of in entries if of.is_fresh and not Path(of.name).exists()}
    return sorted(of for of in entries if of.name not in own)


def has_changed(entries: Iterable[Read], count_fresh: bool = True) -> bool:
    """Whether any file that was read is no longer as it was."""
    counted = ((name, state) for name, state, is_fresh in entries if count_fresh or not is_fresh)
    return any(_state(Path(name)) != state for name, state in counted)
