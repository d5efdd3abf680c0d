"""Inputs that have tripped other nearest-neighbour tools.

Each is also widened with zero columns and buried among far rows, to vary the planner's choice.
Those that turn on arithmetic are also put to each compiled engine by name.
"""

import itertools
import math
import sys
from typing import NamedTuple

import numpy as np
import oracle
import pytest

import fastnn
from fastnn._backends.registry import current_backend

FAR_ROWS = 2500


class Form(NamedTuple):
    width: int
    buried: bool

    def queries(self, values, dtype=None):
        """A flat list stands for a column."""
        table = np.array(values, dtype=dtype).reshape(len(values), -1)
        return np.pad(table, [(0, 0), (0, max(0, self.width - table.shape[1]))])

    def rows(self, values, far, dtype=None):
        """The rows, from `first` on, among others whose features lie between `far` and twice it."""
        table = self.queries(values, dtype)
        if not self.buried:
            return table
        others = np.random.default_rng(1).uniform(far, 2 * far, (FAR_ROWS, table.shape[1]))
        return np.insert(others.astype(table.dtype), self.first, table, axis=0)

    def labels(self, values):
        """Labels for `rows`; the far rows have the first."""
        if not self.buried:
            return values
        return [values[0]] * self.first + values + [values[0]] * (FAR_ROWS - self.first)

    @property
    def first(self):
        return 1301 if self.buried else 0


@pytest.fixture(
    params=itertools.starmap(Form, itertools.product([1, 16, 128], [False, True])),
    ids=lambda form: f"{form.width}-{'buried' if form.buried else 'alone'}",
)
def form(request, backend):
    return request.param


@pytest.fixture(params=["auto", "brute", "kd_tree"])
def algorithm(request):
    return request.param


@pytest.fixture
def find(form, algorithm):
    """A search that gives lists, and numbers the rows as if they were not buried."""

    def find(rows, queries, k=1, **options):
        found = fastnn.search(rows, queries, k, algorithm=algorithm, **options)
        return (found.indices - form.first).tolist(), found.distances.tolist()

    return find


ENGINES = ["exact", "tree", "int8", "int16", "float32", "int8 cells", "int16 cells", "head cells"]
NUMERIC_CASES = {  # rows, where the far rows start, queries, k
    "cancellation": (1.7e9 + np.array([0, 3, 7, 12]), 2e9, [1.7e9 + 8], 2),
    "float32": (np.float32([30000, 30003, 30007]), 4e4, np.float32([30006]), 1),
    "large squares": (np.array([3, 1, 2]) * 2.0**490, 10 * 2.0**490, [0], 1),
    "small squares": (np.array([3, 1, 2]) * 2.0**-490, 10 * 2.0**-490, [0], 1),
    "ties": (np.array([1.0, -1] * 20), 10, [0], 3),
    "copies": (np.array([4.0, 4, 4, 9]), 1000, [4], 2),
    "unsigned": (np.uint8([26, 13]), 100, np.uint8([10]), 1),
}


@pytest.fixture(params=ENGINES)
def answered(request, backend, monkeypatch):
    """Puts one engine first, and lists the queries that it answers. Others get those it leaves."""
    if backend == "numpy" or request.param not in current_backend().engines:
        pytest.skip("this backend has no such engine")
    from fastnn._backends.native import dense, planner

    queries, cheapest = [], planner.Planner._cheapest

    def first_choice(self, engines, job, pending, work):
        forced = [engine for engine in engines if engine.name == request.param]
        if not forced:
            return cheapest(self, engines, job, pending, work)
        engine, answer = forced[0], forced[0].answer

        def watched(job, chosen, *rest):
            left = answer(job, chosen, *rest)
            queries.extend(np.setdiff1d(chosen, left).tolist())
            return left

        engine.answer = watched
        engine.estimate(job, pending, work, math.inf)
        return planner._Choice(engine, math.inf, work)

    monkeypatch.setattr(dense, "MAX_SMALL_PRODUCT", 0)
    monkeypatch.setattr(planner.Planner, "_cheapest", first_choice)
    return queries


@pytest.mark.parametrize("case", NUMERIC_CASES)
def test_each_engine(answered, case):
    values, far, query, k = NUMERIC_CASES[case]
    form = Form(128, buried=True)
    rows, queries = form.rows(values, far), form.queries(np.repeat(query, 20))
    oracle.assert_same(fastnn.search(rows, queries, k), oracle.search(rows, queries, k))
    assert sorted(answered) == list(range(20))


@pytest.mark.parametrize("copies", [1, 20])
def test_cancellation(form, find, copies):
    rows = form.rows(1.7e9 + np.array([0, 3, 7, 12]), far=2e9)
    queries = form.queries([1.7e9 + 8] * copies)
    assert find(rows, queries, 2) == ([[2, 3]] * copies, [[1, 4]] * copies)


