from collections import Counter
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import constants

from tabgap.errors import TabgapError
from tabgap.tables.source import Request, parse_source
from tests.corpora.stand_in import records, serving, zipped

pytestmark = pytest.mark.slow

TOKEN, COMMIT = "hf_secret", "c" * 40


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def t4(**settings):
    return parse_source({"source": "t4", **settings})


def test_chunks_on_disk(tmp_path):
    plain = parquet(a=[1, 2], b=[3, 4])
    odd = parquet(
        **{"Unnamed: 0": [0, 1, 2]},
        text=pa.array([b"\xff", b"\xfe", b"\xff"]).view(pa.string()),
        lists=[[1], [1], [2, 3]],
    )
    members = {
        "chunk-0/h__a=__1.parquet": plain,
        "chunk-0/h__b=__2.parquet": odd,
        "deep/er/bad__3.parquet": b"junk",
        "x.parquet": plain,
        "README.md": b"",
    }
    (tmp_path / "chunk-0.zip").write_bytes(zipped(members))
    (tmp_path / "chunk-1.zip").write_bytes(zipped({"h__a=__4.parquet": plain, "x.parquet": odd}))
    (tmp_path / "chunk-2.zip").write_bytes(zipped(members)[:-30])

    found = records(t4(path=tmp_path), Request("test", 1), workers=2)
    used = {id for id, record in found.items() if record.table}
    assert used == {"h__a=__1", "h__b=__2", "x", "chunk-1.zip/x.parquet"}
    assert found.keys() - used == {"h__a=__4", "bad__3", "chunk-2.zip"}
    assert found["h__a=__4"].reason == "exact duplicate of h__a=__1"
    assert "not a readable zip" in found["chunk-2.zip"].reason
    assert found["h__b=__2"].table.cells.tolist() == [[0, 1, 0], [0, 0, 1]]


def test_check(tmp_path):
    with pytest.raises(TabgapError, match=r"no \.zip file"):
        t4(path=tmp_path).check()
    assert not t4(path=tmp_path).needs_download()


def test_a_folder_corpus_of_the_same_zips_agrees(tmp_path):
    long = parquet(row=range(900), price=["$1,200", "$35", None] * 300)
    odd = parquet(kind=["max", "mean", "NA", "Total"], n=[1, 2, None, 3])
    (tmp_path / "chunk-0.zip").write_bytes(zipped({"a__1.parquet": long, "b__2.parquet": odd}))
    sources = t4(path=tmp_path), parse_source({"source": "folder", "path": tmp_path})
    ours, theirs = ([e.load() for e in source.entries(Request("test", 1))] for source in sources)
    for frame, other in zip(ours, theirs, strict=True):
        assert frame.equals(other)
        assert frame.attrs == other.attrs
    assert ours[0].price.max() == 1200
    assert ours[0].attrs["changes"][0]["column"] == "price"
    assert ours[0].index.tolist() == ours[0].row.tolist() != list(range(512))
    assert ours[1].kind.tolist() == ["max", "mean", "NA", "Total"]


@pytest.fixture(scope="module")
def chunks():
    rng = np.random.default_rng(0)
    return {
        f"chunk-000{chunk}.zip": zipped(
            {
                f"chunk-000{chunk}/{chunk}-{number}__id.parquet": parquet(
                    a=rng.random(1000), b=rng.random(1000)
                )
                for number in range(100)
            }
        )
        for chunk in range(3)
    }


class Hub:
    """The routes of the Hub that its client uses to list a data set and read part of a file."""

    def __init__(self, chunks):
        self.chunks = dict(chunks)
        self.gate = 200
        self.faults = {}
        """For a chunk, the statuses to answer with before it is served."""
        self.sent = Counter()

    def __call__(self, request):
        path = urlsplit(request.path).path
        name = path.rpartition("/")[2]
        files = [
            {"type": "file", "path": chunk, "size": len(content), "oid": "0"}
            for chunk, content in {**self.chunks, "README.md": b""}.items()
        ]
        if path.startswith("/storage/"):
            if self.faults.get(name):
                request.reply(b"", self.faults[name].pop())
            else:
                self.sent[name] += len(request.asked_for(self.chunks[name]))
                request.reply_file(self.chunks[name])
        elif name == "auth-check" or f"/resolve/{COMMIT}/" in path:
            status = self.gate if request.headers["Authorization"] == f"Bearer {TOKEN}" else 401
            if status != 200:
                request.reply({"error": "gated"}, status, {"X-Error-Code": "GatedRepo"})
            elif name == "auth-check":
                request.reply({})
            else:
                request.reply(b"", 302, {"Location": f"/storage/{name}?signature=secret"})
        elif "/tree/" in path:
            request.reply(files)
        elif "/paths-info/" in path:
            wanted = parse_qs(request.body.decode())["paths"]
            request.reply([file for file in files if file["path"] in wanted])
        else:
            request.reply({"id": "mlfoundations/t4-full", "sha": COMMIT})


@pytest.fixture
def hub(chunks, monkeypatch, tmp_path):
    hub = Hub(chunks)
    with serving(hub) as address:
        monkeypatch.setattr(constants, "ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield hub


def download(folder, pool=6, **settings):
    request = Request("test", pool, downloads=folder)
    t4(**settings).download(request)
    return records(t4(**settings), request)


def test_samples_evenly_without_fetching_a_chunk(hub, tmp_path):
    found = download(tmp_path / "a", pool=7)
    assert all(record.table.rows == 512 for record in found.values())
    assert sorted(Counter(id[0] for id in found).values()) == [2, 2, 3]
    assert all(hub.sent[name] < len(chunk) / 3 for name, chunk in hub.chunks.items())
    assert not any(b"secret" in path.read_bytes() for path in (tmp_path / "a").iterdir())
    assert download(tmp_path / "b", pool=7).keys() == found.keys()
    assert download(tmp_path / "c", pool=7, seed=1).keys() != found.keys()


def test_retries_and_resumes(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(sleep=lambda _: None))
    hub.faults = {"chunk-0000.zip": [503], "chunk-0002.zip": [503] * 6}
    with pytest.raises(TabgapError, match=r"answered 503.*Run again") as raised:
        download(tmp_path)
    assert "secret" not in str(raised.value)
    with pytest.raises(TabgapError, match="has not finished"):
        t4().entries(Request("test", 6, downloads=tmp_path))
    hub.sent.clear()
    assert len(download(tmp_path)) == 6
    assert list(hub.sent) == ["chunk-0002.zip"]


def test_a_broken_chunk_is_listed(hub, tmp_path):
    hub.chunks["chunk-0001.zip"] = hub.chunks["chunk-0001.zip"][:-30]
    found = download(tmp_path)
    assert len(found) == 5
    assert "not a readable zip" in found["chunk-0001.zip"].reason


@pytest.mark.parametrize(
    ("token", "gate", "cause"),
    [("", 200, "needs a Hugging Face token"), ("hf_old", 200, "401"), (TOKEN, 403, "no access")],
)
def test_no_access_says_what_to_do(hub, tmp_path, monkeypatch, token, gate, cause):
    monkeypatch.setenv("HF_TOKEN", token)
    hub.gate = gate
    t4().check()
    with pytest.raises(TabgapError, match=f"{cause}.*Accept its terms.*HF_TOKEN"):
        download(tmp_path)
