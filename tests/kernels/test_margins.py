"""Data on which a bound is as tight as it gets, with rows exactly at their queries' thresholds.

tools/mutate_bounds.py takes each margin away in turn, and names the test here that must then fail.
"""

import numpy as np
import oracle
import pytest
from direct import CELLS, PRODUCTS, SCANS, SHORT, SYMMETRIC, Engine, Problem, Way, core, every

import fastnn
from fastnn._backends.numpy.exact_products import ExactProduct
from fastnn._backends.numpy.screen import SCREENS
from fastnn._backends.numpy.sparse import SparseSearcher
from fastnn._contract.collector import Count, Nearest
from fastnn._contract.csr import Csr
from fastnn._contract.metric import as_metric
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows

EUCLIDEAN = [*SCANS, *SHORT, *CELLS, "inverted"]


def check_pairs(kernel, rows, queries, metric="sqeuclidean", **options):
    """Each query comes once for each row, with that row's key as its threshold."""
    queries, keys = (
        np.repeat(part, len(rows), 0) for part in (queries, oracle.keys(rows, queries, metric))
    )
    problem = Problem(rows, queries, len(rows), metric, keys=keys)
    Engine(kernel, problem, **options).check_boundaries()


def line(*values):
    return np.array(values, dtype=float)[:, None]


@every(*EUCLIDEAN, "int8 manhattan")
def test_rounding_along_a_line(kernel, rng):
    # In one feature, both residuals can point along the gap. With few rows, each row's own residual
    # is often the largest, which leaves only the allowance for float64.
    metric = "manhattan" if kernel.name == "int8 manhattan" else "sqeuclidean"
    for count in 3, 3, 3, 4, 20:
        check_pairs(kernel, rng.random((count, 1)), rng.random((40, 1)), metric, cells=2)


@every(*EUCLIDEAN)
def test_whole_numbers_leave_no_residual(kernel, rng):
    # The bound is tight for rows of even norm on the grid, and a grid of even scale may have none.
    # One of these ranges has a scale of 1 on a grid of 7 bits, and the other on a grid of 8.
    for largest in 60, 120:
        rows, queries = rng.integers(-largest, largest + 1, (2, 20, 3)).astype(float)
        check_pairs(kernel, rows, queries, cells=3)


@every("float32", "inverted")
def test_squares_that_float32_loses(kernel, rng):
    tiny = rng.normal(size=(2, 12, 3)) * 1e-30
    # The large rows are too many to pass for outliers, so they set the scale.
    rows = np.vstack([-np.ones((20, 3)), np.ones((20, 3)), tiny[0]])
    check_pairs(kernel, rng.permutation(rows), tiny[1])


@every(*EUCLIDEAN)
def test_squares_that_float32_cannot_hold(kernel, rng):
    rows = rng.normal(size=(60, 2))
    rows[[7, 30]] *= 1e25
    check_pairs(kernel, rows, np.vstack([rows[[7, 30]], -1e70 * rows[:3]]))


@every("int8", "int16", *CELLS, "int8 product", "int16 product")
@pytest.mark.parametrize("width", [4, 70])
def test_opposite_corners_of_the_grid(kernel, width, rng):
    # The far queries are clipped to corners, even of a grid that leaves room around the rows.
    corners = rng.choice([-1.0, 1], (6, width))
    corners = np.vstack([np.ones(width), -np.ones(width), corners])
    metric = "inner_product" if kernel.name in PRODUCTS else "sqeuclidean"
    rows = np.vstack([np.tile(corners, (8, 1)), 100 * corners[:2]])
    check_pairs(kernel, rows, np.vstack([corners[:3], 100 * corners[:3]]), metric)


@every("int8", "int8 cells", "int8 product")
@pytest.mark.parametrize("size", [0.1, 0.17, 0.22, 0.3, 0.5])
def test_sums_that_overflow_16_bits(kernel, size, rng):
    # Most rows are short, so runs are long. A few reach `size`, or the grid's edge, everywhere.
    rows = np.zeros((192, 128))
    rows[:, 0] = rng.choice([-1, 1], 192)
    rows[:, 1] = rng.normal(size=192) / 50
    long = rng.choice([-1.0, 1], 128)
    edge = 1 if size < 0.2 else size
    rows[[5, 101]] = edge * long, -edge * long
    metric = "inner_product" if kernel.name in PRODUCTS else "sqeuclidean"
    queries = size * np.outer([1, -1], long)
    check_pairs(kernel, rows, queries, metric, cells=1)


