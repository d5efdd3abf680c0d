"""Saving, loading and pickling a DocumentIndex."""

import errno
import os
import pickle
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import oracle
import pytest

import fastnn
from fastnn import DocumentIndex

# Saved by the first release from TEXTS and LABELS. Never write it again.
FIXTURE = Path(__file__).parents[1] / "fixtures" / "documents-1.npz"
TEXTS = ["Red apple, red!", "green apple", "blue sky", "", "Café किताब"]
LABELS = ["fruit", "fruit", "weather", "none", "café"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="POSIX links and permissions")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "index.npz"


def assert_alike(found, expected):
    assert repr(found) == repr(expected)
    for query in [*TEXTS, "apple sky sky zebra"]:
        oracle.assert_same(found.search(query), expected.search(query))


def save_changed(path, **changes):
    with np.load(FIXTURE) as members:
        arrays = dict(members)
    for name, change in changes.items():
        arrays[name] = change(arrays[name])
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})


@pytest.mark.parametrize("weighting", ["tfidf", "counts"])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_round_trips_to_any_backend(backend, path, weighting, metric):
    with fastnn.use_backend("numpy"):
        index = DocumentIndex([*TEXTS, "sky " * 300], weighting=weighting, metric=metric)
    index.save(path)
    assert_alike(DocumentIndex.load(path), index)
    assert_alike(pickle.loads(pickle.dumps(index)), index)


def test_the_first_format_still_opens(backend):
    index = DocumentIndex.load(FIXTURE)
    assert_alike(index, DocumentIndex(TEXTS))
    assert index.classify(["CAFÉ", "sky", "zebra"]).tolist() == ["café", "weather", "fruit"]


def test_a_stored_index_keeps_the_words_that_it_was_built_with(backend, path):
    # Version 0.1.0 wrote both from ["上海天气 sunny", "北京大学", "广州美食", "上海"].
    sample = FIXTURE.with_name("documents-1-unspaced.npz")
    DocumentIndex.load(sample).save(path)
    for index in (
        DocumentIndex.load(sample),
        DocumentIndex.load(path),
        pickle.loads(sample.with_suffix(".pickle").read_bytes()),
    ):
        oracle.assert_same(index.search("上海"), ([0], [3]))
        with pytest.warns(fastnn.FastnnWarning, match="build it again"):
            hits = index.search("上海天气")
        assert hits.indices.tolist() == [0]
        assert hits.distances == pytest.approx([1 - 0.5**0.5])


def test_the_second_format_opens(backend):
    index = DocumentIndex.load(FIXTURE.with_name("documents-2.npz"))
    assert_alike(index, DocumentIndex([*TEXTS, "上海天气"]))
    assert index.search("天气").indices.tolist() == [5]


def test_a_pickle_holds_the_files_arrays_under_the_public_name():
    assert b"fastnn._" not in pickle.dumps(DocumentIndex(TEXTS, LABELS))
    index = DocumentIndex.__new__(DocumentIndex)
    with np.load(FIXTURE) as members:
        state = {**members, "tokenizer": None}
    index.__setstate__(state)
    assert_alike(index, DocumentIndex(TEXTS))
    with pytest.raises(ValueError, match="newer fastnn"):
        index.__setstate__({**state, "format": np.array(3)})


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        np.array(LABELS, dtype=object),
        np.array([5, 4, 3, 2, 2**62], dtype=object),
        [0.5, 1, 2, 3, 4],
        [True, False, True, True, False],
        np.arange(5).astype("datetime64[D]"),
    ],
)
def test_labels_are_saved(path, labels):
    DocumentIndex(TEXTS, labels).save(path)
    found = DocumentIndex.load(path).classify(["red", "green", "sky", "café"])
    assert found.tolist() == np.asarray(labels)[[0, 1, 2, 4]].tolist()


def test_labels_that_need_pickle_are_refused(path):
    index = DocumentIndex(TEXTS, list(map(Decimal, range(5))))
    with pytest.raises(ValueError, match="text or numbers"):
        index.save(path)
    assert not list(path.parent.iterdir())
    assert pickle.loads(pickle.dumps(index)).classify(["sky"]).tolist() == [Decimal(2)]


def test_a_collection_without_words(path):
    with pytest.warns(UserWarning, match="no document"):
        DocumentIndex(["", ""], metric="euclidean").save(path)
    with pytest.warns(UserWarning, match="no document"):
        assert DocumentIndex.load(path).search("a").indices.tolist() == [0, 1]


