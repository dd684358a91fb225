"""Carry out one job: reuse its work if a store has it, or else do it, and leave a receipt."""

import errno
import os
import pickle
import resource
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from tabgap import parallel, progress, stored
from tabgap.content import digests
from tabgap.errors import TabgapError, describe
from tabgap.runs.job import Context, Job
from tabgap.runs.ledger import (
    BENCHMARK_HEADER,
    LOG_HEADER,
    Receipt,
    digests_by_input,
    key_of,
    of_output,
)
from tabgap.runs.store import Store, place
from tabgap.settings import Settings

RUN = "TABGAP_RUN"
"""The process id of the run, for a job on its machine that no server would end with it."""
_EDITED = "a corpus's code or files changed during the run. Run again."


@dataclass(frozen=True)
class Work:
    """A job as it stood when the run began, so that an edit since then cannot reach it."""

    function: Callable[..., None]
    arguments: Mapping[str, Any]
    recipe: dict[str, str]
    extends: tuple[str, ...]
    versions: list[tuple[Settings, Any]]
    limits: list[float]
    is_public: bool
    may_reuse: bool

    @classmethod
    def of(cls, job: Job, may_reuse: bool = True) -> "Work":
        return cls(
            job.function,
            job.arguments,
            job.recipe,
            job.extends,
            [(settings, settings.version()) for settings in job.settings],
            job.limits,
            job.is_public,
            may_reuse and job.is_shareable and not job.runs_users_code,
        )

    def finish(
        self,
        inputs: Mapping[str, list[str]],
        store: Store,
        threads: int = 1,
        deliver: Callable[[Path, Receipt], None] | None = None,
    ) -> tuple[Path, Receipt]:
        """The folder of the outputs and their receipt. `inputs` has each input file's digest.

        `deliver` is given the same two, before another job with this key can replace them.
        """
        key = key_of(self.recipe, inputs)
        with store.sole_use(key):
            receipt = self._find(key, store) or self._do_and_keep(key, inputs, store, threads)
            if deliver:
                deliver(store.folder / key, receipt)
        return store.folder / key, receipt

    def _find(self, key: str, store: Store) -> Receipt | None:
        if not self.may_reuse:
            return None
        receipt = store.find(key, self.limits)
        if receipt or not self.is_public:
            return receipt
        public = Store(digests.user_cache())
        receipt = public.find(key, self.limits)
        if receipt:  # copied, so that no project can spoil another's files
            store.add(public.folder / key, receipt, may_link=False)
        return receipt

    def _do_and_keep(
        self, key: str, inputs: Mapping[str, list[str]], store: Store, threads: int
    ) -> Receipt:
        public = Store(digests.user_cache())
        context = Context(store.new_folder(), self._scratch(inputs, store), threads)
        try:
            receipt = self._do(key, context)
            store.add(context.folder, receipt)
            if receipt.limits is not None and receipt.is_final:
                place(context.folder, context.scratch / "previous", may_link=False)
            elif not self.extends:
                shutil.rmtree(context.scratch, ignore_errors=True)
            if self.is_public and receipt.limits is None and receipt.is_final and store != public:
                with suppress(OSError):  # a full or read-only cache costs only time
                    public.add(context.folder, receipt, may_link=False)
        finally:
            shutil.rmtree(context.folder, ignore_errors=True)
        return receipt

    def _do(self, key: str, context: Context) -> Receipt:
        self._require_unchanged()
        before = parallel.setbacks.copy()
        self.function(context, **self.arguments)
        self._require_unchanged()
        outputs = {path.name: of_output(path) for path in context.folder.iterdir()}
        met = parallel.setbacks - before
        return Receipt(key, outputs, self.limits if met["stopped"] else None, not met["lacking"])

    def _require_unchanged(self) -> None:
        if any(settings.version() != was for settings, was in self.versions):
            raise TabgapError(_EDITED)

    def _scratch(self, inputs: Mapping[str, list[str]], store: Store) -> Path:
        """The folder of earlier partial work, which is emptied unless that may be reused."""
        lasting: list[Any] = [
            {name: digest for name, digest in parts.items() if name not in self.extends}
            for parts in (self.recipe, inputs)
        ]
        scratch = store.folder / f"scratch-{key_of(*lasting)}"
        if not self.may_reuse and scratch.exists():
            shutil.rmtree(scratch)
        scratch.mkdir(exist_ok=True)
        return scratch