@every(*SCANS)
def test_a_wrong_guess_is_noticed(kernel, rng):
    # The few rows that come first in the scan are near the query, and the others are far.
    rows = 5 + rng.random((1500, 2))
    rows[:7] = rng.random((7, 2))
    problem = Problem(rows, rng.random((3, 2)), 9)
    left = Engine(kernel, problem, in_order=True).check(Nearest(9), None, Way(), core.EXTRAPOLATE)
    assert left == 1


@every(*PRODUCTS, "inverted")
def test_products_along_a_line(kernel, rng):
    for width in 1, 1, 2, 2, 30:
        rows, queries = rng.normal(size=(2, 12, width))
        check_pairs(kernel, rows, queries, "inner_product")


@every(*PRODUCTS)
def test_products_of_rows_on_the_grid(kernel, rng):
    # Only the query has a residual, and some row points along it.
    signs = np.array(list(np.ndindex(2, 2, 2))) * 2.0 - 1
    check_pairs(kernel, signs, rng.normal(size=(12, 3)), "inner_product")
    # Neither has one that matters.
    for size in rng.uniform(1, 9, 8):
        check_pairs(kernel, line(-size, 0, size), rng.normal(size=(20, 1)), "inner_product")


@every(*PRODUCTS)
def test_products_far_from_the_origin(kernel, rng):
    # The keys' own rounding is then wider than the grid's steps.
    rows = 2.0**50 + rng.integers(8, size=(12, 4))
    check_pairs(kernel, rows, rng.normal(size=(12, 4)), "inner_product")


@every("inverted")
def test_products_that_float32_loses(kernel, rng):
    rows = np.vstack([np.ones(3), rng.normal(size=(9, 3)) * 1e-60])
    check_pairs(kernel, rows, rng.normal(size=(5, 3)), "inner_product")


def test_a_band_that_only_just_reaches(backend, rng):
    # Each query is parallel to a band's longest row, so Cauchy-Schwarz is an equality.
    longest = rng.normal(size=5)
    rows = np.vstack([longest, longest * 0.4 ** rng.integers(1, 4, (1100, 1))])
    queries = longest * rng.uniform(1, 2, (30, 1))
    radii = oracle.keys(rows[:1], queries, "inner_product")[:, 0]
    assert fastnn.Index(rows, metric="inner_product").count(queries, radii).tolist() == [1] * 30


def test_a_band_whose_norms_underflow(backend, rng):
    rows = np.vstack([np.full((500, 2), -1.0), 1e-170 * rng.random((600, 2))])
    queries = 1e20 * rng.random((4, 2))
    radii = np.sort(oracle.keys(rows, queries, "inner_product"))[:, 2]
    assert fastnn.Index(rows, metric="inner_product").count(queries, radii).tolist() == [3] * 4


@every(*CELLS)
@pytest.mark.parametrize("span", [120, 175, 250, 20_000])
def test_rows_on_the_edges_of_cells(kernel, span, rng):
    # Whole numbers on a line lie on the grid, and the nearest row of a cell is just at its bound.
    for cells in 2, 3, 5, 9:
        rows = np.append([0, span], rng.integers(span, size=14)).astype(float)[:, None]
        queries = rng.integers(span, size=(12, 1)).astype(float)
        check_pairs(kernel, rows, queries, threads=2, cells=cells, axes=np.int16([[32767]]))


@every(*CELLS)
@pytest.mark.parametrize("span", [175, 250])
def test_rows_on_the_planes_between_cells(kernel, span, rng):
    # With more cells than whole numbers can keep apart, many rows are midway between two centres.
    rows = line(0, span, *range(40, 70))
    for cells in 7, 11, 16:
        check_pairs(kernel, rows, rows[2::3], cells=cells, axes=np.int16([[32767]]))


@every("head cells")
def test_heads_as_far_apart_as_their_rows(kernel, rng):
    # With no axis, a head is its row's length, which float32 rounds. These rows are in line with
    # the grid's centre.
    for _ in range(12):
        rows = line(-85, 85, 2 * rng.integers(20, 42) + 1) * np.ones(3)
        queries = line(*range(41, 85, 2), *range(42, 85, 4)) * np.ones(3)
        check_pairs(kernel, rows, queries, cells=1, axes=np.zeros((1, 3), np.int16))


@every("head cells")
def test_axes_that_overlap(kernel, rng):
    rows, queries = rng.normal(size=(2, 15, 2))
    check_pairs(kernel, rows, queries, axes=np.int16([[30000, 0], [29000, 5000], [29000, -5000]]))


