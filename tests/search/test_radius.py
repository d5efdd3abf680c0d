"""`Index.within` against the oracle."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._base import resources as _resources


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
