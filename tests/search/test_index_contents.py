"""An index's own rows and numbers, an empty start, and asking for more rows than there are."""

import pickle

import numpy as np
import oracle
import pytest

import fastnn


def changed_index(rng, convert=np.asarray):
    """An index of two segments with some rows removed, all the rows, and those that remain."""
    rows = rng.normal(size=(3100, 4)).astype(np.float32)
    index = fastnn.Index(convert(rows[:3000]))
    index.add(rows[3000:])
    removed = rng.permutation(3100)[:200]
    index.remove(removed)
    return index, rows, np.setdiff1d(np.arange(3100), removed)


def test_numbers_and_rows(rng):
    index, rows, remaining = changed_index(rng)
    np.testing.assert_array_equal(index.numbers, remaining, strict=True)
    for numbers in (
        remaining,
        remaining[[-1, 3, 3]],
        index.search(rows[:5], 3).indices,
        remaining[7],
    ):
        np.testing.assert_array_equal(index.rows(numbers), rows[numbers], strict=True)
    assert index.rows([]).shape == (0, 4)
    index.rows(remaining)[:] = 0
    np.testing.assert_array_equal(index.rows(remaining), rows[remaining])
    with pytest.raises(ValueError, match="has already been removed"):
        index.rows(np.arange(3100))


def test_rows_of_a_sparse_index(rng):
    index, rows, remaining = changed_index(rng, pytest.importorskip("scipy.sparse").csr_array)
    np.testing.assert_array_equal(index.rows(remaining[::-9]).toarray(), rows[remaining[::-9]])


@pytest.mark.parametrize("allowed", [0, 1, 3, 9])
def test_allow_fewer(backend, rng, allowed):
    index, rows, remaining = changed_index(rng)
    where = remaining[::300][:allowed]
    found = index.search(rows[:6], 5, where=where, allow_fewer=True)
    assert found.indices.shape == found.distances.shape == (6, min(5, allowed))
    if allowed:
        distances, places = oracle.search(rows[where], rows[:6], min(5, allowed))
        oracle.assert_same(found, (distances, where[places]))
    own = index.search(None, 5, where=where, allow_fewer=True)
    assert own.indices.shape == (len(index), min(5, max(allowed - 1, 0)))
    with pytest.raises(ValueError, match="queries has NaN"):
        index.search([np.nan] * 4, 5, where=where, allow_fewer=True)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
def test_an_empty_start(backend, rng, metric, tmp_path):
    fastnn.Index(np.empty((0, 4), "f4"), metric=metric).save(tmp_path / "empty")
    index = pickle.loads(pickle.dumps(fastnn.Index.load(tmp_path / "empty")))
    assert (len(index), index.numbers.tolist(), index.count([0] * 4, 1).tolist()) == (0, [], [0])
    assert index.search(None, 2, allow_fewer=True).indices.shape == (0, 0)
    assert index.pairs(1)[0].shape == (0, 2)
    with pytest.raises(ValueError, match="add more rows"):
        index.search([0] * 4)
    rows = rng.normal(size=(30, 4)).astype("f4")
    assert index.add(rows).tolist() == list(range(30))
    oracle.assert_same(index.search(None, 3), oracle.search(rows, None, 3, metric))
