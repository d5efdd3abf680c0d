"""The floating-point screens: matrix products that can only rule rows out.

Below, u is the unit roundoff of the screen's type, v that of float64, and d the width. A product is
summed a slab of features at a time, so that a term goes through at most t roundings: the slab's
length plus the number of slabs. That holds in any order within a slab, with or without FMA.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from fastnn._backends.numpy.accumulators import Scores
from fastnn._base.slicing import slices
from fastnn._base.types import Array, Floats
from fastnn._contract.rows import Rows

SLAB = 1024
_MOST_SLACK = 1 / 16
_MOST_ELEMENTS_KEPT = 2**24
_LARGEST_SCALED_SQUARE = 1e30  # no float32 product or sum overflows below this
_TINY = float(np.finfo(np.float64).tiny)


def slack(roundings: int, width: int, dtype: DTypeLike) -> float:
    """(6t + 32) u + 6 d v. Up to _MOST_SLACK, it exceeds each first-order bound below by more than
    the higher orders add."""
    return (6 * roundings + 32) * float(np.finfo(dtype).eps) / 2 + 6 * width * 2.0**-53


def floors(thresholds: Floats, offsets: Floats, scales: Floats, width: int, like: Array) -> Array:
    """`offsets - thresholds * scales`, lowered for underflow and for its own rounding.

    Underflow takes less than one smallest normal number from each term of a key, and less than
    four from each term of a score. A Euclidean query coordinate above 1 multiplies what the row has
    lost, but that is far under u times its square, which the slack has to spare.
    """
    underflow = 4 * (width + 1) * float(np.finfo(like.dtype).tiny)
    with np.errstate(over="ignore", under="ignore"):
        reach = (thresholds + width * _TINY) * scales + underflow
        lowest = (offsets - reach).astype(like.dtype)
        rounded_down: Array = np.nextafter(lowest, like.dtype.type(-np.inf))
    return rounded_down


class Screen(ABC):
    """Centred and scaled rows. An extra last feature of rows and queries adds the error margin."""

    def __init__(self, rows: Rows, dtype: DTypeLike) -> None:
        self._rows, self._dtype, self._width = rows, dtype, rows.shape[1]
        self._slabs = list(slices(self._width, SLAB))
        self._slack = slack(min(self._width, SLAB) + len(self._slabs), self._width, dtype)
        self._centre = self._choose_centre()
        self._scale = float(_scales(self._reaches(rows, None)))
        self._kept: list[Array] | None = None

    def scores(self, queries: Rows) -> Scores | None:
        """None if these queries are beyond what the screen can bound."""
        if self._slack > _MOST_SLACK:
            return None
        scales, squares = self._query_scales(queries), np.zeros(len(queries))
        total: Array | None = None
        for slab, packed in zip(self._slabs, self._packed(), strict=True):
            moved = self._moved(queries, slab, scales[:, None], squares)
            if not squares.max() <= _LARGEST_SCALED_SQUARE:
                return None
            product = self._narrowed(moved, slab, self._query_margins(squares)) @ packed.T
            total = product if total is None else np.add(total, product, out=total)
        assert total is not None
        offsets, factors = self._floor_terms(squares, scales)
        return Scores(total, lambda given: floors(given, offsets, factors, self._width, total))

    def _packed(self) -> Iterable[Array]:
        if self._kept is not None:
            return self._kept
        squares = np.zeros(len(self._rows))

        def pack(slab: slice) -> Array:
            moved = self._moved(self._rows, slab, self._scale, squares)
            return self._narrowed(moved, slab, self._row_margins(squares))

        if len(self._rows) * self._width > _MOST_ELEMENTS_KEPT:
            return map(pack, self._slabs)
        self._kept = [pack(slab) for slab in self._slabs]
        return self._kept

    def _moved(self, rows: Rows, slab: slice, scale: Floats | float, squares: Floats) -> Floats:
        """These features in the screen's frame. Their squares are added to `squares`."""
        with np.errstate(over="ignore", under="ignore"):
            moved = rows.read(slab) - self._centre[slab]
            moved *= scale
            squares += np.einsum("ij,ij->i", moved, moved)
        return moved

    def _narrowed(self, moved: Floats, slab: slice, margins: Floats | float) -> Array:
        count, width = moved.shape
        narrow = np.empty((count, width + (slab.stop == self._width)), self._dtype)
        narrow[:, :width] = moved
        narrow[:, width:].T[:] = margins
        return narrow

    def _reaches(self, rows: Rows, axis: int | None) -> Floats:
        """How far from the centre the values go: of each row (axis 1), or of all (None)."""
        gaps = (rows.read(slab) - self._centre[slab] for slab in self._slabs)
        reaches: Floats = np.max([np.maximum(gap.max(axis), -gap.min(axis)) for gap in gaps], 0)
        return reaches

    @abstractmethod
    def _choose_centre(self) -> Floats: ...

    @abstractmethod
    def _query_scales(self, queries: Rows) -> Floats: ...

    @abstractmethod
    def _query_margins(self, squares: Floats) -> Floats | float: ...

    @abstractmethod
    def _row_margins(self, squares: Floats) -> Floats: ...

    @abstractmethod
    def _floor_terms(self, squares: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """The `offsets` and `scales` of `floors`."""


class EuclideanScreen(Screen):
    """Let q and x be a query and a row, moved by a common centre and scaled by a power of two, and
    N = |q|^2 + |x|^2. The score is

        q.x - (1 - slack) |x|^2 / 2,

    so in exact arithmetic (1 - slack) |q|^2 - 2 score = |q - x|^2 - slack N. Rounding adds at most

    - 8 u N from centring and narrowing the points: each coordinate moves by at most 2u of itself,
      so |q - x| moves by at most 2u (|q| + |x|), and |q - x| <= |q| + |x| <= sqrt(2N);
    - 2 (t + 1) u N from the product, whose terms have magnitudes that sum to at most N;
    - (d v + 4 u) N from the two norms and the floor;
    - 2 (d + 2) v N from the key itself, whose relative error is (d + 2) v, as |q - x|^2 <= 2N.

    That is under ((2t + 18) u + 3 d v) N, which slack N covers. So every row whose key is within
    the threshold reaches the floor, ((1 - slack) |q|^2 - scale^2 threshold) / 2.
    """

    def _choose_centre(self) -> Floats:
        """The median of a sample, which outliers do not move."""
        sample = self._rows.subset(slice(0, None, 1 + len(self._rows) // 16))
        middle = len(sample) // 2
        return np.concatenate([np.sort(sample.read(slab), axis=0)[middle] for slab in self._slabs])

    def _query_scales(self, queries: Rows) -> Floats:
        return np.full(len(queries), self._scale)

    def _query_margins(self, squares: Floats) -> float:
        return 1

    def _row_margins(self, squares: Floats) -> Floats:
        return squares * ((self._slack - 1) / 2)

    def _floor_terms(self, squares: Floats, scales: Floats) -> tuple[Floats, Floats]:
        return squares * ((1 - self._slack) / 2), scales * scales / 2


class InnerProductScreen(Screen):
    """Let q and x be a query and a row, each scaled by a power of two to within 1. The score is

        q.x + slack |q| |x|,

    and the magnitudes of the terms of q.x sum to at most |q| |x| (Cauchy-Schwarz). In units of
    that, narrowing moves the score by at most 2u and the product by (t + 1) u; minus the scaled key
    is within d v of q.x; and the floor's two additions move it by 2v. slack covers the sum, so a
    row reaches the floor of its own key, and floors only fall as thresholds rise.

    The margin of a row is in proportion to its own length, so that long rows do not blur short
    ones. Each length is raised by what underflow may have taken from its squares.
    """

    def _choose_centre(self) -> Floats:
        return np.zeros(self._width)

    def _query_scales(self, queries: Rows) -> Floats:
        return _scales(self._reaches(queries, 1))

    def _query_margins(self, squares: Floats) -> Floats:
        return np.sqrt(squares + self._width * _TINY)

    def _row_margins(self, squares: Floats) -> Floats:
        return self._slack * self._query_margins(squares)

    def _floor_terms(self, squares: Floats, scales: Floats) -> tuple[Floats, Floats]:
        return np.zeros(len(squares)), scales * self._scale


SCREENS: dict[str | None, type[Screen]] = {
    "sqeuclidean": EuclideanScreen,
    "inner_product": InnerProductScreen,
}


def _scales(reaches: Floats) -> Floats:
    """Powers of two that bring these within 1. The product of two of them is a normal number."""
    scales: Floats = np.ldexp(1.0, -np.maximum(np.frexp(reaches)[1], -500))
    return scales
