"""`search` and `Index.search` against the oracle."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._search import searchable

EXACT_METRICS = ["euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev"]
every_algorithm = pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree"])


@every_algorithm
@pytest.mark.parametrize("metric", EXACT_METRICS)
@pytest.mark.parametrize(("rows", "width", "k"), [(1, 1, 1), (70, 3, 70), (4500, 9, 7)])
def test_equals_the_oracle(backend, rng, algorithm, metric, rows, width, k):
    data, queries = rng.normal(size=(rows, width)), rng.normal(size=(25, width))
    found = fastnn.search(data, queries, k, metric=metric, algorithm=algorithm)
    oracle.assert_same(found, oracle.search(data, queries, k, metric))


@every_algorithm
@pytest.mark.parametrize("p", [1.5, 3, 7.25])
def test_minkowski(backend, rng, algorithm, p):
    data, queries = rng.normal(size=(600, 5)), rng.normal(size=(20, 5))
    found = fastnn.search(data, queries, 4, metric="minkowski", p=p, algorithm=algorithm)
    distances, indices = oracle.search(data, queries, 4, "minkowski", p)
    np.testing.assert_array_equal(found.indices, indices)
    np.testing.assert_allclose(found.distances, distances, rtol=1e-14)


@pytest.mark.parametrize(
    ("options", "meaning"),
    [
        ({"metric": "minkowski"}, "euclidean"),
        ({"metric": "minkowski", "p": 1}, "manhattan"),
        ({"metric": "minkowski", "p": np.inf}, "chebyshev"),
        ({"metric": "l2"}, "euclidean"),
        ({"metric": "l1"}, "manhattan"),
        ({"metric": "cityblock"}, "manhattan"),
    ],
)
def test_other_names_of_metrics(rng, options, meaning):
    data = rng.normal(size=(40, 3))
    oracle.assert_same(
        fastnn.search(data, None, 3, **options), oracle.search(data, None, 3, meaning)
    )


def test_order_is_that_of_scipy(backend, rng):
    distance = pytest.importorskip("scipy.spatial.distance")
    data, queries = rng.integers(0, 4, (500, 7)), rng.integers(0, 4, (30, 7))
    order = np.argsort(distance.cdist(queries, data, "sqeuclidean"), axis=1, kind="stable")
    np.testing.assert_array_equal(fastnn.search(data, queries, 20).indices, order[:, :20])


@given(
    seed=st.integers(0, 2**32),
    rows=st.integers(2, 300),
    width=st.integers(1, 40),
    levels=st.sampled_from([2, 5, 10**6]),
    offset=st.sampled_from([0, 1e4, 1.7e9]),
    unit=st.sampled_from([1, 0.1, 1e-100, 1e100]),
    metric=st.sampled_from(EXACT_METRICS),
    algorithm=st.sampled_from(["auto", "brute", "kd_tree"]),
    own_rows=st.booleans(),
)
def test_ties_offsets_and_scales(
    backend, seed, rows, width, levels, offset, unit, metric, algorithm, own_rows
):
    rng = np.random.default_rng(seed)
    points = (rng.integers(0, levels, (rows + rng.integers(1, 12), width)) + offset) * unit
    data, queries = points[:rows], None if own_rows else points[rows:]
    k = rng.integers(1, rows)
    found = fastnn.search(data, queries, k, metric=metric, algorithm=algorithm)
    oracle.assert_same(found, oracle.search(data, queries, k, metric))


@every_algorithm
@pytest.mark.parametrize("kind", ["outlier", "far queries", "sorted", "unscaled", "near ties"])
def test_awkward_data(backend, rng, algorithm, kind):
    data, queries = rng.normal(size=(5000, 12)), rng.normal(size=(30, 12))
    if kind == "outlier":
        data[17] = 1e120
    elif kind == "far queries":
        queries *= 10.0 ** rng.integers(0, 40, (30, 1))
    elif kind == "sorted":
        data = np.sort(data, axis=0)[::-1]
    elif kind == "unscaled":
        data, queries = (part * np.logspace(-6, 6, 12) for part in (data, queries))
    else:
        data = data[:10].repeat(500, axis=0) + 1e-13 * data
    found = fastnn.search(data, queries, 6, algorithm=algorithm)
    oracle.assert_same(found, oracle.search(data, queries, 6))


@pytest.mark.parametrize("own_rows", [False, True])
@pytest.mark.parametrize("zero_share", [0.3, 1])
def test_a_zero_row_is_at_cosine_distance_one(backend, rng, own_rows, zero_share):
    points = rng.integers(-1, 2, (50, 3)) * (rng.random((50, 1)) >= zero_share)
    data, queries = points[:40], None if own_rows else points[40:]
    for k in (1, 15, 39):
        found = fastnn.search(data, queries, k, metric="cosine")
        oracle.assert_same(found, oracle.search(data, queries, k, "cosine"))


def test_cosine_ignores_a_tiny_length(backend, rng):
    data = rng.normal(size=(30, 4))
    found = fastnn.search(data * 2.0**-700, None, 3, metric="cosine")
    oracle.assert_same(found, oracle.search(data, None, 3, "cosine"))


@pytest.mark.parametrize("data_type", ["u1", "i1", "u2", "i4", "i8", "u8", "f2", "f4", "g", object])
def test_any_pair_of_types(backend, rng, data_type):
    data = rng.integers(0, 128, (200, 10)).astype(data_type)
    for query_type in ("u1", "i1", "f2", "f4", "f8"):
        queries = rng.uniform(0, 127, (9, 10)).astype(query_type)
        oracle.assert_same(fastnn.search(data, queries, 3), oracle.search(data, queries, 3))


@pytest.mark.parametrize("threads", [1, 2, 3, 10**6])
def test_threads_change_nothing(backend, rng, threads):
    data, queries = rng.integers(0, 3, (3000, 6)), rng.integers(0, 3, (50, 6))
    for some in (queries[:1], queries):
        found = fastnn.search(data, some, 5, threads=threads)
        oracle.assert_same(found, oracle.search(data, some, 5))


def test_batches_change_nothing(backend, rng, monkeypatch):
    monkeypatch.setattr(searchable, "_MAX_QUERIES_PER_BATCH", 7)
    data = rng.integers(0, 3, (100, 4))
    oracle.assert_same(fastnn.search(data, data.copy(), 5), oracle.search(data, data, 5))


def test_result_is_a_named_pair_of_arrays(backend):
    found = fastnn.search(np.float32([[0, 0], [3, 4]]), [3, 4], 2)
    assert isinstance(found, fastnn.Neighbors)
    assert (found.distances.dtype, found.indices.dtype) == (np.float64, np.int64)
    assert [part.tolist() for part in found] == [[[0, 5]], [[1, 0]]]


@pytest.mark.parametrize("queries", [[], np.empty((0, 2))])
def test_no_queries(backend, queries):
    assert [part.shape for part in fastnn.search([[0, 0], [1, 1]], queries, 2)] == [(0, 2)] * 2


@every_algorithm
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_arguments_are_not_modified(backend, rng, algorithm, metric):
    points = rng.normal(size=(400, 3))
    before = points.copy()
    fastnn.search(points[:300], points[300:], 2, metric=metric, algorithm=algorithm)
    np.testing.assert_array_equal(points, before)


def test_index_copies_even_a_read_only_view(backend, rng):
    data, queries = rng.normal(size=(50, 3)), rng.normal(size=(5, 3))
    expected = oracle.search(data, queries, 2)
    view = data.view()
    view.flags.writeable = False
    index = fastnn.Index(view)
    data[:] = 0
    oracle.assert_same(index.search(queries, 2), expected)


def test_index_can_borrow(rng):
    data = rng.normal(size=(50, 3))
    assert np.shares_memory(fastnn.Index(data, copy=False)._snapshot.rows, data)


@every_algorithm
def test_index_serves_several_threads(backend, rng, algorithm):
    data = rng.normal(size=(2000, 5))
    index = fastnn.Index(data, algorithm=algorithm)
    batches = [rng.normal(size=(count, 5)) for count in (1, 60, 2, 30, 1, 9)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda batch: index.search(batch, 3), batches))
    for batch, found in zip(batches, results, strict=True):
        oracle.assert_same(found, oracle.search(data, batch, 3))


def test_progress_counts_the_queries(backend, rng, capsys):
    pytest.importorskip("tqdm")
    data, queries = rng.normal(size=(30, 2)), rng.normal(size=(1200, 2))
    oracle.assert_same(fastnn.search(data, queries, progress=True), oracle.search(data, queries))
    captured = capsys.readouterr()
    assert "1200/1200" in captured.err
    assert not captured.out


def test_numpy_backend_builds_no_full_matrix(rng):
    data, queries = rng.normal(size=(20_000, 4)), rng.normal(size=(3000, 4))
    tracemalloc.start()
    try:
        with fastnn.use_backend("numpy"):
            fastnn.search(data, queries)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(data) * len(queries)  # an eighth of the matrix


@pytest.mark.skipif(fastnn.available_backends()[0] == "numpy", reason="needs the compiled core")
def test_a_small_search_takes_a_short_path(rng):
    rows, queries, calls = rng.normal(size=(167, 60)), rng.normal(size=(41, 60)), []
    with fastnn.use_backend(fastnn.available_backends()[0]):
        fastnn.search(rows, queries, 5)
        sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
        try:
            fastnn.search(rows, queries, 5)
        finally:
            sys.setprofile(None)
    assert len(calls) <= 25, [each.co_qualname for each in calls]
