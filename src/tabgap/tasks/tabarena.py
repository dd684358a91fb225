"""TabArena's classification tasks, from OpenML."""

from functools import partial
from pathlib import Path

import pandas as pd

from tabgap import stored
from tabgap.errors import TabgapError, UnusableTable, describe
from tabgap.tables.source import Entry
from tabgap.tasks.benchmarks import Benchmark


class TabArena(Benchmark):
    """The tasks of an OpenML suite, each named after its data set."""

    suite: str = "tabarena-v0.1"
    """The suite's alias or number."""

    def needs_download(self) -> bool:
        return True

    def download(self, folder: Path) -> None:
        import openml

        # The client keeps there what it has fetched, so an interrupted download goes on.
        openml.config.set_root_cache_directory(folder / "openml")
        listed: dict[str, str | None] = {}
        try:
            for number in openml.study.get_suite(self.suite).tasks or ():
                task = openml.tasks.get_task(number)
                dataset = task.get_dataset()
                name = f"{dataset.name}:{number}" if dataset.name in listed else dataset.name
                listed[name] = None
                if isinstance(task, openml.OpenMLClassificationTask):
                    listed[name] = f"{number}.parquet"
                    features, target, *_ = dataset.get_data(task.target_name)
                    frame = pd.concat([features, target], axis="columns")
                    stored.write_frame(_storable(frame), folder / f"{number}.parquet")
        except (openml.exceptions.PyOpenMLError, OSError) as error:
            if getattr(error, "errno", None):  # the disk's fault, and not the network's
                raise
            raise TabgapError(
                f"could not download {self.suite} from OpenML ({describe(error)}). "
                "Run again to go on from where it stopped."
            ) from error
        stored.write_json(listed, folder / "tasks.json")

    def entries(self, given: Path) -> list[Entry]:
        listed = stored.read_json(given / "tasks.json")
        return [Entry(name, partial(_load, given, file)) for name, file in listed.items()]


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    # Parquet gives a categorical back as one only if its labels are text.
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "str"))


def _load(folder: Path, file: str | None) -> pd.DataFrame:
    if file is None:
        raise UnusableTable("not classification")
    return stored.read_frame(folder / file)
