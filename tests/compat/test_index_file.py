"""A saved `Index` opens whole, in every later release, or not at all."""

import json
import os
import pickle
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import oracle
import pytest

import fastnn
from fastnn._inputs import features
from fastnn._search import exact_index

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATA = np.arange(24).reshape(8, 3) ** 2 % 11
both_ways = pytest.mark.parametrize("mmap", [False, True])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "index"


def rewrite(path, old, new):
    """Change some bytes, and mend the checksum."""
    content = path.read_bytes()[:-4]
    assert old in content
    content = content.replace(old, new, 1)
    path.write_bytes(content + struct.pack("<I", zlib.crc32(content)))


@both_ways
@pytest.mark.parametrize(
    ("name", "rows", "metric"),
    [("index-1", DATA, "manhattan"), ("index-1-sparse", DATA * (DATA > 3), "inner_product")],
)
def test_format_1_opens(backend, mmap, name, rows, metric):
    """Never rewrite a fixture; a new format gets a new file."""
    index = fastnn.Index.load(FIXTURES / f"{name}.fastnn", mmap=mmap)
    kept = np.array([0, 1, 3, 4, 5, 6])
    distances, places = oracle.search(rows[kept], None, 3, metric)
    oracle.assert_same(index.search(None, 3), (distances, kept[places]))
    assert index.add([1, 2, 3]).tolist() == [8]


@pytest.mark.parametrize("dtype", ["<f8", "<f4", "<f2", "|i1", "|u1"])
def test_the_layout_is_as_documented(path, dtype):
    options = {"metric": "minkowski", "p": 3, "algorithm": "brute", "threads": 1}
    fastnn.Index(DATA.astype(dtype), **options).save(path)
    content = path.read_bytes()
    magic, version, length = struct.unpack_from("<8sII", content)
    assert (magic, version) == (b"\x89fastnn\n", 1)
    assert json.loads(content[16 : 16 + length]) == {
        "parameters": {**options, "names": None, "width": 3, "issued": 8},
        "arrays": [["rows", dtype, [8, 3]]],
    }
    assert content[-(-(16 + length) // 64) * 64 : -4] == DATA.astype(dtype).tobytes()
    assert content[-4:] == struct.pack("<I", zlib.crc32(content[:-4]))
    state = fastnn.Index.load(path).__getstate__()
    assert options.items() <= state.items()
    assert state["data"].dtype == dtype


@both_ways
@pytest.mark.parametrize("name", ["index-1", "index-1-sparse"])
def test_any_changed_byte_or_length_is_refused(path, mmap, name):
    content = (FIXTURES / f"{name}.fastnn").read_bytes()
    versions = [content + b"\0", pickle.dumps(fastnn.Index(DATA))]
    for place in range(len(content)):
        changed = content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]
        versions += [changed, content[:place]]
    for number, version in enumerate(versions):
        (damaged := path.with_name(str(number))).write_bytes(version)
        with pytest.raises(ValueError, match="is damaged or is not a saved Index"):
            fastnn.Index.load(damaged, mmap=mmap)


def whole(*numbers):
    return np.array(numbers, "<i8").tobytes()


@both_ways
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"issued": 4', b'"issued": 3'),
        (b'"width": 900', b'"width": 800'),
        (b'"cosine"', b'"cosinX"'),
        (b'"names": null', b'"names": [12]'),
        (b'"threads"', b'"threadX"'),
        (b'"<f8"', b'"|O8"'),
        (b'"<f8"', b'"<i8"'),
        (b"[3]", b"[4]"),
        (b"{", b"["),
        (whole(0, 2, 3), whole(0, 3, 2)),
        (whole(0, 1, 2, 3), whole(0, 1, 2, 9)),
        (whole(899), whole(-1)),
        (struct.pack("<d", 7), struct.pack("<d", np.nan)),
    ],
)
def test_a_right_checksum_is_not_enough(path, mmap, old, new):
    sparse = pytest.importorskip("scipy.sparse")
    rows = sparse.csr_array(([5.0, 6, 7, 8], [10, 11, 12, 899], range(5)), shape=(4, 900))
    index = fastnn.Index(rows, metric="cosine")
    index.remove(1)
    index.save(path)
    rewrite(path, old, new)
    with pytest.raises(ValueError, match="is damaged"):
        fastnn.Index.load(path, mmap=mmap)


def test_a_newer_format_is_refused(path):
    fastnn.Index(DATA).save(path)
    rewrite(path, b"fastnn\n\1", b"fastnn\n\2")
    with pytest.raises(ValueError, match="format 2, from a newer fastnn"):
        fastnn.Index.load(path)


def test_a_missing_file_is_not_called_damaged(path):
    with pytest.raises(FileNotFoundError):
        fastnn.Index.load(path)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file(path, monkeypatch, error):
    def fail(_):
        raise error

    fastnn.Index(DATA).save(path)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(error):
        fastnn.Index(DATA[:2]).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_removed_rows_are_not_stored(path):
    index = fastnn.Index(np.vstack([DATA, [0.123, 0, 0]]))
    index.remove(8)
    index.save(path)
    assert struct.pack("<d", 0.123) not in path.read_bytes() + pickle.dumps(index)


@pytest.mark.parametrize("names", [["é", 2020, 0.5], [("a", 1), ("a", 2), ("b", 1)]])
def test_column_names_survive(path, names):
    frame = pytest.importorskip("pandas").DataFrame(DATA, columns=names)
    fastnn.Index(frame).save(path)
    found = fastnn.Index.load(path).search(frame.iloc[:, ::-1], 2)
    oracle.assert_same(found, oracle.search(DATA, DATA, 2))


def test_names_that_need_pickle_are_refused(path):
    pd = pytest.importorskip("pandas")
    index = fastnn.Index(pd.DataFrame(DATA, columns=pd.date_range("2020", periods=3)))
    with pytest.raises(ValueError, match="cannot be saved without pickle"):
        index.save(path)
    assert not path.exists()


@pytest.mark.parametrize("fits", [True, False])
def test_mapped_rows_stay_on_disk(backend, rng, path, monkeypatch, fits):
    rows = rng.normal(size=(8000, 128))
    fastnn.Index(rows).save(path)
    monkeypatch.setattr(features, "CHUNK_ELEMENTS", 2**16)
    if not fits:
        monkeypatch.setattr(exact_index, "memory_limit", lambda: 2**20)
    tracemalloc.start()
    try:
        index = fastnn.Index.load(path, mmap=True)
        index.add(rows[:1] + 1)
        index.remove(range(7000))
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < rows.nbytes / 2
    kept = index._snapshot.segments[0].index.rows
    assert len(kept) == 8000
    assert isinstance(kept, features.LazyRows) != fits
    distances, places = oracle.search(np.vstack([rows[7000:], rows[:1] + 1]), rows[:3] + 1, 2)
    oracle.assert_same(index.search(rows[:3] + 1, 2), (distances, places + 7000))


@pytest.mark.skipif(os.name == "nt", reason="Windows does not replace a mapped file")
def test_a_mapped_index_can_be_saved_over_its_own_file(path):
    fastnn.Index(DATA).save(path)
    index = fastnn.Index.load(path, mmap=True)
    index.remove(7)
    index.save(path)
    for each in index, fastnn.Index.load(path):
        oracle.assert_same(each.search(None, 2), oracle.search(DATA[:7], None, 2))
