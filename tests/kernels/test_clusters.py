"""A graph that is searched cluster by cluster is the graph of all the rows."""

import numpy as np
import oracle
import pytest
from direct import backends
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._backends.native import clusters, costs, dense

pytestmark = pytest.mark.parametrize("backend", [each.name for each in backends()], indirect=True)


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(dense, "MAX_SMALL_PRODUCT", 0)
    monkeypatch.setattr(clusters, "MIN_ROWS", 0)
    monkeypatch.setattr(costs, "CLUSTERS_MIN_QUERY", 0)


@given(seed=st.integers(0, 2**32), metric=st.sampled_from(["euclidean", "cosine"]))
def test_any_grouping_gives_the_same_graph(backend, always, monkeypatch, seed, metric):
    rng = np.random.default_rng(seed)
    rows = np.round(rng.normal(size=(300, 5)), int(rng.choice([0, 9]))) + 0.5
    groups = np.digitize(rows[:, 0], rng.choice([-2, 0, 1, 3], 1)) + 2 * (rng.random(300) < 0.01)
    monkeypatch.setattr(clusters, "find_clusters", lambda *_: groups.astype(np.int32))
    k = int(rng.choice([1, 6]))
    oracle.assert_same(
        fastnn.search(rows, None, k, metric=metric), oracle.search(rows, None, k, metric)
    )


@pytest.mark.parametrize("separation", [0, 40])
def test_only_separate_clusters_are_found(backend, always, monkeypatch, rng, separation):
    found, find = [], clusters.find_clusters
    monkeypatch.setattr(
        clusters, "find_clusters", lambda *given: found.append(find(*given)) or found[0]
    )
    truth = rng.integers(6, size=900)
    rows = rng.normal(size=(900, 20)) + separation * np.eye(20)[truth]
    oracle.assert_same(fastnn.search(rows, None, 4), oracle.search(rows, None, 4))
    if separation:
        assert len(set(found[0])) == len(set(zip(found[0], truth, strict=True))) == 6
    else:
        assert found == [None]
