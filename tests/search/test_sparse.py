"""SciPy sparse input gives the bits of the dense oracle."""

import pickle

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fastnn
from fastnn._contract.csr import Csr
from fastnn._contract.metric import as_metric
from fastnn._search import exact_index

sparse = pytest.importorskip("scipy.sparse")
every_metric = pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])


@pytest.fixture(autouse=True)
def kept_sparse(monkeypatch):
    """Rows narrow enough for the oracle would otherwise go to the dense engines."""
    monkeypatch.setattr(exact_index, "dense_if_narrow", lambda rows: rows)


def scattered(rng, rows, width=40, density=0.15):
    return rng.normal(size=(rows, width)) * (rng.random((rows, width)) < density)


def with_empty_rows(rng, rows):
    return scattered(rng, rows) * (rng.random((rows, 1)) < 0.7)


def tied(rng, rows):
    return np.sign(scattered(rng, rows, 12))


def repeated(rng, rows):
    return scattered(np.random.default_rng(1), 5)[rng.integers(5, size=rows)]


def frequent_columns(rng, rows):
    """Like text: some columns are in every row, and most in hardly any."""
    return np.abs(
        scattered(rng, rows, 400, np.minimum(1, 30 / rng.permutation(400).clip(1) ** 0.9))
    )


def always_frequent(rng, rows):
    return scattered(rng, rows, 300, np.where(np.arange(300) % 3, 0.95, 0.01))


def mixed_rows(rng, rows):
    return scattered(rng, rows) * 10.0 ** rng.integers(-100, 100, (rows, 1))


def mixed_columns(rng, rows):
    return scattered(rng, rows) * np.logspace(-60, 60, 40)


def far_from_zero(rng, rows):
    """Dot products cancel: the rows differ in their last digits."""
    return np.hstack([1.7e9 + rng.integers(0, 30, (rows, 2)), tied(rng, rows)])


def nearly_tied(rng, rows):
    return tied(rng, rows) * (1 + 2.0**-52 * rng.integers(0, 4, (rows, 12)))


def one_value(rng, rows):
    return (scattered(rng, rows) != 0) * 0.1


def all_empty(rng, rows):
    return np.zeros((rows, 3))


KINDS = [
    scattered,
    with_empty_rows,
    tied,
    repeated,
    frequent_columns,
    always_frequent,
    mixed_rows,
    mixed_columns,
    far_from_zero,
    nearly_tied,
    one_value,
    all_empty,
]


@every_metric
@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_data(backend, rng, kind, metric):
    data, queries = np.split(kind(rng, 165), [150])
    queries[0] = data[7]
    index = fastnn.Index(sparse.csr_array(data), metric=metric)
    distances, indices = oracle.search(data, queries, 150, metric)
    for k in (1, 9, 150):
        found = index.search(sparse.csr_array(queries), k)
        oracle.assert_same(found, (distances[:, :k], indices[:, :k]))
    oracle.assert_same(index.search(None, 3), oracle.search(data, None, 3, metric))


@every_metric
@pytest.mark.parametrize("kind", [with_empty_rows, tied, far_from_zero])
@pytest.mark.parametrize("own", [False, True])
def test_within(backend, rng, kind, own, metric):
    data, queries = np.split(kind(rng, 90), [80])
    ranked = oracle.search(data, None if own else queries, 80 - own, metric)
    index = fastnn.Index(sparse.csr_array(data), metric=metric)
    for radius in (0, ranked[0][0, 5], ranked[0][0, 60]):
        found = index.within(None if own else sparse.csr_array(queries), radius)
        for hits, distances, indices in zip(found, *ranked, strict=True):
            oracle.assert_same(hits, (distances[distances <= radius], indices[distances <= radius]))


@every_metric
def test_many_rows_on_any_number_of_threads(backend, rng, metric):
    data, queries = np.split(np.round(scattered(rng, 20_070, 24, 1 / np.arange(1, 25))), [20_000])
    expected = oracle.search(data, queries, 5, metric)
    data, queries = sparse.csr_array(data), sparse.csr_array(queries)
    for threads in (1, 3):
        found = fastnn.search(data, queries, 5, metric=metric, threads=threads)
        oracle.assert_same(found, expected)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("family", ["matrix", "array"])
def test_formats(backend, rng, layout, family):
    convert = getattr(sparse, f"{layout}_{family}")
    data, queries = scattered(rng, 30), scattered(rng, 6)
    found = fastnn.search(convert(data), convert(queries), 4)
    oracle.assert_same(found, oracle.search(data, queries, 4))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int64, np.float32])
def test_dtypes(backend, rng, dtype):
    data = np.abs(scattered(rng, 40) * 30).astype(dtype)
    oracle.assert_same(fastnn.search(sparse.csr_array(data), None, 4), oracle.search(data, None, 4))


@every_metric
@pytest.mark.parametrize("layout", ["csr", "coo"])
def test_duplicates_explicit_zeros_and_unsorted_columns(backend, layout, metric):
    values = [1.0, 2, 3, 0, 0, 5, -5, 4, 0, 1]
    columns = [2, 0, 2, 1, 0, 1, 1, 2, 1, 0]
    data = sparse.csr_array((values, columns, [0, 3, 5, 7, 7, 10]), (5, 3)).asformat(layout)
    dense = [[2, 0, 4], [0, 0, 0], [0, 0, 0], [0, 0, 0], [1, 0, 4]]
    found = fastnn.search(data, data, 5, metric=metric)
    oracle.assert_same(found, oracle.search(dense, dense, 5, metric))
    assert data.data.tolist() == values


