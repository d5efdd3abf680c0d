"""A pickled `Index` holds the user's data and parameters, and opens in every later release."""

import pickle
from pathlib import Path

import numpy as np
import oracle
import pytest

import fastnn

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATA = np.arange(24).reshape(8, 3) ** 2 % 11


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev"])
@pytest.mark.parametrize("algorithm", ["auto", "kd_tree"])
def test_opens_on_another_backend(backend, rng, metric, algorithm):
    data = rng.normal(size=(60, 3))
    with fastnn.use_backend(fastnn.available_backends()[0]):
        stored = pickle.dumps(fastnn.Index(data, metric=metric, algorithm=algorithm))
    index = pickle.loads(stored)
    assert backend in repr(index)
    oracle.assert_same(index.search(None, 3), oracle.search(data, None, 3, metric))


def test_holds_nothing_but_data_and_parameters(backend, rng):
    data = rng.normal(size=(2000, 8)).astype(np.float32)
    index = fastnn.Index(data)
    index.search(data[:50])
    stored = pickle.dumps(index)
    assert len(stored) < data.nbytes + 500
    assert b"fastnn._" not in stored


def test_format_1_opens(backend):
    """The fixture was written under NumPy 1.26. Never rewrite it; a new format gets a new file."""
    index = pickle.loads((FIXTURES / "index-1.pickle").read_bytes())
    distances, indices = oracle.search(DATA, [[1, 2, 3]], 3, "minkowski", 3)
    found = index.search([1, 2, 3], 3)
    np.testing.assert_array_equal(found.indices, indices)
    np.testing.assert_allclose(found.distances, distances, rtol=1e-14)


def test_format_1_opens_with_sparse_rows(backend):
    index = pickle.loads((FIXTURES / "index-1-sparse.pickle").read_bytes())
    oracle.assert_same(index.search(None, 3), oracle.search(DATA * (DATA > 3), None, 3, "cosine"))


def test_format_1_opens_with_column_names(backend):
    index = pickle.loads((FIXTURES / "index-1-frame.pickle").read_bytes())
    queries = pytest.importorskip("pandas").DataFrame({2020: [9], "a": [1], "b": [2]})
    oracle.assert_same(index.search(queries, 3), oracle.search(DATA, [[1, 2, 9]], 3, "manhattan"))


def test_format_2_opens(backend):
    index = pickle.loads((FIXTURES / "index-2.pickle").read_bytes())
    kept = np.array([0, 1, 3, 4, 5, 6])
    distances, places = oracle.search(DATA[kept], None, 3, "manhattan")
    oracle.assert_same(index.search(None, 3), (distances, kept[places]))
    assert index.add([1, 2, 3]).tolist() == [8]


def test_format_2_is_written_with_or_without_removed_rows():
    index = fastnn.Index(DATA)
    index.add(DATA)
    assert index.__getstate__()["format"] == 2
    index.remove(15)
    assert index.__getstate__()["format"] == 2
    assert b"fastnn._" not in pickle.dumps(index)


@pytest.mark.parametrize("array", ["starts", "columns", "values"])
def test_a_changed_byte_in_a_sparse_array_is_refused(backend, array):
    index = pickle.loads((FIXTURES / "index-1-sparse.pickle").read_bytes())
    stored, part = pickle.dumps(index), index.__getstate__()["data"][array].tobytes()
    for place in range(stored.index(part), stored.index(part) + len(part)):
        with pytest.raises(ValueError, match="is damaged"):
            pickle.loads(stored[:place] + bytes([stored[place] ^ 1]) + stored[place + 1 :])


@pytest.mark.parametrize("array", ["starts", "columns"])
def test_so_is_a_wild_index_in_a_pickle_without_a_checksum(backend, array):
    stored = (FIXTURES / "index-1-sparse.pickle").read_bytes()
    part = pickle.loads(stored).__getstate__()["data"][array].tobytes()
    for place in range(stored.index(part), stored.index(part) + len(part)):
        with pytest.raises(ValueError, match="is damaged"):
            pickle.loads(stored[:place] + bytes([stored[place] ^ 128]) + stored[place + 1 :])


def test_a_newer_format_is_refused():
    state = fastnn.Index([[0]]).__getstate__() | {"format": 3}
    with pytest.raises(ValueError, match="format 3 by a newer fastnn; upgrade"):
        fastnn.Index.__new__(fastnn.Index).__setstate__(state)


def test_column_names_survive():
    pd = pytest.importorskip("pandas")
    stored = pickle.dumps(fastnn.Index(pd.DataFrame({"a": [0, 9], "b": [9, 0]})))
    assert b"pandas" not in stored
    found = pickle.loads(stored).search(pd.DataFrame({"b": [8], "a": [0]}))
    assert found.indices.tolist() == [[0]]


def test_a_borrowed_memory_map_is_stored_by_value(rng, tmp_path):
    data = rng.normal(size=(30, 2))
    np.save(tmp_path / "rows.npy", data)
    stored = pickle.dumps(fastnn.Index(np.load(tmp_path / "rows.npy", mmap_mode="r"), copy=False))
    assert b"memmap" not in stored
    oracle.assert_same(pickle.loads(stored).search(None, 2), oracle.search(data, None, 2))


def test_results_name_no_private_module():
    found = fastnn.search([[0], [5]], [4])
    stored = pickle.dumps(found)
    assert b"fastnn._" not in stored
    oracle.assert_same(pickle.loads(stored), found)
