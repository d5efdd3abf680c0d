"""The result of a radius search: flat, or as scikit-learn's arrays of arrays."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import starts_of
from fastnn._contract.metric import Metric
from fastnn._contract.results import RaggedLists
from fastnn._search.searchable import as_distances


class Ragged(NamedTuple):
    """Query i's neighbours are `starts[i]:starts[i + 1]` of the other two."""

    starts: Ints
    distances: Floats
    rows: Ints

    @classmethod
    def reported(cls, lists: RaggedLists, metric: Metric) -> "Ragged":
        return cls(lists.starts, as_distances(metric, lists.keys), lists.rows)

    @classmethod
    def from_objects(cls, distances: Array, rows: Array) -> "Ragged":
        starts = starts_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        flat = np.concatenate(list(distances), dtype=np.float64)
        return cls(starts, flat, np.concatenate(list(rows)))

    def as_objects(self, return_distance: bool) -> Any:
        """What `radius_neighbors` returns."""
        rows = self.split(self.rows)
        return (self.split(self.distances), rows) if return_distance else rows

    def split(self, values: Array) -> Array:
        """An array of arrays, one per query, even if they have one length."""
        parts = (values[begin:end] for begin, end in pairwise(self.starts.tolist()))
        return np.fromiter(parts, dtype=object, count=len(self.starts) - 1)
