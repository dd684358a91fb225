import json
from random import Random

import pytest
from kagglehub import config
from kagglesdk import kaggle_env

from tabgap.corpora import kaggle
from tabgap.errors import TabgapError
from tabgap.tables.source import Request, parse_source
from tests.corpora.stand_in import records, serving, zipped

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

    def __call__(self, request):
        name = request.path.partition("?")[0].rpartition("/")[2]
        if name == "list":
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