@pytest.mark.parametrize("copies", [1, 1000])
def test_float32_in_any_batch_size(form, find, copies):
    rows = form.rows([30000, 30003, 30007], far=4e4, dtype=np.float32)
    queries = form.queries([30006] * copies, np.float32)
    assert find(rows, queries) == ([[2]] * copies, [[1]] * copies)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_exact_match(form, find, rng, metric):
    points = rng.normal(size=(50, 20))
    found = find(form.rows(points, far=50), form.queries(points), metric=metric)
    assert found == ([[row] for row in range(50)], [[0]] * 50)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_squares_out_of_range_are_refused(form, find, unit):
    with pytest.raises(ValueError, match="rescale the features"):
        find(form.rows([3 * unit, unit, 2 * unit], far=10 * unit), form.queries([0]))


@pytest.mark.parametrize("unit", [2.0**490, 2.0**-490])
def test_squares_just_in_range(form, find, unit):
    rows = form.rows([3 * unit, unit, 2 * unit], far=10 * unit)
    assert find(rows, form.queries([0] * 8)) == ([[1]] * 8, [[unit]] * 8)


@pytest.mark.parametrize("unit", [1, 1e-4])
def test_large_p(form, find, unit):
    rows = form.rows([30 * unit, 10 * unit, 20 * unit], far=100 * unit)
    indices, distances = find(rows, form.queries([0]), metric="minkowski", p=400)
    assert indices == [[1]]
    assert distances[0][0] == pytest.approx(10 * unit, rel=1e-14)


@pytest.mark.parametrize("copies", [1, 20])
def test_distance_ties(form, find, copies):
    indices, _ = find(form.rows([1, -1] * 40, far=10), form.queries([0] * copies), 3)
    assert indices == [[0, 1, 2]] * copies


def test_many_ties(form, find, rng):
    bits = rng.integers(0, 2, (1500, 16))
    distances, indices = oracle.search(bits, bits[:40], 5)
    for threads in (1, 2, 3):
        found = find(form.rows(bits, far=10), form.queries(bits[:40]), 5, threads=threads)
        assert found == (indices.tolist(), distances.tolist())


def test_self_exclusion(form, find):
    indices, _ = find(form.rows([4, 4, 4, 9], far=1000), None)
    assert indices[form.first : form.first + 4] == [[1], [0], [0], [0]]


@pytest.mark.parametrize("width", [1, 16, 128])
def test_repeated_values(backend, algorithm, rng, width):
    rows = np.zeros((300_000, width), dtype=np.uint8)
    rows[:, 0] = rng.integers(1, 3, len(rows))
    rows[:5, 0] = 2
    found = fastnn.search(rows, [1.2] + [0] * (width - 1), algorithm=algorithm)
    assert found.indices.tolist() == [[rows[:, 0].argmin()]]


def test_zero_distance_takes_all_the_weight(form):
    training = form.rows([2, 2, 5], far=100), form.labels([10, 20, 90])
    assert fastnn.nn_regress(training, form.queries([2]), 3, weights="distance").tolist() == [15]


def test_empty_radius(form, algorithm):
    index = fastnn.Index(form.rows([0, 1], far=100), algorithm=algorithm)
    (found,) = index.within(form.queries([50]), 1)
    assert found.distances.shape == found.indices.shape == (0,)


@pytest.mark.parametrize("copies", [1, 20])
def test_unsigned_input(form, find, copies):
    rows, queries = form.rows([26, 13], 100, np.uint8), form.queries([10] * copies, np.uint8)
    assert find(rows, queries) == ([[1]] * copies, [[3]] * copies)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_not_finite(form, find, dtype, value, word):
    clean, last = form.rows([0, 1, 2], 10, dtype), form.width - 1
    spoilt = clean.copy()
    spoilt[form.first + 1 :, last] = value
    place = f"at row {form.first + 1}, column {last}"
    with pytest.raises(ValueError, match=f"data has {word} {place}"):
        find(spoilt, clean)
    with pytest.raises(ValueError, match=f"queries has {word} {place}"):
        find(clean, spoilt)


@pytest.mark.parametrize("predict", [fastnn.nn_classify, fastnn.nn_regress])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_label_not_finite(form, predict, value):
    training = np.column_stack([form.rows([0, 1, 2], far=10), form.labels([0, 1, value])])
    with pytest.raises(ValueError, match=f"label {value} at row {form.first + 2}"):
        predict(training, form.queries([0]))


def test_k_too_large(form, find):
    rows = form.rows([0, 1, 2], far=10)
    with pytest.raises(ValueError, match=f"the largest k that works is {len(rows)}$"):
        find(rows, form.queries([0]), len(rows) + 1)


def test_k_too_large_for_the_folds(backend):
    data = np.column_stack([np.arange(6), [0, 1] * 3])
    with pytest.raises(ValueError, match="the largest k that works is 4"):
        fastnn.n_validator(data, 3, fastnn.nn_classify, 5)
    with pytest.raises(ValueError, match="the largest k that works is 4"):
        fastnn.tune_k(data[:, :1], data[:, 1], [1, 5], cv=3)


