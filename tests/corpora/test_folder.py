import pytest

from tabgap.errors import TabgapError
from tabgap.tables.source import Request, parse_source
from tabgap.tables.table import Table
from tests.corpora.stand_in import records, zipped
from tests.reading.saving import make_table, save

CSV = "a,b\n1,2\n3,4\n"


def folder(path, **settings):
    return parse_source({"source": "folder", "path": path, **settings})


def read(path, **settings):
    return records(folder(path, **settings), Request("test", 0))


def test_every_table_file_is_used_or_listed(tmp_path):
    for name in [
        "top.csv",
        "lab/deep/é 1.CSV",
        ".git/x.csv",
        "~$open.xlsx",
        "photo.png",
        "old.sav",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(CSV)
    (tmp_path / "lab/loop").symlink_to(tmp_path)
    (tmp_path / "gone.csv").symlink_to(tmp_path / "nowhere")
    (tmp_path / "bad.zip").write_text(CSV)
    (tmp_path / "one.csv.zip").write_bytes(zipped({"one.csv": CSV}))
    (tmp_path / "two.zip").write_bytes(zipped({"a.csv": CSV, "b.parquet": CSV, "c.md": ""}))

    found = read(tmp_path)
    used = {id: record.source for id, record in found.items() if record.table}
    family = found["top.csv"].family
    assert used == {
        "top.csv": family,
        "one.csv.zip": family,
        "lab/deep/é 1.CSV": "lab",
        "two.zip/a.csv": "two.zip",
    }
    reasons = {id: record.reason for id, record in found.items() if not record.table}
    assert reasons.keys() == {"old.sav", "gone.csv", "bad.zip", "two.zip/b.parquet"}
    assert "save it as .csv" in reasons["old.sav"]
    assert "not a zip" in reasons["bad.zip"]


def test_the_path_may_be_a_zip(tmp_path):
    (tmp_path / "all.zip").write_bytes(zipped({"x/a.csv": CSV, "y/a.csv": CSV}))
    assert [record.source for record in read(tmp_path / "all.zip").values()] == ["x", "y"]


def test_a_long_file_is_cut_as_its_frame_is(tmp_path):
    table = make_table(6000)
    for suffix in "csv", "parquet":
        save(table, tmp_path / f"t.{suffix}")
    digests = [record.table.digest for record in read(tmp_path).values()]
    assert digests == [Table.from_frame(table).digest] * 2


def test_a_cut_frame_keeps_its_rows_positions_and_its_changes(tmp_path):
    (tmp_path / "t.csv").write_text("Title\nat,n\n" + "".join(f"{n},1\n" for n in range(6000)))
    frame = folder(tmp_path).entries(Request("test", 0))[0].load()
    assert len(frame) == 512
    assert frame.index.tolist() == frame["at"].tolist()
    assert [change["example"] for change in frame.attrs["changes"]] == ["Title"]


def test_settings_apply_to_the_folder_or_by_pattern(tmp_path):
    for name in "de.csv", "en.csv":
        (tmp_path / name).write_text("a;b\n1,234;1\n5;2\n")
    assert "set `decimal`" in read(tmp_path)["de.csv"].reason
    found = read(tmp_path, decimal=".", per_file={"de*": {"decimal": ","}})
    assert [record.table.cells[0, 0] for record in found.values()] == [1.234, 1234]


def test_a_file_can_set_a_folders_setting_back_to_its_default(tmp_path):
    (tmp_path / "titled.csv").write_text("x,y\n" + CSV)
    (tmp_path / "clean.csv").write_text(CSV)
    given = folder(tmp_path, skip_rows=1, per_file={"clean.csv": {"skip_rows": 0}, "t*": {}})
    found = records(parse_source(given.plain()), Request("test", 1))
    assert found["clean.csv"].table.names == found["titled.csv"].table.names == ("a", "b")


def test_adding_editing_or_removing_a_file_changes_the_digest(tmp_path):
    source = folder(tmp_path)
    (tmp_path / "a.csv").write_text(CSV)
    seen = [source.digest()]
    (tmp_path / "b.csv").write_text(CSV)
    seen.append(source.digest())
    (tmp_path / "b.csv").write_text(CSV + "5,6\n")
    seen.append(source.digest())
    (tmp_path / "a.csv").unlink()
    seen.append(source.digest())
    (tmp_path / "notes.md").write_text("no table")
    assert len(set(seen)) == 4
    assert source.digest() == seen[-1]


@pytest.mark.parametrize(("name", "message"), [("absent", "no folder"), (".", "with table files")])
def test_check(tmp_path, name, message):
    with pytest.raises(TabgapError, match=message):
        folder(tmp_path / name).check()
