"""The jobs that build a corpus: download it, read or draw it in shards, and index it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain
from pathlib import Path

import pandas as pd

from tabgap import stored
from tabgap.content import digests
from tabgap.corpora import build
from tabgap.corpora.corpus import Corpus, CorpusFiles, counts, skipped
from tabgap.parallel import CRASHED, HUNG
from tabgap.plan.planner import Planner
from tabgap.priors.python import IGNORES_SHAPES
from tabgap.runs.job import Context, File, Needs, Unkeyed
from tabgap.stored import AnyPath
from tabgap.tables.shards import Record, list_shard, read_records, read_shard, write_shard
from tabgap.tables.source import Entry, Request, Source
from tabgap.tables.table import Table, without_row_counters

_CHANGES = {"table": str, "change": str, "column": str, "count": int, "example": str}


def plan_corpus(plan: Planner, name: str, shapes_from: str | None = None) -> CorpusFiles:
    """A configured corpus. A prior that is given other shapes is built as `<name>@<donor>`."""
    config, source = plan.config, plan.config.corpora[name]
    if shapes_from and "shapes_from" in dict(source) and source.shapes_donor() != shapes_from:
        name, source = (
            f"{name}@{shapes_from}",
            source.model_copy(update={"shapes_from": shapes_from}),
        )
    index = plan.find("index_corpus", {"corpus": name})
    if not index:
        # Zero for a source that gives all it has, so that `sample_size` does not reread it.
        pool = config.pool if source.is_synthetic or source.needs_download() else 0
        donor, downloaded, folder = source.shapes_donor(), None, Unkeyed(Path())
        if source.needs_download():
            identity = digests.of_values(source.download_identity(pool))
            folder = Unkeyed(Path(config.results, "downloads", f"{name}-{identity}"))
            download = plan.job(download_corpus, Needs(1200, 2000), corpus=name)(
                source=source, pool=pool, folder=folder
            )
            download.is_shareable, download.config_key = False, f"corpora.{name}"
            downloaded = download.file("done")
        needs = Needs(20 + pool / source.shards / 50, 1000, 1000, source.imports, threads=8)
        shards = [
            plan.job(build_shard, needs, corpus=name, shard=shard)(
                source=source,
                name=name,
                pool=pool,
                share=(shard, source.shards),
                min_rows=config.min_rows,
                shapes=plan_corpus(plan, donor).index if donor else None,
                downloaded=downloaded,
                folder=folder,
            )
            for shard in range(source.shards)
        ]
        for job in shards:
            job.config_key = f"corpora.{name.partition('@')[0]}"
        index = plan.job(index_corpus, Needs(30, 2000), corpus=name)(
            name=name,
            shards=[job.file("shard") for job in shards],
            changes=[job.file("changes") for job in shards],
            families=source.families and not source.is_synthetic,
            min_rows=config.min_rows,
        )
    return CorpusFiles(name, index.file("index"), index.arguments["shards"], index.file("changes"))


@dataclass
class Originals:
    """A corpus's tables as their source gives them, with their own names and labels."""

    source: Source
    name: str
    pool: int
    shapes: AnyPath | None
    folder: Unkeyed

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        self.source.prepare()
        request = _request(self.name, self.pool, self.shapes, self.folder)
        return {stored.printable(entry.id): entry for entry in self.source.entries(request)}

    def frame(self, id: str) -> pd.DataFrame:
        loaded = self._entries[id].load()
        if not self.source.takes_shapes() and self.source.is_synthetic:
            del self._entries  # a generator of batches only moves forward
        return loaded.to_frame() if isinstance(loaded, Table) else without_row_counters(loaded)


def plan_originals(plan: Planner, name: str) -> Originals:
    shard = plan_corpus(plan, name).shards[0]
    assert isinstance(shard, File)
    return Originals(**{field.name: shard.job.arguments[field.name] for field in fields(Originals)})


def _request(name: str, pool: int, shapes: AnyPath | None, folder: Unkeyed) -> Request:
    return Request(
        name, pool, Corpus(shapes).shapes() if shapes else (), folder.value, is_alone=True
    )


def download_corpus(context: Context, source: Source, pool: int, folder: Unkeyed) -> None:
    """The folder is no output, so that an interrupted download keeps what it has."""
    folder.value.mkdir(parents=True, exist_ok=True)
    source.download(Request("", pool, downloads=folder.value))
    note_download(context, folder.value)


def note_download(context: Context, folder: Path) -> None:
    """Write the digest of what was fetched, which stands for the folder in later jobs."""
    fetched = digests.of_files(path for path in folder.rglob("*") if path.is_file())
    stored.write_json(fetched, context.out("done"))


def build_shard(
    context: Context,
    source: Source,
    name: str,
    pool: int,
    share: tuple[int, int],
    min_rows: int,
    shapes: AnyPath | None,
    downloaded: AnyPath | None,
    folder: Unkeyed,
) -> None:
    """Read or draw a share of the tables. Run again for a new timeout, it redoes only failures."""
    entries = source.entries(_request(name, pool, shapes, folder))[share[0] :: share[1]]
    done: dict[str, Record] = {}
    changes: list[dict] = []
    shard, noted = context.previous("shard"), context.previous("changes")
    if shard and noted:
        done = {r.id: r for r in read_records(shard) if not r.reason.startswith((HUNG, CRASHED))}
        changes = stored.read_frame(noted).to_dict("records")
    waiting = [entry for entry in entries if entry.id not in done]
    loaded = build.load_records(source, name, waiting, min_rows, context.threads)

    def record_of(id: str) -> Record:
        record = done.get(id) or next(loaded)
        changes.extend({"table": id, **change} for change in record.changes)
        return record

    write_shard((record_of(entry.id) for entry in entries), context.out("shard"))
    loaded.close()
    listed = pd.DataFrame(changes, columns=list(_CHANGES), dtype=object).map(stored.printable)
    stored.write_frame(listed.astype(_CHANGES), context.out("changes"))


def index_corpus(
    context: Context,
    name: str,
    shards: Sequence[AnyPath],
    changes: Sequence[AnyPath],
    families: bool,
    min_rows: int,
) -> None:
    related = chain.from_iterable(map(read_shard, shards)) if families else ()
    index = build.index_corpus(name, list(map(list_shard, shards)), related)
    build.require_enough(name, index, min_rows)
    stored.write_frame(index, context.out("index"))
    listed = stored.read_frames(changes).sort_values("table", kind="stable")
    stored.write_frame(listed, context.out("changes"))


def count_corpora(context: Context, corpora: Sequence[CorpusFiles]) -> None:
    if not corpora:  # as for `train`, whose priors are drawn for its models alone
        nothing = pd.DataFrame({"corpus": pd.Series(dtype=str)})
        return context.publish(corpora=nothing, skipped=nothing, reading=nothing)
    opened = [corpus.open() for corpus in corpora]
    changes = {corpus.name: stored.read_frame(corpus.changes) for corpus in corpora}
    listed = stored.stacked(changes, "corpus")
    misshapen = listed.corpus[listed.change == IGNORES_SHAPES].value_counts()
    census = counts(opened)
    census["misshapen"] = census.corpus.map(misshapen).fillna(0).astype(int)
    context.publish(corpora=census, skipped=skipped(opened), reading=listed)
