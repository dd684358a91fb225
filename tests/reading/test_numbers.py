"""Numbers are read as numbers, text stays text, and what is open gets a message."""

import numpy as np
import pandas as pd
import pytest

from tabgap.errors import TabgapError, UnusableTable
from tabgap.tables.reading.numbers import parse_number
from tests.reading.saving import changes


def column(cells, delimiter=","):
    return pd.DataFrame({"x": cells, "y": "a"}).to_csv(index=False, sep=delimiter)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234,567.5", 1234567.5),
        ("1.234.567,5", 1234567.5),
        ("1\u202f234,5 €", 1234.5),
        ("CHF 1'234.50", 1234.5),
        ("12,34,567", 1234567),
        ("-$5.25", -5.25),
        ("R$ -5,25", -5.25),
        ("($1,200.00)", -1200),
        ("7.5-", -7.5),
        ("−3e-2", -0.03),
        ("45.5 %", 45.5),
        ("0,125", 0.125),
        ("12.5kg", 12.5),
        ("1971*", 1971),
        ("15,759[1]", 15759),
        ('="0042"', 42),
        ("'-22.5", -22.5),
        (" $-   ", 0),
        ("-Inf", -np.inf),
    ],
)
def test_spellings(read_text, cell, value):
    assert read_text(column([cell, "8"])).x.tolist() == [value, 8]


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31", "31.01.2024", "10:30", "3+", "1st", "A1", "1,2,3", "10.0.0.1", "0x1F", "$"],
)
def test_what_is_no_number(read_text, cell):
    assert parse_number(cell) is None
    assert read_text(column([cell] * 3)).x.tolist() == [cell] * 3


@pytest.mark.parametrize("mark", [".", ","])
def test_an_open_decimal_mark_is_refused_until_it_is_set(read_text, mark):
    text = column([f"1{mark}234", "56"], ";")
    with pytest.raises(UnusableTable, match=rf"column 'x' holds '1\{mark}234'.*set `decimal`"):
        read_text(text)
    assert read_text(text, decimal=mark).x[0] == 1.234
    assert read_text(text, decimal=".,".replace(mark, "")).x[0] == 1234


def test_other_columns_settle_the_decimal_mark(read_text):
    assert read_text("n;x\n1.234;0,5\n56;1,25\n").n.tolist() == [1234, 56]
    assert read_text("n;x\n1.234;0.5\n56;1.25\n").n.tolist() == [1.234, 56]


def test_commas_beside_decimal_points(read_text):
    assert read_text('id,x\n"1,1",0.5\n"1,10",1.5\n').id.tolist() == ["1,1", "1,10"]
    text = 'chose,x\n"1,2",0.5\n"2,3",1.5\n'
    assert read_text(text).chose.tolist() == ["1,2", "2,3"]
    assert read_text(text, decimal=",").chose.tolist() == [1.2, 2.3]


@pytest.mark.parametrize("choices", [4, 9])
def test_answers_joined_by_a_comma_are_not_taken_for_decimals(read_text, choices):
    answers = [f"{a},{b}" for b in range(choices + 1) for a in range(1, b)] + ["3"]
    with pytest.raises(UnusableTable, match="column 'x' holds '1,2'.*set `decimal`"):
        read_text(column(answers))
    assert read_text(column(answers), decimal=".").x.tolist() == answers


MEASURED = [f"{n}.5" for n in range(60)]


@pytest.mark.parametrize(
    "strays", [["about 7", "8 or 9"], ["withheld"] * 40, [".a", ".b", "n.a.", ":"] * 30]
)
def test_gaps_among_numbers_are_missing(read_text, strays):
    values = read_text(column(MEASURED + strays)).x
    assert values.dropna().tolist() == list(map(float, MEASURED))
    assert values.isna().sum() == len(strays)
    assert sum(changes(values).values()) == len(strays)


@pytest.mark.parametrize("mark", [".", "-", "na", "NAN"])
def test_a_sign_for_missing_is_missing_among_a_few_numbers_too(read_text, mark):
    assert read_text(column(["1", "2", mark] * 9)).x.count() == 18


