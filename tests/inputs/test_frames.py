"""The frames of pandas, polars and pyarrow get the same answers and the same messages."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._inputs.encoding import fit_encoding

NAN = float("nan")


@pytest.fixture(params=["pandas", "polars", "pyarrow"], scope="module")
def frame(request):
    library = pytest.importorskip(request.param)

    def frame(categorical=(), **columns):
        made = library.table(columns) if request.param == "pyarrow" else library.DataFrame(columns)
        for name in categorical:
            if request.param == "pandas":
                made[name] = made[name].astype("category")
            elif request.param == "polars":
                made = made.with_columns(made[name].cast(str).cast(library.Categorical))
            else:
                place = made.column_names.index(name)
                made = made.set_column(place, name, made[name].dictionary_encode())
        return made

    return frame


@pytest.mark.parametrize(
    "cell",
    [
        datetime.date(2020, 1, 1),
        datetime.datetime(2020, 1, 1),
        datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC),
        datetime.timedelta(3),
        datetime.time(12),
        [1, 2],
        {"a": 1},
    ],
    ids=repr,
)
def test_what_is_no_number_is_refused_by_its_column(frame, cell):
    table = frame(x=[1.0, 2.0], when=[cell, cell])
    for call in (fastnn.Index, lambda rows: fastnn.search([[0, 0]], rows)):
        with pytest.raises(ValueError, match="column 'when'"):
            call(table)
    if isinstance(cell, list | dict):
        with pytest.raises(ValueError, match="column 'when'"):
            fit_encoding(table, "X")


@pytest.mark.parametrize("other", [[0.5, 1.5], [1, 2], [True, False]])
def test_rounded_integers_are_refused(frame, other):
    with pytest.raises(ValueError, match=r"column 'n'.* subtract an offset"):
        fastnn.Index(frame(x=other, n=[2**53 + 1, 0]))


def test_mixed_numbers_keep_their_values(backend, frame):
    table = frame(
        a=[2**24 + 1], b=np.float32([0.5]), c=[True], d=[decimal.Decimal("1.25")], e=["7"]
    )
    assert fastnn.search(table, [2**24 + 1, 0.5, 1, 1.25, 7]).distances.tolist() == [[0]]


@pytest.mark.parametrize("codes", [[10001, 2134], ["10001", "02134"]])
def test_declared_categories_are_never_measured(frame, codes):
    table = frame(["zip"], x=[0.0, 0.0], zip=codes)
    with pytest.raises(ValueError, match=r"column 'zip' .* is categorical"):
        fastnn.search(table, [0, 2130])
    assert sorted(fit_encoding(table, "X")[0].tolist()) == [[0, 0, 1], [0, 1, 0]]


def test_a_search_refuses_text(frame):
    with pytest.raises(ValueError, match="'red' at row 1, column 'colour'"):
        fastnn.Index(frame(x=[1, 2], colour=["1", "red"]))


def test_lazy_frames_name_their_conversion():
    columns = {"x": [0.0, 9.0], "y": [1, 2]}
    lazy = pytest.importorskip("polars").LazyFrame(columns)
    batches = pytest.importorskip("pyarrow").table(columns).to_reader()
    for table, method in [(lazy, "collect"), (batches, "read_all")]:
        for call in (fastnn.Index, lambda rows: fastnn.nn_classify(rows, [[0]])):
            with pytest.raises(ValueError, match=rf"{method}\(\)"):
                call(table)


def test_a_dask_frame_is_searched_or_names_its_conversion():
    pandas, dask = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    table = dask.from_pandas(pandas.DataFrame({"x": [0.0, 9.0], "y": [1, 2]}), npartitions=2)
    assert fastnn.search(table, table[["y", "x"]]).indices.tolist() == [[0], [1]]
    for training in (table, (table[["x"]], table["y"])):
        with pytest.raises(ValueError, match=r"compute\(\)"):
            fastnn.nn_classify(training, [[0]])


WORDS = st.sampled_from(["red", "é", "blue sky", None])


@given(st.lists(st.tuples(st.none() | st.integers(-9, 9), WORDS), max_size=12), st.booleans())
def test_text_is_one_hot_and_gaps_are_nan(frame, rows, is_categorical):
    rows = [(1, "red"), *rows]
    numbers, words = map(list, zip(*rows, strict=True))
    table = frame(["word"] * is_categorical, word=words, n=numbers)
    seen = sorted(set(words) - {None})
    expected = [
        [*(NAN if word is None else word == each for each in seen), NAN if n is None else n]
        for n, word in rows
    ]
    features, encoding = fit_encoding(table, "X", allow_nan=True)
    np.testing.assert_array_equal(features, expected)
    for test in (table, [row[::-1] for row in rows]):
        np.testing.assert_array_equal(encoding.transform(test, "test", allow_nan=True), expected)


def test_a_frame_is_encoded_as_its_file_is(frame, tmp_path):
    pytest.importorskip("pandas")
    columns = {"sex": ["m", " f", "m"], "age": ["3", "?", "5"], "town": ["b", "a", "?"]}
    path = tmp_path / "t.csv"
    path.write_text("\n".join(map(",".join, [columns, *zip(*columns.values(), strict=True)])))
    table = fastnn.read_table(path, label_column=None, keep_incomplete=True)
    features, encoding = fit_encoding(frame(**columns), "X", allow_nan=True)
    np.testing.assert_array_equal(features, table.features)
    assert encoding.names == table.names


def test_an_unseen_category_is_all_zeros_with_a_warning(frame):
    _, encoding = fit_encoding(frame(sex=["f", "m"], age=[1, 2]), "X")
    with pytest.warns(UserWarning, match="test, row 0, has 'x' in column 'sex', which the train"):
        assert encoding.transform(["x", 3], "test").tolist() == [[0, 0, 3]]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"name {row}" for row in range(30)], "'c' of X has 30 different texts in 30 rows"),
        (["a", None], "row 1, has a missing value .* 'c'.*nan_euclidean"),
        (["1", "2", "thre"], "row 2, has 'thre' in column 'c', .* among numbers"),
    ],
)
def test_faulty_columns_are_named(frame, column, message):
    with pytest.raises(ValueError, match=message):
        fit_encoding(frame(c=column), "X")


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ([["f", 1, "yes"]], "still has the label column"),
        ([["f", 1], ["m"]], "rows of 2 values"),
        ([["f", "old"]], "'old' in column 'age'"),
    ],
)
def test_faulty_test_rows_are_named(frame, test, message):
    _, encoding = fit_encoding(frame(sex=["f", "m"], age=[1, 2]), "X")
    with pytest.raises(ValueError, match=message):
        encoding.transform(test, "test")


def test_one_long_label_does_not_pad_the_others(frame):
    labels = ["x" * 2000] + ["a"] * 9999
    for given_labels in (labels, frame(y=labels)["y"]):
        tracemalloc.start()
        answer = fastnn.nn_classify((np.arange(10_000.0)[:, None], given_labels), [[0], [1]])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert answer.tolist() == labels[:2]
        assert peak < 20e6  # padded, they take 80 MB


def test_rows_past_the_widest_are_refused_unread():
    wide = np.broadcast_to(np.int16(1), (10**6, 44_900_001))
    for call in (fastnn.Index, lambda rows: fastnn.search([[0]], rows[0])):
        with pytest.raises(ValueError, match="44,900,001 features, and the limit is 44,900,000"):
            call(wide)


def test_a_missing_categorical_label_is_refused(frame):
    with pytest.raises(ValueError, match=r"missing .* at row 1"):
        fastnn.nn_classify(frame(["y"], x=[0, 1], y=["a", None]), [[0]])


def vector_columns(rows):
    pandas, polars, pyarrow = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])
    fixed = pyarrow.array(rows, pyarrow.list_(pyarrow.float32(), 2))
    return [
        pandas.Series(rows, index=range(5, 5 + len(rows))),
        pandas.Series([row and np.array(row) for row in rows]),
        pandas.Series(rows).to_numpy(),
        pandas.Series(fixed, dtype=pandas.ArrowDtype(fixed.type)),
        pandas.DataFrame({"embedding": rows}),
        polars.Series(rows),
        polars.Series(rows, dtype=polars.Array(polars.Float64, 2)),
        fixed,
        pyarrow.chunked_array([rows[:1], rows[1:]]),
    ]


def test_a_column_of_vectors_is_rows(backend):
    rows = [[0.0, 0.0], [3.0, 4.0], [9.0, 9.0]]
    for column in vector_columns(rows):
        assert fastnn.search(column, [[3, 0]], 2).distances.tolist() == [[3, 4]]
        assert fastnn.Index(rows).search(column).indices.tolist() == [[0], [1], [2]]
        assert fastnn.nn_classify((column, list("abc")), column).tolist() == list("abc")
        assert fastnn.tune_k(column, [0, 0, 1], [1], cv="loo").mean == pytest.approx([2 / 3])


def test_a_missing_vector_is_refused():
    for column in vector_columns([[0.0, 0.0], None, [1.0, 1.0]]):
        with pytest.raises(ValueError, match="at row 1"):
            fastnn.Index(column)
