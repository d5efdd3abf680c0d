"""read_table against the values that each file was written from."""

import csv
import io
import os
import pickle
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn

pytest.importorskip("pandas")

CLEAN = "width,height,kind\n1.5,2,cat\n3,-4.25,dog\n5,6e2,cat\n7,8,dog\n"
FEATURES = [[1.5, 2], [3, -4.25], [5, 600], [7, 8]]
LABELS = ["cat", "dog", "cat", "dog"]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "données [1].CSV"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return fastnn.read_table(path, **options)

    return read


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


RESAVES = {
    "as it is": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text.rstrip(),
    "blank lines": lambda text: "\n" + text.replace("dog\n", "dog\n\n \t \n"),
    "rows of separators": lambda text: text + ",,\n,,,,\n",
    "spaces after commas": lambda text: text.replace(",", ", "),
    "spaces around commas": lambda text: text.replace(",", " , "),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "doubled tabs": lambda text: text.replace(",", "\t").replace("7\t", "7\t\t"),
    "aligned": lambda text: each_line(text, lambda line: f"  {line.replace(',', '   ')} "),
    "quotes": lambda text: each_line(text, lambda line: '"' + line.replace(",", '", "') + '"'),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "one trailing comma": lambda text: text.replace("\n", ",\n", 1),
    "joined with a byte-order mark": lambda text: text.replace("\n5", "\n\ufeff5"),
    "zero-width space": lambda text: text.replace("dog", "dog\u200b", 1),
    "empty first column": lambda text: each_line(text, lambda line: "," + line),
}


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("form", RESAVES)
def test_resaves_read_like_the_clean_file(read, form, has_header):
    table = read(RESAVES[form](CLEAN if has_header else CLEAN.partition("\n")[2]))
    assert table.features.tolist() == FEATURES
    assert table.features.dtype == np.float64
    assert table.labels.tolist() == LABELS
    assert (table.names == ["width", "height"]) == has_header


@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False, min_value=-1e15, max_value=1e15),
            st.integers(-(10**9), 10**9),
            st.sampled_from(["NA", "é", "a, b", 'say "no"', "x;y", "None", "TRUE", "猫"]),
        ),
        min_size=1,
        max_size=30,
    ),
    st.sampled_from(",;\t "),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_csv_writes_comes_back_exactly(tmp_path_factory, rows, separator, quoting, line_end):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([("x", "n", "kind"), *rows])
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_bytes(text.getvalue().encode())
    table = fastnn.read_table(path)
    assert table.features.tolist() == [[x, n] for x, n, _ in rows]
    assert table.labels.tolist() == [label for *_, label in rows]


