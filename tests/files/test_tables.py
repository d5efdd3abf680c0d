"""read_table against the values that each file was written from."""

import bz2
import csv
import gzip
import io
import lzma
import os
import pickle
import re
import sys
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._tables import reader
from fastnn._tables.assembly import Rules
from fastnn._tables.roles import Label

pytest.importorskip("pandas")

CLEAN = "width,height,kind\n1.5,2,cat\n3,-4.25,dog\n5,6e2,cat\n7,8,dog\n"
FEATURES = [[1.5, 2], [3, -4.25], [5, 600], [7, 8]]
LABELS = ["cat", "dog", "cat", "dog"]


@pytest.fixture
def read(tmp_path):
    def read(content, suffix="", **options):
        path = tmp_path / f"données [1].CSV{suffix}"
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
    "bars": lambda text: text.replace(",", "|"),
    "title": lambda text: "Pets\n\n" + text,
    "padded title": lambda text: 'A 5" title,,\n' + text,
    "comments": lambda text: "# pets\n# in town\n" + text,
    "comment above spaces": lambda text: "# the pets in town\n" + text.replace(",", " "),
    "sep=": lambda text: "\ufeffsep=;\r\n" + text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": lambda text: text.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', text),
    "single quotes": lambda text: re.sub(r"([a-z]{3,})", r"'\1'", text),
    "spaces, then a tab": lambda text: re.sub(r",(\w+)\n", r'\t"\1"\n', text).replace(",", "  "),
    "minus sign": lambda text: text.replace("-", "\u2212"),
    "currency": lambda text: re.sub(r"(?m)^(\d)", r"$\1", text),
    "label spelt otherwise": lambda text: text.replace("8,dog", "8,dog."),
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
        ("Pets,in,town\n" + CLEAN, "line 2, has words", {"skip_rows": 1}),
        (CLEAN.replace("width", "2020"), "line 1, could be a header", {"header": True}),
        (CLEAN.replace("width,height,kind", "0,1,2"), "count up", {"header": True}),
        (CLEAN + "?,1,cat\n1,NA,dog\n1,2,\n", "line 6, .* 3 of the 7", {"drop_incomplete": True}),
        (CLEAN.replace(",", ":"), "one column of text", {"separator": ":"}),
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
        (CLEAN + "\n\nnine,1,cat\n", "line 8, has 'nine' in column 'width', .* among numbers"),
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
        ("a,b\n5%,x\n6%,y\n", "could mean 5 or 0.05"),
        ("a,b\n5.5 kg,x\n6.5 g,y\n", "not a plain number"),
        ("a;b\n1.5;x\n2.5;y\n3,5;y\n", "line 4, has '3,5' .* decimal mark is '.'"),
        ("a,b\n9007199254740993,x\n1,y\n", r"line 2, .* beyond 2\*\*53.* subtract an offset"),
        ("a,b\n1,1\n2,1\n" + "#DIV/0!,2\n" * 3, "line 4, has a missing value"),
        ("a,b\n1.5,1\n" + "unknown,2\n" * 5, "line 3, has a missing value"),
        ("1,2,1\n3,4,1\n5,6,2\n7,8,2\n16,20,6\n", "line 5, holds the sums.* totals or data"),
        ("a,b\n10,x\n20,y\n35,x\n41,y\n106,all\n", "line 6, holds the sums"),
        ("a,b,c\n1,2,x\n3,4,y\n5,6,x\n9,12,\n", "line 5, holds the sums"),
        ("18.0  8\tcar a\n15.0  6\tbig car b\n16.0  4\tvan\n", "several numbers.* separator"),
        ("a,b\n1,2,3\n4,5,6\n", "line 1, has 2 of the table's 3 values"),
        ("cat,,\ndog,1,2\ncat,3,4\n", "line 1, has a missing value"),
        ("a,b,c\n1,,x\n2,,y\n", r"has no values.*drop=\['b'\]"),
        ("a,b\n" + "".join(f"name{i},1\n" for i in range(30)), r"30 different.*drop=\['a'\]"),
        ("400,410,kind\n" + "1,2,a\n3,4,b\n" * 6, "'kind' occurs nowhere else"),
        ("red,round\nblue,flat\n", "header=True or header=False"),
        ("1 2 3\n4 5 6\n7 8\n", "line 3, has 2 values"),
        ("a,b,c\n1,NaN,x\n2,NaN,y\n", "'b' .* has no values"),
        ("a,b\n", "no rows of data"),
        ("", "is empty"),
        (b"\x01\x02\0\0", "not utf-8 text"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sex,y\nf,1\nm,2\nNA,1\n", "line 4, has 'NA' .* if it means a missing value"),
        ("sex,y\nf,1\nnull,2\nm,1\n", "line 3, has 'null' .* if it means a missing value"),
    ],
)
def test_a_category_that_may_mean_a_missing_value_draws_advice(read, content, message):
    with pytest.warns(fastnn.FastnnWarning, match=message) as caught:
        read(content)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "above",
    [
        "Exported,2024-05-01\nRows,4\n",
        "Pets, by size\n",
        "Report\n" + "Key: value\n" * 7,
        "Made,by,Ann\n\n",
        "Title,,\n,,\nBy,Ann,\n",
    ],
)
def test_export_details_above_a_header_are_passed_over(read, above):
    table = read(above + CLEAN)
    assert (table.names, table.features.tolist()) == (["width", "height"], FEATURES)
    with pytest.raises(ValueError, match=f"line {above.count(chr(10)) + 6}, has 'x'"):
        read(above + CLEAN + "x,1,cat\n")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,5;2,25;a\n", [[1.5, 2.25]]),
        ('a,kind\n"1,234.5",x\n7,y\n', [[1234.5], [7]]),
        ('a,b,kind\n"1,234",0.5,x\n"12,34,567",1,y\n', [[1234, 0.5], [1234567, 1]]),
        ("a;kind\n1.234,5;x\n1.200;y\n", [[1234.5], [1200]]),
        ("a;kind\n1.200;x\n0.500;y\n", [[1.2], [0.5]]),
        ("a;kind\n1\u00a0234,5 €;x\n-2 €;y\n", [[1234.5], [-2]]),
        ("a,kind\n1.200,x\n950,y\n", [[1.2], [950]]),
        ("a,kind\n10 kg,1\n12 kg,2\n9 kg,1\n", [[10], [12], [9]]),
        ("a;kind\n" + "1;x\n" * 300 + "2,5;y\n", [[1]] * 300 + [[2.5]]),
        (",a,kind\n2,5,x\n0,6,y\n", [[5], [6]]),
        ('18.0   8   307.0\t"car a"\n15.0   6   350.0\t"van"\n', [[18, 8, 307], [15, 6, 350]]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_has_one_reading_is_read(read, content, expected):
    assert read(content).features.tolist() == expected


@pytest.mark.parametrize("rows_above", [0, 300])
@pytest.mark.parametrize(
    ("separator", "cell", "point", "comma"),
    [(";", "1.200", 1.2, 1200), (";", "1,200", 1200, 1.2), (",", '"1,200"', 1200, 1.2)],
)
def test_two_readings_of_a_number_are_named(read, rows_above, separator, cell, point, comma):
    rows = [["a", "n", "b"], *[["5", "1", "x"]] * rows_above, [cell, "1", "x"], ["950", "2", "y"]]
    text = "".join(separator.join(row) + "\n" for row in rows)
    message = f"line {rows_above + 2}, .* {point} if .* {comma} if .*decimal='.' or decimal=','"
    with pytest.raises(ValueError, match=message):
        read(text)
    assert [read(text, decimal=mark).features[-2, 0] for mark in ".,"] == [point, comma]
    assert read(text, drop="a").names == ["n"]


def test_a_test_file_of_the_same_form_has_the_training_file_s_decimal_mark(read):
    test = "a;y\n1.200;x\n"
    assert read(test, like=read("a;y\n1,5;x\n")).features.tolist() == [[1200]]
    with pytest.raises(ValueError, match="decimal=','"):
        read(test, like=read("a,y\n1.5,x\n"))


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
        (["1.1", "1.10", "2"], ["1.1", "1.10", "2"]),
        (["1", "1.0", "2"], [1, 1, 2]),
        (["Yes", "yes.", "Yes"], ["Yes", "Yes", "Yes"]),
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
    table = read("M,1,2,x\nF,2,more,y\nI,3,more,x\nM,4,4,y\nF,5,more,x\n", header=False)
    assert table.names == [
        *("column 0=F", "column 0=I", "column 0=M", "column 1"),
        *("column 2=2", "column 2=4", "column 2=more"),
    ]
    assert table.features[:3].tolist() == [
        [0, 0, 1, 1, 1, 0, 0],
        [1, 0, 0, 2, 0, 0, 1],
        [0, 1, 0, 3, 0, 0, 1],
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


@given(st.sampled_from(",;\t "), st.integers(0, 2), st.integers(1, 3), st.integers(1, 3), st.data())
def test_rows_between_stray_quotes_do_not_vanish(tmp_path_factory, mark, column, first, span, data):
    rows = [
        ["size", "note", "kind"],
        *([str(row), "ab"[row % 2], "xy"[row % 2]] for row in range(9)),
    ]
    rows[first][column] = '"' + rows[first][column]
    rows[first + span][column] += '"'
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_text("".join(mark.join(row) + "\n" for row in rows))
    with pytest.raises(ValueError, match=f"line {first + 1}, .* spans .* line {first + span + 1}"):
        fastnn.read_table(path, drop=data.draw(st.sampled_from([[], [1]])))


def test_a_value_with_a_line_break_is_kept_and_lines_are_still_counted(read):
    text = 'x,"long\nnote",kind\n1,"two\nlines",a\n\n2,,b\n'
    assert read(text, drop=1).features.tolist() == [[1], [2]]
    with pytest.raises(ValueError, match="line 7, has"):
        read(text + "x,,b\n", drop=1)


def zipped(*members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members:
            archive.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:0.5 2:0.25\n-1 1:0.1 2:0.75\n", "libsvm.*load_svmlight_file"),
        ("# ranks\r\n2 qid:1 3:1 # a\r\n1 qid:1 17:1e-3 20:1\r\n" * 200, "libsvm"),
        ("@relation pets\n@attribute x numeric\n@data\n1\n", "ARFF.*loadarff"),
        ("% a note\n" * 900 + "\n@RELATION pets\n", "ARFF"),
        (b"%PDF-1.7\n%\xe2\xe3\n", "a PDF"),
        (zipped(("[Content_Types].xml", "")), "workbook.*read_excel"),
        (b"PAR1\x15\x04", "Parquet.*read_parquet"),
        (b"\x93NUMPY\x01\0", "numpy.load"),
        ('\ufeff[\n {"x": 1, "y": "a"},\n {"x": 2, "y": "b"}]', "JSON"),
        ('{"x": 1, "y": "a"}\n{"x": 2, "y": "b"}\n', "JSON"),
        ("<!DOCTYPE html>\n<html>", "HTML"),
        (gzip.compress(CLEAN.encode(), mtime=0), "compressed file.*name ending in .gz"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_other_formats_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_tables_that_resemble_other_formats_are_read(read):
    assert read("1 12:30\n2 9:45\n", header=False).labels.tolist() == ["12:30", "9:45"]
    assert read("[mm],[kind]\n1,a\n").names == ["[mm]"]
    assert read("@relation r\n@data\n1,a\n2,b\n", skip_rows=2).labels.tolist() == ["a", "b"]


COMPRESSORS = {
    ".gz": gzip.compress,
    ".BZ2": bz2.compress,
    ".xz": lzma.compress,
    ".zip": lambda data: zipped(("pets.csv", data)),
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files(read, suffix):
    packed = COMPRESSORS[suffix](("\ufeffPets\r\n" + CLEAN + "\n").encode())
    table = read(packed, suffix, skip_rows=1)
    assert (table.features.tolist(), table.labels.tolist()) == (FEATURES, LABELS)
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(packed[:-12], suffix, skip_rows=1)
    with pytest.raises(ValueError, match="line 6, is not utf-8"):
        read(COMPRESSORS[suffix](CLEAN.encode() + b"1,2,\xe9\n"), suffix)


@pytest.mark.parametrize("suffix", [*COMPRESSORS, ".tar"])
def test_plain_text_under_a_compressed_name_is_told_to_be_renamed(read, suffix):
    with pytest.raises(ValueError, match=r"cannot be unpacked.* rename it"):
        read(CLEAN, suffix)


@pytest.mark.parametrize(("suffix", "mode"), [(".tar", "w"), (".tar.gz", "w:gz")])
def test_a_tar_archive(read, tmp_path, suffix, mode):
    (tmp_path / "pets.csv").write_text(CLEAN)
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as archive:
        archive.add(tmp_path / "pets.csv", "pets.csv")
    assert read(content.getvalue(), suffix).features.tolist() == FEATURES


def test_an_archive_of_two_tables_is_refused(read):
    with pytest.raises(ValueError, match=r"cannot be unpacked .*a\.csv"):
        read(zipped(("a.csv", CLEAN), ("b.csv", CLEAN)), ".zip")


@pytest.mark.parametrize(("usual", "code"), [("10", "010"), ("0", "00"), ("12000", "12E3")])
def test_codes_that_equal_another_label_stay_apart(read, usual, code):
    table = read("x,y\n" + f"1,{usual}\n" * 300 + f"2,{code}\n")
    assert table.labels.tolist() == [usual] * 300 + [code]


def test_codes_stay_apart_beside_fractions(read):
    assert read("x,y\n1,010\n2,10\n3,1.5\n").labels.tolist() == ["010", "10", "1.5"]


def test_other_codes_are_numbers_whose_spelling_is_kept(read):
    table = read("x,y\n1,02134\n2,10001\n")
    assert (table.labels.tolist(), table._origin.spellings) == ([2134, 10001], {2134: "02134"})


def test_a_mostly_empty_column_is_named_with_what_each_choice_keeps(read):
    text = "age,cabin,y\n" + "1,,a\n" * 7 + ",5,b\n" + "2,6,b\n" * 2
    advice = (
        r"'cabin' lacks 7.*drop=\['cabin'\], which keeps 9 .*=True, which keeps 2.*nan_euclidean"
    )
    with pytest.raises(ValueError, match=advice):
        read(text)
    assert len(read(text, drop="cabin", drop_incomplete=True).labels) == 9


@pytest.mark.parametrize("row", [0, 250])
@pytest.mark.parametrize(
    ("gap", "width"), [*((gap, 2) for gap in ("", "?", "NA", "nan ", "nUll", "-")), ("NA", 1001)]
)
def test_gaps_are_kept_or_left_out_and_never_vanish(read, gap, row, width):
    expected = np.arange(260.0 * width).reshape(260, width) % 7
    cells = expected.astype(int).astype(str).tolist()
    cells[row][0] = gap
    cells[row + 1] = [gap or "?"] * width
    expected[row, 0] = expected[row + 1] = np.nan
    text = "".join(",".join(line) + "\n" for line in cells) + "\n"
    options = {"label_column": None, "header": False}
    np.testing.assert_array_equal(read(text, keep_incomplete=True, **options).features, expected)
    assert len(read(text, drop_incomplete=True, **options).features) == 258
    with pytest.raises(ValueError, match=f"line {row + 1}, has a missing value"):
        read(text, **options)


def test_keeping_gaps_keeps_neither_short_rows_nor_missing_labels(read):
    with pytest.raises(ValueError, match="line 3, has 2 values"):
        read("y,a,b\nx,1,2\nx,3\nz,4,5\n", label_column=0, keep_incomplete=True)
    text = "a,c,y\n1,,x\n,red,z\n3,red,\n"
    with pytest.raises(ValueError, match=r"line 4, has a missing value in column 'y'(?!.*nan_euc)"):
        read(text, keep_incomplete=True)
    table = read(text, keep_incomplete=True, drop_incomplete=True)
    np.testing.assert_array_equal(table.features, [[1, np.nan], [np.nan, 1]])
    test = read("a,c\n2,\n", like=table, label_column=None, keep_incomplete=True)
    np.testing.assert_array_equal(test.features, [[2, np.nan]])


def test_one_long_label_does_not_pad_the_others(read):
    text = "x,y\n1," + "a" * 2000 + "\n" + "2,b\n" * 9999
    tracemalloc.start()
    labels = read(text).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels[:2].tolist() == ["a" * 2000, "b"]
    assert peak < 20e6  # padded, they take 80 MB


class TestCarriedColumns:
    @pytest.fixture
    def carrying(self, tmp_path):
        def carrying(text, column, like=None, label=-1, drop=(), **options):
            (tmp_path / "t.csv").write_text(text)
            source = reader.as_source(tmp_path / "t.csv", None, ".", "utf-8", 0)
            return reader.read(
                source,
                Rules(drop_incomplete=True),
                label,
                drop,
                (),
                like,
                carry={"id": column},
                **options,
            )

        return carrying

    def test_they_are_as_typed_for_every_row_and_are_no_features(self, carrying):
        table = carrying("id,x,y\n007,1,a\n1.50,?,b\n\n,3,a\nNA,4,b\n", "id")
        assert table._origin.carried["id"].tolist() == ["007", "1.50", "", "NA"]
        assert table.features.tolist() == [[1], [3], [4]]

    def test_an_optional_one_may_be_absent(self, carrying):
        assert carrying(CLEAN, "id", optional_carry={"id"}).features.tolist() == FEATURES

    @pytest.mark.parametrize(
        ("text", "column", "typed"),
        [("name,height,width\n07,2,1\n", "name", "07"), ("1,02\n", 1, "02"), ("7,1,2,a\n", 0, "7")],
    )
    def test_in_a_test_file_they_are_extra_or_a_feature(self, read, carrying, text, column, typed):
        test = carrying(text, column, read(CLEAN), Label.IF_PRESENT)
        assert (test.features.tolist(), test._origin.carried["id"].tolist()) == ([[1, 2]], [typed])

    def test_one_that_could_be_either_is_refused(self, read, carrying):
        with pytest.raises(ValueError, match="label_column=None"):
            carrying("7,1,2\n", 0, read(CLEAN), Label.IF_PRESENT)
        assert carrying("7,1,2\n", 0, read(CLEAN), None).features.tolist() == [[1, 2]]
