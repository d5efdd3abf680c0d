"""The stored form of a DocumentIndex: named arrays, in an .npz file or in a pickle."""

import contextlib
import io
import itertools
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.arguments import one_of
from fastnn._base.atomic import replacing
from fastnn._base.types import Array, Ints
from fastnn._contract.csr import Csr
from fastnn._documents.counting import Bags, Vocabulary
from fastnn._documents.weighting import WEIGHTINGS
from fastnn._inputs.labelled import as_labels
from fastnn._inputs.sparse import check_csr

METRICS = ("cosine", "euclidean")
_FORMAT = 2


class Contents(NamedTuple):
    """All that an index is built from, except the code of a custom tokenizer."""

    bags: Bags
    labels: Array | None
    weighting: str
    metric: str
    custom_tokenizer: bool
    bigrams: bool = True
    """Whether unspaced scripts were split. Format 1 did not, and queries must match its words."""


def to_arrays(contents: Contents) -> dict[str, Array]:
    vocabulary, counts = contents.bags
    return {
        "format": np.array(_FORMAT),
        "weighting": np.array(contents.weighting),
        "metric": np.array(contents.metric),
        "custom_tokenizer": np.array(contents.custom_tokenizer),
        "bigrams": np.array(contents.bigrams),
        "words": np.frombuffer(vocabulary.spellings, dtype=np.uint8),
        "word_starts": _narrowed(vocabulary.starts),
        "document_starts": _narrowed(counts.starts),
        "columns": _narrowed(counts.columns),
        "counts": _narrowed(counts.values),
        # Always present, so that a file that has lost its labels is seen to be damaged.
        "labels": np.empty(0) if contents.labels is None else contents.labels,
    }


def from_arrays(arrays: Mapping[str, Any], source: str) -> Contents:
    """Checks everything, because compiled code trusts the result."""
    try:
        version = _member(arrays, "format", "iu", 0).item()
        if version <= _FORMAT:
            _require(version >= 1, "format")
            return _contents(arrays, version)
    except ValueError as error:
        raise _damaged(source, error) from error
    raise ValueError(
        f"{source} is in format {version}, from a newer fastnn; this one reads up to format "
        f"{_FORMAT}, so upgrade it"
    )


def write(contents: Contents, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = to_arrays(contents)
    arrays["labels"] = _without_objects(arrays["labels"])
    with replacing(path) as file:
        np.savez(file, **arrays)


def read(path: str | os.PathLike[str]) -> Contents:
    source = repr(os.fspath(path))
    # Read apart from parsing, so that a missing or unreadable file is not called damaged.
    stream = io.BytesIO(Path(path).read_bytes())
    try:
        with zipfile.ZipFile(stream) as archive:
            # NumPy may stop short of a member's end, which is where its checksum is compared.
            _require(archive.testzip() is None, "checksum")
        stream.seek(0)
        with np.load(stream, allow_pickle=False) as members:
            arrays = dict(members)
    except MemoryError:
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen kinds on malformed input
        raise _damaged(source, error) from error
    return from_arrays(arrays, source)


def _contents(arrays: Mapping[str, Any], version: int) -> Contents:
    spellings = _member(arrays, "words", "u", 1).tobytes()
    vocabulary = Vocabulary(spellings, _starts(arrays, "word_starts", len(spellings)))
    _require(all(a < b for a, b in itertools.pairwise(vocabulary)), "words")

    columns, values = _integers(arrays, "columns"), _integers(arrays, "counts")
    _require(len(values) == len(columns) and np.all(values > 0), "counts")
    starts = _starts(arrays, "document_starts", len(columns))
    counts = Csr(starts, columns, values.astype(np.float64), len(vocabulary))
    _require(len(counts) > 0, "document_starts")
    check_csr(counts, "the matrix of counts")

    labels = _member(arrays, "labels", "biufcmMSUTO", 1)
    return Contents(
        Bags(vocabulary, counts),
        as_labels(labels, len(counts), "the collection") if len(labels) else None,
        one_of(_member(arrays, "weighting", "U", 0).item(), "weighting", WEIGHTINGS),
        one_of(_member(arrays, "metric", "U", 0).item(), "metric", METRICS),
        _member(arrays, "custom_tokenizer", "b", 0).item(),
        version > 1 and _member(arrays, "bigrams", "b", 0).item(),
    )


def _member(arrays: Mapping[str, Any], name: str, kinds: str, dimensions: int) -> Array:
    array = arrays.get(name)
    if not isinstance(array, np.ndarray):
        raise ValueError(f"no array {name!r}")
    _require(array.dtype.kind in kinds and array.ndim == dimensions, name)
    return array


def _integers(arrays: Mapping[str, Any], name: str) -> Ints:
    return _member(arrays, name, "iu", 1).astype(np.int64)


def _starts(arrays: Mapping[str, Any], name: str, total: int) -> Ints:
    starts = _integers(arrays, name)
    _require(len(starts) > 0 and starts[0] == 0 and starts[-1] == total, name)
    _require(np.all(starts[:-1] <= starts[1:]), name)
    return starts


def _require(holds: bool | np.bool_, name: str) -> None:
    if not holds:
        raise ValueError(f"bad {name}")


def _damaged(source: str, cause: Exception) -> ValueError:
    return ValueError(
        f"{source} is damaged or is not a saved DocumentIndex ({cause!s:.200}); "
        "restore it, or build the index again"
    )


def _narrowed(whole_numbers: Array) -> Array:
    return whole_numbers.astype(np.min_scalar_type(int(whole_numbers.max(initial=0))))


def _without_objects(labels: Array) -> Array:
    """The same labels in a type that NumPy saves without pickle."""
    if not labels.dtype.hasobject:
        return labels
    with contextlib.suppress(ValueError):  # labels that are sequences of several lengths
        plain = np.array(labels.tolist())
        if not plain.dtype.hasobject and plain.ndim == 1 and plain.tolist() == labels.tolist():
            return plain
    raise ValueError(
        f"labels such as {labels[0]!r:.60} cannot be saved without pickle; "
        "build the index with labels that are text or numbers"
    )
