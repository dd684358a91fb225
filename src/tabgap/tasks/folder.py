"""A user's own tasks: a folder of table files, with an optional manifest."""

from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
from pydantic import field_validator

from tabgap.content import digests
from tabgap.corpora.folder import Folder
from tabgap.errors import TabgapError, UnusableTable, suggest
from tabgap.settings import explained, read_yaml
from tabgap.tables.reading.files import is_zip
from tabgap.tables.reading.options import ReadOptions
from tabgap.tables.source import Entry, Request
from tabgap.tables.table import MAX_CLASSES, Problem
from tabgap.tasks.suites import IS_TEST, ROWS_READ, Asked, Suite, remember_table

MANIFEST = "tasks.yaml"
_USUAL_TARGETS = ("target", "y", "class", "label")
_SIDES = {"test": True} | dict.fromkeys(["train", "val", "valid", "validation"], False)


class TaskFile(ReadOptions):
    """One file's entry in a folder's `tasks.yaml`. It may also have any key for reading."""

    target: str | None = None
    """The column to predict."""
    problem: Problem | None = None
    """By default, a target of text or of at most 10 values is one of classes."""
    ignore: tuple[str, ...] = ()
    """Columns that a model may not see."""
    split: str | None = None
    """A column that says `train` or `test` in each row."""
    test: str | None = None
    """Another file of the folder, which holds the test rows."""

    @field_validator("target", "split", "ignore", mode="before")
    @classmethod
    def _names_as_text(cls, given: Any) -> Any:
        """YAML makes a number of a column named 2020."""
        if isinstance(given, list):
            return [str(name) for name in given]
        return str(given) if isinstance(given, int) else given


class _Files(Folder):
    rows_read = ROWS_READ


