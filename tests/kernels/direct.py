"""Building and running one compiled engine, with no planner, and comparing it with the oracle."""

import functools
from typing import NamedTuple

import numpy as np
import oracle
import pytest

from fastnn._contract.collector import Count, Nearest, Within
from fastnn._contract.csr import Csr
from fastnn._contract.metric import as_metric
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows

core = pytest.importorskip("fastnn._backends.native.core", exc_type=ImportError)
from fastnn._backends.native import backends  # noqa: E402
from fastnn._backends.native.axes import principal_axes, whole_axes  # noqa: E402
from fastnn._backends.native.engines import ENGINES  # noqa: E402, F401
from fastnn._backends.native.engines.exact import for_a_tree  # noqa: E402
from fastnn._backends.native.tasks import unanswered  # noqa: E402

SCANS = ["int8", "int16", "float32"]
CELLS = ["int8 cells", "int16 cells", "head cells"]
PRODUCTS = ["int8 product", "int16 product", "float32 product"]
SHORT = ["int8 short", "float32 short"]
SPARSE = ["inverted", "sweep"]
SCREENS = [*SCANS, *SHORT, *CELLS, *PRODUCTS, "int8 manhattan"]
SYMMETRIC = ["int8", "int16"]
TREE_METRICS = ["sqeuclidean", "manhattan", "chebyshev", "hamming"]
# Minkowski has tests of its own, because its keys are not the oracle's to the last bit.
METRICS = {
    "exact": [*TREE_METRICS, "inner_product", "nan_euclidean"],
    "tree": TREE_METRICS,
    **{name: ["sqeuclidean", "inner_product"] for name in SPARSE},
    **{name: ["sqeuclidean"] for name in SCANS + SHORT + CELLS},
    **{name: ["inner_product"] for name in PRODUCTS},
    "int8 manhattan": ["manhattan"],
}


def cases(names, parameters):
    """These engines, or all, in each instruction set that has them. `--quick` keeps the best."""
    return [
        pytest.param(
            *parameters(kernels, kernel),
            id=f"{kernels.name}-{name.replace(' ', '_')}",
            marks=[pytest.mark.slow] if rank else [],
        )
        for rank, kernels in enumerate(backends())
        for name, kernel in kernels.engines.items()
        if (name in names or not names) and kernels.enable()
    ]


def every(*names):
    return pytest.mark.parametrize("kernel", cases(names, lambda _, kernel: [kernel]))


def as_rows(rows):
    return rows if isinstance(rows, Rows) else Rows(rows)


def values_of(rows):
    """What a `Rows` stands for, by its definition."""
    values = rows.values.astype(np.float64)
    if rows.norms is not None:
        values = values / rows.norms[:, None]
    return values if rows.numbers is None else values[rows.numbers]


class Problem:
    """Without queries, the rows are their own. `keys` replaces the oracle's."""

    def __init__(
        self,
        rows,
        queries,
        k,
        metric="sqeuclidean",
        skip=None,
        allowed=None,
        keys=None,
        groups=None,
    ):
        self.rows = as_rows(rows)
        self.queries = self.rows if queries is None else as_rows(queries)
        self.k, self.metric, self.filter = k, as_metric(metric), (skip, allowed)
        if keys is None:
            keys = oracle.keys(values_of(self.rows), values_of(self.queries), metric)
        self.keys = np.rint(keys * self.rows.shape[1]) if metric == "hamming" else keys
        self.passes = np.ones(keys.shape, dtype=bool)
        if skip is not None:
            numbers = np.arange(len(self.rows))
            self.passes &= (numbers < skip[:, :1]) | (numbers >= skip[:, 1:])
        if allowed is not None:
            self.passes &= allowed
        self.groups = () if groups is None else [each.astype(np.int32) for each in groups]
        if self.groups:
            self.passes &= groups[0] != groups[1][:, None]

    @functools.cached_property
    def _order(self):
        return np.argsort(self.keys, axis=1, kind="stable")

    @functools.cached_property
    def kth_keys(self):
        return np.ascontiguousarray(self.expected(Nearest(self.k), None)[0][:, -1])

    def expected(self, collector, thresholds):
        wanted = self.passes
        if thresholds is not None:
            wanted = wanted & (self.keys <= thresholds[:, None])
        counts = wanted.sum(axis=1)
        if isinstance(collector, Count):
            return (np.minimum(counts, collector.enough),)
        owners, rows = np.nonzero(wanted)
        if not (isinstance(collector, Within) and collector.by_row):
            rows = self._order[np.take_along_axis(wanted, self._order, axis=1)]
        starts, keys = np.append(0, counts.cumsum()), self.keys[owners, rows]
        if isinstance(collector, Within):
            return starts, keys, rows
        places = np.arange(collector.k)
        places = np.where(places < counts[:, None], starts[:-1, None] + places, -1)
        return np.append(keys, np.inf)[places], np.append(rows, -1)[places]


class Way(NamedTuple):
    """How a search is cut into tasks. None of it may change an answer."""

    threads: int = 1
    block: int = 24
    splits: int = 1
    symmetric: bool = False


