"""Each compiled engine, forced, against the oracle. The planner plays no part here."""

import numpy as np
import oracle
import pytest
from hostile import KINDS, problems
from hypothesis import given, settings
from hypothesis import strategies as st

core = pytest.importorskip("fastnn._backends.native.core", exc_type=ImportError)
from fastnn._backends.native.batch import Batch, Request  # noqa: E402

KERNELS = core.supported()
SCREENS = [(kernels, kind) for kernels in KERNELS for kind in kernels.screens]
SCREEN_NAMES = [f"{kernels.name}-{('int8', 'int16', 'float32')[kind]}" for kernels, kind in SCREENS]
METRICS = {2: "sqeuclidean", 1: "manhattan", np.inf: "chebyshev"}

every_screen = pytest.mark.parametrize(("kernels", "kind"), SCREENS, ids=SCREEN_NAMES)
every_set = pytest.mark.parametrize("kernels", KERNELS, ids=lambda kernels: kernels.name)
every_kind = pytest.mark.parametrize("data_kind", KINDS)
few = settings(max_examples=max(1, settings().max_examples // 5))


def run(engine, queries, k, *, power=2, split=False, bounds=None, skip=None, **options):
    """The lists, and a mask of the queries that the engine stands by."""
    batch = Batch(Request(queries, k, 3, bounds, skip), power)
    blocks = range(len(queries), len(queries) + 1) if split else range(1, 14)
    everyone = np.arange(len(queries))
    returned = batch.run(engine, everyone, 1e9, blocks, splittable=split, **options)
    return batch.lists, ~np.isin(everyone, returned)


def check_screen(kernels, kind, rows, queries, k, split=False):
    check_screened(kernels.screen(kind, core.Matrix(rows), None, 2), rows, queries, k, split)


def check_screened(engine, rows, queries, k, split=False):
    keys, indices = oracle.search(rows, queries, k, "sqeuclidean")
    for guessing in core.HOPEFUL, core.CAREFUL:
        for budget in len(rows), 2 * k:
            lists, kept = run(engine, queries, k, split=split, budget=budget, guessing=guessing)
            oracle.assert_same([part[kept] for part in lists], (keys[kept], indices[kept]))
    # With the true k-th key as its bound, only the proof keeps the last neighbour above the bar.
    lists, kept = run(
        engine, queries, k, split=split, bounds=keys[:, -1].copy(), budget=len(rows),
        guessing=core.RELUCTANT,
    )  # fmt: skip
    assert kept.all()
    oracle.assert_same(lists, (keys, indices))


def check_fold_is_skipped(engine, rows, queries, k, skipped, split=False):
    others = np.setdiff1d(np.arange(len(rows)), np.arange(*skipped))
    keys, places = oracle.search(rows[others], queries, k, "sqeuclidean")
    skip = np.tile(skipped, (len(queries), 1))
    lists, kept = run(engine, queries, k, split=split, skip=skip, budget=len(rows))
    assert kept.mean() > 0.7
    oracle.assert_same([part[kept] for part in lists], (keys[kept], others[places[kept]]))


@every_screen
@every_kind
@few
@given(data=st.data(), split=st.booleans())
def test_screen_on_hostile_data(kernels, kind, data_kind, data, split):
    check_screen(kernels, kind, *data.draw(problems(data_kind)), split)


@every_screen
def test_screen_at_every_tile_edge(kernels, kind, rng):
    points = rng.normal(size=(200, 36))
    for size in range(1, 131):
        width, queries = 1 + size % 36, 1 + size % 13
        check_screen(kernels, kind, points[:size, :width], points[-queries:, :width], min(3, size))


@every_screen
@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("skipped", [(0, 300), (130, 640), (700, 1000), (-50, 70), (990, 2000)])
def test_screen_passes_over_a_fold(kernels, kind, in_order, split, skipped, rng):
    rows, queries = rng.normal(size=(1000, 6)), rng.normal(size=(20, 6))
    engine = kernels.screen(kind, core.Matrix(rows), None, 1, in_order)
    check_fold_is_skipped(engine, rows, queries, 30, skipped, split)


@every_screen
@pytest.mark.parametrize("width", [700, 90_000])
def test_saturated_wide_rows_do_not_overflow(kernels, kind, width, rng):
    rows = rng.choice([0, 255], (12, width)).astype(np.uint8)
    rows[:2] = [[0], [255]]
    queries = rows[:3].astype(np.float64)
    keys = np.square(queries[:, None] - rows).sum(axis=2)  # whole numbers: exact in any order
    indices = np.argsort(keys, axis=1, kind="stable")
    engine = kernels.screen(kind, core.Matrix(rows), None, 1)
    bounds = keys.max(axis=1)
    lists, kept = run(engine, queries, 12, bounds=bounds, budget=12, guessing=core.RELUCTANT)
    assert kept.all()
    oracle.assert_same(lists, (np.take_along_axis(keys, indices, axis=1), indices))


@every_screen
def test_screen_answers_ordinary_queries_from_short_lists(kernels, kind, rng):
    rows, queries = rng.normal(size=(5000, 20)), rng.normal(size=(100, 20))
    engine = kernels.screen(kind, core.Matrix(rows), None, 2)
    _, kept = run(engine, queries, 5, budget=100, guessing=core.HOPEFUL)
    assert kept.mean() > 0.9


@every_set
@every_kind
@few
@given(data=st.data(), power=st.sampled_from(list(METRICS)), split=st.booleans())
def test_tree_and_exact_scan_on_hostile_data(kernels, data_kind, data, power, split):
    rows, queries, k = data.draw(problems(data_kind))
    expected = oracle.search(rows, queries, k, METRICS[power])
    tree, exact = kernels.tree(core.Matrix(rows), 2), kernels.exact(core.Matrix(rows))
    for bounds in None, expected[0][:, -1].copy():
        oracle.assert_same(run(tree, queries, k, power=power, bounds=bounds)[0], expected)
        lists, _ = run(exact, queries, k, power=power, bounds=bounds, split=split)
        oracle.assert_same(lists, expected)


@every_set
@pytest.mark.parametrize("power", [1.01, 1.5, 2.9, 3, 32, 33])
def test_minkowski_rules_out_no_neighbour(kernels, power, rng):
    rows, queries = rng.normal(size=(900, 5)), rng.normal(size=(20, 5))
    keys, indices = oracle.search(rows, queries, 7, "minkowski", power)
    for engine in kernels.tree(core.Matrix(rows), 2), kernels.exact(core.Matrix(rows)):
        lists, _ = run(engine, queries, 7, power=power)
        np.testing.assert_array_equal(lists.rows, indices)
        np.testing.assert_allclose(lists.keys, keys, rtol=1e-14)


@every_set
@pytest.mark.parametrize("threads", [1, 2, 16])
@pytest.mark.parametrize("data_kind", ["normal", "ties", "constant", "exponential", "bytes"])
def test_tree_built_in_parallel_rounds(kernels, threads, data_kind, rng):
    points = KINDS[data_kind](rng, (40_005, 2))
    rows, queries = points[5:], points[:5]
    lists, _ = run(kernels.tree(core.Matrix(rows), threads), queries, 9)
    oracle.assert_same(lists, oracle.search(rows, queries, 9, "sqeuclidean"))


@every_set
def test_tree_visits_few_rows_among_copies(kernels):
    rows = np.resize([[1.0], [2.0]], (300_000, 1))
    lists, kept = run(kernels.tree(core.Matrix(rows), 2), np.array([[1.2]]), 3, budget=500)
    assert kept.all()
    assert lists.rows.tolist() == [[0, 2, 4]]


@every_set
@every_kind
@few
@given(data=st.data(), leaf=st.sampled_from([16, 40, 100]))
def test_screened_tree_on_hostile_data(kernels, data_kind, data, leaf):
    rows, queries, k = data.draw(problems(data_kind))
    check_screened(kernels.screened_tree(core.Matrix(rows), 2, leaf), rows, queries, k)


@every_set
@pytest.mark.parametrize(("threads", "leaf"), [(1, 16), (2, 1024), (16, 200)])
@pytest.mark.parametrize("data_kind", ["normal", "ties", "constant", "exponential", "bytes"])
def test_screened_tree_with_many_levels(kernels, threads, leaf, data_kind, rng):
    points = KINDS[data_kind](rng, (20_020, 3))
    rows, queries = points[20:], points[:20]
    check_screened(kernels.screened_tree(core.Matrix(rows), threads, leaf), rows, queries, 9)


@every_set
@pytest.mark.parametrize("k", [1, 30, 250])
@pytest.mark.parametrize("skipped", [(0, 300), (130, 640), (-50, 700), (990, 2000)])
def test_screened_tree_passes_over_a_fold(kernels, k, skipped, rng):
    # In sorted rows a fold is a region, so some queries find nothing at home.
    rows, queries = np.sort(rng.normal(size=(1000, 3)), axis=0), rng.normal(size=(40, 3))
    engine = kernels.screened_tree(core.Matrix(rows), 1, 32)
    check_fold_is_skipped(engine, rows, queries, k, skipped)
