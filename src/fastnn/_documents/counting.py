"""From texts to a vocabulary and a matrix of counts, in compiled code or in Python."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastnn._base.types import Array, Ints
from fastnn._contract.backend import Backend
from fastnn._contract.csr import Csr, starts_of
from fastnn._documents.tokens import (
    Tokenizer,
    character_kinds,
    custom_words,
    default_words,
    folded,
    utf8,
)
from fastnn._documents.unspaced import with_bigrams

try:
    from fastnn._documents import _words
except ImportError:
    _HAS_COMPILED_COUNTER = False
else:
    _HAS_COMPILED_COUNTER = True

ABSENT = -1
# Small enough for a batch's copies to stay in the cache, and for Ctrl-C to be seen at once.
_CHARACTERS_PER_BATCH = 2**18


@dataclass(frozen=True)
class Vocabulary:
    """Distinct words in ascending order. Word i is `spellings[starts[i]:starts[i + 1]]`, in UTF-8.

    With sorted columns, the last bit of a distance does not depend on the order of the documents.
    """

    spellings: bytes
    starts: Ints

    @classmethod
    def of(cls, words: list[bytes]) -> "Vocabulary":
        return cls(*_joined(words))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[bytes]:
        return (self.spellings[a:b] for a, b in itertools.pairwise(self.starts.tolist()))

    def columns_of(self, words: "Vocabulary", backend: Backend) -> Ints:
        """The place of each of `words` in this vocabulary, or ABSENT."""
        if _is_compiled(backend):
            return _words.locate(words.spellings, words.starts, self.spellings, self.starts)
        return np.array([self._columns.get(word, ABSENT) for word in words], dtype=np.int64)

    @functools.cached_property
    def _columns(self) -> dict[bytes, int]:
        return {word: column for column, word in enumerate(self)}


class Bags(NamedTuple):
    """Bags of words: `counts` has a row for each text and a column for each word."""

    vocabulary: Vocabulary
    counts: Csr


def count_words(
    texts: list[str], tokenizer: Tokenizer | None, backend: Backend, bigrams: bool = True
) -> Bags:
    """Without `bigrams`, the default tokenizer takes a run of an unspaced script for one word."""
    if tokenizer is not None:
        return _count_in_python(custom_words(tokenizer, text) for text in texts)
    batches = ([normalised(text, bigrams) for text in batch] for batch in _batches(texts))
    if not _is_compiled(backend):
        return _count_in_python(itertools.chain.from_iterable(map(default_words, batches)))
    # Python's hash differs from process to process, so no text can be made to collide by design.
    seed = hash(__name__) % 2**64
    spellings, word_starts, starts, columns, counts = _words.count(map(_scannable, batches), seed)
    vocabulary = Vocabulary(spellings, word_starts)
    return Bags(vocabulary, Csr(starts, columns, counts, len(vocabulary)))


def normalised(text: str, bigrams: bool) -> str:
    """The form of a text from which the default tokenizer reads its words."""
    return with_bigrams(folded(text)) if bigrams else folded(text)


def _is_compiled(backend: Backend) -> bool:
    return _HAS_COMPILED_COUNTER and backend.name != "numpy"


def _batches(texts: list[str]) -> Iterator[list[str]]:
    first = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _CHARACTERS_PER_BATCH or end == len(texts):
            yield texts[first:end]
            first, size = end, 0


def _scannable(texts: list[str]) -> tuple[bytes, Ints, Array]:
    return *_joined([utf8(text) for text in texts]), character_kinds(texts)


def _joined(pieces: list[bytes]) -> tuple[bytes, Ints]:
    return b"".join(pieces), starts_of(np.fromiter(map(len, pieces), np.int64, len(pieces)))


def _count_in_python(documents: Iterable[list[str]]) -> Bags:
    numbers: dict[str, int] = defaultdict(itertools.count().__next__)
    lengths: list[int] = []
    entries: list[int] = []
    counts: list[int] = []
    for words in documents:
        bag = Counter(words)
        lengths.append(len(bag))
        entries.extend(map(numbers.__getitem__, bag))
        counts.extend(bag.values())

    ascending = sorted(numbers)  # UTF-8 keeps the order of code points
    ranks = np.empty(len(ascending), dtype=np.int64)
    ranks[[numbers[word] for word in ascending]] = np.arange(len(ascending), dtype=np.int64)
    starts = starts_of(np.array(lengths, dtype=np.int64))
    rows = Csr(starts, ranks[entries], np.array(counts, dtype=np.float64), len(ranks))
    order = np.argsort(rows.entry_rows() * rows.width + rows.columns)
    return Bags(
        Vocabulary.of([utf8(word) for word in ascending]),
        Csr(starts, rows.columns[order], rows.values[order], rows.width),
    )
