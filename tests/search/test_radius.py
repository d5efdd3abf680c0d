"""`Index.within` against the oracle."""

import math
import tracemalloc
from types import SimpleNamespace

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._base import resources as _resources
from fastnn._contract.collector import Within
from fastnn._contract.metric import as_metric
from fastnn._search import radius as _radius
from fastnn._search.exact_index import ExactIndex


def assert_within(data, queries, radius, metric="euclidean", **options):
    found = fastnn.Index(data, metric=metric, **options).within(queries, radius)
    everything = oracle.search(data, queries, len(data) - (queries is None), metric)
    for neighbours, distances, indices in zip(found, *everything, strict=True):
        inside = distances <= radius
        assert neighbours.indices.tolist() == indices[inside].tolist()
        assert neighbours.distances.tolist() == distances[inside].tolist()


@given(
    seed=st.integers(0, 2**32),
    rows=st.integers(2, 300),
    width=st.sampled_from([1, 3, 20]),
    metric=st.sampled_from(["euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev"]),
    algorithm=st.sampled_from(["auto", "brute", "kd_tree"]),
    own_rows=st.booleans(),
)
def test_the_boundary_is_the_reported_distance(
    backend, seed, rows, width, metric, algorithm, own_rows
):
    rng = np.random.default_rng(seed)
    points = rng.integers(-2, 3, (rows + 8, width)) / 10
    data, queries = points[:rows], None if own_rows else points[rows:]
    radius = rng.choice(oracle.search(data, queries, rows - 1, metric)[0][0])
    for edge in (radius, np.nextafter(radius, 0)):
        assert_within(data, queries, edge, metric, algorithm=algorithm)


@pytest.mark.parametrize("radius", [0, 1e300, np.inf])
def test_extreme_radii(backend, rng, radius):
    assert_within(rng.integers(0, 3, (90, 2)), None, radius)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_lists_of_very_different_lengths(backend, rng, algorithm):
    data = np.vstack([rng.uniform(-50, 50, (600, 2)), rng.normal(0, 0.1, (700, 2))])
    queries = rng.uniform(-50, 50, (400, 2))
    queries[[5, 301]] = 0
    assert_within(data, queries, 3, algorithm=algorithm)


def test_minkowski(backend, rng):
    data = rng.normal(size=(100, 3))
    index = fastnn.Index(data, metric="minkowski", p=3)
    (found,) = index.within(data[0], index.search(data[0], 40).distances[0, -1])
    assert [found.indices.tolist()] == oracle.search(data, data[:1], 40, "minkowski", 3)[1].tolist()


def test_no_queries(backend):
    assert fastnn.Index([[0]]).within(np.empty((0, 1)), 1) == []


def test_one_row_has_no_others(backend):
    (found,) = fastnn.Index([[0]]).within(None, 1)
    assert (found.distances.dtype, found.indices.dtype) == (np.float64, np.int64)
    assert found.indices.shape == (0,)


@pytest.mark.parametrize("radius", [-1, np.nan, None, "1", [1, 2]])
def test_bad_radius(radius):
    with pytest.raises(ValueError, match="radius must be a number that is at least 0"):
        fastnn.Index([[0]]).within([0], radius)


def test_a_result_larger_than_memory_is_refused(monkeypatch):
    monkeypatch.setattr(_resources, "memory_limit", lambda: 2**30)
    with pytest.raises(MemoryError, match="fewer neighbours or fewer queries"):
        fastnn.Index(np.zeros((2000, 1))).within(np.zeros((100_000, 1)), 1)


def test_a_row_is_not_lost_to_underflow(backend):
    index = fastnn.Index([[1.7e-162] * 3])  # at 2.9e-162, but each square is rounded far up
    with pytest.raises(ValueError, match="underflows"):
        index.within([0, 0, 0], 3e-162)


