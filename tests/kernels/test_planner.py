"""The planner's changes of course. Only the last test depends on the cost model."""

import functools

import numpy as np
import oracle
import pytest
from direct import ENGINES, METRICS, SCREENS, SYMMETRIC, backends, cases
from hostile import KINDS, problems
from hypothesis import given, settings
from hypothesis import strategies as st
from planned import Plans, estimates, reused_searcher

import fastnn
from fastnn._backends.native import dense
from fastnn._contract.copies import search_distinct_queries, thinning_mask

compiled = pytest.mark.parametrize("backend", [each.name for each in backends()], indirect=True)


def every(*names):
    pairs = cases(names, lambda kernels, kernel: [kernels.name, kernel.name])
    return pytest.mark.parametrize(("backend", "engine"), pairs, indirect=["backend"])


@pytest.fixture
def plans(backend, monkeypatch):
    return Plans(monkeypatch)


def assert_right(found, rows, queries, k, metric="euclidean", step=1):
    expected = oracle.search(rows, queries[::step], k, metric)
    oracle.assert_same([part[::step] for part in found], expected)


@functools.cache
def knotted(metric):
    """(rows, queries, their lists). Most rows lie too close together for any screen or tree.

    The first 20 queries are among those rows. The other 40 are near the rest, on a sphere.
    """
    rng = np.random.default_rng(3)
    points = np.zeros((2560, 96))
    points[:, 1:4] = oracle.unit_rows(rng.normal(size=(2560, 3)))[0]
    in_knot = np.append(np.arange(60) < 20, rng.random(2500) < 0.62)
    points[in_knot] = 1.2 * np.eye(96)[0] + 1e-10 * rng.normal(size=(in_knot.sum(), 96))
    rows, queries = points[60:], points[:60]
    return rows, queries, oracle.search(rows, queries, 3, metric)


def mixture(rng, hard, easy):
    """Numbers of `knotted`'s queries."""
    return rng.permutation(np.append(rng.integers(20, size=hard), rng.integers(20, 60, easy)))


@every("tree", *SCREENS)
@pytest.mark.parametrize(("hard", "easy"), [(1, 3), (30, 30), (110, 700), (400, 400)])
def test_a_fallback_answers_what_an_engine_leaves(plans, engine, hard, easy, rng):
    metric = METRICS[engine][0]
    rows, queries, expected = knotted(metric)
    chosen = mixture(rng, hard, easy)
    plans.prefer(engine)
    found = fastnn.search(rows, queries[chosen], 3, metric=metric)
    oracle.assert_same(found, [part[chosen] for part in expected])
    assert plans.calls[0].engine == engine
    assert plans.answered_by(engine) > 0
    assert plans.answered_by("exact") >= hard


@every("int8", "float32")
def test_a_few_hard_queries_get_longer_lists(plans, engine, rng):
    rows, queries, expected = knotted("sqeuclidean")
    chosen = mixture(rng, 2, 400)
    plans.prefer(engine)
    found = fastnn.search(rows, queries[chosen], 3, metric="sqeuclidean")
    oracle.assert_same(found, [part[chosen] for part in expected])
    assert [call.engine for call in plans.calls[:2]] == [engine] * 2
    assert 2 <= plans.calls[1].offered < 20


@compiled
def test_queries_pass_down_a_chain_of_engines(plans, rng):
    rows, queries, expected = knotted("euclidean")
    chosen = mixture(rng, 30, 30)
    plans.prefer("tree", "head cells", "int16", "float32")
    oracle.assert_same(fastnn.search(rows, queries[chosen], 3), [part[chosen] for part in expected])
    assert {"tree", "float32", "exact"} <= {call.engine for call in plans.calls}


