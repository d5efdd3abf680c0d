"""After any `add` and `remove`, an `Index` answers as a new one of its remaining rows would."""

import copy
import pickle
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import oracle
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import fastnn
from fastnn._inputs import features
from fastnn._search import snapshot

SEEDS = st.integers(0, 2**16)
TYPES = st.sampled_from(["f8", "f4", "f2", "i1", "u1", "i8"])
SPARSE = ["euclidean", "cosine", "inner_product"]
DENSE = [*SPARSE, "sqeuclidean", "manhattan", "chebyshev", "hamming", "nan_euclidean"]
# The oracle's sines and powers differ in the last bit, so a new index stands in for it.
ROUNDED = ["haversine", "minkowski"]


def segments(index):
    return index._snapshot.segments


class Changes(RuleBasedStateMachine):
    """The model is every row that was ever added, and a mask of those that remain."""

    def __init__(self, metric, form):
        super().__init__()
        self.options = {"metric": metric, "p": 3 if metric == "minkowski" else 2}
        self.metric, self.form = metric, form
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.saves = 0

    def teardown(self):
        self.folder.cleanup()

    def drawn(self, rng, count, dtype="f8"):
        """Few distinct values, so that distances tie and some rows are zero."""
        shape = count, 2 if self.metric == "haversine" else 3
        rows = rng.integers(0, 2 if self.metric == "haversine" else 4, shape).astype(dtype)
        if rows.dtype.kind == "f":
            rows[rng.random(shape) < 0.2] = 0.1  # which is another number in each type
            if self.metric == "nan_euclidean":
                rows[rng.random(shape) < 0.4] = np.nan
        return rows

    def ranked(self, queries, allowed):
        numbers = np.flatnonzero(self.remains)
        own = queries is None
        queries = self.rows[numbers] if own else queries
        if self.metric in ROUNDED:
            lists = fastnn.Index(self.rows, **self.options).within(queries, np.inf)
        else:
            lists = oracle.ranked(self.rows, queries, self.metric)
        for place, (distances, rows) in enumerate(lists):
            kept = allowed[rows] & (rows != (numbers[place] if own else -1))
            yield distances[kept], rows[kept]

    @initialize(seed=SEEDS, count=st.integers(1, 40), dtype=TYPES, copied=st.booleans())
    def build(self, seed, count, dtype, copied):
        rows = self.drawn(np.random.default_rng(seed), count, dtype)
        self.index = fastnn.Index(self.form(rows), copy=copied, **self.options)
        self.rows, self.remains = rows.astype("f8"), np.ones(count, bool)

    @rule(
        seed=SEEDS, count=st.sampled_from([1, 1, 2, 3, 5, 12, 0]), dtype=TYPES, same=st.booleans()
    )
    def add(self, seed, count, dtype, same):
        rows = self.drawn(np.random.default_rng(seed), count, dtype)
        numbers = self.index.add(self.form(rows) if same else rows)
        assert numbers.dtype == np.int64
        assert numbers.tolist() == list(range(len(self.rows), len(self.rows) + count))
        self.rows = np.vstack([self.rows, rows])
        self.remains = np.append(self.remains, np.ones(count, bool))

    @rule(seed=SEEDS, share=st.sampled_from([0.1, 0.1, 0.2, 0.5, 1]))
    def remove(self, seed, share):
        rng = np.random.default_rng(seed)
        chosen = np.flatnonzero(self.remains & (rng.random(len(self.rows)) < share))
        self.index.remove(rng.permutation(chosen))
        self.remains[chosen] = False

    @rule(way=st.sampled_from(["pickle", "file", "map"]))
    def store(self, way):
        if way == "pickle":
            self.index = pickle.loads(pickle.dumps(self.index))
            return
        self.saves += 1
        path = Path(self.folder.name, str(self.saves))
        self.index.save(path)
        self.index = fastnn.Index.load(path, mmap=way == "map")

    @invariant()
    def answers_as_the_model_does(self):
        assert len(self.index) == self.remains.sum()
        rng = np.random.default_rng([len(self.rows), len(self.index), self.saves])
        mask = rng.random(len(self.rows)) < rng.choice([0.1, 0.7])
        where = [None, mask, rng.permutation(np.flatnonzero(mask))][rng.integers(3)]
        allowed = self.remains if where is None else self.remains & mask
        queries = self.drawn(rng, 3) if rng.integers(2) else None
        lists = list(self.ranked(queries, allowed))

        available = max(0, allowed.sum() - (queries is None))
        with pytest.raises(ValueError, match=f"more than the {available} "):
            self.index.search(queries, available + 1, where=where)
        if available:
            k = min(available, rng.choice([1, 3, 100]))
            expected = [[part[:k] for part in parts] for parts in zip(*lists, strict=True)]
            oracle.assert_same(self.index.search(queries, k, where=where), expected)

        radii = np.array([rng.choice(near) if len(near) else 1 for near, _ in lists], "f8")
        inside = [near <= radius for (near, _), radius in zip(lists, radii, strict=True)]
        assert self.index.count(queries, radii, where=where).tolist() == list(map(sum, inside))
        found = self.index.within(queries, radii, where=where)
        for one, (near, rows), kept in zip(found, lists, inside, strict=True):
            oracle.assert_same(one, (near[kept], rows[kept]))

        radius = radii[0] if len(radii) else 1
        own = zip(np.flatnonzero(self.remains), self.ranked(None, self.remains), strict=True)
        expected = sorted(
            ([i, j], distance)
            for i, (near, rows) in own
            for j, distance in zip(rows.tolist(), near.tolist(), strict=True)
            if i < j and distance <= radius
        )
        pairs, distances = self.index.pairs(radius)
        assert (pairs.shape, pairs.dtype) == ((len(expected), 2), np.int64)
        assert list(zip(pairs.tolist(), distances.tolist(), strict=True)) == expected