def test_the_tokenizer_must_match(path):
    index = DocumentIndex(TEXTS, tokenizer=str.split)
    index.save(path)
    assert_alike(DocumentIndex.load(path, tokenizer=str.split), index)
    assert_alike(pickle.loads(pickle.dumps(index)), index)
    with pytest.raises(ValueError, match="built with a custom tokenizer"):
        DocumentIndex.load(path)
    with pytest.raises(ValueError, match="built with the default tokenizer"):
        DocumentIndex.load(FIXTURE, tokenizer=str.split)


def test_the_path_is_used_as_given(tmp_path):
    index = DocumentIndex(TEXTS)
    index.save(str(tmp_path / "notes"))
    assert os.listdir(tmp_path) == ["notes"]
    assert_alike(DocumentIndex.load(str(tmp_path / "notes")), index)
    for call in (index.save, DocumentIndex.load):
        with pytest.raises(FileNotFoundError, match=r"wanted\.npz"):
            call(tmp_path / "absent" / "wanted.npz")


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "disk full"), KeyboardInterrupt()])
def test_a_failed_save_keeps_the_earlier_file(path, monkeypatch, failure):
    def fail(file, **arrays):
        file.write(b"half")
        raise failure

    path.write_bytes(b"earlier")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(type(failure)):
        DocumentIndex(TEXTS).save(path)
    assert path.read_bytes() == b"earlier"
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_saving_again_keeps_links_and_permissions(path):
    path.touch(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    DocumentIndex(TEXTS).save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert_alike(DocumentIndex.load(path), DocumentIndex(TEXTS))


@posix_only
def test_saving_to_a_pipe_leaves_it_a_pipe(path):
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        DocumentIndex(TEXTS).save(path)
        assert pipe.read(2) == b"PK"
    assert path.is_fifo()


def test_a_newer_format(path):
    np.savez(path, format=3)
    with pytest.raises(ValueError, match="format 3, from a newer fastnn"):
        DocumentIndex.load(path)


def test_other_byte_orders(path):
    names = ("format", "columns", "counts", "word_starts", "document_starts")
    save_changed(path, **dict.fromkeys(names, lambda array: array.astype(">i8")))
    assert_alike(DocumentIndex.load(path), DocumentIndex(TEXTS))


def test_truncated_and_foreign_files(path):
    whole = FIXTURE.read_bytes()
    for content in [b"a,b\n1,2\n", pickle.dumps(1), *(whole[:n] for n in range(0, len(whole), 97))]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"index\.npz' is damaged"):
            DocumentIndex.load(path)


def test_a_flipped_bit_is_refused_or_harmless(path, rng):
    whole, refusals = FIXTURE.read_bytes(), []
    expected = DocumentIndex.load(FIXTURE).__getstate__()
    for bit in rng.choice(8 * len(whole), 200, replace=False).tolist():
        content = bytearray(whole)
        content[bit // 8] ^= 1 << bit % 8
        path.write_bytes(content)
        try:
            np.testing.assert_equal(DocumentIndex.load(path).__getstate__(), expected)
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 100
    assert all("is damaged" in message for message in refusals)


def with_item(place, value, dtype=np.int64):
    def change(array):
        array = array.astype(dtype)
        array[place] = value
        return array

    return change


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("format", lambda _: None),
        ("format", lambda _: 0),
        ("format", lambda _: 2),  # which has another array
        ("format", lambda _: "1"),
        ("metric", lambda _: "manhattan"),
        ("weighting", lambda _: ["tfidf"]),
        ("custom_tokenizer", lambda _: 2),
        ("words", lambda words: words[::-1]),
        ("words", lambda words: words[:-1]),
        ("word_starts", with_item(1, 10**6)),
        ("word_starts", with_item(0, -1)),
        ("word_starts", lambda starts: starts[:0]),
        ("document_starts", with_item(1, 2**64 - 1, np.uint64)),
        ("document_starts", with_item(slice(1, 3), [2**63 - 1, -2])),
        ("document_starts", lambda starts: starts[:-1]),
        ("columns", with_item(0, -1)),
        ("columns", with_item(-1, 7)),
        ("columns", with_item(slice(2), 0)),
        ("columns", lambda columns: columns[::-1]),
        ("columns", lambda columns: columns.astype(float)),
        ("columns", lambda columns: columns[None]),
        ("counts", with_item(0, 0)),
        ("counts", lambda counts: counts[1:]),
        ("labels", lambda _: None),
        ("labels", lambda labels: labels[1:]),
        ("labels", lambda _: np.full(5, np.nan)),
        ("labels", lambda labels: labels.astype(object)),
    ],
)
def test_inconsistent_arrays(path, name, change):
    save_changed(path, **{name: change})
    with pytest.raises(ValueError, match="is damaged"):
        DocumentIndex.load(path)
