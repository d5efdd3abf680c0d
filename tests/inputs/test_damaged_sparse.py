"""A sparse matrix whose arrays contradict each other is refused before compiled code reads it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._contract.csr import Csr
from fastnn._inputs.sparse import check_csr

sparse = pytest.importorskip("scipy.sparse")

DENSE = np.array([[1.0, 0, 2, 0, 0, 0], [0, 0, 0, 0, 0, 0], [0, 3, 0, 0, 4, 5], [0, 0, 0, 6, 0, 0]])


def made(form, kind="array"):
    options = {"blocksize": (2, 2)} if form == "bsr" else {}
    return getattr(sparse, f"{form}_{kind}")(DENSE, **options)


def put(field, place, value):
    return lambda matrix: getattr(matrix, field).__setitem__(place, value)


def swap(field, change):
    return lambda matrix: setattr(matrix, field, change(getattr(matrix, field)))


COMPRESSED = [
    put("indices", -1, 6),
    put("indices", 0, -1),
    put("indptr", 0, 1),
    put("indptr", 1, 10**6),
    put("indptr", 1, -3),
    put("indptr", -1, 10**6),
    swap("indptr", lambda array: array[:-1]),
    swap("indices", lambda array: array[:-1]),
    swap("indices", lambda array: array + 0.5),
    swap("data", lambda array: array[:-1]),
    swap("data", lambda array: array[None]),
]
DAMAGE = [
    *((form, damage) for form in ("csr", "csc", "bsr") for damage in COMPRESSED),
    ("bsr", swap("data", lambda array: np.ones((len(array), 3, 2)))),
    ("coo", put("row", 0, 4)),
    ("coo", put("col", 0, -1)),
    ("coo", swap("data", lambda array: array[:-1])),
    ("dia", swap("offsets", lambda array: array[:-1])),
    ("dia", swap("offsets", np.zeros_like)),
    ("dia", put("offsets", 0, 2**31 - 1)),
    ("lil", put("rows", 3, [6])),
    ("lil", put("rows", 3, [-1])),
    ("lil", put("rows", 3, [0.5])),
    ("lil", put("data", 1, [1.0] * 99)),
    ("lil", swap("rows", lambda array: array[:-1])),
    ("dok", lambda matrix: dict.update(getattr(matrix, "_dict", matrix), {(0, 6): 1.0})),
]


@pytest.mark.parametrize(("form", "damage"), DAMAGE)
def test_damage_is_refused(form, damage):
    matrix = made(form)
    damage(matrix)
    with pytest.raises(ValueError, match=rf"damaged sparse matrix \({form}\)"):
        fastnn.Index(matrix)
    with pytest.raises(ValueError, match="damaged sparse matrix"):
        fastnn.search(made("csr"), matrix)
    with pytest.raises(ValueError, match="damaged sparse matrix"):
        fastnn.nn_classify((matrix, [0, 1, 0, 1]), DENSE)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "bsr", "coo", "dia", "lil", "dok"])
def test_sound_matrices_pass(backend, form, kind):
    assert fastnn.search(made(form, kind), made(form, kind)).indices.tolist() == [
        [0],
        [1],
        [2],
        [3],
    ]
    empty = getattr(sparse, f"{form}_{kind}")((2, 6))
    assert fastnn.search(made(form, kind), empty).indices.tolist() == [[1], [1]]


@pytest.mark.parametrize("form", ["csr", "coo"])
def test_a_stale_promise_of_order_is_not_believed(backend, form):
    matrix = made(form)
    matrix.sum_duplicates()
    (matrix.indices if form == "csr" else matrix.col)[:2] = [2, 0]
    expected = fastnn.search(matrix.toarray(), DENSE, 4)
    assert fastnn.search(matrix, DENSE, 4).distances.tolist() == expected.distances.tolist()


@given(st.sampled_from(["starts", "columns"]), st.integers(0, 4), st.integers(-2, 8))
def test_a_stored_matrix_passes_only_if_it_is_sound(field, place, value):
    csr = Csr.from_dense(DENSE)
    getattr(csr, field)[place] = value
    starts, columns = csr.starts.tolist(), csr.columns.tolist()
    rows = [columns[starts[row] : starts[row + 1]] for row in range(4)]
    sound = starts == sorted(starts) and (starts[0], starts[-1]) == (0, 6)
    if sound and all(row == [c for c in range(6) if c in row] for row in rows):
        check_csr(csr, "it")
    else:
        with pytest.raises(ValueError, match="it is damaged"):
            check_csr(csr, "it")


@pytest.mark.parametrize(
    "change",
    [
        {"width": 5},
        {"width": "6"},
        {"values": np.ones(5)},
        {"values": np.ones(12)[::2]},
        {"values": np.ones(6, dtype=np.float32)},
        {"starts": np.zeros(0, dtype=np.int64)},
        {"starts": [0, 2, 2, 5, 6]},
    ],
)
def test_stored_arrays_of_another_form_are_refused(change):
    with pytest.raises(ValueError, match="it is damaged"):
        check_csr(replace(Csr.from_dense(DENSE), **change), "it")