@pytest.mark.parametrize(
    ("content", "message", "option"),
    [
        ("Pets\n\n" + CLEAN, "line 3,", {"skip_rows": 2}),
        ('A 5" title,,\n' + CLEAN, "line 2,", {"skip_rows": 1}),
        (
            "# width height kind\n" + CLEAN.partition("\n")[2].replace(",", " "),
            "line 1, has 4 words",
            {"skip_rows": 1},
        ),
        ("sep=,\n" + CLEAN.partition("\n")[2], "line 1,", {"skip_rows": 1}),
        (CLEAN.replace(",", ";").replace(".", ","), "line 2, has '1,5'", {"decimal": ","}),
        (CLEAN.replace("width", "2020"), "line 1, could be a header", {"header": True}),
        (CLEAN.replace("width,height,kind", "0,1,2"), "count up", {"header": True}),
        (CLEAN + "?,1,cat\n1,NA,dog\n1,2,\n", "line 6, .* 3 of the 7", {"drop_incomplete": True}),
        (CLEAN.replace(",", "|"), "one column of text", {"separator": "|"}),
        (CLEAN.replace("kind", "é").encode("cp1252"), "line 1,", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "not utf-8 text", {"encoding": "utf-16"}),
        (
            each_line(CLEAN, lambda line: f"{'' if 'w' in line else 9},{line}"),
            "no name",
            {"drop": [0]},
        ),
    ],
)
def test_the_option_that_a_message_names_settles_it(read, content, message, option):
    with pytest.raises(ValueError, match=message) as caught:
        read(content)
    ((name, value),) = option.items()
    assert f"{name}={value!r}" in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    table = read(content, **option)
    assert (table.features.tolist(), table.labels.tolist()) == (FEATURES, LABELS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n\nnine,1,cat\n", "line 8, has 'nine' in column 'width', among numbers"),
        (CLEAN.replace("cat", '"c\nat"', 1) + "x,1,cat\n", "line 7, has 'x'"),
        (CLEAN + "\ufeff" + CLEAN, "line 6, repeats the header"),
        (("colour,class\n" + "red,e\nblue,p\n" * 6) * 2, "line 14, repeats the header"),
        (CLEAN + "1_0,1,cat\n", "line 6, has '1_0'"),
        (CLEAN + "inf,1,cat\n", "line 6, .* not a finite number"),
        (CLEAN + "1e999,1,cat\n", "line 6, .* not a finite number"),
        (CLEAN + "1,2,cat,9\n", "line 6, has 4 values"),
        (CLEAN + "1,2\n", "line 6, has a missing value in column 'kind'"),
        (CLEAN + '1,2,"cat\n3,4,dog\n', "line 6, has a quotation mark"),
        (CLEAN + '1,2,"cat\n3,4,"dog\n', "line 6, has a quotation mark"),
        (CLEAN + "16.5,605.75,Total\n", "line 6, is a row of totals"),
        (CLEAN.replace("kind\n", "kind\ncm,cm,name\n"), "line 2, .* row of units"),
        ("a,b\n$5,x\n$6,y\n", r"line 2, has '\$5' .* not a plain number"),
        ("a,b\n5%,x\n6%,y\n", "not a plain number"),
        ("a,b\n5.5 kg,x\n6.5 kg,y\n", "not a plain number"),
        ('a,b\n"1,234",x\n"2,000",y\n', "separates thousands"),
        ("a;b\n1;2,5\n2;3,5\n", "decimal=','"),
        ("a,b,c\n1,,x\n2,,y\n", r"has no values.*drop=\['b'\]"),
        ("a,b\n" + "".join(f"name{i},1\n" for i in range(30)), r"30 different.*drop=\['a'\]"),
        ("400,410,kind\n" + "1,2,a\n3,4,b\n" * 6, "'kind' occurs nowhere else"),
        ("red,round\nblue,flat\n", "header=True or header=False"),
        ("1 2 3\n4 5 6\n7 8\n", "line 3, has 2 values"),
        ("a,b,c\n1,NaN,x\n2,NaN,y\n", "'b' .* has no values"),
        ("a,b\n", "no rows of data"),
        ("", "is empty"),
        (b"PK\x03\x04\0\0", "not utf-8 text"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n9007199254740993,x\n1,y\n", r"beyond 2\*\*53"),
        (CLEAN + "1,1,Cat\n", "line 6, has 'Cat' .* apart from 'cat'"),
        ("a,b\n10 kg,1\n12 kg,2\n9 kg,1\n", "line 2, has '10 kg'"),
        ("a,b\n1,1\n2,1\n" + "#DIV/0!,2\n" * 3, "line 4, has '#DIV/0!' .* as categories"),
        ("a,b\n1.5,1\n" + "unknown,2\n" * 5, "line 3, has 'unknown' .* as categories"),
        ("a;b\n1.200;x\n950;y\n", "line 2, has '1.200'"),
        ("1,2,1\n3,4,1\n5,6,2\n7,8,2\n16,20,6\n", "line 5, holds the sums"),
    ],
)
def test_doubts_are_warned_of(read, content, message):
    with pytest.warns(UserWarning, match=message):
        read(content)


def test_a_short_row_is_not_hidden_by_dropping_the_last_column(read):
    with pytest.raises(ValueError, match="line 3, has 3 values"):
        read("a,b,c,d\n1,2,3,4\n1,3,4\n5,6,7,\n", label_column=0, drop="d")
    assert read("a,b,c\n1,2,3\n5,6,\n", label_column=0, drop="c").features.tolist() == [[2], [6]]


@pytest.mark.parametrize("line", [301, 131_073, 262_145])
@pytest.mark.parametrize(("row", "message"), [("1,2,3,4,5", "5 values"), ("1,x,3", "'x'")])
def test_faults_far_down_and_where_pandas_starts_a_chunk(read, line, row, message):
    with pytest.raises(ValueError, match=f"line {line}, has {message}"):
        read("7,2,3\n" * (line - 1) + row + "\n7,2,3\n")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["10", "20.0", "-3"], [10, 20, -3]),
        (["1.5", "2", "3"], [1.5, 2.0, 3.0]),
        (["1", "NA", "01"], ["1", "NA", "01"]),
        (["TRUE", "FALSE", "TRUE"], ["TRUE", "FALSE", "TRUE"]),
        (["1", "inf", "nan"], ["1", "inf", "nan"]),
        (["9007199254740993", "9007199254740992", "1"], [2**53 + 1, 2**53, 1]),
        (["caf\u00e9", "cafe\u0301", "b"], ["café", "café", "b"]),
    ],
)
def test_labels_are_numbers_only_if_all_are(read, typed, expected):
    labels = read("x,y\n" + "".join(f"1,{label}\n" for label in typed) + "\n").labels.tolist()
    assert labels == expected
    assert list(map(type, labels)) == list(map(type, expected))


def test_text_features_are_one_hot(read):
    with pytest.warns(UserWarning, match="'more' in column 2"):
        table = read("M,1,2,x\nF,2,more,y\nNA,3,more,x\nM,4,4,y\nF,5,more,x\n", header=False)
    assert table.names == [
        *("column 0=F", "column 0=M", "column 0=NA", "column 1"),
        *("column 2=2", "column 2=4", "column 2=more"),
    ]
    assert table.features[:3].tolist() == [
        [0, 1, 0, 1, 1, 0, 0],
        [1, 0, 0, 2, 0, 0, 1],
        [0, 0, 1, 3, 0, 0, 1],
    ]