@pytest.mark.parametrize("kind", ["dense", "sparse", "wide sparse", "streamed"])
def test_any_sequence_of_changes(backend, kind, monkeypatch):
    monkeypatch.setattr(snapshot, "_SMALL_SEGMENT", 1)  # so that few rows make many segments
    monkeypatch.setattr(snapshot, "_MEDIUM_SEGMENT", 1)
    monkeypatch.setattr(snapshot, "_GROWTH", 2)
    monkeypatch.setattr(snapshot, "CHUNK_ELEMENTS", 30)
    metrics, form = DENSE + ROUNDED, np.asarray
    if kind == "streamed":
        metrics, form = SPARSE, lambda rows: features.LazyRows(rows, "data")
    elif kind != "dense":
        sparse = pytest.importorskip("scipy.sparse")
        metrics, form = SPARSE, lambda rows: sparse.csr_array(rows.astype("f8"))
        if kind == "wide sparse":  # narrow sparse rows are otherwise searched as dense ones
            monkeypatch.setattr("fastnn._search.exact_index.dense_if_narrow", lambda rows: rows)
    examples = max(2, settings().max_examples // (4 * len(metrics)))
    for metric in metrics:
        run_state_machine_as_test(
            lambda metric=metric: Changes(metric, form),
            settings=settings(max_examples=examples, stateful_step_count=10),
        )


@pytest.mark.parametrize("metric", SPARSE)
def test_changes_to_enough_rows_for_a_screen(backend, rng, metric):
    rows = rng.normal(size=(3400, 24)).astype(np.float32)
    rows[3300:] = 1e4 * rows[3300:] + 1e5  # far outside the range that was first prepared
    index = fastnn.Index(rows[:3000], metric=metric)
    index.search(rows[:300], 5)
    for part in np.split(rows[3000:], [200, 201, 202, 310, 390]):
        index.add(part)
    removed = rng.choice(3400, 300, replace=False)
    index.remove(removed)
    assert len(segments(index)) > 1
    kept, queries = np.delete(np.arange(3400), removed), rows[::17] + 0.25
    distances, places = oracle.search(rows[kept], queries, 5, metric)
    oracle.assert_same(index.search(queries, 5), (distances, kept[places]))
    oracle.assert_same(index.search(queries[-1], 5), (distances[-1:], kept[places[-1:]]))


def test_far_rows_are_kept_apart_but_not_without_limit(rng):
    rows = rng.normal(size=(2500, 4))
    index = fastnn.Index(rows)
    index.add(rows + 0.1)
    assert len(segments(index)) == 1
    for power in range(1, 10):
        index.add(rows * 100.0**power)
    assert [each.size for each in segments(index)] == [5000, 2500, 2500, 2500, 15000]
    assert index.search(rows[7] * 100.0**2).indices.tolist() == [[7507]]


def test_segments_stay_few_and_removed_rows_are_freed():
    index = fastnn.Index(np.arange(3000)[:, None])
    first = segments(index)[0].index
    for number in range(3000):
        index.add([number])
        assert len(segments(index)) <= 4
        assert number > 300 or segments(index)[0].index is first
    for number in range(0, 5900, 10):
        index.remove(range(number, number + 10))
        assert sum(len(each.index.rows) for each in segments(index)) <= len(index) * 4 / 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 1], [2, np.nan]], "rows has NaN at row 1, column 1"),
        ([[1, 1e200]], "rows has 1e.200 at row 0"),
        ([[1, 2, 3]], "rows has 3 features"),
        ([[1, 2], [3]], "ragged"),
        ([[1, "a"]], "non-numeric"),
        (None, "2-D"),
    ],
)
def test_a_refused_add_changes_nothing(backend, rows, message):
    index = fastnn.Index([[0, 0], [5, 5]])
    with pytest.raises(ValueError, match=message):
        index.add(rows)
    assert index.add([1, 2]).tolist() == [2]
    assert index.search([1, 1], 3).indices.tolist() == [[2, 0, 1]]


