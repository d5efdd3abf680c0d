"""From counts of words to the vectors that are compared."""

import math

import numpy as np

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import Csr
from fastnn._documents.counting import ABSENT

WEIGHTINGS = ("tfidf", "counts")


class Weighting:
    """A weighting, fitted to the counts of a collection."""

    def __init__(self, name: str, collection: Csr) -> None:
        self._name = name
        self._width = collection.width
        self._largest_count = collection.values.max(initial=1)
        # The extra word, in no document, is the one that ABSENT indexes.
        containing = np.bincount(collection.columns, minlength=collection.width + 1)
        distinct, which = np.unique(containing, return_inverse=True)
        # The last bit of NumPy's logarithm depends on the instruction set.
        logarithms = [math.log2(len(collection) / (1 + count)) for count in distinct.tolist()]
        self.idf: Floats = np.maximum(0.0, logarithms)[which]

    def vectors(self, counts: Csr, columns: Ints) -> Csr:
        """`columns` gives the collection's column, or ABSENT, for each column of `counts`."""
        factors = self.idf[columns] if self._name == "tfidf" else np.ones(len(columns))
        factors[columns == ABSENT] = 0
        values = counts.values / self._divisors(counts)
        values *= factors[counts.columns]
        if factors.all():
            return Csr(counts.starts, columns[counts.columns], values, self._width)
        kept = np.flatnonzero(values != 0)
        starts = np.searchsorted(kept, counts.starts).astype(np.int64, copy=False)
        return Csr(starts, columns[counts.columns[kept]], values[kept], self._width)

    def ignores_a_word(self, counts: Csr, columns: Ints) -> Array:
        """For each row, whether it has a word that the collection has too, but gives no weight."""
        known = columns[counts.columns]
        ignored = (self._name == "tfidf") & (known != ABSENT) & (self.idf[known] == 0)
        return np.bincount(counts.entry_rows()[ignored], minlength=len(counts)) > 0

    def _divisors(self, counts: Csr) -> Floats | float:
        if self._name == "counts":
            return float(self._largest_count)
        lengths = np.diff(counts.starts)
        filled = lengths > 0
        largest = np.maximum.reduceat(counts.values, counts.starts[:-1][filled])
        return np.repeat(largest, lengths[filled])
