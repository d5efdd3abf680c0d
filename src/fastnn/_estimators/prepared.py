"""The rows of scikit-learn's fitted models, prepared for the patch's searches.

They are kept in a table here, not in the model, so its attributes, copies and pickles are the same
with and without the patch. An entry is dropped with its model, and replaced after a new `fit`.
"""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import BallTree, KDTree

from fastnn._backends.registry import current_backend
from fastnn._base.types import Array
from fastnn._contract.metric import Metric
from fastnn._estimators.declining import Declined, declining_beyond_limits
from fastnn._inputs.features import as_training, is_streamed
from fastnn._search.exact_index import ExactIndex

# How much of a tree's rows a call may compare with their copy, and still cost less than the tree.
_COMPARED_BYTES_PER_CALL = 2**20
_COMPARED_BYTES_PER_QUERY = 2**13
_SAMPLED_ROWS = 64


class _Copy(NamedTuple):
    """Dense rows as they were when they were prepared. scikit-learn borrows the user's array."""

    buffer: bytearray
    rows: Array

    @classmethod
    def of(cls, rows: Array) -> "_Copy":
        buffer = bytearray(rows.data)
        return cls(buffer, np.frombuffer(buffer, rows.dtype).reshape(rows.shape))

    def equals(self, rows: Array) -> bool:
        return self.buffer == np.ascontiguousarray(rows).data  # one memcmp, with no temporary

    def equals_a_sample(self, rows: Array) -> bool:
        step = max(1, len(rows) // _SAMPLED_ROWS)
        return self.rows[::step].tobytes() == rows[::step].tobytes()


class Prepared:
    """What the patch knows of one fit. Threads may race on it, and at worst repeat some work."""

    def __init__(self, source: Any, metric: Metric) -> None:
        """`source` is what scikit-learn would search: a tree, an array or a sparse matrix."""
        self.source = source
        self.metric = metric
        self.backend = current_backend()
        self.tree = source if isinstance(source, KDTree | BallTree) else None
        self.rows = source if self.tree is None else np.asarray(source.data)
        self.refusal: str | None = None
        # What costs.py has learnt: the largest radius with short lists, and the smallest with long.
        self.max_cheap_radius, self.min_costly_radius = -math.inf, math.inf
        self._was_searched = False
        self._kept: tuple[ExactIndex, _Copy | None] | None = None

    def index(self, queries: int, threads: int | None) -> ExactIndex:
        """An index of the rows as they are now.

        Most fits are searched once, so the first search borrows the rows and keeps nothing.
        """
        if (kept := self._kept) is not None:
            index, copy = kept
            if copy is None or self._is_unchanged(copy, queries):
                return index
            self._kept, self._was_searched = None, False
        is_dense = not issparse(self.rows)  # `fit` has made its own copy of sparse rows
        keep = self._was_searched and not (is_dense and is_streamed(self.rows))
        copy = _Copy.of(self.rows) if keep and is_dense else None
        threads = None if keep else threads  # or it would be the default of later searches
        try:
            with declining_beyond_limits(self.metric, self.rows):
                rows = as_training(self.rows if copy is None else copy.rows, "X")
                index = ExactIndex(rows, self.metric, name="X", threads=threads, reused=keep)
        except Declined as reason:
            self.refusal = str(reason)
            raise
        self._kept, self._was_searched = (index, copy) if keep else None, True
        return index

    def _is_unchanged(self, copy: _Copy, queries: int) -> bool:
        """Brute force reads the user's array in each call, so every change to it must be followed.

        A tree is different. Changing its rows corrupts it, so scikit-learn has no answer to match,
        and its searches are too quick to leave time for comparing a large array.
        """
        affordable = _COMPARED_BYTES_PER_CALL + queries * _COMPARED_BYTES_PER_QUERY
        if self.tree is None or self.rows.nbytes <= affordable:
            return copy.equals(self.rows)
        return copy.equals_a_sample(self.rows)


# By the id of the owner, which need not be hashable. The weak reference removes the entry.
_entries: dict[int, tuple[weakref.ref[Any], Prepared]] = {}


def prepared_for(owner: Any, source: Any, metric: Metric) -> Prepared:
    """The entry that lasts as long as `owner`, a model or one of its fitted arrays."""
    key = id(owner)
    _, found = _entries.get(key, (None, None))
    if (
        found is None
        or found.source is not source
        or found.metric != metric
        or found.backend is not current_backend()
    ):
        found = Prepared(source, metric)
        if found.tree is not None and not _measures_by(found.tree, owner):
            found.refusal = "its tree comes from a model with another metric"
        remove = _entries.pop  # bound now, because globals may be gone when the interpreter exits
        _entries[key] = weakref.ref(owner, lambda _: remove(key, None)), found
    if found.refusal is not None:
        raise Declined(found.refusal)
    return found


def _measures_by(tree: Any, model: Any) -> bool:
    """False if `fit` was given another fitted model, and took over a tree with another metric."""
    if model.effective_metric_ not in tree.valid_metrics:
        return False
    expected = DistanceMetric.get_metric(model.effective_metric_, **model.effective_metric_params_)
    # A metric's state starts with its power.
    return any(
        type(part) is type(expected) and part.__getstate__()[0] == expected.__getstate__()[0]
        for part in tree.__getstate__()
    )
