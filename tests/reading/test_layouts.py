"""A file as people save it reads as its clean twin."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tabgap.errors import UnusableTable
from tabgap.tables.reading import read_table
from tests.reading.saving import changes, make_table

TABLE = make_table()
CLEAN = TABLE.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines(keepends=True)
TOP, BOTTOM = "".join(LINES[:30]), "".join(LINES[30:])
NUMBERS = TABLE[["amount", "count", "share"]]


def summary(label, statistic):
    return ",".join([label, *map(str, NUMBERS.agg(statistic).round(2)), "", "\n"])


TWINS = {
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "every field quoted": TABLE.to_csv(index=False, quoting=1),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "Excel's hint": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,,,,\n,,,,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,80\n" + CLEAN,
    "long comments": "# one, two, three; four\n" * 400 + CLEAN,
    "comment among rows": HEADER + TOP + "# page two, of two\n" + BOTTOM,
    "group names": "who,money,money,money,other,other\n" + CLEAN,
    "units": HEADER + ",EUR,pieces,%,,\n" + TOP + BOTTOM,
    "blank rows": HEADER + "\n" + TOP + "  \n,,,,,\n" + BOTTOM + ",,,,,\n\n",
    "joined files": "\ufeff" + HEADER + TOP + "\ufeff" + HEADER + BOTTOM,
    "totals": CLEAN + summary("Total", "sum"),
    "a median": CLEAN + summary("Median", "median"),
    "a total, then a note": CLEAN + summary("Total", "sum") + "Checked by Ann,,,,,\n",
    "summary rows": CLEAN
    + "\n"
    + summary("Min", "min")
    + summary("Average", "mean")
    + summary("SD", "std"),
    "units with a label": HEADER + "Unit,EUR,kg,%,,\n" + TOP + BOTTOM,
    "a row of questions": HEADER
    + "Who?,How much?,How many?,What share?,Now?,Where?\n"
    + TOP
    + BOTTOM,
    "a header in a comment's place": "# one,two,three,four,five,six\n" + CLEAN,
    "an empty row after each": CLEAN.replace("\n", "\r\r\n"),
    "an empty first column": "".join(f",{line}" for line in [HEADER, *LINES]),
    "notes set apart": CLEAN + ",,,,,\nChecked by Ann,,,,,\nKey,in euros,,,,\n",
    "a note with commas": CLEAN + "Figures from Ann, Bo and Cy\n",
    "numbered notes": CLEAN + "1 These figures have since been revised.,,,,,\n",
    "a note far below": CLEAN + ",,,,,\n" * 99 + "Checked by Ann,,,,,\n",
    "a sentence": CLEAN + "Amounts are in euros and exclude tax.,,,,,\n",
    "a source in two cells": CLEAN + "Source:,Ann's office,,,,\n",
    "details as wide as the table": "Report,Q1,2024,by,Ann,draft\n\n" + CLEAN,
    "NumPy's header": "# " + CLEAN,
    "NumPy's header of two lines": "# Sales\n# " + CLEAN,
    "a delimiter at each line's end": CLEAN.replace("\n", ",\n"),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "DOS's end of file": CLEAN + "\x1a",
    "ruled lines": HEADER + "-----+-----\n" + TOP + BOTTOM + "__________\n",
    "footnotes": CLEAN + "\n* Provisional,,,,,\nSee overleaf,,,,,\nSource: a, b\n",
    **{
        f"{mark} for missing": TABLE.to_csv(index=False, na_rep=mark)
        for mark in ["NA", "n/a", "?", "-", ".", "NULL", "#N/A", "#NAME?", "#SPILL!"]
    },
}


@pytest.mark.parametrize("twin", TWINS)
def test_twin(read_text, twin):
    assert_frame_equal(read_text(TWINS[twin]), TABLE, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16", "utf-16-le", "utf-32"])
def test_encodings(read_text, encoding):
    assert_frame_equal(read_text(CLEAN, saved_as=encoding), TABLE)


def test_another_encoding_is_a_setting(read_text):
    frame = read_text("город,n\nМосква,1\n", saved_as="cp1251", encoding="cp1251")  # noqa: RUF001
    assert frame.to_dict("list") == {"город": ["Москва"], "n": [1]}


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE[["amount", "count"]],
        TABLE[["name", "active"]],
        pd.DataFrame({"arm": ["a"] * 70 + ["b"] * 9, "said": ["no"] * 70 + ["yes"] * 9}),
        pd.DataFrame({"day": range(40), "level": [None] * 5 + [0.5] * 35}),
    ],
    ids=["mixed", "numbers", "labels", "sorted labels", "sparse start"],
)
def test_no_header(read_text, table):
    frame = read_text(table.to_csv(index=False, header=False))
    assert_frame_equal(frame.set_axis(table.columns, axis="columns"), table)


@pytest.mark.parametrize(
    "names",
    [["0", "1", "2"], ["2019", "2020", "2021"], ["id", "0.5", "7"], ["1/2/20", "1/3/20", "x"]],
)
def test_names_that_look_like_data(read_text, names):
    table = TABLE[["amount", "count", "share"]].set_axis(names, axis="columns")
    assert_frame_equal(read_text(table.to_csv(index=False)), table)


@pytest.mark.parametrize("other", ["name", "city"])
def test_a_name_may_be_one_of_its_columns_labels(read_text, other):
    table = TABLE[[other]].assign(smoker=["smoker", "non-smoker"] * 40)
    assert_frame_equal(read_text(table.to_csv(index=False)), table)
    assert len(read_text(table.smoker.to_csv(index=False))) == 80


def test_settings_overrule_the_detection(read_text):
    assert read_text("5,3\n1,2\n", header=True).to_dict("list") == {"5": [1], "3": [2]}
    assert read_text("a,b\nc,d\n", header=False).shape == (2, 2)
    assert read_text("x,y\na,b\n1,2\n", skip_rows=1).columns.tolist() == ["a", "b"]
    assert read_text("a  b\n1  2\n", delimiter=" ").to_dict("list") == {"a": [1], "b": [2]}


def test_a_saved_index_gets_the_name_that_leaves_it_out(read_text):
    assert read_text(TABLE.to_csv()).columns[0] == "Unnamed: 0"
    from_r = read_text(TABLE.to_csv(sep="\t", index_label=False))
    assert from_r.columns.tolist() == ["Unnamed: 0", *TABLE]


@pytest.mark.parametrize(
    "last", ["Ann Lee,", "#ff0000,3", "Total Recall,3", "Max,3", "Male,3\nTotal,4\nMale,5\nTotal,6"]
)
def test_data_that_looks_like_a_note_is_kept(read_text, last):
    text = f"who,n\nAl Roy,1\nBo,2\n{last}\n"
    assert len(read_text(text)) == text.count("\n") - 1


@pytest.mark.parametrize("labels", [["max", "mean"], ["Female", "Male", "Total"]])
def test_labels_that_name_statistics_keep_their_rows(read_text, labels):
    table = pd.DataFrame({"kind": np.repeat(labels, 35)}).assign(n=lambda t: (t.index * 7 + 4) % 5)
    assert_frame_equal(read_text(table.to_csv(index=False)), table)


@pytest.mark.parametrize("rows", [69, 6000])
@pytest.mark.parametrize("name", ["Total", "Average", "Mean", "Sum", "Median", "Max"])
def test_a_label_alone_is_no_total(read_text, name, rows):
    rng = np.random.default_rng(0)
    firms = [*(f"firm {n}" for n in range(rows)), name]
    prices = [*rng.uniform(10, 90, rows).round(2), 61.37]
    table = pd.DataFrame({"firm": firms, "price": prices, "year": 2024, "stars": 3})
    assert read_text(table.to_csv(index=False), max_rows=512).attrs["changes"] == []


@pytest.mark.parametrize("name", ["Total", "The Very Long Name Holding Company Inc.", "Two\nlines"])
def test_a_last_row_with_a_name_and_no_values_stays(read_text, name):
    assert read_text(f'{CLEAN}Unicode! Σ,,,,,\n"{name}",,,,,\n').name.tolist()[80:] == [
        "Unicode! Σ",
        name,
    ]


@pytest.mark.parametrize("first", ["S0,ND,ND", "S0,ND,BDL", "S0,M,M", "ND,ND", "<0.1,n.d."])
def test_a_first_row_with_gaps_is_no_row_of_units(read_text, first):
    table = pd.DataFrame({"site": [f"S{n + 1}" for n in range(69)]}).join(NUMBERS.iloc[:, :2])
    header, body = table.iloc[:, 2 - first.count(",") :].to_csv(index=False).split("\n", 1)
    frame = read_text(f"{header}\n{first}\n{body}")
    assert frame.amount.isna().tolist() == [True] + [False] * 69


def test_a_row_of_markers_is_a_row(read_text):
    assert read_text("a,b\n1,2\nNA,NA\n,\n3,5\nNA,NA\n").a.fillna(0).tolist() == [1, 0, 3, 0]


def test_every_row_that_leaves_is_counted(read_text):
    middle = f"{TOP}\n# page 2\n{HEADER}{BOTTOM}"
    frame = read_text(f"Sales\n{HEADER}{middle}{summary('Total', 'sum')}* Provisional\n")
    assert changes(frame) == {
        ("title, units or other row above the data left out", ""): 1,
        ("empty row left out", ""): 1,
        ("comment or ruled line left out", ""): 2,
        ("repeated header left out", ""): 1,
        ("total or other summary row left out", ""): 1,
    }


@pytest.mark.parametrize("rows", [40, 900, 9000])
@pytest.mark.parametrize("label", ["Ensemble", ""])
def test_a_row_of_sums_is_left_out_whatever_its_label(read_text, label, rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"place": "here", "n": rng.poisson(9, rows), "rate": rng.random(rows)})
    header, body = table.to_csv(index=False).split("\n", 1)
    sums = f"{label},{table.n.sum()},{table.rate.mean()}"
    expected = read_text(f"{header}\n{body}", max_rows=512)
    assert_frame_equal(read_text(f"{header}\n{body}{sums}", max_rows=512), expected)
    assert len(read_text(f"{header}\n{sums}\n{body}")) == rows + 1


@pytest.mark.parametrize(
    "values",
    [[2**n for n in range(20)], [1, 1, 1, *[0] * 20, 3], [*[1] * 20, 25]],
    ids=["doubling", "sparse", "outlier"],
)
def test_a_large_last_value_is_no_sum(read_text, values):
    assert read_text("who,n\n" + "".join(f"a,{n}\n" for n in values)).n.tolist() == values


def test_a_grouped_table_from_pandas_keeps_its_groups(read_text):
    grouped = TABLE.groupby("name")[["amount", "count"]].agg(["min", "max"])
    frame = read_text(grouped.to_csv())
    assert frame["name"].tolist() == grouped.index.tolist()
    np.testing.assert_array_equal(frame.iloc[:, 1:], grouped)


def test_notes_in_a_column_of_their_own(read_text):
    rows = "".join(f",{n},{n % 3}\n" for n in range(20))
    assert len(read_text(f"Notes,a,b\n{rows}Dataset: deaths\nCaveats apply\n")) == 20


def test_a_txt_file_may_have_spaces_between_fields(read_text):
    from_r = TABLE.to_csv(index=False, sep=" ", quoting=2, na_rep="NA")
    assert_frame_equal(read_text(from_r, "t.txt"), TABLE)
    assert read_text("  1.5  -2.0\n 12.5   4.5\n", "t.txt").shape == (2, 2)
    log = "".join(f"Epoch {n} loss 0.{n} done\n" for n in range(70))
    assert read_text(log, "t.txt").shape[1] == 1


def test_a_first_row_of_codes_is_no_second_header(read_text):
    rows = "".join(f"trade {n},{n},{n}\n" for n in range(20))
    assert len(read_text("trade,old,new\nOilseed,11A,11A\n" + rows)) == 21


def test_a_row_of_codes_among_numbers_is_no_second_table(read_text):
    rows = "".join(f"{n},{n}0\n" for n in range(40))
    assert len(read_text(f"old,new\n{rows}F010,F01000\n{rows}")) == 81


def test_one_cell_in_apostrophes_does_not_make_them_the_quote(read_text):
    rows = "".join(f"{n},tool\n" for n in range(120))
    frame = read_text(f"n,what\n0,'a smith''s tool'\n{rows}7,\"lid, cap\"\n")
    assert frame.what.tolist()[-1] == "lid, cap"


def test_shifted_cells_are_refused(read_text):
    with pytest.raises(UnusableTable, match=r"row 32 has 7 fields.*`delimiter`"):
        read_text(HEADER + TOP + "Lee, Ann,1.5,2,0.5,True,Paris\n" + BOTTOM)


def test_numbers_split_at_their_decimal_comma_are_refused(read_text):
    with pytest.raises(UnusableTable, match="row 1 is too short to be the header"):
        read_text("a,b\n1,5,2,25\n3,5,4,75\n")


@pytest.mark.parametrize("delimiter", ["\t", ";"])
def test_a_short_header_over_a_column_that_repeats_is_refused(read_text, delimiter):
    text = TABLE.set_index("name").to_csv(sep=delimiter, index_label=False)
    with pytest.raises(UnusableTable, match="too short to be the header.*missing name"):
        read_text(text)


@pytest.mark.parametrize(
    "below",
    [
        "\nCosts\nitem,price,stock,rate,x,y\n" + "tea,1.5,2,0.5,,\n" * 3,
        "item,price,stock,rate,x,y\n" + "tea,1.5,2,0.5,,\n" * 200,
        "\n" + CLEAN.replace("amount", "cost"),
        "\ncode,meaning\n" + "".join(f"c{n},word {n}\n" for n in range(200)),
    ],
    ids=["apart", "touching", "renamed", "of text"],
)
def test_a_second_table_below_is_refused(read_text, below):
    with pytest.raises(UnusableTable, match=r"row 8\d looks like .* a second table"):
        read_text(CLEAN + below)


def test_a_second_table_below_one_of_text_is_refused(read_text):
    second = "".join(f"key {n},word {n}\n" for n in range(9))
    with pytest.raises(UnusableTable, match="row 83 looks like the start of a second table"):
        read_text(TABLE[["name", "name"]].to_csv(index=False) + "\n" + second)


def beside(*columns):
    more = pd.concat([pd.Series(cells[1:], name=cells[0]) for cells in columns], axis="columns")
    return pd.concat([TABLE, more], axis="columns").to_csv(index=False)


@pytest.mark.parametrize(
    "columns", [[[""], ["Notes", "see Ann"]], [[""], ["", "one", "two"]], [["", "see Ann"]]]
)
def test_notes_beside_are_left_out(read_text, columns):
    frame = read_text(beside(*columns))
    assert_frame_equal(frame.dropna(axis="columns", how="all"), TABLE)
    assert changes(frame) == {("column of notes left out", ""): 1}


def test_a_second_table_beside_is_refused_unless_it_ends_with_the_first(read_text):
    with pytest.raises(UnusableTable, match="column 8 looks like part of a second table"):
        read_text(beside([""], ["year", *range(30)]))
    assert read_text(beside([""], ["year", *range(80)])).year.tolist() == list(range(80))


def test_a_last_line_cut_short_is_refused(read_text):
    with pytest.raises(UnusableTable, match="cut short"):
        read_text(CLEAN + "Zoë,12.5,3")
    with pytest.raises(UnusableTable, match="cut short"):
        read_text(CLEAN + '"Müller, ')
    ragged = read_text(f"{HEADER}Al,1.5,2\n{TOP}Zoë,12.5,3")
    assert changes(ragged) == {("short row ends in missing cells", ""): 2}


@pytest.mark.parametrize("lines", [3, 40, 9000])
def test_long_cells_of_many_lines(read_text, lines):
    essay = "\n".join(
        ["First, you'll count words; then, letters, and lines. Tip: it's easy."] * lines
    )
    table = pd.DataFrame({"Description": [essay] * 4, "status": "test"})
    assert_frame_equal(read_text(table.to_csv(index=False)), table)


def test_a_lone_carriage_return_in_a_cell_starts_no_row(read_text):
    assert read_text("said,n\nhi,1\nso\rlong,2\nbye,5\n").said.tolist() == ["hi", "so long", "bye"]
    assert read_text('said,n\r"a\nb\nc",1\r"d\ne\nf",2\r').said.tolist() == ["a\nb\nc", "d\ne\nf"]


def test_ctrl_z_in_text_is_not_binary(read_text):
    table = pd.DataFrame({"story": [f"the firm\x1a\x1a\x1as file {n}" for n in range(9)], "n": 1})
    assert_frame_equal(read_text(table.to_csv(index=False)), table)


def test_details_above_two_columns(read_text):
    frame = read_text("Made by,Ann\nRows,3\n\nname,n\nA,1\n#checked\nB,2\nC,5\n")
    assert frame.to_dict("list") == {"name": ["A", "B", "C"], "n": [1, 2, 5]}


def test_a_stray_quote_swallows_no_rows(read_text):
    text = 'title\tyear\nUp\t2009\n"Heat\t1995\nJaws\t1975\n'
    with pytest.raises(UnusableTable, match="set `quote`"):
        read_text(text)
    assert read_text(text, quote="").title.tolist() == ["Up", '"Heat', "Jaws"]


@pytest.mark.parametrize(
    ("header", "delimiter"), [("a,b", ","), ("a\tb", "\t"), ("a b", " "), ("a, b", " ")]
)
def test_the_header_that_numpy_saves(tmp_path, header, delimiter):
    values = NUMBERS.iloc[:, :2].to_numpy()
    np.savetxt(tmp_path / "t.txt", values, header=header, delimiter=delimiter)
    assert_frame_equal(read_table(tmp_path / "t.txt"), pd.DataFrame(values, columns=["a", "b"]))


def test_a_first_row_with_a_gap_does_not_replace_a_commented_header(read_text):
    frame = read_text("# a,b\n,7.5\n" + NUMBERS.iloc[:, :2].to_csv(index=False, header=False))
    assert (frame.columns.tolist(), len(frame)) == (["a", "b"], 81)


@pytest.mark.parametrize("delimiter", ";\t|")
@pytest.mark.parametrize("header", ["# a;b\n", "a;b\n", "a, EUR;b\n", ""])
def test_decimal_commas_after_spaced_thousands_split_no_number(read_text, header, delimiter):
    text = header + "".join(f"{n} 234,5{n};{n} 000,25\n" for n in range(1, 10))
    frame = read_text(text.replace(";", delimiter))
    assert frame.shape == (9, 2) and frame.iloc[0].tolist() == [1234.51, 1000.25]


def test_a_header_of_commas_keeps_a_semicolon_inside_its_cell(read_text):
    frame = read_text("id,tags,n\n" + "".join(f"{n},{n};7,4\n" for n in range(9)))
    assert frame.iloc[1].to_dict() == {"id": 1, "tags": "1;7", "n": 4}


@pytest.mark.parametrize("header", ["# of rooms,price", "# beds,# baths", "#,price", "#id,price"])
def test_a_number_sign_may_be_part_of_a_name(read_text, header):
    assert read_text(f"{header}\n1,2\n3,5\n").columns.tolist() == header.split(",")


def test_only_a_lone_empty_column_is_put_down_to_a_last_delimiter(read_text):
    assert read_text("1;2;\n3;5;\n").to_dict("list") == {"column_1": [1, 3], "column_2": [2, 5]}
    assert read_text("a,b,\n1,,\n3,,\n").columns.tolist() == ["a", "b"]
    assert read_text("a,b,\n1,2,7\n3,5,\n").shape == read_text("a,,\n1,,\n3,,\n").shape == (2, 3)


@pytest.mark.parametrize("mark", ["-", ".", "n.a."])
def test_a_column_of_one_sign_for_missing_is_empty(read_text, mark):
    text = f"n,other\n1,{mark}\n2,{mark}\n"
    assert read_text(text).other.count() == 0
    assert read_text(text, not_missing=[mark]).other.tolist() == [mark, mark]


@pytest.mark.parametrize("gap", ["\n", "\nSales\n", ""])
@pytest.mark.parametrize(
    "above",
    [
        "item,price\ntea,2.5\nrice,1\nsalt,4\n",
        "item,price,stock\ntea,2.5,7\nrice,1,9\n",
        "code,colour,size\nA,red,big\nB,blue,small\nC,green,big\n",
    ],
    ids=["two columns", "two rows", "of text"],
)
def test_a_short_table_above_is_no_title(read_text, above, gap):
    with pytest.raises(UnusableTable, match="a second table"):
        read_text(above + gap + CLEAN)
    assert_frame_equal(read_text(above + gap + CLEAN, skip_rows=above.count("\n")), TABLE)
