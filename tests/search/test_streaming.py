"""Memory-mapped arrays are read in chunks, with the same answer."""

import itertools
import tracemalloc

import numpy as np
import oracle
import pytest

import fastnn
from fastnn._backends import numpy as _fallback
from fastnn._contract.metric import as_metric
from fastnn._inputs import features as _features
from fastnn._search import exact_index, searchable


@pytest.fixture
def chunk_elements():
    return 200


@pytest.fixture
def mapped(tmp_path, monkeypatch, chunk_elements):
    """Saves an array and maps it, with chunks small enough that it is streamed."""
    for module in (_features, exact_index):
        monkeypatch.setattr(module, "CHUNK_ELEMENTS", chunk_elements)
    numbers = itertools.count()

    def mapped(array):
        path = tmp_path / f"{next(numbers)}.npy"
        np.save(path, array)
        rows = np.load(path, mmap_mode="r")
        assert _features.is_streamed(rows)
        return rows

    return mapped


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("k", [1, 7, 60])
def test_ties_across_chunks(backend, rng, mapped, algorithm, metric, k):
    data = rng.integers(0, 3, (203, 4)).astype(np.float32)
    for queries in (data[:9], None):
        found = fastnn.search(mapped(data), queries, k, metric=metric, algorithm=algorithm)
        oracle.assert_same(found, oracle.search(data, queries, k, metric))


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", ">f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_file(backend, rng, mapped, dtype, order):
    data = np.array(rng.integers(0, 99, (150, 5)), dtype=dtype, order=order)
    oracle.assert_same(fastnn.search(mapped(data), data[:8], 3), oracle.search(data, data[:8], 3))


def test_mapped_queries_go_in_batches(backend, rng, mapped, monkeypatch):
    monkeypatch.setattr(searchable, "_MAX_QUERIES_PER_BATCH", 32)
    data, queries = rng.normal(size=(90, 3)), rng.normal(size=(100, 3))
    for rows in (data, mapped(data)):
        oracle.assert_same(fastnn.search(rows, mapped(queries), 2), oracle.search(data, queries, 2))


def test_thresholds_carry_from_chunk_to_chunk(mapped, monkeypatch):
    bounds, nearest = [], _fallback.DenseSearcher.search

    def spy(self, request):
        bounds.append(np.inf if request.thresholds is None else request.thresholds[0])
        return nearest(self, request)

    monkeypatch.setattr(_fallback.DenseSearcher, "search", spy)
    with fastnn.use_backend("numpy"):
        fastnn.search(mapped(np.arange(150.0)[:, None] * [1, 0, 0, 0]), [200, 0, 0, 0])
    assert bounds == pytest.approx([np.inf, 151**2, 101**2])


@pytest.mark.parametrize(
    ("dtype", "order", "memory", "is_held"),
    [
        ("f2", "C", 2**30, True),
        ("f4", "F", 2**30, False),
        ("i4", "C", 2**30, False),
        ("f4", "C", 999, False),
    ],
)
def test_rows_held_in_place(backend, rng, mapped, monkeypatch, dtype, order, memory, is_held):
    monkeypatch.setattr(exact_index, "memory_limit", lambda: memory)
    data = np.array(rng.integers(0, 9, (150, 5)), dtype=dtype, order=order)
    file = mapped(data)
    rows = _features.as_training(file, "data")
    index = exact_index.ExactIndex(rows, as_metric("manhattan"), in_place=True)
    assert np.shares_memory(index.rows, file) if is_held else index.rows is rows
    oracle.assert_same(index.nearest(np.eye(5), 4), oracle.search(data, np.eye(5), 4, "manhattan"))


@pytest.mark.parametrize("copy", [True, False])
def test_index(backend, rng, mapped, copy):
    data = rng.integers(0, 4, (160, 3))
    index = fastnn.Index(mapped(data), copy=copy)
    distances, indices = oracle.search(data, None, 159)
    oracle.assert_same(index.search(None, 4), (distances[:, :4], indices[:, :4]))
    for found, near, rows in zip(index.within(None, 2), distances, indices, strict=True):
        assert found.indices.tolist() == rows[near <= 2].tolist()


@pytest.mark.parametrize("predict", [fastnn.nn_classify, fastnn.nn_regress])
@pytest.mark.parametrize("column", [0, 2, -1])
@pytest.mark.parametrize("scale", [False, True])
def test_predictions_equal_those_in_memory(backend, rng, mapped, predict, column, scale):
    table, test = rng.integers(0, 5, (170, 5)).astype(np.float32), rng.normal(2, 1, (60, 4))
    options = {"k": 4, "label_column": column, "scale": scale, "weights": "distance"}
    found = predict(mapped(table), mapped(test), **options)
    np.testing.assert_array_equal(found, predict(table, test, **options))


@pytest.mark.parametrize("classifier", [fastnn.nn_classify, lambda *x: fastnn.nn_classify(*x)])
def test_cross_validation(rng, mapped, classifier):
    table = rng.integers(0, 4, (120, 4))
    expected = fastnn.n_validator(table, 3, fastnn.nn_classify, random_state=0)
    assert fastnn.n_validator(mapped(table), 3, classifier, random_state=0) == expected


def test_an_error_names_the_row_in_the_file(backend, rng, mapped, monkeypatch):
    monkeypatch.setattr(searchable, "_MAX_QUERIES_PER_BATCH", 32)
    data = rng.normal(size=(150, 4))
    data[131, 2] = np.nan
    with pytest.raises(ValueError, match="data has NaN at row 131, column 2"):
        fastnn.search(mapped(data), data[:1])
    with pytest.raises(ValueError, match="queries has NaN at row 131, column 2"):
        fastnn.search(data[:5], mapped(data))


@pytest.mark.parametrize("chunk_elements", [2**15])
@pytest.mark.parametrize("predict", [fastnn.nn_classify, fastnn.nn_regress])
@pytest.mark.parametrize(("column", "scale"), [(0, False), (2, False), (-1, False), (-1, True)])
def test_neither_features_nor_labels_are_copied(rng, mapped, predict, column, scale):
    rows = rng.random((600_000, 4), dtype=np.float32)
    rows[:, column] = rows[:, column].round()  # classes
    table = mapped(rows)
    tracemalloc.start()
    try:
        with fastnn.use_backend("numpy"):  # whose memory tracemalloc sees
            predict(table, [0, 0, 0], 3, label_column=column, scale=scale)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < table.nbytes / 4


def test_a_radius_search_takes_mapped_queries_in_batches(mapped, monkeypatch):
    monkeypatch.setattr(searchable, "_BATCH_ELEMENTS", 2**14)
    queries = mapped(np.ones((2000, 1000), dtype=np.float32))
    index = fastnn.Index(np.zeros((3, 1000)))
    tracemalloc.start()
    found = index.within(queries, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == len(queries)
    assert peak < queries.nbytes / 4