def mapped(table, path):
    np.save(path, table)
    return np.load(path, mmap_mode="r")


def unaligned(table):
    return np.frombuffer(b"\0" + table.tobytes(), table.dtype, offset=1).reshape(table.shape)


def test_layout(form, find, rng, tmp_path):
    rows = form.rows(rng.integers(0, 2, (60, min(form.width, 5))), far=10).astype(np.float64)
    queries = rows[form.first :][:6]
    layouts = {
        "Fortran order": np.asfortranarray,
        "strided rows": lambda table: table.repeat(2, axis=0)[::2],
        "strided columns": lambda table: table.repeat(2, axis=1)[:, ::2],
        "reversed rows": lambda table: table[::-1].copy()[::-1],
        "reversed columns": lambda table: table[:, ::-1].copy()[:, ::-1],
        "leading columns": lambda table: np.pad(table, [(0, 0), (0, 1)], "edge")[:, :-1],
        "read-only memory map": lambda table: mapped(table, tmp_path / f"{len(table)}.npy"),
        "byte-swapped": lambda table: table.astype(table.dtype.newbyteorder()),
        "unaligned": unaligned,
        "bool": lambda table: table.astype(bool),
        "float16": lambda table: table.astype(np.float16),
    }
    plain = oracle.search(rows, queries, 4)
    for name, convert in layouts.items():
        distances, indices = oracle.search(rows > 0, queries, 4) if name == "bool" else plain
        expected = (indices - form.first).tolist(), distances.tolist()
        assert find(convert(rows), convert(queries), 4) == expected, name


def test_broadcast_rows(form, find):
    rows = np.broadcast_to(form.queries([3.0]), (form.first + 70, form.width))
    queries = np.broadcast_to(form.queries([1.0]), (9, form.width))
    assert find(rows, queries, 2) == ([[-form.first, 1 - form.first]] * 9, [[2, 2]] * 9)


def test_column_order(form, find):
    pd = pytest.importorskip("pandas")
    rows = pd.DataFrame(form.rows([[0, 9], [9, 0]], far=100)).add_prefix("c")
    queries = pd.DataFrame(form.queries([[0, 8]])).add_prefix("c")
    assert find(rows, queries.iloc[:, ::-1]) == ([[0]], [[1]])
    with pytest.raises(ValueError, match="pass the same columns"):
        find(rows, queries.rename(columns={"c0": "other"}))


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("pair", [["cat", "dog"], [10, 20], [7, 7], [True, False]])
def test_labels_come_back_as_given(form, k, pair):
    training = form.rows([0, 1, 8, 9], far=100), form.labels(pair[:1] * 2 + pair[1:] * 2)
    predicted = fastnn.nn_classify(training, form.queries([0, 9]), k).tolist()
    assert [(type(label), label) for label in predicted] == [(type(label), label) for label in pair]


def test_categorical_labels(form):
    pd = pytest.importorskip("pandas")
    training = pd.DataFrame(form.rows([0, 9], far=100))
    training["kind"] = pd.Categorical(form.labels(["low", "high"]), ["unused", "low", "high"])
    assert fastnn.nn_classify(training, form.queries([8, 1])).tolist() == ["high", "low"]


@pytest.mark.parametrize("predict", [fastnn.nn_classify, fastnn.nn_regress, fastnn.NNclassifier])
def test_label_left_in(form, predict):
    training = np.column_stack([form.rows([0, 9], far=100), form.labels([0, 1])])
    with pytest.raises(ValueError, match="still has the label column"):
        predict(training, training)


@pytest.fixture(scope="module")
def huge(tmp_path_factory):
    """More than 2**31 bytes that take no room on disk: zeros, and a last row of nines."""
    if sys.platform == "win32" or sys.maxsize < 2**32:
        pytest.skip("needs sparse files and 64-bit addresses")
    path = tmp_path_factory.mktemp("huge") / "rows.u8"
    rows = np.memmap(path, np.uint8, "w+", shape=(2**24 + 2**12 + 1, 128))
    rows[-1] = 9
    yield rows
    path.unlink()


def test_more_than_2_31_elements(backend, huge):
    found = fastnn.search(huge, [9] * 127 + [7])
    assert (found.indices.tolist(), found.distances.tolist()) == ([[len(huge) - 1]], [[2]])


@pytest.mark.parametrize("copies", [1, 20])
def test_offsets_beyond_32_bits(backend, algorithm, huge, copies):
    rows = huge[:: 2**12]  # few enough to be searched in place, rather than in chunks
    found = fastnn.search(rows, np.full((copies, 128), 9), algorithm=algorithm)
    assert found.indices.tolist() == [[len(rows) - 1]] * copies