@pytest.mark.parametrize("radius", [0, 3e-162, 1])
def test_nor_is_it_miscounted(backend, radius):
    index = ExactIndex(np.array([[1.7e-162] * 3, [5] * 3]), as_metric("euclidean"))
    with pytest.raises(ValueError, match="underflows"):
        index.count(np.zeros((1, 3)), radius)
    assert index.count(index.rows, radius).tolist() == [1, 1]


@given(radius=st.floats(min_value=0), metric=st.sampled_from(["euclidean", "cosine", "manhattan"]))
def test_a_threshold_is_the_last_key_within_the_radius(radius, metric):
    (key,) = as_metric(metric).largest_keys(np.array([radius])).tolist()
    assert oracle.reported(key, metric) <= radius
    assert radius == np.inf or oracle.reported(math.nextafter(key, np.inf), metric) > radius


@pytest.fixture
def requests(monkeypatch):
    """Watches the requests that an index sends."""

    def watch(index):
        seen, search = [], index._searcher.search

        def spy(request):
            seen.append(request)
            return search(request)

        monkeypatch.setattr(index, "_searcher", SimpleNamespace(search=spy))
        return seen

    return watch


def test_a_large_output_grows_batch_by_batch(backend, rng, monkeypatch, requests):
    monkeypatch.setattr(_radius, "_NEIGHBOURS_PER_BATCH", 2**12)
    data, queries = rng.normal(size=(200, 3)), rng.normal(size=(600, 3))
    index = ExactIndex(data, as_metric("manhattan"))
    seen = requests(index)
    starts, keys, rows = index.within(queries, 3)
    batches = [len(each.queries) for each in seen if isinstance(each.collector, Within)]
    assert len(batches) > 5
    assert sum(batches) == len(queries)  # each query is searched once
    for query, (distances, indices) in enumerate(oracle.ranked(data, queries, "manhattan")):
        part, inside = slice(starts[query], starts[query + 1]), distances <= 3
        oracle.assert_same((keys[part], rows[part]), (distances[inside], indices[inside]))


def test_a_small_call_takes_no_sample(rng, requests):
    index = ExactIndex(rng.normal(size=(9000, 2)), as_metric("euclidean"))
    seen = requests(index)
    index.within(rng.normal(size=(300, 2)), 0.1)
    assert [len(request.queries) for request in seen] == [300]


def test_an_error_names_the_query_and_not_its_place_in_the_sample():
    queries = np.zeros((3200, 1))
    queries[200] = np.nan
    with pytest.raises(ValueError, match="queries has NaN at row 200,"):
        fastnn.Index(np.zeros((3000, 1))).within(queries, 1)


def test_memory_is_about_the_size_of_the_output(rng, monkeypatch):
    monkeypatch.setattr(_radius, "_NEIGHBOURS_PER_BATCH", 2**14)
    with fastnn.use_backend("numpy"):  # whose memory tracemalloc sees
        index = ExactIndex(rng.random((400, 1)), as_metric("euclidean"))
    queries = rng.random((6000, 1))
    tracemalloc.start()
    try:
        found = index.within(queries, 1, by_row=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * 16 * len(found.rows)


def test_a_result_that_the_sample_misses_is_still_refused(backend, monkeypatch):
    monkeypatch.setattr(_resources, "memory_limit", lambda: 2**20)
    monkeypatch.setattr(_resources, "_ALWAYS_FITS", 0)
    radii = np.arange(3200) % 100 * 1.0  # 0 for the queries that are sampled
    index = ExactIndex(np.zeros((1000, 1)), as_metric("euclidean"))
    with pytest.raises(MemoryError):
        index.within(np.ones((3200, 1)), radii)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "inner_product"])
def test_each_row_counts_the_others(backend, rng, metric):
    rows, radii = np.round(rng.normal(size=(700, 2)), 1), rng.choice([0, 0.3, 2], 700)
    inside = oracle.reported(oracle.keys(rows, rows, metric), metric) <= radii[:, None]
    np.fill_diagonal(inside, False)
    assert fastnn.Index(rows, metric=metric).count(None, radii).tolist() == inside.sum(1).tolist()
