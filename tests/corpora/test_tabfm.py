import json
import time
from email.utils import formatdate
from random import Random
from types import SimpleNamespace

import pytest
from kagglehub import config
from kagglesdk import kaggle_env

from tabgap.corpora import kaggle, tabfm
from tabgap.errors import TabgapError
from tabgap.tables.source import Request, parse_source
from tests.corpora.stand_in import records, serving, zipped

pytestmark = pytest.mark.slow

TOKEN = "kaggle_secret"


class Kaggle:
    """The calls that Kaggle's client makes to download a data set, and the list of them."""

    def __init__(self):
        self.archives = {
            "split": zipped(
                {
                    "empty.csv": "",
                    "lookup.csv": "a,b\n" + "1,2\n" * 99,
                    "data/test.csv": "a;b;c\n1,5;2;x\n",
                    "data/train.CSV": "a;b;c\n1,5;2;x\n2,5;3;y\n",
                }
            ),
            "images": zipped({"cat.png": Random(0).randbytes(3 << 20)}),
        }
        self.status = {}
        self.drops = 0
        self.fetched = []
        self.columns = {"split": (["a"], ["c "], ["b"])}
        self.blocked = None
        self.refusals = 0

    def __call__(self, request):
        name = request.path.partition("?")[0].rpartition("/")[2]
        if name.startswith("pretrain_"):
            return request.reply(b"split" if name == "pretrain_cls" else b"gone\n")
        if "/meta_info/" in request.path:
            kinds = ["num_features", "cat_features", "other_features"]
            columns = self.columns.get(name.removesuffix(".json"), ([], [], []))
            return request.reply({"basic_info": dict(zip(kinds, columns, strict=True))})
        if name in ("list", "all_kaggle_datasets"):
            links = [
                f"https://www.kaggle.com/datasets/ann/{slug}" for slug in [*self.archives, "gone"]
            ]
            return request.reply("\n".join(links).encode())
        if request.path.startswith("/storage/"):
            self.fetched.append((name, request.headers["Range"]))
            drop = name == "images" and self.drops > 0
            self.drops -= drop
            try:
                return request.reply_file(self.archives[name], 3 << 19 if drop else None)
            except ConnectionError:
                return None  # to resume, the client hangs up and asks for a range
        if self.blocked is not None:
            self.refusals += 1
            return request.reply({"error": {"code": 429}}, 429, self.blocked)
        slug = json.loads(request.body)["datasetSlug"]
        status = self.status.get(slug, 200 if slug in self.archives else 404)
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            status = 401
        if status != 200:
            return request.reply({"code": status, "message": "refused"}, status)
        if name == "GetDataset":
            return request.reply({"currentVersionNumber": 1})
        return request.reply(b"", 302, {"Location": f"/storage/{slug}?signature=secret"})


@pytest.fixture
def service(monkeypatch, tmp_path):
    service = Kaggle()
    with serving(service) as address:
        monkeypatch.setitem(kaggle_env._env_to_endpoint, kaggle_env.KaggleEnv.PROD, address)
        monkeypatch.setattr(config, "_get_kaggle_credentials_file", lambda: str(tmp_path / "none"))
        monkeypatch.setattr(kaggle, "PAUSES", (0, 0))
        monkeypatch.setattr(tabfm, "PUBLISHED", address)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("KAGGLE_API_TOKEN", TOKEN)
        for name in "KAGGLE_KEY", "KAGGLE_API_ENVIRONMENT":
            monkeypatch.delenv(name, raising=False)
        service.source = parse_source({"source": "tabfm", "datasets": f"{address}/list"})
        service.request = Request("test", 1, downloads=tmp_path / "downloads")
        yield service


def test_takes_the_widest_table_and_lists_the_rest(service, capfd):
    service.source.download(service.request)
    found = records(service.source, service.request)
    assert found["ann/split"].table.cells.tolist() == [[1.5, 2.5], [2, 3], [0, 1]]
    assert found["ann/images"].reason == "its download holds no CSV file"
    assert found["ann/gone"].reason == "gone from Kaggle, or private (HTTP 404)"
    files = [path for path in service.request.downloads.rglob("*") if path.is_file()]
    assert not any(b"secret" in path.read_bytes() for path in files)
    assert "secret" not in "".join(capfd.readouterr())


def published(service, **settings):
    source = parse_source({"source": "tabfm"} | settings)
    source.download(service.request)
    return records(source, service.request)


