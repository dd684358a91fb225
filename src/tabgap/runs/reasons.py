"""Why a job will run, in words: which setting, file or function is not as on its receipt.

A receipt has only the digest of each argument. What lay behind a digest is kept once, under
`.tabgap/recipes/`, and serves for these words alone: it never decides whether a job runs.
"""

import dataclasses
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tabgap import stored
from tabgap.content import code, digests
from tabgap.errors import TabgapError
from tabgap.runs.job import Code, File, Job, Timeout, Unkeyed, among, dotted_name
from tabgap.runs.ledger import STATE, Ledger, Receipt, digests_by_input, of_output
from tabgap.settings import Settings

FORCED = "you asked for it to run again"
NEW = "it has not run in this folder"
USERS_CODE = "it runs your own code, so it runs every time"
UNSURE = "an earlier job will run, and this one follows only if its inputs then differ"
_MOST_NAMED = 3
_LONGEST_VALUE = 60


@dataclass
class Facts:
    """What lies behind the digest of one argument."""

    settings: dict[str, str] = field(default_factory=dict)
    """Each plain value as text, by its dotted path inside the argument."""
    files: dict[str, str] = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)

    def add(self, value: Any, path: str = "") -> None:
        if isinstance(value, File | Timeout | Unkeyed):
            return
        if isinstance(value, Code):
            self._add_code(value.dotted)
        elif isinstance(value, Settings):
            self._add_settings(value, path)
        elif callable(value):
            self._add_code(dotted_name(value))
        elif isinstance(value, Mapping):
            for key, member in value.items():
                self.add(member, f"{path}.{key}")
        elif dataclasses.is_dataclass(value):
            self.add(type(value))
            for member in dataclasses.fields(value):
                self.add(getattr(value, member.name), f"{path}.{member.name}")
        elif isinstance(value, list | tuple) and not all(map(_is_plain, value)):
            self.add(dict(enumerate(value)), path)
        else:
            self.settings[path] = json.dumps(value, ensure_ascii=False)

    def _add_settings(self, value: Settings, path: str) -> None:
        self.add(value.identity(), path)
        within = among(value, Settings)
        parts = [part.identity() for settings in within for part in settings.parts()]
        self.add(dict(enumerate(parts)), f"{path}.parts")
        for settings in within:
            self.add(type(settings))
            for package in getattr(settings, "packages", ()):
                self.packages[package] = code.package_version(package)
            with digests.noting_files(self.files):
                settings.version()

    def _add_code(self, dotted: str) -> None:
        reached = code.reached_from(dotted)
        for (module, name), digest in reached.definitions.items():
            self.definitions[f"{module}.{name}" if name else module] = digest
        self.packages |= reached.versions
        self.packages["Python"] = "{}.{}".format(*sys.version_info)

    def changes_since(self, before: "Facts", name: str) -> list[str]:
        """`name` is what the user calls the argument."""
        settings = [
            f"{(name + path).lstrip('.')} changed from {_short(old)} to {_short(new)}"
            for path, old, new in _differences(before.settings, self.settings)
        ]
        files = [
            f"the file {path} {_fate(old, new)}"
            for path, old, new in _differences(before.files, self.files)
        ]
        # Code that is newly reached, or no longer, follows from a change that is named.
        definitions = [
            f"the code of {dotted} changed"
            for dotted, old, new in _differences(before.definitions, self.definitions)
            if old and new
        ]
        packages = [
            f"{package} changed from version {old} to {new}"
            for package, old, new in _differences(before.packages, self.packages)
            if old and new
        ]
        return [
            *_first_few(settings, "settings"),
            *_first_few(files, "files"),
            *_first_few(definitions, "functions or classes"),
            *_first_few(packages, "packages"),
        ]


