"""Each compiled engine, forced, against the oracle. The planner plays no part here."""

import dataclasses

import numpy as np
import oracle
import pytest
from direct import (
    CELLS,
    ENGINES,
    METRICS,
    SCANS,
    SCREENS,
    SHORT,
    SYMMETRIC,
    Engine,
    Problem,
    Way,
    any_way,
    backends,
    core,
    every,
    leading_axes,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import KINDS, any_filter, any_points

from fastnn._contract.collector import Count, Nearest, Within
from fastnn._contract.metric import as_metric
from fastnn._contract.request import Request
from fastnn._contract.rows import STORED_TYPES, Rows

seeds = st.integers(0, 2**32)
few = settings(max_examples=max(1, settings().max_examples // 10))
some = settings(max_examples=max(1, settings().max_examples // 3))


def any_engine(kernel, problem, rng):
    threads, cells, axes = rng.choice([1, 1, 3]), rng.choice([1, 2, 7, 40]), rng.choice([1, 7, 31])
    return Engine(kernel, problem, threads, cells, int(axes), in_order=rng.random() < 0.3)


def any_metric(kernel, rng):
    return str(rng.choice(METRICS[kernel.name]))


def test_every_engine_is_known_here():
    for kernels in backends():
        assert {"exact", "tree", "inverted", "float32"} <= set(kernels.engines) <= set(METRICS)
        for name, kernel in kernels.engines.items():
            assert kernel.is_symmetric == (name in SYMMETRIC)
    assert set(METRICS) == {*ENGINES, "sweep"}


@every()
@pytest.mark.parametrize("kind", KINDS)
@few
@given(seed=seeds)
def test_hostile_data(kernel, kind, seed):
    rng = np.random.default_rng([seed, *kind.encode()])
    problem = Problem(*any_points(kind, rng), any_metric(kernel, rng))
    any_engine(kernel, problem, rng).check_all(any_way(kernel, rng))


@every()
@some
@given(seed=seeds, kind=st.sampled_from(list(KINDS)))
def test_filters(kernel, seed, kind):
    rng = np.random.default_rng(seed)
    rows, queries, k = any_points(kind, rng)
    filter = any_filter(rng, len(rows), len(queries))
    problem = Problem(rows, queries, k, any_metric(kernel, rng), *filter)
    any_engine(kernel, problem, rng).check_all(any_way(kernel, rng))


@every()
@some
@given(seed=seeds, kind=st.sampled_from(list(KINDS)))
def test_groups(kernel, seed, kind):
    # Most rows are grouped by place, so that whole boxes and cells belong to one group.
    rng = np.random.default_rng(seed)
    rows, queries, k = any_points(kind, rng)
    edges = np.sort(rng.choice(rows[:, 0], 2))
    groups = edges.searchsorted(rows[:, 0]), edges.searchsorted(queries[:, 0])
    groups[0][rng.random(len(rows)) < rng.choice([0, 0.02])] = 7
    problem = Problem(rows, queries, k, any_metric(kernel, rng), groups=groups)
    any_engine(kernel, problem, rng).check_all(any_way(kernel, rng))


@every()
@pytest.mark.parametrize("dtype", STORED_TYPES, ids=str)
def test_forms_of_rows(kernel, dtype, rng):
    def stored(count, width, has_norms, has_numbers, dtype):
        values = rng.integers(256, size=(2 * count, width + 3)).astype(np.uint8).view(np.int8)
        values = (values / 7 if dtype.kind == "f" else values).astype(dtype)[::-2, 1 : width + 1]
        norms = rng.uniform(0.5, 3, count) if has_norms else None
        numbers = rng.integers(count, size=count - 2, dtype=np.int64) if has_numbers else None
        return Rows(values, norms, numbers)

    for form, width in zip(np.ndindex(2, 2), [33, 3, 8, 21], strict=True):
        rows = stored(300, width, *form, dtype)
        queries = stored(11, width, *form[::-1], STORED_TYPES[rng.integers(5)])
        engine = any_engine(kernel, Problem(rows, queries, 4, any_metric(kernel, rng)), rng)
        engine.check_proof(any_way(kernel, rng))
        engine.check_guesses(any_way(kernel, rng))


@every("int8", "int8 product", "int8 cells", "head cells")
@pytest.mark.parametrize("width", [53, 64, 65, 131, 1024, 1027, 2101])
def test_full_tiles_of_wide_rows(kernel, width, rng):
    # A matrix unit takes only these. Its steps overlap at some widths, and outgrow its buffer.
    rows = KINDS["clusters"](rng, (330, width))
    metric = METRICS[kernel.name][0]
    engine = Engine(kernel, Problem(rows[41:], rows[:41], 7, metric), cells=2, axes=63)
    engine.check_proof(Way(block=41))
    engine.check_guesses(Way(block=23, splits=1 if kernel.name in CELLS else 2))
    if kernel.is_symmetric and width < 1000:
        Engine(kernel, Problem(rows, None, 7)).check_proof(Way(block=192, symmetric=True))


@every("exact", "tree")
@pytest.mark.parametrize("spread", ["even", "crowded", "tied", "equal", "tiny"])
def test_long_lists_are_sorted(kernel, spread, rng):
    values = {
        "even": rng.random(3000),
        "crowded": np.exp(20 * rng.normal(size=3000)),
        "tied": rng.integers(9, size=3000).astype(float),
        "equal": np.ones(3000),
        "tiny": rng.integers(500, size=3000) * 1e-160,
    }[spread]
    engine = Engine(kernel, Problem(values[:, None], values[:12, None] / 2, 1))
    thresholds = np.sort(engine.problem.keys, axis=1)[range(12), [99, 256, 700, 2999] * 3]
    for by_row in False, True:
        engine.check(Within(by_row), thresholds, Way())


@every("exact", "tree", *SCANS, *CELLS)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
def test_cosine(kernel, dtype, rng):
    # Rows of a few directions and many lengths, which tie or nearly so once they are divided.
    directions = rng.integers(-9, 10, (40, 12))
    points = (directions[rng.integers(40, size=620)] * rng.integers(1, 14, (620, 1))).astype(dtype)
    norms = np.sqrt(np.square(points.astype(np.float64)).sum(axis=1))
    rows, queries = Rows(points[20:], norms[20:]), Rows(points[:20], norms[:20])
    problem = Problem(rows, queries, 6, keys=oracle.keys(points[20:], points[:20], "cosine"))
    any_engine(kernel, problem, rng).check_all(any_way(kernel, rng))


@every()
def test_pairs_within_a_radius(kernel, rng):
    # Each row skips itself and those before it, so that every pair is listed once.
    rows = KINDS["clusters"](rng, (300, 5))
    earlier = np.arange(300, dtype=np.int64)[:, None] * [0, 1] + [0, 1]
    problem = Problem(rows, None, 1, METRICS[kernel.name][0], earlier)
    thresholds = np.full(300, np.sort(problem.keys[problem.passes])[2000])
    for threads in 1, 2, 5:
        engine = Engine(kernel, problem, threads, in_order=threads == 2)
        engine.check(Within(by_row=True), thresholds, Way(threads))


@every("exact")
def test_every_finite_float16_is_read_exactly(kernel):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    rows = values[np.isfinite(values)].reshape(-1, 1)
    for width in 1, 16:
        problem = Problem(rows.reshape(-1, width), np.eye(width), 1, "inner_product")
        Engine(kernel, problem).check(Within(by_row=True), np.full(width, np.inf), Way())


@pytest.mark.slow
@every()
def test_every_tile_edge(kernel, rng):
    points = rng.normal(size=(200, 36))
    for size in range(1, 131):
        width, queries = 1 + size % 36, 1 + size % 13
        rows, metric = points[:size, :width], any_metric(kernel, rng)
        engine = Engine(kernel, Problem(rows, points[-queries:, :width], min(3, size), metric))
        engine.check_proof()
        engine.check(Nearest(3), None, Way(), core.EXTRAPOLATE)


@pytest.mark.slow
@every()
@pytest.mark.parametrize("in_order", [False, True])
def test_a_fold_is_passed_over(kernel, in_order, rng):
    # In sorted rows a fold is a region, so some queries find nothing in their own leaf or cell.
    rows, queries = rng.normal(size=(1000, 3)), rng.normal(size=(20, 3))
    rows = rows if in_order else np.sort(rows, axis=0)
    for fold in (0, 300), (130, 640), (700, 1000), (-50, 70), (-50, 700), (990, 2000):
        skip = np.tile(np.array(fold, dtype=np.int64), (20, 1))
        for k in 1, 30, 250:
            problem = Problem(rows, queries, k, METRICS[kernel.name][0], skip)
            engine = Engine(kernel, problem, cells=30, in_order=in_order)
            way = any_way(kernel, rng)
            engine.check_proof(way)
            assert engine.check(Nearest(k), None, way, core.KTH_SO_FAR) < 0.3


@every(*SCREENS)
@pytest.mark.parametrize("guessing", [core.EXTRAPOLATE, core.KTH_SO_FAR])
def test_a_screen_answers_ordinary_queries_from_short_lists(kernel, guessing, rng):
    rows, queries = rng.normal(size=(5000, 12)), rng.normal(size=(50, 12))
    engine = Engine(kernel, Problem(rows, queries, 5, any_metric(kernel, rng)))
    assert engine.check(Nearest(5), None, Way(), guessing, budget=200) < 0.1


@every("tree", *SCREENS)
def test_a_query_over_its_budget_is_left(kernel, rng):
    rows, queries = 1 + 1e-13 * rng.normal(size=(3000, 20)), rng.normal(size=(9, 20))
    rows[::2] *= -1
    if kernel.name == "tree":
        rows = rng.normal(size=rows.shape)
    engine = Engine(kernel, Problem(rows, queries, 2, METRICS[kernel.name][0]))
    assert engine.check(Nearest(2), None, Way(), core.KTH_SO_FAR, budget=40) == 1


@every()
def test_a_list_past_its_limit_is_refused(kernel, rng):
    points = rng.normal(size=(3000, 4))
    engine = Engine(kernel, Problem(points, points[:30], 1, any_metric(kernel, rng)))
    for _ in range(4):
        job = engine.job(Within(limit=5000), np.full(30, np.inf))
        engine.run(job, any_way(kernel, rng))
        with pytest.raises(MemoryError):
            job.result()


@every("tree", *SCREENS)
def test_a_list_that_is_done_again_is_counted_once(kernel, rng):
    rows, queries = rng.normal(size=(3000, 8)), rng.normal(size=(5, 8))
    engine = Engine(kernel, Problem(rows, queries, 500, METRICS[kernel.name][0]))
    job = engine.job(Within(limit=2500), engine.problem.kth_keys)
    for splits in 1, 2, 1, 3:
        engine.run(job, Way(splits=1 if kernel.name in ["tree", *SHORT, *CELLS] else splits))
    assert job.result().lengths.tolist() == [500] * 5


@every("exact", "tree")
@pytest.mark.parametrize("power", [1.01, 1.5, 2.9, 3, 32, 33])
def test_minkowski_rules_out_no_neighbour(kernel, power, rng):
    rows, queries = rng.normal(size=(900, 5)), rng.normal(size=(20, 5))
    keys, indices = oracle.search(rows, queries, 7, "minkowski", power)
    problem = Problem(rows, queries, 7)
    problem.metric = as_metric("minkowski", power)
    engine, thresholds = Engine(kernel, problem), None
    for _ in range(2):  # the second time, with its own k-th keys as thresholds
        job = engine.job(Nearest(7), thresholds)
        engine.run(job, Way())
        lists = job.result()
        np.testing.assert_array_equal(lists.rows, indices)
        np.testing.assert_allclose(lists.keys, keys, rtol=1e-14)
        thresholds = lists.keys[:, -1].copy()


@every("exact")
@some
@given(seed=seeds, kind=st.sampled_from(list(KINDS)), missing=st.sampled_from([0.02, 0.3, 0.8]))
def test_missing_values(kernel, seed, kind, missing):
    rng = np.random.default_rng(seed)
    *points, k = any_points(kind, rng)
    rows, queries = (np.where(rng.random(part.shape) < missing, np.nan, part) for part in points)
    Engine(kernel, Problem(rows, queries, k, "nan_euclidean")).check_all(any_way(kernel, rng))


@pytest.mark.slow
@every("tree", *CELLS)
@pytest.mark.parametrize(("threads", "cells"), [(1, 16), (2, 1024), (16, 200)])
@pytest.mark.parametrize("kind", ["normal", "ties", "constant", "exponential", "bytes"])
def test_building_in_parallel_rounds(kernel, threads, cells, kind, rng):
    points = KINDS[kind](rng, (40_005 if kernel.name == "tree" else 10_005, 2))
    engine = Engine(kernel, Problem(points[5:], points[:5], 9), threads, cells)
    engine.check_proof()
    engine.check(Nearest(9), None, Way(), core.KTH_SO_FAR)


@pytest.mark.slow
@every(*CELLS)
def test_cells_that_are_filled_in_several_rounds(kernel, rng):
    # The rows are sorted, so each round reaches other cells.
    rows, queries = rng.random((70_000, 2)), rng.random((40, 2))
    problem = Problem(rows[np.argsort(rows[:, 0])], queries, 30)
    Engine(kernel, problem, threads=2, cells=1024).check(Count(), np.full(40, 1e-3), Way())


@every("tree")
def test_a_tree_visits_few_rows_among_copies(kernel):
    engine = Engine(kernel, Problem(np.resize([[1.0], [2.0]], (300_000, 1)), np.array([[1.2]]), 3))
    assert engine.check(Nearest(3), None, Way(), budget=500) == 0


@every("tree", *CELLS)
def test_locating_puts_near_queries_together(kernel, rng):
    rows = rng.normal(size=(4000, 3)) + 100 * (np.arange(4000)[:, None] % 2)
    engine = Engine(kernel, Problem(rows, rows[:60], 1))
    job = engine.job(Nearest(1))
    engine.built.locate(job, None, 2, 7)
    places = job.outcomes_of(np.arange(60, dtype=np.int64))
    assert places.min() >= 0
    # As they came, the queries changed cluster 59 times, and in a random order would about 30.
    assert np.count_nonzero(np.diff(np.argsort(places, kind="stable") % 2)) < 12


BAD_AXES = {
    "zero": lambda rng, good: np.zeros_like(good),
    "repeated": lambda rng, good: good[[0] * len(good)],
    "opposed": lambda rng, good: good[[0, 0, 1, 1]] * np.int16([[1], [-1], [1], [-1]]),
    "skewed": lambda rng, good: good // 2 + good[0] // 3,
    "short": lambda rng, good: rng.integers(-1, 2, good.shape, dtype=np.int16),
    "unequal": lambda rng, good: good // 4 ** np.arange(len(good), dtype=np.int16)[:, None],
    "longest": lambda rng, good: 32767 * np.eye(*good.shape, dtype=np.int16),
    "too long": lambda rng, good: rng.integers(-32768, 32768, good.shape, dtype=np.int16),
    "too many": lambda rng, good: rng.integers(-4000, 4000, (95, good.shape[1]), dtype=np.int16),
}


@every("head cells")
@pytest.mark.parametrize("kind", ["normal", "low rank", "saturated", "strangers"])
@pytest.mark.parametrize("fault", BAD_AXES)
def test_any_axes_give_the_same_answer(kernel, kind, fault, rng):
    points = KINDS[kind](rng, (440, 40))
    axes = np.ascontiguousarray(BAD_AXES[fault](rng, leading_axes(points * 1.0, 7)))
    Engine(kernel, Problem(points[:400], points[400:], 3), axes=axes).check_all(Way())


def check_symmetric(engine, way):
    engine.check_proof(way)
    engine.check_guesses(way)


@every(*SYMMETRIC)
@pytest.mark.parametrize("kind", KINDS)
@few
@given(seed=seeds)
def test_symmetric_scan_on_hostile_data(kernel, kind, seed):
    rng = np.random.default_rng([seed, *kind.encode()])
    rows, _, k = any_points(kind, rng)
    rows = rows[-260:]
    own = np.arange(len(rows), dtype=np.int64)[:, None] + [0, 1]
    filter = [(None, None), (own, None), any_filter(rng, len(rows), len(rows))][rng.integers(3)]
    engine = any_engine(kernel, Problem(rows, None, min(k, 49), "sqeuclidean", *filter), rng)
    check_symmetric(engine, Way(rng.choice([1, 1, 3]), rng.choice([1, 40, 64, 300]), 1, True))


@every(*SYMMETRIC)
@pytest.mark.parametrize("blocks", range(1, 9))
def test_symmetric_blocks_all_meet_once(kernel, blocks, rng):
    # With k as large as the rows, a pair that is missed or offered twice shows in a list.
    for count in 64 * blocks, 64 * blocks - 63:
        engine = Engine(kernel, Problem(rng.normal(size=(count, 3)), None, count))
        engine.check(Nearest(count), np.full(count, 1e6), Way(1 + blocks % 3, 64, 1, True))


@every(*SYMMETRIC)
@pytest.mark.parametrize("threads", [1, 2, 16])
def test_symmetric_scan_answers_ordinary_rows_itself(kernel, threads, rng):
    rows = Rows(rng.normal(size=(700, 9)).astype(np.float16), rng.uniform(1, 2, 700))
    folds = 100 * (np.arange(700, dtype=np.int64)[:, None] // 100 + [0, 1])
    engine = Engine(kernel, Problem(rows, None, 5, skip=folds), threads)
    for guessing in core.EXTRAPOLATE, core.KTH_SO_FAR:
        assert engine.check(Nearest(5), None, Way(threads, 64, 1, True), guessing, 100) < 0.05


def test_an_unknown_key_or_collector_is_refused():
    rows, unknown = Rows(np.ones((3, 2))), Count()
    unknown.name = "median"
    with pytest.raises(ValueError, match="the core has no 'median'"):
        core.Job(Request(rows, unknown, 1), as_metric("l2"))
    with pytest.raises(ValueError, match="the core has no 'canberra'"):
        core.Job(Request(rows, Count(), 1), dataclasses.replace(as_metric("l2"), key="canberra"))