def test_the_default_is_the_papers_data_sets_and_columns_and_the_rest_are_options(service):
    found = published(service)
    assert set(found) == {"ann/split", "ann/gone"} and found["ann/split"].table.names == ("a", "c")
    found = published(service, held_out=True, all_columns=True)
    assert len(found) == 3 and found["ann/split"].table.names == ("a", "b", "c")
    assert [name for name, _ in service.fetched] == ["split", "images"]  # each only once


def test_a_data_set_that_has_lost_a_described_column_is_listed(service):
    service.columns["split"] = ["a", "price"], ["c"], []
    assert "lacks 1 of the 3 columns" in published(service)["ann/split"].reason


def test_a_data_set_that_always_fails_can_be_excluded(service):
    service.status["images"] = 503
    found = published(service, held_out=True, exclude=["ann/images"])
    assert found["ann/images"].reason == "left out by `exclude`" and found["ann/split"].table
    with pytest.raises(TabgapError, match="did you mean 'ann/images'"):
        published(service, exclude=["ann/image"])


def block(service, monkeypatch, seconds, headers):
    """Refuse every call until the pauses, which pass at once and are returned, reach `seconds`."""

    def sleep(pause):
        pauses.extend([pause] * bool(pause))
        service.blocked = headers if sum(pauses) < seconds else None

    pauses = []
    monkeypatch.setattr(kaggle, "time", SimpleNamespace(sleep=sleep, time=time.time))
    return pauses


def test_a_long_block_pauses_every_download_and_is_waited_out(service, monkeypatch):
    service.archives |= {f"more{n}": service.archives["split"] for n in range(12)}
    pauses = block(service, monkeypatch, 45 * 60, {"Retry-After": "1"})
    service.source.download(service.request)
    assert pauses == [60, 60, 120, 240, 480, 960, 1800]
    # One call on each of 4 connections meets the block, and then one after each pause.
    assert service.refusals <= 4 + 6
    assert len(service.fetched) == 14


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(service, monkeypatch, as_date):
    asked = formatdate(time.time() + 2400, usegmt=True) if as_date else "2400"
    pauses = block(service, monkeypatch, 1, {"Retry-After": asked})
    service.source.download(service.request)
    assert pauses == [pytest.approx(2400, abs=100)]


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "86400"}])
def test_a_block_that_does_not_end_stops_the_run_and_loses_no_data_set(
    service, monkeypatch, headers
):
    pauses = block(service, monkeypatch, float("inf"), headers)
    with pytest.raises(TabgapError, match="rate limit .*Run again later"):
        service.source.download(service.request)
    assert sum(pauses) <= kaggle.PATIENCE
    assert not (service.request.downloads / "receipts").exists()


def test_a_dropped_download_goes_on_from_where_it_stopped(service):
    service.drops = 1
    service.source.download(service.request)
    assert ("images", f"bytes={1 << 20}-") in service.fetched
    assert len(records(service.source, service.request)) == 3


def test_an_outage_is_not_taken_for_a_lost_data_set(service):
    service.status["images"] = 503
    with pytest.raises(TabgapError, match=r"1 of 3 .*ann/images \(HTTP 503\)\. Run again"):
        service.source.download(service.request)
    with pytest.raises(TabgapError, match="has not finished"):
        service.source.entries(service.request)
    service.status.clear()
    service.source.download(service.request)
    assert [name for name, _ in service.fetched] == ["split", "images"]


@pytest.mark.parametrize(
    ("token", "cause"), [("", "need a token"), ("old", "not take the token"), (TOKEN, "3 of 3")]
)
def test_no_access_says_what_to_do(service, monkeypatch, token, cause):
    monkeypatch.setenv("KAGGLE_API_TOKEN", token)
    service.status = dict.fromkeys(service.archives, 403)
    with pytest.raises(TabgapError, match=f"{cause}.*KAGGLE_API_TOKEN"):
        service.source.download(service.request)


def test_a_local_list_is_checked(tmp_path):
    source = parse_source({"source": "tabfm", "datasets": str(tmp_path / "list.txt")})
    with pytest.raises(TabgapError, match="no list"):
        source.check()
    (tmp_path / "list.txt").write_text("ann/fine\n../up\n")
    with pytest.raises(TabgapError, match=r"'\.\./up' is not a Kaggle data set"):
        source.check()


def test_a_list_may_hold_links_and_handles(tmp_path):
    lines = ["https://www.kaggle.com/datasets/ann/b-2/", "bob/a_1", "", "ann/b-2"]
    (tmp_path / "list.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    source = parse_source({"source": "tabfm", "datasets": str(tmp_path / "list.txt")})
    assert source._read_list() == ["ann/b-2", "bob/a_1"]