@every("tree", *SCREENS)
def test_a_remembered_engine_may_fail_later(plans, engine):
    metric = METRICS[engine][0]
    rows, queries, expected = knotted(metric)
    plans.prefer(engine)
    index = fastnn.Index(rows, metric=metric)
    for chosen in [30, 31], [32, 33], [34, 0], [35, 36], [1, 2]:
        plans.calls.clear()
        oracle.assert_same(index.search(queries[chosen], 3), [part[chosen] for part in expected])
        assert plans.answered_by("exact") == sum(query < 20 for query in chosen)


@every("tree", "int8", "int16 cells", "head cells", "float32")
def test_a_fallback_completes_lists_within_a_radius(plans, engine, rng):
    rows, queries, (distances, indices) = knotted("euclidean")
    chosen = mixture(rng, 20, 20)
    plans.prefer(engine)
    found = fastnn.Index(rows).within(queries[chosen], distances[chosen, -1])
    np.testing.assert_array_equal([each.indices for each in found], indices[chosen])
    assert plans.answered_by(engine) == plans.answered_by("exact") == 20


@every(*SYMMETRIC)
@pytest.mark.parametrize("knot", [0, 300])
def test_a_symmetric_search_and_what_it_leaves(plans, engine, knot, rng, monkeypatch):
    rows = rng.normal(size=(900, 5))
    rows[rng.permutation(900)[:knot]] = 1e-10 * rng.normal(size=(knot, 5))
    monkeypatch.setattr(ENGINES[engine][0], "_uses_symmetry", lambda _, work: work.is_symmetric)
    plans.prefer(engine)
    oracle.assert_same(fastnn.search(rows, None, 3), oracle.search(rows, None, 3))
    assert knot or any(call.is_symmetric and call.left < 50 for call in plans.calls)
    assert plans.answered_by("exact") >= knot


@every(*ENGINES.keys() - {"inverted"})
def test_a_reused_index_uses_all_threads_whatever_came_before(plans, engine, rng):
    rows = rng.normal(size=(2100, 96))
    plans.prefer(engine)
    searcher = reused_searcher(rows, METRICS[engine][0])
    for count in 1, 700, 1, 1, 3, 700:
        plans.calls.clear()
        searcher(rows[:count] + 0.01, threads=3)
        if count > 3:
            busiest = max(plans.calls, key=lambda call: call.offered)
            assert busiest.threads == 3 <= busiest.tasks


@compiled
def test_threads_follow_each_request(plans, rng):
    rows = rng.normal(size=(20_000, 30))
    searcher = reused_searcher(rows, "sqeuclidean")
    for count, threads in (1, 2), (600, 1), (1, 2), (600, 2), (600, 4), (4, 4), (4, 1):
        plans.calls.clear()
        searcher(rows[:count], threads)
        most = max(call.threads for call in plans.calls)
        assert most == threads if count > 4 else most <= threads