def test_a_table_of_words_alone(read):
    rows = "red,flat,e\nblue,round,p\nred,round,e\n" * 8
    assert len(read(rows).labels) == len(read("colour,cap,class\n" + rows).labels) == 24


def test_columns_by_name_and_position(read):
    text = "Id,Espèce,x,y\n7,a,1,2\n8,b,3,4\n"
    for options in [{"label_column": "espèce", "drop": "id"}, {"label_column": 1, "drop": [-4]}]:
        table = read(text, **options)
        assert (table.names, table.labels.tolist()) == (["x", "y"], ["a", "b"])
    assert read(text, label_column=None, drop=[0, 1]).labels is None


def test_spaces_within_the_values_of_a_ragged_file_with_tabs(read):
    table = read("1\tClass 1\n2\tClass 2\t\n3\tClass 1\n")
    assert table.labels.tolist() == ["Class 1", "Class 2", "Class 1"]


def test_plain_utf_8_passes_over_a_byte_order_mark(read):
    assert read('\ufeff"a","b"\n1,x\n', encoding="utf8").names == ["a"]


def test_a_single_column(read):
    assert read("shell length\n1.5\n2\n", label_column=None).features.tolist() == [[1.5], [2]]
    assert read("1,5\n2,5\n", label_column=None, decimal=",").features.tolist() == [[1.5], [2.5]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"label_column": 3}, ValueError, "no column 3"),
        ({"label_column": "sort"}, ValueError, "no column named 'sort' among 'width'"),
        ({"label_column": 1.0}, TypeError, "label_column"),
        ({"drop": ["kind"]}, ValueError, "both the label and dropped"),
        ({"header": 0}, TypeError, "header must be"),
        ({"separator": "::"}, ValueError, "separator"),
        ({"decimal": ";"}, ValueError, "decimal"),
        ({"encoding": "runes"}, ValueError, "'runes' is unknown"),
        ({"skip_rows": 9}, ValueError, "nothing below line 9"),
        ({"like": FEATURES}, TypeError, "like must be"),
    ],
)
def test_bad_options(read, options, error, message):
    with pytest.raises(error, match=message):
        read(CLEAN, **options)


def test_only_files_are_read(tmp_path):
    with pytest.raises(FileNotFoundError):
        fastnn.read_table(tmp_path / "absent.csv")
    for path in (tmp_path, os.devnull):
        with pytest.raises(ValueError, match="folder or a stream"):
            fastnn.read_table(path)


def test_the_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match=r"fastnn-exact\[tables\]"):
        read(CLEAN)


class TestLike:
    @pytest.fixture
    def training(self, read):
        text = "id,kind,sex,leg count\n1,01,F,4\n2,NA,M,2\n3,01,I,6\n"
        return read(text, label_column="kind", drop=["id"])

    @pytest.mark.parametrize(
        ("text", "labelled"),
        [
            ("Leg_Count;note;kind;sex\n8;new;01;M\n", True),
            ("leg count,sex\n8,M\n", False),
            ("sex,kind,leg count\nM,,8\n", False),
            ("9,01,M,8\n", True),
            ("01,M,8\n", True),
            ("9,M,8\n", False),
            ("M,8\n", False),
        ],
    )
    def test_columns_and_categories_are_the_training_table_s(self, read, training, text, labelled):
        test = read(text, like=training, label_column=-1 if labelled else None)
        assert test.names == ["sex=F", "sex=I", "sex=M", "leg count"]
        assert test.features.tolist() == [[0, 0, 1, 8]]
        assert test.labels.tolist() == ["01"] if labelled else test.labels is None

    def test_a_new_category_is_all_zeros_with_a_warning(self, read, training):
        with pytest.warns(UserWarning, match="line 3, has 'X'"):
            test = read("sex,leg count\nF,1\nX,2\n", like=training, label_column=None)
        assert test.features.tolist() == [[1, 0, 0, 1], [0, 0, 0, 2]]

    @pytest.mark.parametrize(
        ("text", "label", "message"),
        [
            ("sex,arms\nM,8\n", None, "named 'leg count'"),
            ("sex,sex,leg count\nM,F,8\n", None, "named 'sex'"),
            ("sex,leg count\nM,8\n", -1, "label_column=None"),
            ("sex,leg count\nM,many\n", None, "line 2, has 'many'"),
            ("M,8\n", -1, "label_column=None"),
            ("9,01,M,8\n", None, "label_column=-1"),
            ("1,9,01,M,8\n", -1, "has 5 columns"),
        ],
    )
    def test_other_columns_are_refused(self, read, training, text, label, message):
        with pytest.raises(ValueError, match=message):
            read(text, like=training, label_column=label)


def test_a_table_passed_whole_is_told_how_to_be_passed(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("x,label\n1,a\n2,b\n")
    with pytest.raises(ValueError, match=r"pass \(table.features, table.labels\)"):
        fastnn.nn_classify(fastnn.read_table(path), [[1]])
