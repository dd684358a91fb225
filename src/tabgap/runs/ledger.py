"""The receipt that each finished job leaves, and what follows from the receipts.

A job is current if its recipe, its inputs and its own outputs all have the digests on its receipt,
and it runs no code of a user's. File times and the folder's place are not asked.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Self

from tabgap import stored
from tabgap.content import digests
from tabgap.errors import TabgapError
from tabgap.runs.job import File, Job

STATE = ".tabgap"
"""The hidden folder in the results that holds the receipts and a run's working files."""
LOG_HEADER = "tabgap job:"
BENCHMARK_HEADER = "s\tcpu_time\tmax_rss\n"
_NOT_CONTENT = (".snakemake_timestamp", ".DS_Store")


@dataclass(frozen=True)
class Receipt:
    key: str
    """The digest of the job's recipe and of the content of its inputs."""
    outputs: dict[str, str]
    limits: list[float] | None
    """The job's time limits, if anything in it timed out or crashed."""
    is_final: bool = True
    """False if anything in it lacked a module, memory or the like. The next run tries again."""
    recipe: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    """The parts of the key, by argument. They serve only to say why a job runs again."""

    def holds(self, key: str, limits: list[float]) -> bool:
        return self.key == key and self.limits in (None, limits)

    def save(self, path: Path) -> None:
        stored.write_json(asdict(self), path)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        with suppress(OSError, TabgapError, TypeError):
            saved = stored.read_json(path)
            return cls(**{key.name: saved[key.name] for key in fields(cls) if key.name in saved})
        return None


def key_of(recipe: Mapping[str, str], inputs: Mapping[str, list[str]]) -> str:
    return digests.of_values(recipe, inputs)


def digests_by_input(inputs: Mapping[str, list[str]]) -> dict[str, str]:
    return {name: digests.of_values(files) for name, files in inputs.items()}


def of_output(path: Path) -> str:
    if not path.is_dir():
        return digests.of_file(path)
    files = (file for file in path.rglob("*") if file.is_file() and file.name not in _NOT_CONTENT)
    return digests.of_files(files)


class Ledger:
    """The receipts of one results folder."""

    def __init__(self, results: Path) -> None:
        self.results = results
        self._receipts: dict[Job, Receipt | None] = {}
        self._is_current: dict[Job, bool] = {}

    def receipt_path(self, job: Job) -> Path:
        first = job.first_output.relative_to(self.results)
        return self.results / STATE / "receipts" / f"{first}.receipt"

    def receipt(self, job: Job) -> Receipt | None:
        if job not in self._receipts:
            self._receipts[job] = Receipt.load(self.receipt_path(job))
        return self._receipts[job]

    def forget(self, job: Job) -> None:
        """Read the job's receipt again when it is next needed, because the job has just run."""
        self._receipts.pop(job, None)

    def is_current(self, job: Job) -> bool:
        """Whether the job and all that lies behind it can be reused as they are."""
        if job not in self._is_current:
            self._is_current[job] = (
                not job.runs_users_code
                and all(map(self.is_current, job.upstream))
                and self.holds(job)
                and self._outputs_are_whole(job)
            )
        return self._is_current[job]

    def stands(self, job: Job) -> bool:
        """Whether it has nothing to do, if its inputs stay as their receipts now have them."""
        receipt = self.receipt(job)
        if job.runs_users_code or not (receipt and receipt.is_final):
            return False
        return self.holds(job) and self._outputs_are_whole(job)

    def was_deleted(self, job: Job) -> bool:
        """Whether the job would stand had its outputs not been removed, to have it redone."""
        return self.holds(job) and not self._outputs_are_whole(job)

    def stale(self, jobs: Iterable[Job], forced: Collection[Job] = ()) -> list[Job]:
        """Those of the jobs that may have to run, which come in the order of `with_upstream`."""
        found: dict[Job, None] = {}
        for job in jobs:
            if job in forced or not found.keys().isdisjoint(job.upstream) or not self.stands(job):
                found[job] = None
        return list(found)

    def holds(self, job: Job) -> bool:
        """Whether its recipe, its time limits and its inputs' receipts are as on its own."""
        receipt = self.receipt(job)
        if not receipt or not all(map(self.receipt, job.upstream)):
            return False
        return receipt.holds(key_of(job.recipe, self.inputs_of(job)), job.limits)

    def inputs_of(self, job: Job) -> dict[str, list[str]]:
        """The digest of each input file, as the receipt of the job that makes it has it."""
        return {name: list(map(self._digest_of, files)) for name, files in job.inputs.items()}

    def _digest_of(self, file: File) -> str:
        receipt = self.receipt(file.job)
        return receipt.outputs.get(file.name, digests.ABSENT) if receipt else digests.ABSENT

    def _outputs_are_whole(self, job: Job) -> bool:
        receipt = self.receipt(job)
        found = {name: of_output(path) for name, path in job.outputs.items()}
        return receipt is not None and found == receipt.outputs

    def require_own(self, job: Job, side_files: Mapping[Path, str]) -> None:
        """Refuse to run a job over a file that is not as tabgap wrote it.

        `side_files` are its log and the like, each with the text that tabgap starts it with.
        """
        receipt = self.receipt(job)
        for name, path in job.outputs.items():
            if not path.exists() or (path.is_dir() and not any(path.iterdir())):
                continue
            if receipt and name in receipt.outputs:
                if of_output(path) != receipt.outputs[name]:
                    raise TabgapError(
                        f"{path} is damaged, or was changed after tabgap wrote it, and this run "
                        "would replace it. Move it or delete it, and run again."
                    )
            elif of_output(path) not in self._written:
                raise self._not_ours(path)
        for path, header in side_files.items():
            if path.exists() and not (receipt or _starts(path, header)):
                raise self._not_ours(path)

    @cached_property
    def _written(self) -> set[str]:
        """The digest of every output on any receipt, as a file may move to another rule."""
        receipts = map(Receipt.load, (self.results / STATE / "receipts").rglob("*.receipt"))
        return {digest for receipt in receipts if receipt for digest in receipt.outputs.values()}

    def _not_ours(self, path: Path) -> TabgapError:
        return TabgapError(
            f"{path} is not from this workflow, or has no receipt in {self.results / STATE}, and "
            "this run would replace it. Move it, or set `results` to another folder."
        )


def _starts(path: Path, text: str) -> bool:
    with path.open("rb") as file:
        return text.encode().startswith(file.read(len(text)))
