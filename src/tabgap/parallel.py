"""Work through items in worker processes, so that one hang or crash costs one item."""

import multiprocessing
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from pebble import ProcessExpired, ProcessPool
from threadpoolctl import threadpool_limits

from tabgap.errors import UnusableTable, describe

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


def attempt_each(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int = 1,
    timeout: float | None = None,
) -> Iterator[Result | Failure]:
    """Yield `work(item)` or a `Failure` for each item, in order, on one thread a worker.

    Workers are forked, so `work` and the items need not pickle, but results must. Import heavy
    libraries before the call, or each worker imports them inside its first item's `timeout`.
    """
    pool = ProcessPool(
        workers,
        initializer=_start_worker,
        initargs=[work, items],
        context=multiprocessing.get_context("fork"),  # type: ignore[arg-type]
    )
    running: deque[Future] = deque()
    try:
        for position in range(len(items)):
            running.append(pool.schedule(_attempt, [position], timeout=timeout))  # type: ignore[arg-type]
            if len(running) >= 8 * workers:  # bounds the results held in memory
                yield _outcome(running.popleft(), timeout)
        while running:
            yield _outcome(running.popleft(), timeout)
    finally:
        pool.stop()
        pool.join()


def _start_worker(work: Callable, items: Sequence) -> None:
    _inherited.update(work=work, items=items)
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def _attempt(position: int) -> Any:
    try:
        return _inherited["work"](_inherited["items"][position])
    except UnusableTable as error:
        return Failure(describe(error))
    except Exception as error:
        return Failure(describe(error), traceback.format_exc())


def _outcome(future: Future, timeout: float | None) -> Any:
    try:
        return future.result()
    except TimeoutError:
        return Failure(f"stopped after {timeout:g} s", hung=True)
    except ProcessExpired as error:
        return Failure(f"its process died with exit code {error.exitcode}")
