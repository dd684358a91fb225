"""How far long work has come. The library reports it, and whoever runs the work shows it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Display = Callable[[str, int, int], None]
"""Takes what is being counted, how many are done, and how many there are."""

_displays: list[Display] = []


def report(what: str, done: int, total: int) -> None:
    for display in _displays[-1:]:
        display(what, done, total)


def track(items: Iterable[Item], what: str, total: int) -> Iterator[Item]:
    report(what, 0, total)
    for done, item in enumerate(items, start=1):
        report(what, done, total)
        yield item


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    _displays.append(display)
    try:
        yield
    finally:
        _displays.pop()