@pytest.mark.parametrize(
    ("numbers", "error", "message"),
    [
        ([0, 1], ValueError, "row 1 has already been removed"),
        ([0, 9], ValueError, "has 9, but row numbers run from 0 to 8"),
        ([0, -1], ValueError, "has -1"),
        ([0.0], TypeError, "whole row numbers"),
        ([True] * 9, TypeError, "flatnonzero"),
        (None, ValueError, "missing values"),
        ([[0], [1]], ValueError, "row 1 has already been removed"),
    ],
)
def test_a_refused_removal_changes_nothing(numbers, error, message):
    index = fastnn.Index(np.arange(9)[:, None])
    index.remove(1)
    with pytest.raises(error, match=message):
        index.remove(numbers)
    assert index.search([0], 8).indices.tolist() == [[0, *range(2, 9)]]


def test_an_emptied_index_is_true_and_checks_its_arguments():
    index = fastnn.Index([[0], [1]])
    index.remove({0, 1})
    assert index
    assert "0 x 1" in repr(index)
    for call in index.within, index.count:
        with pytest.raises(ValueError, match="radius must be"):
            call([0], -1)
        with pytest.raises(ValueError, match="queries has NaN"):
            call([np.nan], 1)
    with pytest.raises(ValueError, match="radius must be"):
        index.pairs(-1)


@pytest.mark.parametrize(
    ("own", "added", "kept"),
    [
        ("f4", [0.5], "f4"),
        ("f4", [0.1], "f8"),
        ("f2", [1e6], "f4"),
        ("u1", [7.0], "u1"),
        ("u1", [300], "f2"),
        ("u1", np.array([-3], "i1"), "f2"),
        ("i1", np.array([200], "u1"), "f2"),
        ("f8", np.array([0.1], "f4"), "f8"),
    ],
)
def test_an_added_row_is_never_rounded_nor_needlessly_widened(backend, own, added, kept):
    index = fastnn.Index(np.array([[1], [100]], own))
    index.add(added)
    rows = [[1], [100], [float(added[0])]]
    oracle.assert_same(index.search([0], 3), oracle.search(rows, [[0]], 3))
    assert index.__getstate__()["data"].dtype == kept


def test_an_integer_that_float64_cannot_hold_is_refused():
    index = fastnn.Index([[0.5]])
    index.add([2**53])
    with pytest.raises(ValueError, match="subtract an offset"):
        index.add([2**53 + 1])
    assert index.numbers.tolist() == [0, 1]


