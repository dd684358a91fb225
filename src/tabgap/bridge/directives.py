"""What the rules write under `input` and `output`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tabgap.errors import TabgapError
from tabgap.runs.job import Job


def tables(*names: str, prefix: str = "") -> dict[str, str]:
    """Result tables as outputs: each as CSV for people, and as Parquet for later jobs."""
    csv = {f"{name}_csv": f"<results>/tables/{prefix}{name}.csv" for name in names}
    return {name: f"<results>/tables/{prefix}{name}.parquet" for name in names} | csv


@dataclass(eq=False)
class Planned:
    """An input function, which gives the files in the job's argument of the same name."""

    outputs: tuple[str, ...]
    paths: Callable[[Any], list[str]] | None = None
    """Set once the rules are read, because Snakemake tells a function neither rule nor name."""

    def __call__(self, wildcards: Any) -> list[str]:
        assert self.paths, "only a rule that has jobs in the plan can have a `planned` input"
        return self.paths(wildcards)


def planned(*outputs: str) -> Planned:
    """An input that takes these outputs, each written `rule.output`, or `rule` for any of its own.

    The plan says which of that rule's jobs they come from, if any.
    """
    return Planned(outputs)


def planned_inputs(rule: Any) -> dict[str, Planned]:
    # A flag, as from `--consider-ancient`, wraps the function.
    inputs = {name: getattr(given, "callable", given) for name, given in rule.input.items()}
    return {name: given for name, given in inputs.items() if isinstance(given, Planned)}


def require_declared(jobs: Iterable[Job], inputs: Mapping[str, Mapping[str, Planned]]) -> None:
    """Refuse a job that reads more than its rule says, as it could start before its files exist."""
    for job in jobs:
        for name in job.inputs.keys() - inputs[job.rule].keys():
            outputs = sorted({f'"{file.job.rule}.{file.name}"' for file in job.inputs[name]})
            raise TabgapError(
                f"the rule {job.rule} lacks an input that its job reads. "
                f"Add {name}=planned({', '.join(outputs)})"
            )
