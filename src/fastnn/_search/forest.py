"""Lists of edges, and the components that they join.

The loops over edges are compiled in _forest.pyx. Their NumPy versions here give the same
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
        """The same edges in order. They must be those of a tree of all the rows."""
        bits = len(self.pairs).bit_length()
        if 3 * bits > 63:
            return self.take(np.lexsort((self.pairs, self.weights)))
        # Sorting (the weight's rank, i, j) as one integer is several times faster than `lexsort`.
        edges = self.take(self.weights.argsort())
        low, high = edges.ends()
        keys = low << bits | high
        keys[1:] |= np.cumsum(edges.weights[1:] != edges.weights[:-1], dtype=np.int64) << 2 * bits
        keys.sort()
        mask = 2**bits - 1
        return Edges(edges.weights, (keys >> bits & mask) << 32 | keys & mask)


class Graph(NamedTuple):
    """Each row's k nearest other rows. An edge is at least as heavy as its rows' core distances."""

    distances: Floats
    rows: Ints


def lightest_listed(graph: Graph, cores: Floats, backend: Backend) -> Edges:
    """For each row, the first of the edges in its own list."""
    if _is_compiled(backend):
        return Edges(*_forest.lightest_listed(graph, cores))
    weights = _weights(graph, cores)
    least = weights.min(axis=1)
    partners = np.where(weights == least[:, None], graph.rows, MAX_ROWS).min(axis=1)
    return Edges.between(np.arange(len(cores), dtype=np.int64), partners, least)


def crossing_edges(graph: Graph, cores: Floats, components: Array, backend: Backend) -> Edges:
    """The listed edges that join two components. `components` has an int32 for each row."""
    if _is_compiled(backend):
        return Edges(*_forest.crossing_edges(graph, cores, components))
    crosses = components[graph.rows] != components[:, None]
    own = crosses.nonzero()[0].astype(np.int64, copy=False)
    return Edges.between(own, graph.rows[crosses], _weights(graph, cores)[crosses])


def offer_edges(edges: Edges, components: Array, lightest: Edges, backend: Backend) -> Edges:
    """Update, in place, the `lightest` edge that leaves each component.

    It returns the edges that join two components, and may overwrite `edges` to hold them.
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


def _weights(graph: Graph, cores: Floats) -> Floats:
    return np.maximum(np.maximum(graph.distances, cores[:, None]), cores[graph.rows])


def _is_compiled(backend: Backend) -> bool:
    return _HAS_COMPILED_LOOPS and backend.name != "numpy"
