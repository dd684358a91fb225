"""Work through items in worker processes, so that one hang or crash costs one item."""

import multiprocessing
import os
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pebble import ProcessExpired, ProcessPool
from threadpoolctl import threadpool_limits

from tabgap.errors import TabgapError, UnusableTable, describe

Item = TypeVar("Item")
Result = TypeVar("Result")

_inherited: dict[str, Any] = {}


@dataclass(frozen=True)
class Failure:
    """Why an item has no result."""

    reason: str
    traceback: str = ""
    """Empty for a hang, a crash or an `UnusableTable`; set for any other exception."""
    hung: bool = False
    declined: bool = False
    """The work raised `UnusableTable`."""


@contextmanager
def forked(
    work: Callable[[Any], Any], workers: int, timeout: float | None
) -> Iterator[Callable[[Any], Callable[[], Any]]]:
    """Gives `start(item)`, which returns a function that waits for the result or `Failure`.

    Workers are forked and use one thread each. `work` need not pickle, and what it caches lasts
    until its worker is stopped. Import heavy libraries first, or each worker imports them inside
    its first item's `timeout`.
    """
    pool = ProcessPool(
        workers,
        initializer=_start_worker,
        initargs=[work, os.getpid()],
        context=multiprocessing.get_context("fork"),
    )
    try:
        yield lambda item: partial(
            _outcome, pool.schedule(_attempt, [item], timeout=timeout), timeout
        )
    finally:
        pool.stop()
        pool.join()


def attempt_each(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int = 1,
    timeout: float | None = None,
) -> Iterator[Result | Failure]:
    """Yield `work(item)` or a `Failure` for each item, in order. Only results need to pickle."""
    with forked(lambda position: work(items[position]), workers, timeout) as start:
        running: deque[Callable[[], Any]] = deque()
        for position in range(len(items)):
            running.append(start(position))
            if len(running) >= 8 * workers:  # bounds the results held in memory
                yield running.popleft()()
        while running:
            yield running.popleft()()


def _start_worker(work: Callable, parent: int) -> None:
    _inherited["work"] = work
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()


def _die_with(parent: int) -> None:
    """A killed job must not leave a hung worker spinning."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _attempt(item: Any) -> Any:
    try:
        return _inherited["work"](item)
    except UnusableTable as error:
        return Failure(describe(error), declined=True)
    except TabgapError as error:
        return Failure(describe(error), str(error))  # which says all that a user needs
    except Exception as error:
        return Failure(describe(error), traceback.format_exc())


def _outcome(future: Future, timeout: float | None) -> Any:
    try:
        return future.result()
    except TimeoutError:
        return Failure(f"stopped after {timeout:g} s", hung=True)
    except BrokenProcessPool:
        raise TabgapError("a worker process died as it started. Is memory short?") from None
    except ProcessExpired as error:
        return Failure(f"its process died with exit code {error.exitcode}")
