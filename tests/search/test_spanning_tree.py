"""`Index.spanning_tree`, against Kruskal's method and SciPy on the full matrix."""

import hostile
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._search import spanning_tree
from fastnn._search.exact_index import ExactIndex

METRICS = ["euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev", "hamming"]


def reachability(data, min_samples=1, metric="euclidean", p=2):
    matrix = oracle.reported(oracle.keys(data, data, metric, p), metric)
    np.fill_diagonal(matrix, 0)
    cores = np.sort(matrix, axis=1)[:, min_samples - 1]
    return np.maximum(matrix, np.maximum.outer(cores, cores))


def kruskal(matrix):
    low, high = np.triu_indices(len(matrix), 1)
    order = np.argsort(matrix[low, high], kind="stable")
    labels, taken = np.arange(len(matrix)), []
    for block in np.array_split(order, 1 + len(order) // 1000):
        for edge in block[labels[low[block]] != labels[high[block]]]:
            if labels[low[edge]] != labels[high[edge]]:
                labels[labels == labels[low[edge]]] = labels[high[edge]]
                taken.append(edge)
    return np.column_stack([low[taken], high[taken]]), matrix[low[taken], high[taken]]


def check(data, min_samples=1, metric="euclidean", p=2, index=None):
    index = index or fastnn.Index(data, metric=metric, p=p)
    rows, distances = index.spanning_tree(min_samples)
    expected = kruskal(reachability(data, min_samples, metric, p))
    np.testing.assert_array_equal(rows, index.numbers[expected[0]], strict=True)
    np.testing.assert_allclose(distances, expected[1], rtol=1e-14 * (p != 2), atol=0)


def clusters(rng, count, width, centres=6, spread=1e3):
    chosen = rng.integers(centres, size=count)
    return rng.normal(size=(count, width)) + spread * rng.normal(size=(centres, width))[chosen]


def lattice(rng, side, width):
    return rng.permutation(np.indices([side] * width).reshape(width, -1).T)


@pytest.fixture(autouse=True)
def shortcuts_on_small_data(monkeypatch):
    monkeypatch.setattr(spanning_tree, "_MIN_PROBES", 1)
    monkeypatch.setattr(spanning_tree, "_MIN_ROWS_TO_SAMPLE", 40)
    monkeypatch.setattr(spanning_tree, "_MAX_HARMLESS_COPIES", 20)


@pytest.mark.parametrize("kind", hostile.KINDS)
@given(seed=st.integers(0, 2**32))
def test_hostile_rows(backend, kind, seed):
    rng = np.random.default_rng(seed)
    count, width = rng.choice([2, 3, 9, 40, 150]), rng.choice([1, 2, 3, 7, 20])
    min_samples = min(count, rng.choice([1, 1, 2, 3, 8, 30]))
    metric = rng.choice(METRICS[:2] + METRICS[3:] if kind == "small" else METRICS)
    check(hostile.KINDS[kind](rng, (count, width)), min_samples, str(metric))


SHAPES = {
    "tight clusters": lambda rng: clusters(rng, 500, 2),
    "wide clusters": lambda rng: clusters(rng, 500, 30, spread=4),
    "clusters at an offset": lambda rng: 1e12 + clusters(rng, 400, 16, spread=30),
    "nested clusters": lambda rng: clusters(rng, 600, 2, 20, 20) + clusters(rng, 600, 2, 3),
    "heavy tails": lambda rng: rng.standard_cauchy((500, 3)),
    "lattice": lambda rng: lattice(rng, 20, 2),
    "lattice of tenths": lambda rng: 0.1 * lattice(rng, 7, 3),
    "lattices apart": lambda rng: lattice(rng, 12, 2) + 40 * rng.integers(2, size=(144, 2)),
    "one-hot": lambda rng: np.eye(150),
    "copies": lambda rng: rng.integers(-1, 2, (30, 4))[rng.geometric(0.15, 500) % 30],
    "signed zeros": lambda rng: rng.choice([0.0, -0.0, 1.0], (300, 2)),
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(backend, rng, shape, metric):
    data = SHAPES[shape](rng)
    for min_samples in (1, 5):
        check(data, min_samples, metric)


@pytest.mark.parametrize("min_samples", [1, 4])
def test_other_metrics(backend, rng, min_samples):
    check(clusters(rng, 300, 3), min_samples, "minkowski", 3)
    places = clusters(rng, 400, 2, spread=300) / 1000
    check(places[rng.integers(400, size=500)], min_samples, "haversine")
    incomplete = np.where(rng.random((200, 3)) < 0.6, np.nan, rng.integers(9, size=(200, 3)))
    check(incomplete, min_samples, "nan_euclidean")


def test_different_keys_that_report_one_distance_tie(backend):
    """Row 0 is farther from the others than they are from each other, but not after the root."""
    data = np.eye(60, 61) * 2.5
    data[0, -1] = 4e-8
    keys = oracle.keys(data, data[-1:])[0]
    assert keys[0] > keys[1]
    assert np.sqrt(keys[0]) == np.sqrt(keys[1])
    rows, _ = fastnn.Index(data).spanning_tree()
    assert rows.tolist() == [[0, row] for row in range(1, 60)]


@pytest.mark.parametrize("min_samples", [1, 10])
def test_scipy_finds_the_same_weights(backend, rng, min_samples):
    csgraph = pytest.importorskip("scipy.sparse.csgraph")
    data = clusters(rng, 900, 5, spread=8)
    expected = csgraph.minimum_spanning_tree(np.triu(reachability(data, min_samples), 1))
    _, distances = fastnn.Index(data).spanning_tree(min_samples)
    np.testing.assert_array_equal(distances, np.sort(expected.data))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows(backend, rng, metric):
    sparse = pytest.importorskip("scipy.sparse")
    data = rng.integers(1, 4, (200, 300)) * (rng.random((200, 300)) < 0.01)
    index = fastnn.Index(sparse.csr_array(data), metric=metric)
    expected = np.array(
        [
            np.insert(row.distances[row.indices.argsort()], own, 0)
            for own, row in enumerate(index.within(None, np.inf))
        ]
    )
    rows, distances = index.spanning_tree()
    oracle.assert_same((distances, rows), kruskal(expected)[::-1])
    np.testing.assert_allclose(distances, kruskal(reachability(data, 1, metric))[1], atol=1e-12)


def test_a_changed_index_keeps_its_row_numbers(backend, rng):
    data = clusters(rng, 300, 3)
    index = fastnn.Index(data[:280])
    index.remove([0, 7])
    check(data[index.numbers], 3, index=index)
    index.add(data[280:282])
    check(data[index.numbers], 3, index=index)
    index.remove(index.numbers[:150])
    check(data[index.numbers], 3, index=index)


def test_a_mapped_index(backend, rng, tmp_path):
    data = clusters(rng, 300, 3)
    fastnn.Index(data).save(tmp_path / "rows")
    check(data, 3, index=fastnn.Index.load(tmp_path / "rows", mmap=True))


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_rows_for_an_edge(count):
    rows, distances = fastnn.Index(np.zeros((count, 2))).spanning_tree()
    assert (rows.shape, rows.dtype, distances.shape) == ((0, 2), np.int64, (0,))


def test_refusals():
    index = fastnn.Index(np.eye(3))
    with pytest.raises(ValueError, match="more than the 3 rows"):
        index.spanning_tree(4)
    with pytest.raises(ValueError, match="at least 1"):
        index.spanning_tree(0)
    with pytest.raises(TypeError, match="whole number"):
        index.spanning_tree(1.5)
    with pytest.raises(ValueError, match="may be negative"):
        fastnn.Index(np.eye(3), metric="inner_product").spanning_tree()


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: np.repeat(rng.normal(size=(3, 2)), 1000, axis=0),
        lambda rng: lattice(rng, 50, 2),
        lambda rng: np.eye(600),
        lambda rng: clusters(rng, 3000, 2),
    ],
    ids=["copies", "lattice", "one-hot", "clusters"],
)
def test_ties_and_gaps_need_only_short_lists(rng, monkeypatch, make):
    asked, nearest = [], ExactIndex.nearest

    def counting(index, queries, k, **options):
        asked.append(k * (index.size if queries is None else len(queries)))
        return nearest(index, queries, k, **options)

    monkeypatch.setattr(ExactIndex, "nearest", counting)
    data = make(rng)
    fastnn.Index(data).spanning_tree(6)
    assert 0 < sum(asked) < 100 * len(data)
