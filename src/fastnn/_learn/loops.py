"""The inner loops of the self-tuning model.

Each function calls its compiled version (csrc/learn/) if the backend is a compiled one, and
otherwise does the same arithmetic in the same order in NumPy, so that both give the same bits. That
rules out BLAS, whose order of summation depends on the CPU and the number of threads.
"""

from typing import NamedTuple

import numpy as np

from fastnn._backends.registry import current_backend
from fastnn._base.types import Array, Floats, Ints
from fastnn._learn.voting import compacted

try:
    from fastnn._learn import _loops
except ImportError:
    _HAS_COMPILED_LOOPS = False
else:
    _HAS_COMPILED_LOOPS = True

KERNELS = ("uniform", "distance", "triangular", "triweight", "shepard")
LANES = 8
"""`weighted_distances` keeps this many partial sums, so its rows are padded to a multiple of it."""
_BANDWIDTH_MARGIN = 1.001
_SHEPARD_OFFSET = 0.05
_VALUES_PER_BLOCK = 2**15


def _is_compiled() -> bool:
    return _HAS_COMPILED_LOOPS and current_backend().name != "numpy"


def _doubles(values: Array) -> Floats:
    return np.ascontiguousarray(values, dtype=np.float64)


def product(left: Floats, right: Floats) -> Floats:
    """The matrix product of finite values, with each sum taken from its first term to its last."""
    if _is_compiled():
        return _loops.product(_doubles(left), _doubles(right))
    out = np.zeros((len(left), right.shape[1]))
    for column, row in zip(left.T, right, strict=True):
        out += column[:, None] * row
    return out


def interpolate(rows: Floats, knots: Floats, heights: Floats, slopes: Floats) -> Floats:
    """Map each column by a piecewise-linear function, which is flat beyond its ends.

    Row j of the other arrays is for column j. Its knots are sorted, their number is a power of two,
    and each has the function's height there and its slope from there on.
    """
    if _is_compiled():
        return _loops.interpolate(_doubles(rows), knots, heights, slopes)
    out = np.empty(rows.shape)
    for j, own in enumerate(knots):
        values = rows[:, j].clip(own[0], own[-1])
        last = own.searchsorted(values, side="right") - 1
        out[:, j] = heights[j, last] + slopes[j, last] * (values - own[last])
    return out


def weighted_distances(rows: Array, queries: Array, neighbours: Ints, weights: Array) -> Array:
    """The weighted Manhattan distance from each query to each of its neighbours, in float32."""
    if _is_compiled():
        return _loops.weighted_distances(rows, queries, neighbours, weights)
    terms = _differences(rows, queries, neighbours)
    terms *= weights
    lanes = terms[..., :LANES].copy()
    for first in range(LANES, rows.shape[1], LANES):
        lanes += terms[..., first : first + LANES]
    for half in (4, 2, 1):
        lanes = lanes[..., :half] + lanes[..., half:]
    return lanes[..., 0]


def summed_differences(rows: Array, queries: Array, neighbours: Ints, factors: Array) -> Array:
    """Per column, the sum over the same pairs of a factor times the absolute difference."""
    if _is_compiled():
        return _loops.summed_differences(rows, queries, neighbours, factors)
    terms = _differences(rows, queries, neighbours)
    terms *= factors[..., None]
    sums: Array = terms.reshape(-1, rows.shape[1]).sum(axis=0)
    return sums


def _differences(rows: Array, queries: Array, neighbours: Ints) -> Array:
    differences: Array = rows.take(neighbours, axis=0)
    differences -= queries[:, None]
    return np.abs(differences, out=differences)


def kernel_weights(distances: Floats, k: int, kernel: str) -> Floats:
    """The weights of each query's first k neighbours.

    Under "distance", neighbours at 0 take all the weight. The last three kernels fall to zero just
    beyond the (k + 1)-th neighbour, or the last one listed. Of those, "shepard" has a peak at 0
    like the inverse distance, which suits tables with repeated rows.
    """
    near = distances[:, :k]
    if kernel == "uniform":
        return np.ones(near.shape)
    if kernel == "distance":
        nearest = near[:, :1]
        weights: Floats = np.divide(nearest, near, out=np.ones(near.shape), where=near > 0)
        return weights
    bandwidth = distances[:, min(k, distances.shape[1] - 1), None] * _BANDWIDTH_MARGIN
    ratios: Floats = near / np.where(bandwidth == 0, 1, bandwidth)
    if kernel == "triangular":
        return 1 - ratios
    if kernel == "shepard":
        return (1 - ratios) * (1 - ratios) / (ratios + _SHEPARD_OFFSET)
    base = 1 - ratios * ratios
    return base * base * base


def row_sums(values: Floats) -> Floats:
    """Each added from its first value to its last."""
    return values.cumsum(axis=1)[:, -1]


def means(distances: Floats, targets: Floats, k: int, kernel: str) -> Floats:
    """Each query's weighted mean of its first k neighbours' `targets`."""
    if _is_compiled():
        return _loops.means(_doubles(distances), _doubles(targets), k, KERNELS.index(kernel))
    weights = kernel_weights(distances, k, kernel)
    return row_sums(weights * targets[:, :k]) / row_sums(weights)


class Tally(NamedTuple):
    """One value per query."""

    winners: Ints
    """The class with the most votes; of several, the one with the nearest neighbour."""
    shares: Floats
    """The share of the vote of the class that was asked about."""
    squares: Floats
    """The sum of the squares of all the classes' shares."""


def tally(
    distances: Floats, codes: Ints, asked: Ints, class_weights: Floats, k: int, kernel: str
) -> Tally:
    """The vote of each query's first k neighbours, whose classes are `codes`."""
    if _is_compiled():
        arrays = _doubles(distances), np.ascontiguousarray(codes), np.ascontiguousarray(asked)
        return Tally(*_loops.tally(*arrays, class_weights, k, KERNELS.index(kernel)))
    codes, queries = codes[:, :k], np.arange(len(codes), dtype=np.int64)
    weights = kernel_weights(distances, k, kernel) * class_weights[codes]
    cells = (codes + len(class_weights) * queries[:, None]).ravel()
    cells = compacted(cells, len(class_weights) * len(codes))[0]
    votes = np.bincount(cells, weights.ravel())[cells].reshape(codes.shape)
    total = row_sums(weights)
    return Tally(
        codes[queries, votes.argmax(axis=1)],
        np.where(codes == asked[:, None], votes, 0).max(axis=1) / total,
        row_sums(weights * votes) / (total * total),
    )
