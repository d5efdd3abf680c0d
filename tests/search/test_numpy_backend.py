"""The NumPy backend's own routes. Its speed shows in how many pairs it measures one by one."""

import numpy as np
import oracle
import pytest
from hostile import KINDS, problems
from hypothesis import given, settings
from hypothesis import strategies as st

import fastnn
from fastnn._backends.numpy import accumulators, dense, screen
from fastnn._contract.metric import as_metric
from fastnn._contract.rows import Rows
from fastnn._search.exact_index import ExactIndex


@pytest.fixture(autouse=True)
def on_numpy():
    with fastnn.use_backend("numpy"):
        yield


@pytest.fixture
def measured(monkeypatch):
    """The sizes of the batches of keys that come from their definition."""
    sizes, keys_between = [], dense.keys_between

    def spy(*arguments):
        keys = keys_between(*arguments)
        sizes.append(keys.size)
        return keys

    monkeypatch.setattr(dense, "keys_between", spy)
    return sizes


def reach_their_floors(rows, queries, metric, dtype):
    """Whether each row would pass the screen with its own key as the threshold."""
    scores = screen.SCREENS[metric](Rows(rows), dtype).scores(Rows(queries))
    keys = oracle.keys(rows, queries, metric)
    return scores is None or all(
        (values >= scores.floors(own)).all()
        for values, own in zip(scores.values.T, keys.T, strict=True)
    )


@pytest.mark.parametrize("metric", screen.SCREENS)
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=max(2, settings().max_examples // 5))
@given(data=st.data())
def test_a_screen_loses_no_row(monkeypatch, metric, kind, data):
    monkeypatch.setattr(screen, "SLAB", 20)
    rows, queries, _ = data.draw(problems(kind))
    for dtype in np.float32, np.float64:
        assert reach_their_floors(rows[:70], queries, metric, dtype)


@pytest.mark.parametrize("metric", screen.SCREENS)
def test_a_screen_needs_its_margin(monkeypatch, rng, metric):
    rows, queries = rng.normal(size=(2, 40, 9))
    assert reach_their_floors(rows, queries, metric, np.float32)
    monkeypatch.setattr(screen, "slack", lambda *arguments: 0)
    assert not reach_their_floors(rows, queries, metric, np.float32)


TIED = {
    "identity": lambda rng: np.eye(200),
    "scaled identity": lambda rng: np.eye(200) * 0.1,
    "one-hot": lambda rng: np.hstack([np.eye(60)[rng.integers(60, size=200)] for _ in range(3)]),
    "all equal": lambda rng: np.tile(rng.normal(size=9), (200, 1)),
}


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product", "manhattan", "hamming"])
@pytest.mark.parametrize("kind", TIED)
def test_ties_are_not_measured_one_by_one(rng, measured, kind, metric):
    data = TIED[kind](rng)
    found = fastnn.search(data, None, 3, metric=metric)
    oracle.assert_same(found, oracle.search(data, None, 3, metric))
    assert sum(measured) < 200 * 20


@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
def test_nor_are_tied_counts(measured, metric):
    data = np.hstack([np.eye(200) * 3, np.eye(200) * -4])
    found = fastnn.search(data, None, 3, metric=metric)
    oracle.assert_same(found, oracle.search(data, None, 3, metric))
    assert sum(measured) < 200 * 20


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
def test_wide_rows_are_screened(rng, measured, monkeypatch, metric):
    monkeypatch.setattr(screen, "_MOST_ELEMENTS_KEPT", 0)
    data = rng.normal(size=(60, 3000)).astype(np.float32)
    found = fastnn.search(data, None, 2, metric=metric)
    oracle.assert_same(found, oracle.search(data, None, 2, metric))
    assert sum(measured) < 60 * 4


def test_long_rows_do_not_blur_short_ones(rng, measured):
    data = rng.random((2000, 30)) * 10 ** rng.uniform(0, 6, (2000, 1))
    queries = -rng.random((50, 30))  # for which the shortest rows are the best
    found = fastnn.search(data, queries, 5, metric="inner_product")
    oracle.assert_same(found, oracle.search(data, queries, 5, "inner_product"))
    assert sum(measured) < 50 * 7


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "inner_product", "nan_euclidean"])
def test_any_size_of_block(rng, monkeypatch, metric):
    monkeypatch.setattr(dense, "_ELEMENTS_AT_ONCE", 200)
    monkeypatch.setattr(dense, "SLAB", 4)
    monkeypatch.setattr(accumulators._NearestAccumulator, "queries_at_once", 17)
    monkeypatch.setattr(accumulators.Accumulator, "queries_at_once", 17)
    data = rng.integers(0, 3, (110, 9)) / 3
    index, allowed = ExactIndex(data, as_metric(metric)), rng.random(110) < 0.8
    expected = oracle.ranked(data, data[:40], metric, allowed=allowed)
    radius = expected[0][0][9]
    rows = index.nearest(data[:40], 4, allowed=allowed).rows
    assert rows.tolist() == [order[:4].tolist() for _, order in expected]
    inside = [order[near <= radius] for near, order in expected]
    found = index.within(data[:40], radius, allowed=allowed)
    assert found.rows.tolist() == np.concatenate(inside).tolist()
    counts = index.count(data[:40], radius, allowed=allowed)
    assert found.lengths.tolist() == counts.tolist() == list(map(len, inside))
