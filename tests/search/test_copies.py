"""Equal rows and equal queries are searched once, and that changes no answer."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._backends.registry import current_backend
from fastnn._contract.collector import Nearest
from fastnn._contract.copies import search_distinct_queries, thinning_mask, without_surplus_copies
from fastnn._contract.metric import as_metric
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows
from fastnn._search.exact_index import ExactIndex, own_rows

seeds = st.integers(0, 2**32)


@given(seed=seeds, width=st.integers(1, 40), dtype=st.sampled_from(["f8", "f4", "f2", "u1"]))
def test_copies_are_found(backend, seed, width, dtype):
    rng = np.random.default_rng(seed)
    distinct = (rng.random((rng.integers(1, 300), width)) < 2 / width).astype(dtype)
    values = distinct[rng.integers(len(distinct), size=rng.choice([1, 90, 5000]))]
    numbers = rng.permutation(len(values))
    firsts, ranks = current_backend().copies(Rows(values, None, numbers), 2)
    seen = {}
    for place, row in enumerate(values[numbers]):
        earlier = seen.setdefault(row.tobytes(), [])
        earlier.append(place)
        assert (firsts[place], ranks[place]) == (earlier[0], len(earlier) - 1)


@given(seed=seeds, k=st.integers(1, 5), longest=st.sampled_from([0, 1, 7, 60]))
def test_surplus_copies_are_never_neighbours(backend, seed, k, longest):
    rng = np.random.default_rng(seed)
    rows, allowed = rng.integers(2, size=(180, 2)).astype(float), rng.random(180) < 0.8
    skip = np.cumsum(rng.integers(0, longest + 1, (4, 2)), axis=1) if longest else None
    request = Request(None, Nearest(k), 1, None, skip, allowed)
    kept = without_surplus_copies(Rows(rows), request, current_backend())
    assert kept.sum() <= 4 * 5 * k
    assert not (kept & ~allowed).any()
    for _, order in oracle.ranked(rows, rows[:4], skip=skip, allowed=allowed):
        assert kept[order[:k]].all()


@given(seed=seeds, metric=st.sampled_from(["euclidean", "cosine", "manhattan", "inner_product"]))
def test_repeated_rows_under_any_filter(backend, seed, metric):
    rng = np.random.default_rng(seed)
    rows = rng.integers(-1, 2, (rng.choice([3, 40]), 4))[:, : rng.integers(1, 5)] * 0.3
    rows = rows[rng.integers(len(rows), size=240)]
    folds = np.arange(240)[:, None] // 60 * 60 + [0, 60]
    skip = [None, own_rows(240), own_rows(240) - 3, folds][rng.integers(4)]
    groups, k = rng.integers(3, size=240), int(rng.choice([1, 4, 239]))
    options = {"skip": skip, "groups": (groups, groups) if rng.random() < 0.4 else None}
    ranked = oracle.ranked(rows, rows, metric, **options)
    index = ExactIndex(rows, as_metric(metric), reused=True)
    radii = rng.choice([0.1, 0.5], 240) if rng.random() < 0.5 else np.full(240, 0.4)
    nearest = index.nearest(rows, k, **options).rows
    starts, _, within = index.within(rows, radii, **options)
    counts = index.count(rows, radii, **options)
    for query, (near, order) in enumerate(ranked):
        assert nearest[query].tolist() == [*order, *[-1] * k][:k]
        inside = order[near <= radii[query]].tolist()
        assert within[starts[query] : starts[query + 1]].tolist() == inside
        assert counts[query] == len(inside)


@pytest.mark.parametrize("skip", [None, own_rows(3000)])
def test_a_repeated_table_becomes_a_small_search(backend, rng, skip):
    rows, seen = Rows(rng.normal(size=(30, 5))[rng.integers(30, size=3000)]), []

    def search(request):
        seen.append((len(request.queries), int(request.allowed.sum())))
        return request.collector.blank(len(request.queries))

    request = Request(rows, Nearest(4), 1, None, skip)
    request.allowed = thinning_mask(rows, request, current_backend())
    search_distinct_queries(request, current_backend(), search)
    assert seen == [(30, 30 * (4 + (skip is not None)))]


def test_the_graph_of_repeated_rows(backend, rng):
    rows = rng.integers(2, size=(1500, 6))
    oracle.assert_same(fastnn.search(rows, None, 30), oracle.search(rows, None, 30))


@pytest.mark.parametrize("metric", ["euclidean", "inner_product", "cosine"])
def test_an_index_of_repeated_rows_serves_any_later_search(backend, rng, metric):
    rows = rng.integers(-1, 2, (20, 6))[rng.integers(20, size=2000)] * 0.3
    rows[::7] = 0
    queries, where = np.vstack([rng.normal(size=(40, 6)), np.zeros(6)]), np.arange(2000) % 3 > 0
    index = fastnn.Index(rows, metric=metric)
    for k in 2, 9, 1, 150:
        oracle.assert_same(index.search(queries, k), oracle.search(rows, queries, k, metric))
        expected = oracle.search(rows[where], queries, k, metric)[1]
        found = index.search(queries, k, where=where).indices
        assert (found == np.flatnonzero(where)[expected]).all()
    oracle.assert_same(index.search(None, 150), oracle.search(rows, None, 150, metric))


def test_an_index_looks_for_its_copies_once(rng, monkeypatch):
    dense = pytest.importorskip("fastnn._backends.native.dense")
    if current_backend().name == "numpy":
        pytest.skip("the NumPy backend keeps nothing between searches")
    calls = []
    monkeypatch.setattr(dense, "thinning_mask", lambda *a: calls.append(1) or thinning_mask(*a))
    index = fastnn.Index(rng.normal(size=(50, 6))[rng.integers(50, size=20_000)])
    for k in 3, 3, 1:
        index.search(rng.normal(size=(40, 6)), k)
    assert calls == [1]