@every("head cells")
def test_axes_whose_products_overflow(kernel, rng):
    rows, queries = rng.normal(size=(2, 15, 1)) * np.ones(4)
    check_pairs(kernel, rows, queries, axes=np.int16([[32767, 32767, 32767, 32767]]))


@every(*SYMMETRIC)
def test_both_ends_of_a_pair(kernel, rng):
    rows = rng.integers(-60, 61, (200, 3)).astype(float)
    engine, way = Engine(kernel, Problem(rows, None, 4)), Way(1, 64, symmetric=True)
    engine.check_proof(way)
    # So wide a threshold gives the lowest cutoff, which a row's bias must not take lower.
    engine.check(Nearest(4), np.full(200, 1e30), way)


@every("tree")
def test_a_box_that_ties(kernel, rng):
    rows = rng.permutation(np.arange(600) % 12).astype(float)[:, None]
    problem = Problem(rows, line(*range(11)) + 0.5, 3)
    Engine(kernel, problem).check(Nearest(3), None, Way())


@every("exact", "tree")
@pytest.mark.parametrize(("power", "unit"), [(1.5, 1), (3, 1), (2.9, 1), (33, 1), (3, 2e-108)])
def test_minkowski_totals(kernel, power, unit, rng):
    # Its keys are not the oracle's to the last bit, so the thresholds are the engine's own keys.
    rows, queries = unit * rng.normal(size=(2, 20, 4))
    problem = Problem(rows, queries, 20)
    problem.metric = as_metric("minkowski", power)
    engine = Engine(kernel, problem)
    job = engine.job(Nearest(20))
    engine.run(job, Way())
    for rank, thresholds in enumerate(job.result().keys.T.copy()):
        job = engine.job(Count(), thresholds)
        engine.run(job, Way())
        assert job.result().tolist() == [rank + 1] * 20


@every("exact")
@pytest.mark.parametrize("unit", [1, 1e-161])
def test_totals_of_missing_values(kernel, unit, rng):
    rows, queries = unit * rng.normal(size=(2, 15, 7))
    rows[:3, 0] = np.nan
    with np.errstate(under="ignore"):
        check_pairs(kernel, rows, queries, "nan_euclidean")


@pytest.mark.parametrize("metric", SCREENS)
@pytest.mark.parametrize(
    ("row_size", "query_size"),
    [(1, 1), (1e-22, 1e-22), (1e-44, 1), (1, 1e39)],
    ids=["rounding", "underflow of squares", "underflow of rows", "overflow"],
)
def test_numpy_screen(metric, row_size, query_size, rng):
    rows, queries = row_size * rng.normal(size=(30, 9)), query_size * rng.normal(size=(30, 9))
    rows[0] = 1
    with np.errstate(all="ignore"):
        scores = SCREENS[metric](Rows(rows), np.float32).scores(Rows(queries))
    if scores is None:
        assert query_size > 1
        return
    for values, keys in zip(scores.values.T, oracle.keys(rows, queries, metric).T, strict=True):
        assert (values >= scores.floors(keys)).all()


def test_numpy_sparse_screen(rng):
    rows, queries = 1000 + rng.normal(size=(2, 20, 5))
    searcher = SparseSearcher(Csr.from_dense(rows), as_metric("sqeuclidean"), False)
    thresholds = np.sort(oracle.keys(rows, queries, "sqeuclidean"))[:, 4].copy()
    counts = searcher.search(Request(Csr.from_dense(queries), Count(), 1, thresholds))
    assert counts.tolist() == [5] * 20


def test_numpy_products_of_whole_numbers(rng):
    used = 0
    for size in np.geomspace(2**22, 2**28, 13):
        rows, queries = np.floor(size * rng.uniform(0.9, 1, (2, 20, 4)))
        keys = ExactProduct(Rows(rows), "sqeuclidean").keys(Rows(queries))
        if keys is not None:
            np.testing.assert_array_equal(keys, oracle.keys(rows, queries, "sqeuclidean"))
            used += 1
    assert used


@every("tree")
@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan", "chebyshev", "hamming"])
def test_whole_boxes_are_counted(kernel, metric, rng):
    points = rng.integers(-6, 7, (4040, 2)) * 0.1
    problem = Problem(points[40:], points[:40], 1, metric)
    thresholds = problem.keys[:, 0].copy()
    for collector in Count(), Count(700):
        Engine(kernel, problem).check(collector, thresholds, Way())
