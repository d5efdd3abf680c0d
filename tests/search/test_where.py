"""The forms of `where`, and its errors. test_updates.py checks its answers after changes."""

import numpy as np
import oracle
import pytest

import fastnn

ROWS = np.arange(10)[:, None]
MASK = np.isin(np.arange(10), [2, 7, 8])


def found(where):
    return fastnn.Index(ROWS).search([9], 3, where=where).indices.tolist()


@pytest.mark.parametrize("share", [0.005, 0.1, 0.5, 0.99, 1])
@pytest.mark.parametrize(("metric", "width"), [("cosine", 32), ("euclidean", 2)])
def test_any_share_of_rows(backend, rng, share, metric, width):
    rows, queries = np.split(rng.normal(size=(3100, width)).astype(np.float32), [3000])
    mask = rng.permutation(3000) < share * 3000
    distances, places = oracle.search(rows[mask], queries, 5, metric)
    result = fastnn.Index(rows, metric=metric).search(queries, 5, where=mask)
    oracle.assert_same(result, (distances, np.flatnonzero(mask)[places]))


def test_a_mask_may_be_edited_between_searches(backend, rng):
    rows = rng.normal(size=(3000, 16))
    index, mask = fastnn.Index(rows), np.zeros(3000, bool)
    for first in 0, 40, 80:
        mask[:], mask[first : first + 40] = False, True
        distances, places = oracle.search(rows[mask], rows[:50], 2)
        oracle.assert_same(index.search(rows[:50], 2, where=mask), (distances, places + first))


@pytest.mark.parametrize(
    "where",
    [
        MASK.tolist(),
        MASK.repeat(2)[::2],
        [8, 2, 7, 7],
        (2, 7, 8),
        np.where(MASK),
        [[2, 7], [8, 2]],
        {2, 7, 8},
        dict.fromkeys([2, 7, 8]).keys(),
        np.array([2, 7, 8], np.uint64),
        np.array([2, 7, 8], object),
    ],
)
def test_forms(where):
    assert found(where) == [[8, 7, 2]]


def test_pandas_forms():
    pd = pytest.importorskip("pandas")
    column = pd.Series(MASK)
    for where in column, column.astype("boolean"), column.astype(object), column.index[column]:
        assert found(where) == [[8, 7, 2]]
    with pytest.raises(ValueError, match="missing values, the first at position 0"):
        found(column.astype("boolean").where(column))


@pytest.mark.parametrize(
    ("where", "error", "message"),
    [
        (MASK[:9], ValueError, "9 booleans, but it needs one for each of the 10"),
        (True, ValueError, "1 booleans"),
        (MASK[:, None], ValueError, "one-dimensional"),
        (np.where(ROWS > 6), ValueError, "a tuple of arrays"),
        ([True, None] * 5, ValueError, "missing values, the first at position 1"),
        ([1, 2, np.nan], ValueError, "missing values"),
        (range(10**15), ValueError, "has 999999999999999, but"),
        ([1, 2, 10], ValueError, "has 10, but row numbers run from 0 to 9"),
        ([1, 2, -1], ValueError, "has -1"),
        ([1.0, 2.0, 3.0], TypeError, "booleans or whole row numbers"),
        ("year > 2020", TypeError, "booleans or whole row numbers"),
        ([1, 2, 2], ValueError, "k=3 is more than the 2 remaining rows that where allows"),
        ([], ValueError, "k=3 is more than the 0"),
    ],
)
def test_refusals(where, error, message):
    with pytest.raises(error, match=message):
        found(where)


@pytest.mark.parametrize(
    "mask",
    [
        MASK.astype(int),
        MASK.astype(np.uint8) * 9,
        MASK.astype(int).tolist(),
        MASK.astype(int)[:, None],
        MASK.astype(int)[:9],
        np.zeros(10, int),
        np.ones(10, int),
    ],
)
def test_a_mask_of_integers_is_refused(mask):
    index = fastnn.Index(ROWS)
    with pytest.raises(ValueError, match=r"could be a mask.*astype\(bool\)"):
        index.search([9], where=mask)
    with pytest.raises(ValueError, match=r"could be a mask.*flatnonzero"):
        index.remove(mask)
    assert len(index) == 10


def test_a_short_mask_of_integers_is_refused():
    index = fastnn.Index(ROWS[:4])
    index.remove(3)
    for mask in [0, 0, 1, 1], [0, 0, 1]:  # over all row numbers, and over the remaining rows
        with pytest.raises(ValueError, match="could be a mask"):
            index.count([0], 9, where=mask)


def test_the_row_numbers_0_and_1_are_no_mask():
    index = fastnn.Index(ROWS[:2])
    assert index.count([0], 9, where=[1, 0]).tolist() == [2]
    index.remove([0, 1])
    assert len(index) == 0


def test_the_rows_that_a_search_found_can_be_removed():
    index = fastnn.Index(ROWS)
    index.remove(index.search([[0], [1], [9], [0], [0]], 2).indices)
    assert index.search([0], 6).indices.tolist() == [[2, 3, 4, 5, 6, 7]]
    assert len(index) == 6
