"""The encoder gives files, frames, arrays and lists the same features."""

import datetime
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._inputs.encoding import Encoding, fit_encoding

NAN = float("nan")
EPOCH = datetime.date(1970, 1, 1)
LIBRARIES = ["pandas", "polars", "pyarrow"]


def as_frame(library, **columns):
    module = pytest.importorskip(library)
    return module.table(columns) if library == "pyarrow" else module.DataFrame(columns)


@pytest.fixture(params=["file", "list", "text array", *LIBRARIES], scope="module")
def encode(request, tmp_path_factory):
    """From the cells of one column, as text, to its features."""

    def encode(cells):
        if request.param == "file":
            pytest.importorskip("pandas")
            path = tmp_path_factory.mktemp("table") / "t.csv"
            path.write_text("c,y\n" + "".join(f'"{cell}",a\n' for cell in cells), encoding="utf-8")
            return fastnn.read_table(path, header=True).features.tolist()
        if request.param in LIBRARIES:
            return fit_encoding(as_frame(request.param, c=cells), "X")[0].tolist()
        rows = [[cell] for cell in cells]
        return fit_encoding(rows if request.param == "list" else np.array(rows), "X")[0].tolist()

    return encode


@given(
    st.lists(st.dates(datetime.date(1990, 1, 1), datetime.date(2040, 1, 1)), max_size=5),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%A, %B %d, %Y"]
    ),
)
def test_text_dates_are_days(encode, dates, form):
    dates = [*dates, datetime.date(2024, 3, 31)]
    assert encode([date.strftime(form) for date in dates]) == [[(d - EPOCH).days] for d in dates]


def test_booleans_and_wide_digits_are_numbers(encode):
    assert encode(["TRUE", "False", "true"]) == [[1], [0], [1]]
    assert encode(["\uff11\uff0e\uff15", "2"]) == [[1.5], [2]]


def test_short_years(encode):
    assert encode(["31.12.99", "02.01.00"]) == [[10956], [10958]]


def test_times_and_zones(encode):
    cells = ["1970-01-02T12:00Z", "1970-01-02 6:00 PM", "1970-01-02 00:30:00.0-05:30"]
    assert encode(cells) == [[1.5], [1.75], [1.25]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "'01/02/2024' .* whether the day or the month comes first"),
        (["24-03-31", "24-04-02"], "whether the day or the year comes first"),
        (["13/01/68", "13/01/69"], "century is ambiguous"),
        ([f"2024-02-{day}" for day in range(21, 31)], "'2024-02-30' .* not a date"),
        (["1,200", "950"], "1200 if the decimal mark is a point, and 1.2 if"),
        (["1700000000000000100", "1"], "subtract an offset"),
    ],
)
def test_what_cannot_be_read_one_way_is_refused(encode, cells, message):
    with pytest.raises(ValueError, match=message):
        encode(cells)


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["Manual", "manual", "Manual.", "\uff2danual", "auto"], [0, 0, 0, 0, 1]),
        (["m", "M", "M.", "\uff2d"], [0, 1, 1, 1]),
        (["AA", "Aa", "aa"], [0, 1, 2]),
        (["MW", "mW", "Mw"], [0, 1, 0]),
        (["0", "1", "2"] * 8 + ["3+"] * 2, [0, 1, 2] * 8 + [3, 3]),
        (["1", "2"] * 20 + ["3 or more"], [0, 1] * 20 + [2]),
        (["1.2.10", "1.2.11"], [0, 1]),
    ],
)
def test_which_cells_are_one_category(encode, cells, classes):
    features, expected = np.array(encode(cells)), np.array(classes)
    assert features.shape[1] == expected.max() + 1
    np.testing.assert_array_equal(features @ features.T, expected[:, None] == expected)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("cell", "days"),
    [
        (datetime.date(1970, 1, 11), 10),
        (datetime.datetime(1970, 1, 11, 6), 10.25),
        (datetime.datetime(1970, 1, 11, 6, tzinfo=datetime.UTC), 10.25),
        (datetime.timedelta(3, hours=12), 3.5),
        (datetime.time(18), 0.75),
    ],
    ids=repr,
)
def test_typed_dates_are_days(library, cell, days):
    features, _ = fit_encoding(as_frame(library, when=[cell, None]), "X", allow_nan=True)
    np.testing.assert_array_equal(features, [[days], [NAN]])


def test_queries_are_read_in_the_training_rows_order_of_day_and_month(backend):
    training = [["13/01/2024", 1.0], ["01/02/2024", 2.0], ["02/01/2024", 3.0]]
    queries = [["01/02/2024"], [datetime.date(2024, 1, 3)]]
    assert [fastnn.nn_regress(training, [query])[0] for query in queries] == [2, 3]
    with pytest.raises(ValueError, match="numbers where the training rows have dates"):
        fastnn.nn_regress(training, [[45000]])


