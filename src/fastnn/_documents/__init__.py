"""Nearest neighbours among texts.

`tokens` says what a word is, `counting` makes a vocabulary and a sparse matrix of counts (through
the compiled `_words` where it can), and `weighting` turns counts into the vectors that `index`
searches. `storage` keeps the counts, in a file or a pickle.
"""

from fastnn._documents.index import DocumentIndex

__all__ = ["DocumentIndex"]