class Reasons:
    """Explains the jobs of one results folder."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._facts: dict[str, Facts] = {}
        self._changes: dict[tuple[str, str, str], list[str]] = {}

    def record(self, jobs: Iterable[Job]) -> None:
        """Keep the facts of jobs that are about to run, for a later run to compare."""
        arguments = {job.recipe[name]: (job, name) for job in jobs for name in job.recipe}
        for digest, (job, name) in arguments.items():
            if not self._path(digest).exists():
                stored.write_json(vars(self._facts_now(job, name)), self._path(digest))

    def of(self, job: Job) -> list[str]:
        """Why a job that is not current will run, unless it is forced."""
        receipt = self._ledger.receipt(job)
        if not receipt:
            return [NEW]
        reasons = self._changes_to_recipe(job, receipt)
        if job.runs_users_code:
            reasons.append(USERS_CODE)
        if not receipt.is_final:
            reasons.append("its last run lacked a module, memory or a file")
        if receipt.limits not in (None, job.limits):
            reasons.append("its time limit changed, and something in it had timed out or crashed")
        return (
            reasons
            or self._changes_to_inputs(job, receipt)
            or self._changes_to_outputs(job, receipt)
            or [UNSURE]
        )

    def _changes_to_recipe(self, job: Job, receipt: Receipt) -> list[str]:
        if not receipt.recipe:
            return [] if self._ledger.holds(job) else ["an earlier release of tabgap last ran it"]
        changes = []
        for name, digest in job.recipe.items():
            if name in receipt.recipe and receipt.recipe[name] != digest:
                changes += self._changes_to_argument(job, name, receipt.recipe[name])
        return list(dict.fromkeys(changes))

    def _changes_to_argument(self, job: Job, name: str, old_digest: str) -> list[str]:
        shown = _name_in_config(job, name)
        key = shown, old_digest, job.recipe[name]
        if key not in self._changes:
            try:
                before = Facts(**stored.read_json(self._path(old_digest)))
            except (OSError, TabgapError):
                self._changes[key] = []
            else:
                self._changes[key] = self._facts_now(job, name).changes_since(before, shown)
        if self._changes[key]:
            return self._changes[key]
        if name == "function":
            return ["its code changed"]
        return [f"its {'input' if name in job.inputs else 'argument'} `{name}` changed"]

    def _changes_to_inputs(self, job: Job, receipt: Receipt) -> list[str]:
        now = digests_by_input(self._ledger.inputs_of(job))
        changed = [name for name, digest in receipt.inputs.items() if now.get(name) != digest]
        return [f"its input `{name}` changed" for name in changed]

    def _changes_to_outputs(self, job: Job, receipt: Receipt) -> list[str]:
        changes = [
            f"{path} was changed after it was written" if path.exists() else f"{path} is missing"
            for name, path in job.outputs.items()
            if of_output(path) != receipt.outputs.get(name)
        ]
        return _first_few(changes, "outputs")

    def _facts_now(self, job: Job, name: str) -> Facts:
        digest = job.recipe[name]
        if digest not in self._facts:
            self._facts[digest] = Facts()
            self._facts[digest].add(job.parts[name])
        return self._facts[digest]

    def _path(self, digest: str) -> Path:
        return self._ledger.results / STATE / "recipes" / f"{digest}.json"


def summary(reasons: Mapping[Job, list[str]]) -> str:
    """Each reason, and under it how many jobs of each rule have it."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for job, given in reasons.items():
        for reason in given:
            counts[reason][job.rule] += 1
    lines = ["Reasons:"]
    for reason in sorted(counts, key=lambda reason: reason == UNSURE):
        rules = ", ".join(f"{rule} ({count})" for rule, count in counts[reason].items())
        lines += [f"    {reason}:", f"        {rules}"]
    return "\n".join(lines)


def _name_in_config(job: Job, argument: str) -> str:
    if job.config_key and isinstance(job.parts[argument], Settings):
        return job.config_key
    return "" if argument in ("settings", "config") else argument


def _is_plain(value: Any) -> bool:
    return value is None or (
        isinstance(value, str | int | float) and not isinstance(value, Timeout)
    )


def _differences(
    before: Mapping[str, str], after: Mapping[str, str]
) -> list[tuple[str, str | None, str | None]]:
    pairs = ((name, before.get(name), after.get(name)) for name in {**after, **before})
    return [(name, old, new) for name, old, new in pairs if old != new]


def _fate(old: str | None, new: str | None) -> str:
    if old in (None, digests.ABSENT):
        return "is new"
    return "is gone" if new in (None, digests.ABSENT) else "changed"


def _short(value: str | None) -> str:
    if value is None:
        return "unset"
    return value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."


def _first_few(changes: list[str], kind: str) -> list[str]:
    if len(changes) <= _MOST_NAMED + 1:
        return changes
    return [*changes[:_MOST_NAMED], f"{len(changes) - _MOST_NAMED:,} more {kind} differ"]
