from urllib.parse import unquote

import numpy as np
import pandas as pd

from benchmarks.web.build import build, digest, listed_tables
from tabgap.tables.source import Request, parse_source
from tests.corpora.stand_in import records, serving

LONG = pd.DataFrame({"n": np.arange(1025), "half": np.arange(1025) / 2})
QUOTED = pd.DataFrame({"name": ['é "x", y', "z"], "n": [1, 2]})
SOURCES = {
    "long list.csv": (
        LONG.to_csv(index=False, sep="\t").encode(),
        LONG.sample(1000, random_state=0),
    ),
    "escaped.csv": ('name,n\n"é \\"x\\", y",1\nz,2\n'.encode(), QUOTED),
    "latin.csv": (QUOTED[::-1].to_csv(index=False, sep=";").encode("latin-1"), QUOTED[::-1]),
}


def test_the_list_gives_each_table_a_source_at_a_commit():
    tables = listed_tables()
    assert (tables.table.nunique(), tables.repository.nunique()) == (1183, 21)
    assert tables.commit.str.fullmatch("[0-9a-f]{40}").all() and tables.licence.notna().all()
    assert tables.digest.str.fullmatch("[0-9a-f]{16}").all()


def test_a_build_gives_the_listed_tables_or_says_which_it_cannot(tmp_path):
    def answer(request):
        name = unquote(request.path).removeprefix("/ann/data/abc/")
        asked.append(name)
        request.reply(b"", 503) if name in down else request.reply(SOURCES[name][0])

    tables = pd.DataFrame(
        {"path": path, "digest": digest(table), "chunk": n // 2, "table": f"{n}__id"}
        for n, (path, (_, table)) in enumerate(SOURCES.items())
    ).assign(repository="ann/data", commit="abc")
    asked, down = [], {"escaped.csv"}
    with serving(answer) as site:
        assert "503" in build(tables, tmp_path, site)["ann/data/escaped.csv"]
        assert [path.name for path in tmp_path.glob("*.zip")] == ["chunk-0001.zip"]
        down.clear()
        assert build(tables, tmp_path, site) == {} and len(asked) == 4
        assert len(build(tables.assign(digest="other"), tmp_path / "again", site)) == 3
    found = records(parse_source({"source": "t4", "path": tmp_path}), Request("web", 0))
    shapes = [found[f"{n}__id"].table.cells.shape for n in range(3)]
    assert shapes == [(2, 512), (2, 2), (2, 2)] and found["1__id"].table.names == ("name", "n")
