"""Lists of edges, and the components that they join.

The three loops over edges are compiled in _forest.pyx. Their NumPy versions here give the same
results, and serve the NumPy backend and installations that were built without a compiler.
"""

from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import Backend

try:
    from fastnn._search import _forest
except ImportError:
    _HAS_COMPILED_LOOPS = False
else:
    _HAS_COMPILED_LOOPS = True

MAX_ROWS = 2**31 - 1
_NO_PAIR = MAX_ROWS << 32 | MAX_ROWS


class Edges(NamedTuple):
    """Edges are ordered by weight, and then by pair. No weight is negative, -0.0 or NaN."""

    weights: Floats
    pairs: Ints
    """The rows i < j of each edge, as `i << 32 | j`."""

    @classmethod
    def between(cls, one: Ints, other: Ints, weights: Floats) -> "Edges":
        return cls(weights, np.minimum(one, other) << 32 | np.maximum(one, other))

    @classmethod
    def blank(cls, count: int) -> "Edges":
        """Placeholders that come after every real edge."""
        return cls(np.full(count, np.inf), np.full(count, _NO_PAIR, dtype=np.int64))

    @classmethod
    def concatenate(cls, parts: "list[Edges]") -> "Edges":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def ends(self) -> tuple[Ints, Ints]:
        return self.pairs >> 32, self.pairs & MAX_ROWS

    def take(self, chosen: Array) -> "Edges":
        return Edges(self.weights[chosen], self.pairs[chosen])

    def sorted(self) -> "Edges":
        # Three vectorised sorts take a fraction of the time of one `lexsort`.
        by_pair = self.take(self.pairs.argsort())
        order = by_pair.weights.argsort()
        weights = by_pair.weights[order]
        order[1:] |= np.cumsum(weights[1:] != weights[:-1]) << 32
        order.sort()
        return Edges(weights, by_pair.pairs[order & MAX_ROWS])


def graph_edges(distances: Floats, rows: Ints, cores: Floats, backend: Backend) -> Edges:
    """The edges of a full neighbour graph, each at least as heavy as its two rows' `cores`.

    An edge that the earlier of its rows certainly lists is left out of the later one's.
    """
    if _is_compiled(backend):
        return Edges(*_forest.graph_edges(distances, rows, cores))
    own = np.arange(len(rows), dtype=np.int64)[:, None]
    weights = np.maximum(np.maximum(distances, cores[own]), cores[rows])
    return Edges.between(own, rows, weights).take((own < rows) | (distances >= distances[rows, -1]))


def offer_edges(edges: Edges, components: Array, lightest: Edges, backend: Backend) -> Edges:
    """Update, in place, the `lightest` edge that leaves each component.

    `components` has an int32 for each row. It returns the edges that join two components, and may
    overwrite `edges` to hold them.
    """
    if _is_compiled(backend):
        return Edges(*_forest.offer_edges(edges, components, lightest))
    left, right = (components[end] for end in edges.ends())
    crosses = left != right
    edges, sides = edges.take(crosses), (left[crosses], right[crosses])
    before = lightest.weights.copy()
    for side in sides:
        np.minimum.at(lightest.weights, side, edges.weights)
    lightest.pairs[lightest.weights < before] = _NO_PAIR
    for side in sides:
        ties = edges.weights == lightest.weights[side]
        np.minimum.at(lightest.pairs, side[ties], edges.pairs[ties])
    return edges


def join(count: int, left: Array, right: Array, backend: Backend) -> Array:
    """The component of each of `count` nodes, given the int32 ends of the edges between them.

    Components are numbered from 0, in int32, in the order of their first nodes.
    """
    if _is_compiled(backend):
        return _forest.join(count, left, right)
    nodes = np.arange(count, dtype=np.int32)
    roots = nodes.copy()
    while len(left):
        np.minimum.at(roots, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(above := roots[roots], roots):
            roots = above
        apart = roots[left] != roots[right]
        left, right = roots[left[apart]], roots[right[apart]]
    labels: Array = np.cumsum(roots == nodes, dtype=np.int32) - 1
    return labels.take(roots)


def _is_compiled(backend: Backend) -> bool:
    return _HAS_COMPILED_LOOPS and backend.name != "numpy"