@dataclass(frozen=True)
class Order:
    """Work, with the places in a results folder that it reads and fills."""

    rule: str
    work: Work
    inputs: dict[str, list[tuple[Path, str]]]
    """For each input file, the receipt of the job that makes it, and its name there."""
    outputs: dict[str, Path]
    receipt: Path
    store: Store
    log: Path
    benchmark: Path
    note: Path
    """Where the job says how far it is. With the suffix `.failed`, it holds why it stopped."""

    def carry_out(self, threads: int) -> None:
        inputs = self._input_digests()
        with progress.shown_by(_Note(self.note)), progress.told_to(self._tell):
            self.work.finish(inputs, self.store, threads, partial(self._deliver, inputs))

    def _input_digests(self) -> dict[str, list[str]]:
        made: dict[Path, dict[str, str]] = {}
        for path in {path for files in self.inputs.values() for path, _ in files}:
            receipt = Receipt.load(path)
            if not receipt:
                raise TabgapError(_EDITED)
            made[path] = receipt.outputs
        return {
            name: [made[path][output] for path, output in files]
            for name, files in self.inputs.items()
        }

    def _tell(self, news: str) -> None:
        print(news, file=sys.stderr, flush=True)
        with suppress(OSError):
            stored.write_text(
                stored.printable(news), self.note.with_name(f"{digests.of_values(news)}.news")
            )

    def _deliver(self, inputs: Mapping[str, list[str]], folder: Path, receipt: Receipt) -> None:
        receipt = replace(receipt, recipe=self.work.recipe, inputs=digests_by_input(inputs))
        receipt.save(self.receipt)  # first, so that a kill leaves no output that is not ours
        for name, path in self.outputs.items():
            place(folder / name, path)


class _Note:
    """Writes a job's progress to a file, at most twice a second."""

    def __init__(self, path: Path) -> None:
        self.path, self.written = path, 0.0

    def __call__(self, what: str, done: int, total: int) -> None:
        if time.monotonic() - self.written > 0.5:
            self.written = time.monotonic()
            with suppress(OSError):
                self.path.write_text(f"{what} {done:,}/{total:,}")


def main(path: str, threads: int) -> int:
    """Carry out the order at `path`, with its output in its log. Returns the exit status."""
    order: Order = pickle.loads(Path(path).read_bytes())
    failed, started = order.note.with_suffix(".failed"), time.monotonic()
    if RUN in os.environ:
        parallel.end_unless(partial(psutil.pid_exists, int(os.environ[RUN])))
    terminal = os.fdopen(os.dup(2), "w")
    try:
        failed.unlink(missing_ok=True)  # from an earlier try
        stored.write_text(f"{LOG_HEADER} {order.rule}\n", order.log)
        with order.log.open("a") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        order.carry_out(threads)
        stored.write_text(BENCHMARK_HEADER + _usage(started), order.benchmark)
        return 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        try:
            failed.write_text(_cause(error, order), errors="backslashreplace")
        except OSError:
            print(f"tabgap: {_cause(error, order)}", file=terminal, flush=True)
        with suppress(OSError):
            traceback.print_exc()
        return 1
    finally:
        with suppress(OSError):
            order.note.unlink(missing_ok=True)
            sys.stdout.flush()


def _usage(started: float) -> str:
    """Seconds, CPU seconds and the MB of the largest process."""
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in used)
    peak = max(usage.ru_maxrss for usage in used)
    return f"{time.monotonic() - started:.2f}\t{cpu:.2f}\t{peak / 1024:.0f}\n"


def _cause(error: Exception, order: Order) -> str:
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full. Free some space and run again: finished jobs are kept."
    if isinstance(error, TabgapError):
        return str(error)
    return f"{order.rule} failed with {describe(error)}\nThe traceback is in {order.log}"
