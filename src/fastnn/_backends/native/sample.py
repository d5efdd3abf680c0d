"""Statistics of a few hundred sampled rows. They guide the planner, and never affect an answer."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from fastnn._backends.native import costs
from fastnn._backends.native.axes import principal_axes, whole_axes
from fastnn._base.slicing import slices
from fastnn._base.types import Array
from fastnn._contract.rows import Rows

if TYPE_CHECKING:
    from fastnn._backends.native.engines.base import Workload

_ROWS, _QUERIES, _CENTRES, _NEIGHBOURS = 512, 32, 64, 6
_ROWS_FOR_AXES = 1024
_MIN_AXES, _MAX_AXES = 31, 191  # a head has one more coordinate, and so fills its words
MIN_ROWS = 4 * _ROWS
_Value = TypeVar("_Value")


class _once(Generic[_Value]):
    """`functools.cached_property` without Python 3.11's lock, which a fork can leave held."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, sample: "Sample", _: type) -> _Value:
        value = vars(sample)[self._compute.__name__] = self._compute(sample)
        return value


class Sample:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._last_share: tuple[object, float] = None, 0.0
        self._unit = 1.0  # the length that is 1 in the sample, once that has been taken

    @_once
    def whole_span(self) -> float:
        """The range of a few rows' values if they are integers, or else inf. It is cheap."""
        few = self._rows[slice(0, None, 1 + len(self._rows) // 8)]
        return float(few.max()) - float(few.min()) if (few == np.rint(few)).all() else math.inf

    @staticmethod
    def cycles(width: int) -> float:
        """The approximate cost of taking and analysing the sample."""
        return costs.SAMPLE + costs.SAMPLE_FEATURE * width

    @property
    def dimensions(self) -> float:
        """The intrinsic dimension: the number of neighbours grows as radius^dimensions."""
        return self._neighbourhoods[0]

    def radius(self, k: int) -> float:
        """A typical distance to the k-th of all the rows, in units of the widest feature's span."""
        return self._neighbourhoods[2] * self._growth(k)

    def reach(self, work: "Workload") -> float:
        """The same for how far a query must look, which its threshold may limit."""
        radius = self.radius(work.k)
        given = min(work.radius / self._unit, 1e6)
        return min(radius, given) if work.may_be_nearer else given

    def share_in_cells(self, work: "Workload", cells: int = _CENTRES, margin: float = 0) -> float:
        """The share of the rows in the cells that a query cannot rule out."""
        question = work.k, work.radius, work.may_be_nearer, margin
        if (last := self._last_share)[0] != question:
            is_reached = self._cell_bounds <= self._reaches(work)[:, None] + margin
            last = self._last_share = question, np.count_nonzero(is_reached) / is_reached.size
        # Fitted: the more that these random cells rule out, the more k-means cells improve on them.
        return float(last[1] ** (1.1 + 0.2 * math.log2(max(cells, _CENTRES) / _CENTRES)))

    def shares_past_heads(self, work: "Workload") -> dict[int, float]:
        """For each number of axes worth trying, the share of the rows that pass such a head."""
        reach = np.square(1.08 * self._reaches(work))[:, None]  # with the heads' own rounding
        return {count: float((keys <= reach).mean()) for count, keys in self._head_keys.items()}

    def axes(self, count: int) -> Array:
        return whole_axes(self._axes[:count])

    def has_few_leading_axes(self) -> bool:
        """A quick sign that a head may pay: rows often point the same way from their centre."""
        points = self._points[-64:] - self._points.mean(axis=0)
        directions = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-30)
        alike = (np.square(_products(directions, directions)).sum() - 64) / (64 * 63)
        return bool(alike * self._rows.shape[1] > 5)  # it is 1 / width for isotropic data

    def _take(self, count: int) -> Array:
        """Rows from all over the matrix, centred, and with the widest feature's span near 1."""
        steps = np.arange(count, dtype=np.int64) * (math.sqrt(5) - 1) / 2
        points = self._rows[(steps % 1 * len(self._rows)).astype(np.int64)]
        points = points.astype(np.float64, copy=False)
        ordered = np.sort(points[:32], axis=0)  # its middle ignores outliers
        span = 2 * (ordered[-2] - ordered[1]).max()
        points -= ordered[16]
        self._unit = float(span or 1)
        with np.errstate(over="ignore", under="ignore"):
            points /= self._unit
            return points.clip(-1e3, 1e3, out=points).astype(np.float32)

    @_once
    def _points(self) -> Array:
        """The sample. Duplicates would distort it, so they are dropped unless few rows remain."""
        points = self._take(_ROWS)
        weights = np.sqrt(np.arange(3, 3 + points.shape[1], dtype=np.float32))
        distinct = np.unique(np.einsum("ij,j->i", points, weights), return_index=True)[1]
        return points[np.sort(distinct)] if _ROWS / 3 < len(distinct) < _ROWS else points

    @_once
    def _neighbourhoods(self) -> tuple[float, Array, float]:
        """The dimensions, each query's distance to a near row, and the median of those."""
        keys = _keys(self._points[:_QUERIES], self._points[_QUERIES:])
        nearest = np.sqrt(np.sort(keys, axis=1)[:, :_NEIGHBOURS]) + 1e-9
        growth = np.log(nearest[:, -1:] / nearest[:, :-1]).mean(axis=1)  # Hill's estimator
        radii = nearest[:, _NEIGHBOURS // 2]
        return 1 / min(max(_median(growth), 1e-3), 1), radii, _median(radii)

    def _growth(self, k: int) -> float:
        """The distance to the k-th of all the rows, over that to the sample's near row."""
        rarer = (k + 1) / len(self._rows) / ((_NEIGHBOURS // 2 + 1) / (_ROWS - _QUERIES))
        return float(rarer ** (1 / self.dimensions))

    def _reaches(self, work: "Workload") -> Array:
        radii = self._neighbourhoods[1] * self._growth(work.k)
        given = np.full_like(radii, min(work.radius / self._unit, 1e6))
        reaches: Array = np.minimum(radii, given) if work.may_be_nearer else given
        return reaches

    @_once
    def _cell_bounds(self) -> Array:
        """From each query to the bisectors between its cell and those of some other rows."""
        centres = self._points[-_CENTRES:]
        keys = _keys(self._points[: _QUERIES + 2 * _CENTRES], centres)
        cells, own = keys.argmin(axis=1), keys[:_QUERIES]
        separations = np.sqrt(_keys(centres[cells[:_QUERIES]], centres)) + 1e-9
        bounds: Array = (own - own.min(axis=1, keepdims=True)) / (2 * separations)
        return bounds[:, cells[_QUERIES:]]

    @_once
    def _axes(self) -> Array:
        # The sample's first rows are left out, so that they can tell how well the axes do.
        points = self._take(_ROWS + _ROWS_FOR_AXES)[_QUERIES:]
        points -= points.mean(axis=0)
        return principal_axes(points, min(_MAX_AXES, self._rows.shape[1] // 6 | 15))

    @_once
    def _head_keys(self) -> dict[int, Array]:
        points = self._points - self._points.mean(axis=0)
        coordinates, squares = points @ self._axes.T, np.square(points).sum(axis=1)
        keys = {}
        for count in range(min(_MIN_AXES, len(self._axes)), len(self._axes) + 1, 32):
            rest = squares - np.square(coordinates[:, :count]).sum(axis=1)
            heads = np.column_stack([coordinates[:, :count], np.sqrt(rest.clip(0))])
            keys[count] = _keys(heads[:_QUERIES], heads[_QUERIES:])
        return keys


def _median(values: Array) -> float:
    """The upper one. For a few dozen values, `np.median` takes ten times as long."""
    return float(np.sort(values)[len(values) // 2])


def _keys(points: Array, others: Array) -> Array:
    squares = np.einsum("ij,ij->i", points, points)[:, None] + np.einsum("ij,ij->i", others, others)
    keys: Array = np.maximum(squares - 2 * _products(points, others), 0)
    return keys


def _products(points: Array, others: Array) -> Array:
    """`points @ others.T`, in pieces too small for BLAS to wake its threads.

    They would go on spinning, on the cores that the search is about to need.
    """
    width = points.shape[1]
    size = 2**18 // (16 * width)
    if size < 16:
        return points @ others.T
    products = np.empty((len(points), len(others)), dtype=points.dtype)
    for part in slices(len(points), 16):
        for other in slices(len(others), size):
            np.matmul(points[part], others[other].T, out=products[part, other])
    return products
