"""Keeping each query's best rows while blocks of scores go by."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import NeighborLists, Request
from fastnn._contract.merge import merge


class Block(NamedTuple):
    """Some queries against some rows."""

    scores: Array
    """Higher is nearer; -inf marks a pair that is not wanted. The collector may overwrite it."""
    floors: Callable[[Floats], Array]
    """From each query's largest wanted key, a score that every wanted row reaches."""
    keys: Callable[[Ints, Ints], Floats]
    """The exact keys at these places of `scores`."""


class Collector:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.lists = NeighborLists.blank(len(request.queries), request.k)

    def absorb(self, part: slice, rows: Ints, block: Block, most: float = np.inf) -> bool:
        """Take in queries `part` against `rows`, unless more than `most` pairs need a key."""
        scores, k = block.scores, self._request.k
        if self._request.skip is not None:
            begin, end = self._request.skip[part].T[:, :, None]
            scores[(rows >= begin) & (rows < end)] = -np.inf
        limits = self.lists.keys[part, -1]
        if self._request.bounds is not None:
            limits = np.minimum(limits, self._request.bounds[part])
        if k < len(rows) and np.isinf(limits).any():
            limits = np.minimum(limits, _keys_of_likeliest(block, k))

        floors = np.maximum(block.floors(limits), np.finfo(scores.dtype).min)
        active = np.flatnonzero(scores.max(axis=1) >= floors)
        passed = np.flatnonzero(scores[active] >= floors[active, None])
        if len(passed) > most:
            return False
        query, place = np.divmod(passed, len(rows))
        query = active[query]
        keys = block.keys(query, place)
        wanted = keys <= limits[query]
        if wanted.any():
            self._insert(part.start + query[wanted], keys[wanted], rows[place[wanted]])
        return True

    def _insert(self, query: Ints, keys: Floats, rows: Ints) -> None:
        changed, firsts, counts = np.unique(query, return_index=True, return_counts=True)
        cells = (
            np.repeat(np.arange(len(changed)), counts),
            np.arange(len(query)) - np.repeat(firsts, counts),
        )
        new = NeighborLists.blank(len(changed), counts.max())
        new.keys[cells], new.rows[cells] = keys, rows
        old = NeighborLists(self.lists.keys[changed], self.lists.rows[changed])
        self.lists.put(changed, merge([old, new], self._request.k))


def _keys_of_likeliest(block: Block, k: int) -> Floats:
    """The largest key among each query's k best scores: no smaller than its k-th key."""
    scores = block.scores
    places = scores.argmax(axis=1) if k == 1 else np.argpartition(scores, -k, axis=1)[:, -k:]
    query, place = np.repeat(np.arange(len(scores)), k), places.ravel()
    keys = np.where(scores[query, place] > -np.inf, block.keys(query, place), np.inf)
    largest: Floats = keys.reshape(-1, k).max(axis=1)
    return largest