def test_a_long_double_that_float64_cannot_hold_gets_a_warning():
    index, row = fastnn.Index([[0.5]]), np.array([2**53], np.longdouble)
    if row + 1 == row:
        pytest.skip("long double is float64 here")
    index.add(row)
    with pytest.warns(UserWarning, match="rows has .* float64"):
        index.add(row + 1)


def test_added_rows_are_copied_and_a_borrowed_array_is_not(rng):
    data, more = rng.normal(size=(20, 2)), rng.normal(size=(200, 2))
    data.flags.writeable = False
    expected = oracle.search(np.vstack([data, more])[15:], data, 3)
    index = fastnn.Index(data, copy=False)
    index.add(more)
    index.remove(range(15))
    more[:] = 0
    assert segments(index)[0].index.rows is data
    oracle.assert_same(index.search(data, 3), (expected[0], expected[1] + 15))


def test_added_columns_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    index = fastnn.Index(pd.DataFrame({"a": [0], "b": [0]}))
    index.add(pd.DataFrame({"b": [4], "a": [3]}))
    index.add(pd.Series({"b": 8, "a": 6}))
    assert index.search([[3, 4], [6, 8]]).distances.tolist() == [[0], [0]]
    with pytest.raises(ValueError, match="rows has the columns"):
        index.add(pd.DataFrame({"a": [1], "c": [1]}))


def test_sparse_rows_join_dense_ones():
    index = fastnn.Index([[1, 1]])
    index.add(pytest.importorskip("scipy.sparse").csr_array([[0, 0.1]]))
    oracle.assert_same(index.search([0, 0], 2), oracle.search([[1, 1], [0, 0.1]], [[0, 0]], 2))


def test_added_rows_get_the_backend_of_the_index():
    with fastnn.use_backend("numpy"):
        index = fastnn.Index([[0]])
    index.add([1])
    assert [each.index.backend.name for each in segments(index)] == ["numpy"]


def test_a_copy_changes_alone():
    index = fastnn.Index([[0], [1]])
    copy.copy(index).remove(0)
    copy.deepcopy(index).add([2])
    assert len(index) == 2


@pytest.mark.parametrize("own", [False, True])
def test_one_progress_bar_covers_all_segments(rng, capsys, own):
    pytest.importorskip("tqdm")
    rows = rng.normal(size=(700, 2))
    index = fastnn.Index(rows[:690])
    index.add(rows[690:])
    index.remove(0)
    queries = None if own else rows[1:]
    distances, places = oracle.search(rows[1:], queries, 2)
    oracle.assert_same(index.search(queries, 2, progress=True), (distances, places + 1))
    shown = capsys.readouterr().err
    assert "699/699" in shown
    assert shown.count("\n") == 1


def test_searches_on_other_threads_never_see_half_a_change(backend):
    """Rows come and go ten at a time, and each ten has a value of its own."""
    index, done = fastnn.Index(np.zeros((100, 1))), threading.Event()

    def change(values):
        given = []
        for value in values:
            given.append(index.add(np.full((10, 1), value)))
            if value % 3 == 0:
                index.remove(given[-1])
        return np.concatenate(given)

    def watch():
        while True:
            (found,) = index.within([0], np.inf)
            assert set(np.unique(found.distances, return_counts=True)[1][1:]) <= {10}
            if done.is_set():
                return

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            watcher = pool.submit(watch)
            try:
                given = list(pool.map(change, [range(1, 31), range(31, 61)]))
            finally:
                done.set()
            watcher.result()
    finally:
        sys.setswitchinterval(interval)
    assert sorted(np.concatenate(given)) == list(range(100, 700))
    assert len(index) == 500


@pytest.mark.parametrize("first", [20, 50])
def test_more_rows_than_an_engine_can_number_are_streamed(backend, rng, monkeypatch, first):
    monkeypatch.setattr("fastnn._search.exact_index.MAX_ROWS_AT_ONCE", 30)
    rows = rng.normal(size=(60, 2))
    index = fastnn.Index(rows[:first])
    index.add(rows[first:55])
    assert isinstance(segments(index)[0].index.rows, features.LazyRows)
    index.add(rows[55:])
    index.remove(range(25))
    distances, places = oracle.search(rows[25:], None, 3)
    oracle.assert_same(index.search(None, 3), (distances, places + 25))
