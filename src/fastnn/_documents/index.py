"""The public `DocumentIndex`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import numpy as np

from fastnn._backends.registry import current_backend
from fastnn._base.advice import advise
from fastnn._base.arguments import one_of, whole_number
from fastnn._base.types import Array, Ints
from fastnn._contract.results import NO_ROW, NeighborLists
from fastnn._documents import storage
from fastnn._documents.counting import Vocabulary, count_words, normalised
from fastnn._documents.ranking import Ranking
from fastnn._documents.tokens import Tokenizer, custom_words, default_words, folded, utf8
from fastnn._documents.unspaced import first_phrase
from fastnn._documents.weighting import WEIGHTINGS
from fastnn._inputs.labelled import as_labels, encode
from fastnn._learn.voting import vote
from fastnn._search.index import Neighbors
from fastnn._search.searchable import as_distances


class DocumentIndex:
    """Texts prepared for finding the most similar ones, exactly.

    It can be saved, pickled, and searched from several threads at once.

    Parameters
    ----------
    texts : iterable of str
        The documents. Results number them from 0 in this order. Some may be empty.
    labels : array-like of shape (n,), optional
        One label per document, for `classify`.
    weighting : {"tfidf", "counts"}, default "tfidf"
        "tfidf" is a word's count over the largest count in its document, times `idf`. "counts"
        is its count over the largest count in the collection. A query that matches only on words
        too common to have a TF-IDF weight is ranked by counts.
    metric : {"cosine", "euclidean"}, default "cosine"
        With "cosine", a document that shares no word with the query is not a hit.
    tokenizer : callable, optional
        Turns a text into a list of strings. By default, words are runs of letters, digits and
        combining marks, normalised and case-folded. Scripts that are written without spaces, such
        as Chinese, are split into overlapping pairs of characters.

    Examples
    --------
    >>> index = fastnn.DocumentIndex(["red apple", "green pear", "blue sky", "red sky at night"])
    >>> index.search("A red apple!").indices
    array([0, 3])
    """

    def __init__(
        self,
        texts: Iterable[str],
        labels: Any = None,
        *,
        weighting: Literal["tfidf", "counts"] = "tfidf",
        metric: Literal["cosine", "euclidean"] = "cosine",
        tokenizer: Tokenizer | None = None,
    ) -> None:
        one_of(weighting, "weighting", WEIGHTINGS)
        one_of(metric, "metric", storage.METRICS)
        _check_tokenizer(tokenizer)
        texts = _as_texts(texts)
        if not texts:
            raise ValueError("texts is empty; pass at least one document")
        if labels is not None:
            labels = as_labels(labels, len(texts), "texts").copy()
        bags = count_words(texts, tokenizer, current_backend())
        contents = storage.Contents(bags, labels, weighting, metric, tokenizer is not None)
        self._build(contents, tokenizer)

    def search(self, text: str, k: int = 10) -> Neighbors:
        """Find the documents closest to a text.

        Words that no document has are ignored.

        Parameters
        ----------
        text : str
            The query.
        k : int, default 10
            The most documents to return.

        Returns
        -------
        Neighbors
            1-D arrays of up to k distances and document numbers, nearest first.
        """
        if not isinstance(text, str):
            fix = "; for several texts, use search_many" if isinstance(text, list | tuple) else ""
            raise _not_text("text", text, fix)
        return self.search_many([text], k)[0]

    def search_many(self, texts: Iterable[str], k: int = 10) -> list[Neighbors]:
        """Find the documents closest to each of several texts.

        Parameters
        ----------
        texts : iterable of str
            The queries.
        k : int, default 10
            The most documents to return for each.

        Returns
        -------
        list of Neighbors
            What `search` returns, for each text.

        Examples
        --------
        >>> index = fastnn.DocumentIndex(["red apple", "green pear", "blue sky"])
        >>> [hits.indices.tolist() for hits in index.search_many(["pear", "zebra"])]
        [[1], []]
        """
        return self._hits(self._nearest(texts, k)[0])

    def similar(self, row: int, k: int = 10) -> Neighbors:
        """Find the other documents closest to one of the collection.

        Parameters
        ----------
        row : int
            The document's position, from 0.
        k : int, default 10
            The most documents to return.

        Returns
        -------
        Neighbors
            As from `search`, without `row` itself.

        Examples
        --------
        >>> fastnn.DocumentIndex(["red apple", "green pear", "blue sky", "red sky"]).similar(0)[1]
        array([3])
        """
        row, documents = whole_number(row, "row", least=0), self._contents.bags.counts
        if row >= len(documents):
            raise ValueError(
                f"row={row} is outside the collection; use a row from 0 to {len(documents) - 1}"
            )
        itself = np.array([[row, row + 1]], dtype=np.int64)
        query, columns = documents[row : row + 1], self._ranking.all_columns
        lists, _ = self._ranking.nearest(query, columns, self._at_most(k), itself)
        return self._hits(lists)[0]

    def classify(self, texts: Iterable[str], k: int = 5) -> Array:
        """Label texts by a vote of their closest documents.

        A tie goes to the smallest label. A text with no hit gets the most frequent label.

        Parameters
        ----------
        texts : iterable of str
            The texts to label.
        k : int, default 5
            The most documents that vote.

        Returns
        -------
        ndarray of shape (m,)
            One label per text.

        Examples
        --------
        >>> texts = ["red apple", "green pear", "blue sky"]
        >>> index = fastnn.DocumentIndex(texts, ["fruit", "fruit", "weather"])
        >>> index.classify(["a clear sky"]).tolist()
        ['weather']
        """
        if self._encoded_labels is None:
            raise ValueError("classify needs labels; build with DocumentIndex(texts, labels)")
        classes, codes = self._encoded_labels
        rows = self._nearest(texts, k)[0].rows
        voters = _lengths(rows)
        winners = np.full(len(rows), np.bincount(codes).argmax())
        for count in np.unique(voters[voters > 0]):
            alike = voters == count
            winners[alike] = vote(codes, rows[alike, :count], None)
        return classes[winners]

    def idf(self, word: str) -> float:
        """Give a word's inverse document frequency.

        Parameters
        ----------
        word : str
            One word. It is normalised as the tokenizer would, and need not be in any document.
            If the tokenizer does not make exactly one string of it, it is looked up as given.

        Returns
        -------
        float
            max(0, log2(N / (1 + the number of documents that contain the word))).

        Examples
        --------
        >>> fastnn.DocumentIndex(["red apple", "green pear", "blue sky", ""]).idf("Apple")
        1.0
        """
        if not isinstance(word, str):
            raise _not_text("word", word)
        if self._tokenizer is None:
            (words,) = default_words([normalised(word, self._contents.bigrams)])
            if (whole := folded(word).strip()) in words:  # a Han bigram comes with its characters
                words = [whole]
            if len(words) != 1:
                raise ValueError(f"word must be one word, but {word!r:.60} has {len(words)}")
        else:
            words = custom_words(self._tokenizer, word)
        # A custom tokenizer's own terms, such as pairs of words, may split when given back to it.
        term = Vocabulary.of([utf8(words[0] if len(words) == 1 else word)])
        return float(self._ranking.weighting.idf[self._columns_of(term)[0]])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index and its labels to one ``.npz`` file, without pickle.

        Parameters
        ----------
        path : str or path-like
            Used as given; no suffix is added. An earlier file is replaced only once the new one
            is complete.
        """
        storage.write(self._contents, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, tokenizer: Tokenizer | None = None) -> Self:
        """Read an index that `save` wrote.

        Parameters
        ----------
        path : str or path-like
            The file.
        tokenizer : callable, optional
            The custom tokenizer that the index was built with, if any: a file holds no code.

        Returns
        -------
        DocumentIndex
            An index that gives the same results as the one saved.
        """
        _check_tokenizer(tokenizer)
        contents = storage.read(path)
        if contents.custom_tokenizer != (tokenizer is not None):
            cause = (
                "a custom tokenizer; pass the same one, as load(path, tokenizer=...)"
                if contents.custom_tokenizer
                else "the default tokenizer; load it without tokenizer="
            )
            raise ValueError(f"{os.fspath(path)!r} was built with {cause}")
        index = cls.__new__(cls)
        index._build(contents, tokenizer)
        return index

    def __repr__(self) -> str:
        contents = self._contents
        documents, words = contents.bags.counts.shape
        return (
            f"<fastnn.DocumentIndex: {documents} documents, {words} words, "
            f"{contents.weighting}, {contents.metric}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**storage.to_arrays(self._contents), "tokenizer": self._tokenizer}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._build(storage.from_arrays(state, "this pickle"), state["tokenizer"])

    def _build(self, contents: storage.Contents, tokenizer: Tokenizer | None) -> None:
        counts = contents.bags.counts
        self._contents = contents
        self._tokenizer = tokenizer
        self._encoded_labels = None if contents.labels is None else encode(contents.labels)
        self._ranking = Ranking(counts, contents.weighting, contents.metric)
        if not counts.width:
            advise("no document has a word in it, so searches cannot tell the documents apart")

    def _at_most(self, k: Any) -> int:
        return min(whole_number(k, "k"), len(self._contents.bags.counts))

    def _columns_of(self, words: Vocabulary) -> Ints:
        return self._contents.bags.vocabulary.columns_of(words, self._ranking.index.backend)

    def _nearest(self, texts: Any, k: Any) -> tuple[NeighborLists, Ints]:
        """As `Ranking.nearest`."""
        k, texts, bigrams = self._at_most(k), _as_texts(texts), self._contents.bigrams
        if not bigrams and self._tokenizer is None:
            _advise_if_unspaced(texts)
        words, counts = count_words(texts, self._tokenizer, self._ranking.index.backend, bigrams)
        return self._ranking.nearest(counts, self._columns_of(words), k)

    def _hits(self, lists: NeighborLists) -> list[Neighbors]:
        distances = as_distances(self._ranking.index.metric, lists.keys)
        return [
            Neighbors(distances[query, :length], lists.rows[query, :length])
            for query, length in enumerate(_lengths(lists.rows).tolist())
        ]


def search_and_say_how(index: DocumentIndex, text: str, k: int) -> tuple[Neighbors, bool]:
    """For the command: what `search` returns, and whether the query was ranked by counts."""
    lists, by_counts = index._nearest([text], k)
    return index._hits(lists)[0], bool(len(by_counts))


def _lengths(padded_rows: Ints) -> Ints:
    lengths: Ints = np.count_nonzero(padded_rows != NO_ROW, axis=1)
    return lengths


def _advise_if_unspaced(texts: list[str]) -> None:
    if phrase := next(filter(None, map(first_phrase, texts)), None):
        advise(
            f"{phrase[:20]!r} is in a script written without spaces. This index was built by "
            "fastnn 0.1, which took a whole phrase for one word; build it again from its texts to "
            "find the parts of a phrase"
        )


def _check_tokenizer(tokenizer: Any) -> None:
    if tokenizer is not None and not callable(tokenizer):
        raise TypeError(
            f"tokenizer must be a function from a text to its words, not {tokenizer!r:.60}"
        )


def _as_texts(texts: Any) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("texts must be a list of strings, not a single string; pass [text]")
    # Iterating over a table or a mapping would quietly give its keys, and a set has no order.
    if hasattr(texts, "columns") or isinstance(texts, Mapping):
        raise TypeError(
            f"texts must be a list of strings, not a {type(texts).__name__}; "
            "pass the column or the values that hold the texts"
        )
    if isinstance(texts, bytes | bytearray | set | frozenset) or not np.iterable(texts):
        raise TypeError(f"texts must be a list of strings, not {type(texts).__name__}")
    listed = list(texts)
    for row, text in enumerate(listed):
        if not isinstance(text, str):
            fix = "; join its parts" if np.iterable(text) else '; for a missing text, use ""'
            raise _not_text(f"texts[{row}]", text, fix)
    return listed


def _not_text(name: str, value: Any, fix: str = "") -> TypeError:
    if isinstance(value, bytes | bytearray):
        return TypeError(f"{name} must be a string, not bytes; decode it first")
    if isinstance(value, os.PathLike):
        return TypeError(f"{name} must be a string, not a path; read the file first")
    return TypeError(f"{name} must be a string, not {value!r:.60}{fix}")