@every("tree", "int8", "head cells", "float32")
def test_an_index_survives_an_interrupted_build(plans, engine, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    rows, queries, expected = knotted("euclidean")
    plans.prefer(engine)
    index = fastnn.Index(rows)
    with monkeypatch.context() as patch:
        patch.setattr(ENGINES[engine][0], "_build", interrupted)
        with pytest.raises(KeyboardInterrupt):
            index.search(queries[20:], 3)
    oracle.assert_same(index.search(queries[20:], 3), [part[20:] for part in expected])
    assert plans.answered_by(engine) == 40


@every("int8", "float32", "int8 product", "int8 manhattan")
@pytest.mark.parametrize("distinct", [1, 3])
def test_copies_are_left_out(plans, engine, distinct, rng, monkeypatch):
    monkeypatch.setattr(dense, "thinning_mask", thinning_mask)
    monkeypatch.setattr(dense, "search_distinct_queries", search_distinct_queries)
    metric = METRICS[engine][0]
    rows = oracle.unit_rows(rng.normal(size=(distinct, 6)))[0][rng.integers(distinct, size=3000)]
    queries = rng.normal(size=(200, 6))
    plans.prefer(engine)
    assert_right(fastnn.search(rows, queries, 4, metric=metric), rows, queries, 4, metric)
    assert {call.rows for call in plans.calls if call.offered > call.left} == {4 * distinct}


@every("int8", "float32", "int8 product")
@pytest.mark.parametrize(("usual", "odd"), [(0, 1), (0, 0.1), (2, 3)])
def test_one_hot_rows_are_searched_as_sparse(plans, engine, usual, odd):
    metric, rows = METRICS[engine][0], np.where(np.eye(400), odd, usual).astype(float)
    plans.prefer(engine, "inverted")
    found = fastnn.search(rows, rows[:120], 4, metric=metric)
    assert_right(found, rows, rows[:120], 4, metric, step=7)
    # A shift leaves distances as they are, but not products.
    route = "exact" if usual and metric == "inner_product" else "inverted"
    assert plans.answered_by(route) == 120


@every("float32")
def test_ties_stay_dense_if_a_shift_would_round(plans, engine):
    rows = np.where(np.eye(400), 1e-20, 0.3)
    plans.prefer(engine, "inverted")
    assert_right(fastnn.search(rows, rows[:120], 4), rows, rows[:120], 4, step=7)
    assert plans.answered_by("exact") == 120


@functools.cache
def awkward(kind):
    rng = np.random.default_rng(3)
    points = rng.normal(size=(7000, 14))
    if kind == "clusters":
        points += 1e7 * rng.normal(size=(4, 14))[rng.integers(4, size=len(points))]
    elif kind == "copies":
        points[:6000][rng.random(6000) < 0.5] = 0
    elif kind == "far queries":
        points[6000::2] += 1e4
    else:
        points = KINDS[kind](rng, points.shape)
    rows, queries = points[:6000], points[6000:]
    return rows, queries, oracle.search(rows, queries[::19], 4)


@compiled
@pytest.mark.parametrize("kind", ["clusters", "copies", "far queries", *KINDS])
def test_its_own_choices_are_right(backend, kind):
    rows, queries, expected = awkward(kind)
    index = fastnn.Index(rows)
    for count in 1000, 1, 1, 40, 1000:  # later searches use a remembered plan
        found = [part[::19] for part in index.search(queries[:count], 4)]
        oracle.assert_same(found, [part[: len(found[0])] for part in expected])


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=max(1, settings().max_examples // 5))
@given(data=st.data())
def test_small_searches_are_right(backend, kind, data):
    rows, queries, k = data.draw(problems(kind))
    assert_right(fastnn.search(rows, queries, k), rows, queries, k)


@compiled
@pytest.mark.parametrize("kind", KINDS)
def test_every_estimate_is_a_number(backend, kind, rng):
    points = KINDS[kind](rng, (2110, 96))
    costs = list(estimates(points[:2100], points[2100:]))
    assert len(costs) >= 3
    assert all(0 < cost < np.inf for cost in costs)


def clustered(rng, count, width):
    return (
        rng.normal(size=(count, width))
        + 30 * rng.normal(size=(60, width))[rng.integers(60, size=count)]
    )


@compiled
@pytest.mark.parametrize(
    ("make", "width", "queries", "engines"),
    [
        (lambda rng, *shape: rng.normal(size=shape), 2, 10_000, ["tree"]),
        (lambda rng, *shape: rng.normal(size=shape), 64, 400, ["int8", "int16", "float32"]),
        (lambda rng, *shape: rng.normal(size=shape), 64, 1, ["exact"]),
        (clustered, 64, 20_000, ["int8 cells", "int16 cells", "tree"]),
    ],
)
def test_the_costs_choose_an_engine_that_is_several_times_faster_than_the_others(
    plans, backend, make, width, queries, engines, rng
):
    """The one test that a badly wrong cost model fails."""
    if make is clustered and not backend.startswith("avx"):
        pytest.skip("cells are several times faster only than a scan with vector instructions")
    points = make(rng, 40_000 + queries, width)
    fastnn.search(points[queries:], points[:queries], 3)
    assert sum(map(plans.answered_by, engines)) > 0.9 * queries
