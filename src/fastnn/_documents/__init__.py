"""Nearest neighbours among texts.

`tokens` and `unspaced` say what a word is. `counting` makes a vocabulary and a sparse matrix of
counts, through the compiled `_words` where it can. `weighting` turns counts into vectors, `ranking`
searches those, and `index` is the public class. `storage` keeps the counts, in a file or a pickle.
"""

from fastnn._documents.index import DocumentIndex

__all__ = ["DocumentIndex"]