def test_flagged_numbers_keep_their_values(read_text):
    cells = [f"{cell} {'  pe'[n % 4]}" for n, cell in enumerate(MEASURED)]
    assert read_text(column(cells)).x.tolist() == list(map(float, MEASURED))


def test_a_censored_measure_is_not_silently_read_as_text(read_text):
    cells = MEASURED + ["<0.5"] * 100
    with pytest.raises(UnusableTable, match="column 'x'.*set `mixed`"):
        read_text(column(cells))
    assert read_text(column(cells), mixed="text").x.tolist() == cells


def test_much_text_among_numbers_is_refused_until_it_is_set(read_text):
    text = column(MEASURED + [f"<{n}" for n in range(15)])
    with pytest.raises(UnusableTable, match=r"80% numbers.*'<0'.*set `mixed`"):
        read_text(text)
    assert read_text(text, mixed="numbers").x.count() == 60
    assert read_text(text, mixed="text").x.iloc[-1] == "<14"


@pytest.mark.parametrize(
    "labels",
    [
        [*map(str, range(1, 23)), "X", "Y"] * 10,
        [*map(str, range(80)), *(f"{n}b" for n in range(10))],
        ["None", "Attached", "Na", "=1+1"],
        ["+", "-", "+"],
        [f"{age}-" for age in range(50, 85, 5)] * 7,
        [f"{age}-" for age in range(90)],
        ["0", "5-", "10-", "15-"] * 7,
        ["(1)", "(2)", "(3)"] * 7,
        ["1", "1*", "2"] * 7,
        ["none"] * 56 + ["some"] * 22 + ["0.5", *map(str, range(1, 11))] * 2,
        ["none"] * 56 + ["some"] * 22 + [str(3 * n) for n in range(22)],
        ["some"] * 22 + ["0.5", *map(str, range(11))] * 9,
        ["4", "6", "8"] * 30 + ["rotary"],
        ["1", "2", "3", "unknown"] * 30,
        [*map(str, range(1, 205)), "136A"],
        ["ENG", "NAN", "na", "Null", "-", "."] * 3,
        ["102", "10²"] * 3,
        ["1", "2,4", "1,2,3", "3"] * 9,
        [f"E{cell}" for cell in MEASURED],
    ],
    ids=lambda labels: " ".join(sorted(set(labels))[-3:]),
)
def test_labels_stay(read_text, labels):
    assert read_text(column(labels)).x.tolist() == labels


def test_a_word_that_is_missing_among_measurements_is_a_label_elsewhere(read_text):
    table = pd.DataFrame({"x": [*MEASURED, "unknown"], "sex": ["f", "m"] * 30 + ["unknown"]})
    frame = read_text(table.to_csv(index=False))
    assert frame.iloc[-1].isna().tolist() == [True, False]
    assert changes(frame) == {("text read as missing", "x"): 1}


def test_one_label_has_one_spelling(read_text):
    assert read_text(column(["é", "e\u0301", " é "]), header=True).x.tolist() == ["é"] * 3


def test_typography_makes_no_new_label_and_is_otherwise_kept(read_text):
    cells = ["Ann's inn", "Ann’s\u00a0inn", "NA", "m²"]
    labels = read_text(column(cells), header=True).x
    assert labels.fillna("").tolist() == ["Ann's inn", "Ann's inn", "", "m²"]


def test_settings_for_missing_and_text(read_text):
    text = "land,zip,t\nNA,01234,-999.0\nDE,02345,3.5\n"
    frame = read_text(text, missing=[-999], not_missing=["NA"], text_columns=["zip"])
    assert frame.fillna(0).to_numpy().tolist() == [["NA", "01234", 0], ["DE", "02345", 3.5]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decimals": ","}, "did you mean 'decimal'"),
        ({"encoding": "klingon"}, "encoding: .*klingon"),
        ({"max_rows": 0}, "at least 1"),
    ],
)
def test_a_wrong_setting_is_named(read_text, options, message):
    with pytest.raises(TabgapError, match=message):
        read_text("a,b\n1,2\n", **options)