@every_metric
@pytest.mark.parametrize("width", [2**31 + 5, 2**62])
def test_huge_widths(backend, rng, width, metric):
    places = np.append(np.sort(rng.choice(width - 1, 39, replace=False)), width - 1)

    def widened(dense):
        rows = sparse.csr_array(dense)
        return sparse.csr_array((rows.data, places[rows.indices], rows.indptr), (len(dense), width))

    data, queries = scattered(rng, 50), scattered(rng, 10)
    data[:, ::7] = 0  # columns that only the queries have
    found = fastnn.search(widened(data), widened(queries), 5, metric=metric)
    oracle.assert_same(found, oracle.search(data, queries, 5, metric))


def test_a_tiny_value_in_a_huge_width(backend):
    data = sparse.csr_array(([1.0, 1e-140, 2], [0, 2**40, 5], [0, 2, 3]), (2, 2**41))
    assert fastnn.search(data, data).indices.tolist() == [[0], [1]]


@every_metric
def test_sparse_beside_dense(backend, rng, metric):
    data, queries = with_empty_rows(rng, 60), with_empty_rows(rng, 12)
    expected = oracle.search(data, queries, 5, metric)
    for pair in [(sparse.csc_array(data), queries), (data, sparse.coo_matrix(queries))]:
        oracle.assert_same(fastnn.search(*pair, 5, metric=metric), expected)


def test_one_query_and_none(backend, rng):
    data = scattered(rng, 30)
    index = fastnn.Index(sparse.csr_array(data))
    for query in (data[4], sparse.coo_array(data[4])):
        oracle.assert_same(index.search(query, 3), oracle.search(data, data[4:5], 3))
    assert index.search(sparse.csr_array((0, 40)), 3).indices.shape == (0, 3)


def test_an_index_owns_and_pickles_its_rows(backend, rng):
    data = scattered(rng, 30)
    rows = sparse.csr_array(data)
    index = fastnn.Index(rows, metric="cosine")
    rows.data[:] = 1
    for copy in (index, pickle.loads(pickle.dumps(index))):
        oracle.assert_same(copy.search(None, 3), oracle.search(data, None, 3, "cosine"))


cells = st.sampled_from([1.0, -1.0, 0.1, 3.0, 1e-30, 1e30, 1 + 2.0**-52])
shapes = st.tuples(st.integers(3, 20), st.integers(1, 8))


@given(arrays(float, shapes, elements=cells, fill=st.just(0.0)), st.integers(1, 20), st.booleans())
def test_any_small_matrix(backend, matrix, k, cosine):
    data, queries, metric = matrix[2:], matrix[:4], "cosine" if cosine else "euclidean"
    k = min(k, len(data))
    found = fastnn.search(sparse.csr_array(data), sparse.csr_array(queries), k, metric=metric)
    oracle.assert_same(found, oracle.search(data, queries, k, metric))


@pytest.mark.parametrize(
    ("value", "width", "form"),
    [(1, 40, np.uint8), (-0.5, 40, np.float32), (0.1, 40, np.float64), (1, 4000, Csr)],
)
def test_narrow_rows_are_searched_as_dense(backend, monkeypatch, rng, value, width, form):
    monkeypatch.undo()
    data = np.zeros((60, width))
    data[np.arange(60)[:, None], rng.integers(40, size=(60, 3))] = value
    index = exact_index.ExactIndex(Csr.from_dense(data), as_metric("cosine"))
    searched = index._searched
    assert (type(searched) if form is Csr else searched.values.dtype) == form
    for queries in index.rows, Csr.from_dense(data), data:
        keys, rows = index.nearest(queries, 5)
        oracle.assert_same((keys / 2, rows), oracle.search(data, data, 5, "cosine"))


def test_bad_input(backend):
    good, bad = sparse.csr_array(np.eye(3)), sparse.csr_array([[1, 0, 0], [0, 0, np.nan]])
    for arguments, options, message in [
        ((bad, good), {}, "data has NaN at row 1, column 2"),
        ((good, bad), {}, "queries has NaN at row 1, column 2"),
        ((good * 1e200, good), {}, "overflow"),
        ((good * 1e-200, good * 2e-200), {}, "underflows"),
        ((good * 1j, good), {}, "real numbers"),
        ((good, good[:, :2]), {}, "2 features"),
        ((good, good, 4), {}, "largest k that works is 3"),
        ((good[:0], good), {}, "no rows"),
        ((good, good), {"metric": "manhattan"}, "toarray"),
        ((good, good), {"algorithm": "kd_tree"}, "kd-tree"),
    ]:
        with pytest.raises(ValueError, match=message):
            fastnn.search(*arguments, **options)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
def test_rows_that_rarely_share_a_column(backend, metric):
    matrix = sparse.random_array((1500, 3000), density=1e-3, random_state=0).tocsr()
    found = fastnn.search(matrix, matrix[:12], 10, metric=metric)
    oracle.assert_same(found, oracle.search(matrix.toarray(), matrix[:12].toarray(), 10, metric))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
@pytest.mark.parametrize("width", [900, 901])
def test_many_sparse_queries_on_a_few_dense_rows(backend, rng, metric, width):
    centres = rng.random((7, width)) * (rng.random((7, width)) < 0.7)
    centres[3], centres[5] = 0, centres[1]
    queries = sparse.random_array((123, width), density=0.005, random_state=0).tocsr()
    for k in 1, 3, 7:
        expected = oracle.search(centres, queries.toarray(), k, metric)
        oracle.assert_same(fastnn.search(centres, queries, k, metric=metric), expected)