@pytest.mark.parametrize("library", LIBRARIES)
def test_ordered_categories_are_ranks(library):
    pandas, module = pytest.importorskip("pandas"), pytest.importorskip(library)
    order, cells = ["low", "high", "unused", "top"], ["top", "low", "high"]
    table = pandas.DataFrame({"c": pandas.Categorical(cells, order, ordered=True)})
    if library == "polars":
        table = module.DataFrame({"c": module.Series(cells, dtype=module.Enum(order))})
    elif library == "pyarrow":
        table = module.table(table)
    features, encoding = fit_encoding(table, "X")
    assert features.tolist() == [[3], [0], [1]]
    assert encoding.transform([["High"]], "test").tolist() == [[1]]
    with pytest.raises(ValueError, match=r"'middle' .* no rank"):
        encoding.transform([["middle"]], "test")


def test_a_file_s_columns_can_be_declared_categorical(tmp_path):
    pytest.importorskip("pandas")
    (tmp_path / "a").write_text("zip,y\n02134,a\n10001,b\n")
    (tmp_path / "b").write_text("zip,y\n10001,b\n2134,a\n")
    table = fastnn.read_table(tmp_path / "a", categorical="zip")
    assert (table.names, table.features.tolist()) == (["zip=02134", "zip=10001"], [[1, 0], [0, 1]])
    assert fastnn.read_table(tmp_path / "b", like=table).features.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("form", ["list", *LIBRARIES])
def test_a_category_counts_once_under_hamming(backend, form):
    training = [["blue", 5, 5, "first"], ["red", 1, 1, "second"]]
    if form != "list":
        training = as_frame(
            form, **dict(zip("cuvy", map(list, zip(*training, strict=True)), strict=True))
        )
    assert fastnn.nn_classify(training, [["blue", 1, 1]], metric="hamming").tolist() == ["second"]


@pytest.fixture
def messy(rng):
    towns = [f"town {row % 10}" for row in range(90)] + [f"hamlet {row}" for row in range(10)]
    return {
        "row": rng.permutation(120)[:100].tolist(),
        "name": [f"user{row}" for row in range(100)],
        "note": [f"seen on day {row} again" for row in range(100)],
        "size": [None, *rng.normal(size=99).tolist()],
        "town": towns,
        "sex": ["f", "m", None, "f"] * 25,
        "zip": [10001, 2134] * 50,
        "day": [None] + ["2024-01-01"] * 99,
    }


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_lenient_mode_takes_a_table_as_it_comes(library, messy):
    table = as_frame(library, **messy)
    features, encoding = fit_encoding(table, "X", lenient=True, categorical=["zip"])
    assert encoding.left_out == {"row": "row counter", "name": "identifier", "note": "free text"}
    assert encoding.sources.tolist() == [3] + [4] * 11 + [5] * 3 + [6] * 2 + [7]
    assert encoding.kinds == ["number"] + ["one-hot"] * 16 + ["date"]
    columns = dict(zip(encoding.names, features.T, strict=True))
    assert (columns["town=(other)"].sum(), columns["sex=(missing)"].sum()) == (10, 25)
    assert np.isnan(features).sum() == 2

    loaded = Encoding.from_json(json.loads(json.dumps(encoding.to_json())))
    assert loaded == encoding
    np.testing.assert_array_equal(loaded.transform(table, "X"), features)
    new = as_frame(library, y=[1], day=[None], zip=[None], sex=["x"], town=["city"], size=[2.0])
    found = dict(zip(encoding.names, loaded.transform(new, "X")[0], strict=True))
    assert {name for name in found if found[name]} == {"size", "town=(other)", "day"}


def test_a_counter_is_kept_if_there_is_nothing_else():
    rows = np.arange(50)[:, None]
    np.testing.assert_array_equal(fit_encoding(rows, "X", lenient=True)[0], rows)


@pytest.mark.parametrize(
    "damage", [{"categories": "ab"}, {"categories": []}, {"ordered": 1}, {"new": 0}, {"decimal": 3}]
)
def test_a_damaged_encoding_is_refused(damage):
    stored = fit_encoding([["a", 1]], "X")[1].to_json()
    stored["fields"][0] |= damage
    for damaged in (stored, None, {}, stored | {"fields": []}, stored | {"fields": [3]}):
        with pytest.raises(ValueError, match="damaged"):
            Encoding.from_json(damaged)
