"""Every collector, with every metric, filter and form of rows, against the oracle."""

from typing import NamedTuple
from unittest import mock

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._contract.csr import Csr
from fastnn._contract.metric import as_metric
from fastnn._contract.results import NO_ROW
from fastnn._inputs.features import LazyRows
from fastnn._search import exact_index, searchable
from fastnn._search.exact_index import ExactIndex, own_rows

METRICS = [
    *("euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev"),
    *("inner_product", "haversine", "hamming", "nan_euclidean"),
]
every_metric = pytest.mark.parametrize("metric", METRICS)
seeds = given(seed=st.integers(0, 2**32))


class Problem(NamedTuple):
    index: ExactIndex
    data: np.ndarray
    queries: object
    filter: dict
    expected: list
    rng: np.random.Generator


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(exact_index, "CHUNK_ELEMENTS", 500)
    monkeypatch.setattr(searchable, "_MAX_QUERIES_PER_BATCH", 20)


def points_for(metric, rng, count):
    """Few levels give ties, copies and zero rows."""
    shape = count, 2 if metric == "haversine" else rng.choice([1, 3, 9, 40])
    points = [
        lambda: rng.uniform(-1.5, 1.5, shape),
        lambda: rng.integers(-1, 2, shape) * 0.3,
        lambda: rng.integers(-1, 2, shape).astype(rng.choice(["i1", "f2", "f4"])),
        lambda: (rng.random(shape) < 0.2).astype(np.uint8),
        lambda: (rng.random(shape) < 0.2) * 0.1,
        lambda: rng.uniform(-1.5, 1.5, shape).astype(np.float16),
        lambda: rng.uniform(-1.5, 1.5, shape)[rng.integers(3, size=count)],
    ][rng.integers(7)]()
    if metric == "nan_euclidean" and points.dtype.kind == "f":
        points[rng.random(shape) < rng.choice([0.1, 0.6])] = np.nan
    return points


def problem(metric, seed):
    rng, described = np.random.default_rng(seed), as_metric(metric)
    count = rng.choice([3, 17, 70, 300])
    points = points_for(metric, rng, count + rng.choice([1, 4, 18, 45]))
    data, queries = points[:count], points[count:]

    form = rng.choice(["dense", "dense", "streamed", "sparse", "narrow sparse"])
    rows, algorithms = data, ["auto", "brute", "kd_tree"][: 2 + described.allows_tree]
    if form == "streamed":
        rows = LazyRows(data, "data")
    elif "sparse" in form and described.allows_sparse:
        rows, algorithms = Csr.from_dense(data), ["auto"]
    densify = (lambda rows: rows) if form == "sparse" else exact_index.dense_if_narrow
    with mock.patch.object(exact_index, "dense_if_narrow", densify):
        index = ExactIndex(
            rows, described, algorithm=str(rng.choice(algorithms)), reused=rng.random() < 0.5
        )

    given = [queries, queries, Csr.from_dense(queries), LazyRows(queries, "q"), rows, rows]
    given = given[rng.integers(len(given))]
    queries = data if given is rows else queries
    ranges = np.sort(rng.integers(-2, count + 3, (len(queries), 2)), axis=1)
    filter = {
        "skip": [None, own_rows(len(queries)), ranges][rng.integers(3)],
        "allowed": None if rng.random() < 0.5 else rng.random(count) < rng.choice([0, 0.1, 0.9]),
    }
    if rng.random() < 0.3:
        filter["groups"] = rng.integers(3, size=count), rng.integers(4, size=len(queries))
    return Problem(index, data, given, filter, oracle.ranked(data, queries, metric, **filter), rng)


def radii_for(case):
    """On a row's distance, or just short of it."""
    radii = np.array([case.rng.choice([*near, 0.5, np.inf]) for near, _ in case.expected])
    radii = np.where(case.rng.random(len(radii)) < 0.3, np.nextafter(radii, 0), radii)
    return radii if case.rng.random() < 0.6 else float(radii[0])


@every_metric
@seeds
def test_nearest(backend, metric, seed):
    case = problem(metric, seed)
    k, described = int(case.rng.choice([1, 2, 7, 80])), case.index.metric
    radii = np.broadcast_to(radii_for(case), len(case.expected))
    thresholds = described.largest_keys(radii) if case.rng.random() < 0.4 else None
    keys, rows = case.index.nearest(case.queries, k, thresholds=thresholds, **case.filter)
    distances = described.report(keys)
    for query, (near, order) in enumerate(case.expected):
        wanted = min(k, len(near) if thresholds is None else np.sum(near <= radii[query]))
        assert rows[query].tolist() == order[:wanted].tolist() + [NO_ROW] * (k - wanted)
        assert distances[query].tolist() == near[:wanted].tolist() + [np.inf] * (k - wanted)


@every_metric
@seeds
def test_within_and_count(backend, metric, seed):
    case = problem(metric, seed)
    radius, by_row = radii_for(case), bool(case.rng.random() < 0.4)
    starts, keys, rows = case.index.within(case.queries, radius, by_row=by_row, **case.filter)
    distances, counts = case.index.metric.report(keys), []
    for query, (near, order) in enumerate(case.expected):
        inside = np.flatnonzero(near <= np.broadcast_to(radius, len(case.expected))[query])
        inside = inside[np.argsort(order[inside])] if by_row else inside
        part = slice(starts[query], starts[query + 1])
        assert rows[part].tolist() == order[inside].tolist()
        assert distances[part].tolist() == near[inside].tolist()
        counts.append(len(inside))
    assert (starts[0], starts[-1], rows.dtype) == (0, len(rows), np.int64)
    found = case.index.count(case.queries, radius, **case.filter)
    assert (found.tolist(), found.dtype) == (counts, np.int64)
    enough = int(case.rng.choice([1, 3, 20]))
    found = case.index.count(case.queries, radius, enough, **case.filter)
    assert found.tolist() == [min(count, enough) for count in counts]


@every_metric
@seeds
def test_pairs(backend, metric, seed):
    case = problem(metric, seed)
    matrix = oracle.reported(oracle.keys(case.data, case.data, metric), metric)
    radius = float(case.rng.choice(matrix.ravel()))
    inside = np.triu(matrix <= radius, 1)
    pairs, keys = case.index.pairs(radius)
    np.testing.assert_array_equal(pairs, np.argwhere(inside), strict=True)
    np.testing.assert_array_equal(case.index.metric.report(keys), matrix[inside])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine", "hamming"])
def test_a_self_search_reaches_the_backend_whole(monkeypatch, rng, metric):
    """As one request, whose queries are the searcher's own rows, so that it can use symmetry."""
    from fastnn._backends.numpy import DenseSearcher

    seen, search = [], DenseSearcher.search

    def spy(self, request):
        seen.append(self._rows.is_same(request.queries))
        return search(self, request)

    monkeypatch.setattr(DenseSearcher, "search", spy)
    data = rng.random((90, 2))
    data[7] = 0
    with fastnn.use_backend("numpy"):
        index = ExactIndex(data, as_metric(metric))
    index.nearest(None, 3)
    index.within(index.rows, 0.1)
    index.pairs(0.1)
    assert seen.count(True) == 3