def any_way(kernel, rng):
    can_split = kernel.name not in ["tree", *SPARSE, *SHORT, *CELLS]
    return Way(
        threads=int(rng.choice([1, 1, 1, 2, 3])),
        block=int(rng.choice([1, 2, 3, 5, 8, 13, 100])),
        splits=int(rng.choice([1, 1, 2, 5])) if can_split else 1,
    )


def leading_axes(values, count):
    centred = values[:200] - values[:200].mean(axis=0)
    centred /= np.abs(centred).max() or 1
    return whole_axes(principal_axes(centred.round(6).astype(np.float32), count))


def sparse_view(rows):
    matrix = Csr.from_dense(values_of(rows))
    return core.SparseView(
        matrix.starts, matrix.columns, matrix.columns, matrix.values, matrix.width
    )


def builder(kernel, rows, threads=1, cells=12, axes=7, in_order=False):
    """A call straight into the core. `axes` are a head's, or how many principal axes it gets."""
    if kernel.name != "head cells":
        axes = None
    elif isinstance(axes, int):
        axes = leading_axes(values_of(rows.subset(slice(200))), axes)
    rows = for_a_tree(rows) if kernel.name == "tree" else rows
    return functools.partial(kernel.build, rows, threads, in_order, cells, axes)


def searcher(built, job, way, guessing, budget, pending=None):
    """A call straight into the core, which returns how many queries it has left."""
    arguments = way.threads, way.block, budget, guessing
    if way.symmetric and pending is None:
        return functools.partial(built.search_symmetric, job, *arguments)
    return functools.partial(built.search, job, pending, *arguments, way.splits)


def nearest_job(queries, metric):
    return core.Job(Request(queries, Nearest(2), 1), as_metric(metric))


class Engine:
    """A kernel, built from a problem's rows."""

    def __init__(self, kernel, problem, *options, **named_options):
        """The options are those of `builder`."""
        self.problem, self._sparse_queries, rows = problem, None, problem.rows
        if kernel.name in SPARSE:
            self._sparse_queries = sparse_view(problem.queries)
            self.built = kernel.build_sparse(
                sparse_view(rows), problem.metric.key, rows.shape[1], False
            )
        else:
            self.built = builder(kernel, rows, *options, **named_options)()

    def job(self, collector, thresholds=None):
        problem = self.problem
        request = Request(
            problem.queries, collector, 1, thresholds, *problem.filter, False, *problem.groups
        )
        job = core.Job(request, problem.metric)
        if self._sparse_queries:
            job.set_sparse_queries(self._sparse_queries)
        return job

    def run(self, job, way, guessing=core.KEEP_THRESHOLD, budget=None, pending=None):
        """Returns the queries that are left unanswered. The default budget never runs out."""
        budget = budget or 4 * len(self.problem.rows) + 64
        count = searcher(self.built, job, way, guessing, budget, pending)()
        chosen = np.arange(job.count, dtype=np.int64) if pending is None else pending
        left = unanswered(job, chosen)
        assert len(left) == count
        return left

    def check(self, collector, thresholds, way, guessing=core.KEEP_THRESHOLD, budget=None):
        """Every query must get the oracle's answer. Returns the share that needed a second pass.

        Only a guess or a budget excuses one. It starts from what the first pass found, and so must
        guess again if that was under k rows. After that it has a threshold, and cannot fail.
        """
        job = self.job(collector, thresholds)
        left = self.run(job, way, guessing, budget)
        assert not len(left) or budget or guessing != core.KEEP_THRESHOLD
        if len(left) and len(still_left := self.run(job, way, pending=left)):
            assert not len(self.run(job, way, pending=still_left))
        found = job.result()
        parts = [found] if isinstance(collector, Count) else found
        for part, expected in zip(parts, self.problem.expected(collector, thresholds), strict=True):
            if not np.array_equal(part, expected):
                np.testing.assert_array_equal(part, expected, f"{collector} {way}")
        return len(left) / job.count

    def check_proof(self, way=None):
        """With the true k-th key as its threshold, only the proof keeps the last neighbour."""
        self.check(Nearest(self.problem.k), self.problem.kth_keys, way or Way())

    def check_boundaries(self, way=None):
        """The same for any rank: the n-th query's threshold is its n-th key, going round."""
        keys = np.sort(self.problem.keys, axis=1)
        queries = np.arange(len(keys))
        self.check(Count(), keys[queries, queries % self.problem.k], way or Way())

    def check_guesses(self, way):
        k = self.problem.k
        for guessing in core.EXTRAPOLATE, core.KTH_SO_FAR:
            for budget in None, k + 1:
                self.check(Nearest(k), None, way, guessing, budget)

    def check_thresholds(self, way):
        """Every collector, with the k-th key just inside its threshold or just outside."""
        k, keys = self.problem.k, self.problem.kth_keys
        with np.errstate(under="ignore"):
            thresholds = np.where(np.arange(len(keys)) % 3 == 2, np.nextafter(keys, -np.inf), keys)
        for collector in Nearest(k + 2), Within(), Within(by_row=True), Count(), Count(1 + k // 2):
            self.check(collector, thresholds, way)
            self.check(collector, thresholds, way, core.KTH_SO_FAR, budget=3 + k)

    def check_all(self, way):
        self.check_proof(way)
        self.check_guesses(way)
        self.check_thresholds(way)