class TaskFolder(Suite):
    """Each table file in a folder is a task. Its `tasks.yaml` can name targets and splits."""

    packages = Folder.packages

    path: Path
    """The folder, a zip, or one file."""
    target: str | None = None
    """The column to predict, in each file for which `tasks.yaml` names none. By default, the one
    column that is named `target`, `y`, `class` or `label`."""

    @property
    def title(self) -> str:
        return self.path.resolve().name

    def files(self) -> list[Path]:
        tables = self._files({})
        tables.check()
        return tables.files()

    def check(self) -> None:
        self.entries(Asked())

    def version(self) -> Any:
        return [super().version(), self._files({}).version(), digests.of_file(self._manifest_path)]

    def entries(self, asked: Asked) -> list[Entry]:
        self.files()
        manifest = self._manifest()
        found = {file.id: file for file in self._files(manifest).entries(Request("tasks", 0))}
        tests = {entry.test for entry in manifest.values() if entry.test}
        for name in sorted({*manifest, *tests} - found.keys()):
            raise TabgapError(
                f"{self._manifest_path} names {name}, which is no table file there; "
                f"{suggest(name, found)}"
            )
        return [
            Entry(name, partial(self._load, name, manifest.get(name, TaskFile()), found, asked))
            for name in found
            if name not in tests
        ]

    @property
    def _manifest_path(self) -> Path:
        return (self.path if self.path.is_dir() else self.path.parent) / MANIFEST

    def _require_no_other_manifest(self) -> None:
        """One that is passed over would leave its hidden columns in, and its splits out."""
        if is_zip(self.path) and self.path.is_file():
            with ZipFile(self.path) as archive:
                found = [self.path / name for name in archive.namelist()]
        else:
            found = list(self.path.rglob("tasks.y*ml"))
        for path in found:
            if path.name in (MANIFEST, "tasks.yml") and path != self._manifest_path:
                raise TabgapError(
                    f"{path} would not be read. Give the folder that holds it, unpacked, and "
                    f"name the file {MANIFEST}."
                )

    def _manifest(self) -> dict[str, TaskFile]:
        self._require_no_other_manifest()
        path = self._manifest_path
        given = (read_yaml(path) or {}) if path.is_file() else {}
        if not isinstance(given, dict):
            raise TabgapError(f"{path} should have a line for each file, as `sales.csv: churned`")
        manifest = {}
        for name, entry in given.items():
            with explained(f"{path}: {name}"):
                keys = entry if isinstance(entry, dict) else {"target": entry}
                manifest[str(name)] = TaskFile.model_validate(keys)
        if self.path.is_dir():
            return manifest
        its_entry = manifest.get(self.path.name)
        if its_entry and its_entry.test:
            raise TabgapError(
                f"{path} gives {self.path.name} a test file, so give the whole folder"
            )
        return {self.path.name: its_entry} if its_entry else {}

    def _files(self, manifest: dict[str, TaskFile], kind: type[Folder] = _Files) -> Folder:
        options = {}
        for name, entry in manifest.items():
            given = entry.model_dump(include=set(ReadOptions.model_fields), exclude_unset=True)
            options[name] = options[entry.test or name] = ReadOptions(**given)
        return kind(source="folder", path=self.path, per_file=options)

    def _load(self, name: str, entry: TaskFile, found: dict[str, Entry], asked: Asked) -> Any:
        whole = frame = _read(found[name])
        is_test = None
        if entry.test:
            test = _read(found[entry.test])
            if set(test.columns) != set(frame.columns):
                raise UnusableTable(f"{entry.test} does not have the same columns")
            is_test = [False] * len(frame) + [True] * len(test)
            frame = pd.concat([frame, test], ignore_index=True)
        elif entry.split:
            is_test = _sides(frame[_column(entry.split, frame)])
        target = _column(entry.target or self.target or _usual_target(frame), frame)
        _require_problem(frame[target], entry.problem, asked.problem)
        hidden = [_column(column, frame) for column in (*entry.ignore, entry.split) if column]
        task = frame[[*frame.columns.drop([target, *hidden]), target]]
        if is_test is not None:
            task.index = pd.Index(is_test, name=IS_TEST)
        if len(whole) >= ROWS_READ:  # a corpus keeps other rows of it than a cut of this cut would
            as_corpus = self._files({name: entry}, Folder).entries(Request("tasks", 0))
            whole = _read(next(file for file in as_corpus if file.id == name))
        return remember_table(task, whole)


def _read(file: Entry) -> pd.DataFrame:
    frame = file.load()
    assert isinstance(frame, pd.DataFrame)
    return frame.rename(columns=str)


def _column(name: str, frame: pd.DataFrame) -> str:
    if name not in frame.columns:
        raise UnusableTable(f"it has no column {name!r}; {suggest(name, frame.columns)}")
    return name


def _usual_target(frame: pd.DataFrame) -> str:
    usual = [name for name in frame.columns if name.lower() in _USUAL_TARGETS]
    if len(usual) != 1:
        raise UnusableTable(f"its target is not named. Give --target, or name it in {MANIFEST}")
    return usual[0]


def _sides(column: pd.Series) -> list[bool]:
    sides = column.astype(str).str.strip().str.lower().map(_SIDES)
    if sides.isna().any():
        odd = column[sides.isna()].iloc[0]
        raise UnusableTable(f"its column {column.name!r} should say train or test, but has {odd}")
    return sides.tolist()


def _require_problem(target: pd.Series, stated: Problem | None, asked: Problem) -> None:
    is_number = target.dtype.kind in "iuf"
    is_continuous = is_number and target.nunique() > MAX_CLASSES
    problem = stated or ("regression" if is_continuous else "classification")
    if problem == "regression" and not is_number:
        raise UnusableTable(f"its target {target.name!r} does not hold numbers")
    if problem != asked:
        advice = "Give --regression" if problem == "regression" else "Leave out --regression"
        raise UnusableTable(
            f"its target {target.name!r} is one for {problem}. {advice}, or set its `problem` "
            f"in {MANIFEST}"
        )
