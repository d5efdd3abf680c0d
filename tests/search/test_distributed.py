"""`fastnn.distributed` equals one machine, bit for bit, however the arrays are chunked."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastnn

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

PREDICTORS = ["nn_classify", "nn_regress"]


def compute(*arrays):
    results = dask.compute(*arrays, scheduler="synchronous")
    assert [(r.shape, r.dtype) for r in results] == [(a.shape, a.dtype) for a in arrays]
    return results


def chunked(array, rng):
    """Cut at random on every axis: uneven, empty and column-split blocks."""
    cuts = [
        np.sort(rng.integers(0, size + 1, rng.integers(0, most)))
        for size, most in zip(array.shape, (7, 2), strict=False)
    ]
    sizes = [np.diff([0, *at, size]).tolist() for at, size in zip(cuts, array.shape, strict=True)]
    return da.from_array(array, chunks=tuple(map(tuple, sizes)))


@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32),
    k=st.integers(1, 39),
    metric=st.sampled_from(["euclidean", "sqeuclidean", "cosine", "manhattan", "chebyshev"]),
    algorithm=st.sampled_from(["auto", "brute", "kd_tree"]),
    own_rows=st.booleans(),
)
def test_search_for_any_chunking(backend, seed, k, metric, algorithm, own_rows):
    rng = np.random.default_rng(seed)
    data, queries = rng.integers(0, 3, (40, 3)) / 10, rng.integers(0, 3, (9, 3)) / 10
    lazy = None if own_rows else chunked(queries, rng)
    found = fastnn.distributed.search(
        chunked(data, rng), lazy, k, metric=metric, algorithm=algorithm
    )
    oracle.assert_same(
        compute(*found), oracle.search(data, None if own_rows else queries, k, metric)
    )


@given(
    seed=st.integers(0, 2**32),
    name=st.sampled_from(PREDICTORS),
    k=st.integers(1, 20),
    label_column=st.sampled_from([0, 2, -1]),
    weights=st.sampled_from(["uniform", "distance"]),
    scale=st.booleans(),
    dtype=st.sampled_from(["u1", "i8", "f4"]),
)
def test_predictions_for_any_chunking(seed, name, dtype, k, label_column, weights, scale):
    rng = np.random.default_rng(seed)
    table, test = rng.integers(0, 4, (40, 4)).astype(dtype), rng.integers(0, 4, (9, 3))
    options = {"k": k, "label_column": label_column, "weights": weights, "scale": scale}
    lazy = getattr(fastnn.distributed, name)(chunked(table, rng), chunked(test, rng), **options)
    expected = getattr(fastnn, name)(table, test, **options)
    np.testing.assert_array_equal(*compute(lazy), expected, strict=True)


@pytest.mark.parametrize("metric", ["inner_product", "haversine", "hamming", "nan_euclidean"])
@settings(max_examples=6)
@given(seed=st.integers(0, 2**32), k=st.integers(1, 39), own_rows=st.booleans())
def test_further_metrics(backend, metric, seed, k, own_rows):
    rng = np.random.default_rng(seed)
    data = rng.integers(-2, 3, (40, 2)) / 10
    if metric == "nan_euclidean":  # many rows share no feature, and so are at infinity
        data[rng.random(data.shape) < 0.5] = np.nan
    queries = None if own_rows else data[::5]
    found = fastnn.distributed.search(chunked(data, rng), queries, k, metric=metric)
    oracle.assert_same(compute(*found), oracle.search(data, queries, k, metric))


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "minkowski", "p": 3},
        {"metric": "inner_product"},
        {"metric": "nan_euclidean", "scale": True, "weights": "distance"},
        {"class_weight": "balanced"},
        {"class_weight": {0: 0.2, 2: 3}, "weights": "distance"},
    ],
    ids=str,
)
def test_further_options(rng, options):
    X, y = rng.normal(size=(90, 3)) * [1, 9, 3], rng.choice(3, 90, p=[0.6, 0.3, 0.1])
    if options.get("metric") == "nan_euclidean":
        X[rng.random(X.shape) < 0.2] = np.nan
    training, test = (chunked(X, rng), y), X[:40] + 0.5
    for name in PREDICTORS[: 1 if "class_weight" in options else 2]:
        (found,) = compute(getattr(fastnn.distributed, name)(training, test, 7, **options))
        np.testing.assert_array_equal(found, getattr(fastnn, name)((X, y), test, 7, **options))


def test_keys_are_merged_rather_than_their_roots(backend):
    data = np.array([[1, 2.0**-26], [1, 0]])  # squared, 1 + 2**-52 and 1; both roots are 1
    found = fastnn.distributed.search(da.from_array(data, chunks=(1, 2)), [0, 0], 2)
    assert [part.tolist() for part in compute(*found)] == [[[1, 1]], [[1, 0]]]


@pytest.mark.parametrize("width", [1, 3])
def test_scaling_has_the_same_bits(backend, rng, width):
    X, y, test = rng.normal(7, 3, (20_000, width)), rng.random(20_000), rng.normal(7, 3, (9, width))
    options = {"k": 3, "weights": "distance", "scale": True}
    training = da.from_array(X, chunks=((5, 4500, 11_000, 4495), 2)), y
    (found,) = compute(fastnn.distributed.nn_regress(training, test, **options))
    np.testing.assert_array_equal(found, fastnn.nn_regress((X, y), test, **options))


@pytest.mark.parametrize("lazy_features", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        lambda y: da.from_array(y, chunks=7),
        lambda y: da.from_array(y.astype(object)[:, None], chunks=11),
    ],
)
def test_text_labels(rng, lazy_features, form):
    X, test = rng.integers(0, 3, (30, 2)), rng.integers(0, 3, (12, 2))
    y = rng.choice(["ant", "bee", "crab"], 30)
    training = da.from_array(X, chunks=4) if lazy_features else X, form(y)
    (found,) = compute(fastnn.distributed.nn_classify(training, test, 4, metric="manhattan"))
    assert found.tolist() == oracle.classify(X, y, test, 4, "manhattan")


def test_frames_in_memory_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    training, test = (
        pd.DataFrame({"a": [0, 9], "y": [1, 2], "b": [9, 0]}),
        pd.DataFrame({"b": [8], "a": [0]}),
    )
    labels = fastnn.distributed.nn_classify(training, test, label_column="y")
    indices = fastnn.distributed.search(training[["a", "b"]], test).indices
    assert [part.tolist() for part in compute(labels, indices)] == [[1], [[0]]]


@pytest.mark.parametrize(("shape", "count"), [((2,), 1), ((0, 2), 0)])
def test_one_query_or_none(shape, count):
    data = da.ones((6, 2), chunks=2)
    for queries in (np.ones(shape), da.ones(shape, chunks=1)):
        _, indices = compute(*fastnn.distributed.search(data, queries, 3))
        assert indices.tolist() == [[0, 1, 2]] * count
        (means,) = compute(fastnn.distributed.nn_regress((data, range(6)), queries, 3))
        assert means.tolist() == [1] * count


def test_minkowski_with_progress(rng, capsys):
    pytest.importorskip("tqdm")
    data, options = rng.normal(size=(30, 3)), {"metric": "minkowski", "p": 3}
    found = fastnn.distributed.search(da.from_array(data, 9), data, 4, progress=True, **options)
    oracle.assert_same(compute(*found), fastnn.search(data, data, 4, **options))
    assert "30/30" in capsys.readouterr().err


def test_different_calls_share_a_graph(rng):
    table = rng.normal(size=(30, 3)) * [1, 50, 1]
    lazy = da.from_array(table, chunks=9)
    variants = [{"k": 2}, {"k": 3}, {"k": 3, "scale": True}, {"k": 3, "label_column": 0}]
    calls = [fastnn.distributed.nn_regress(lazy, lazy[:, :2], **options) for options in variants]
    for found, options in zip(compute(*calls), variants, strict=True):
        np.testing.assert_array_equal(found, fastnn.nn_regress(table, table[:, :2], **options))


@pytest.fixture
def searches(monkeypatch):
    """The training rows, queries, threads and backend of each search that a task makes."""
    seen, nearest = [], fastnn._search.exact_index.ExactIndex.nearest

    def spy(self, queries, *args, **kwargs):
        seen.append((len(self.rows), len(queries), self.threads, self.backend.name))
        return nearest(self, queries, *args, **kwargs)

    monkeypatch.setattr(fastnn._search.exact_index.ExactIndex, "nearest", spy)
    return seen


@pytest.mark.parametrize("chunks", [(2, 8), (80, 1)])
@pytest.mark.parametrize("own_rows", [False, True])
def test_tasks_are_neither_tiny_nor_the_whole_set(searches, chunks, own_rows):
    queries = None if own_rows else da.ones((30, 8), chunks=(1, 8))
    found = fastnn.distributed.search(da.ones((80, 8), chunks=chunks), queries)
    assert not searches
    compute(*found)
    expected = [(10, 10)] * 64 if own_rows else [(10, 30)] * 8
    assert [search[:2] for search in searches] == expected


@pytest.mark.parametrize(("threads", "expected"), [(None, 1), (2, 2)])
def test_tasks_get_the_threads_and_the_backend(backend, searches, threads, expected):
    found = fastnn.distributed.search(da.ones((4, 1), chunks=2), [1], threads=threads)
    dask.compute(*found, scheduler="threads")
    assert [search[2:] for search in searches] == [(expected, backend)] * 2


def lazy_ones(*shape, **options):
    return da.ones(shape, chunks=2, **options)


@pytest.mark.parametrize(
    ("data", "queries", "options", "message"),
    [
        (lazy_ones(0, 2), [0, 0], {}, "data has no rows"),
        (lazy_ones(5), [0], {}, r"data must be a 2-D table.*\(5,\)"),
        (lazy_ones(5, 2, dtype=complex), [0, 0], {}, "data has dtype complex128"),
        (lazy_ones(5, 2), lazy_ones(4, 3), {}, "queries has 3 features but .* have 2"),
        (lazy_ones(5, 2), [0, 0], {"k": 6}, "the largest k that works is 5"),
        (lazy_ones(5, 2), None, {"k": 5}, "the largest k that works is 4"),
        (lazy_ones(5, 2), None, {"algorithm": "ball"}, "algorithm must be one of"),
        (lazy_ones(5, 3), None, {"metric": "haversine"}, "needs 2 features"),
        (lazy_ones(5, 2), None, {"threads": 0}, "threads must be at least 1"),
        (lazy_ones(5, 2)[lazy_ones(5) > 0], None, {}, r"data has .*compute_chunk_sizes\(\)"),
        (dask.delayed([[0]]), None, {}, "data is a Delayed.*not a Dask array"),
    ],
)
def test_search_refuses_before_computing(data, queries, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastnn.distributed.search(data, queries, **options)


@pytest.mark.parametrize(
    ("training", "options", "message"),
    [
        (lazy_ones(5, 2), {}, "test still has the label column"),
        (lazy_ones(5, 1), {}, "training must be a 2-D table with features and a label column"),
        (lazy_ones(5, 3), {"label_column": 3}, "label_column=3 is outside"),
        (lazy_ones(5, 3), {"metric": "inner_product", "weights": "distance"}, "negative"),
        (lazy_ones(5, 3), {"weights": "near"}, "weights must be one of"),
        ((lazy_ones(5, 2), lazy_ones(4)), {}, r"5 rows but its labels have shape \(4,\)"),
        ((lazy_ones(5, 2), [1, 2]), {}, r"5 rows but its labels have shape \(2,\)"),
        ((lazy_ones(5, 2)[lazy_ones(5) > 0], [1] * 5), {}, "compute_chunk_sizes"),
    ],
)
def test_prediction_refuses_before_computing(training, options, message):
    with pytest.raises(ValueError, match=message):
        fastnn.distributed.nn_classify(training, lazy_ones(3, 2), **options)


def test_sparse_input_is_refused():
    sparse = pytest.importorskip("scipy.sparse")
    with pytest.raises(ValueError, match="data is sparse"):
        fastnn.distributed.search(sparse.eye(3), None)
    with pytest.raises(ValueError, match="data must have NumPy arrays as blocks"):
        fastnn.distributed.search(lazy_ones(4, 2).map_blocks(sparse.csr_matrix), None)


@pytest.mark.parametrize("scale", [False, True])
def test_a_bad_value_is_placed_in_the_whole_array(scale):
    spoilt = np.ones((30, 3))
    spoilt[23, 1] = np.nan
    spoilt, clean = da.from_array(spoilt, chunks=7), lazy_ones(4, 3)
    for training, test, column, message in [
        (spoilt, clean[:, :2], -1, "training has NaN at row 23, column 1"),
        (clean, spoilt[:, :2], -1, "test has NaN at row 23, column 1"),
        (spoilt, clean[:, :2], 1, "label nan at row 23"),
    ]:
        lazy = fastnn.distributed.nn_classify(training, test, label_column=column, scale=scale)
        with pytest.raises(ValueError, match=message):
            compute(lazy)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['dask'] = None; import fastnn.distributed"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "fastnn-exact[dask]" in result.stderr


HANG = 600  # seconds, which only a hang takes


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler serves HTTP even without a dashboard; its usual port may be taken.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_on_a_cluster(client, backend, rng):
    table, test = rng.integers(0, 5, (9000, 5)), rng.integers(0, 5, (40, 4))
    stored = client.persist(da.from_array(table, chunks=((3, 4000, 997, 4000), 3)))
    lazy_test = da.from_array(test, chunks=25)
    options = {"k": 6, "weights": "distance", "scale": True}
    lazy = [getattr(fastnn.distributed, name)(stored, lazy_test, **options) for name in PREDICTORS]
    lazy += fastnn.distributed.search(stored[:, :-1], lazy_test, 6)
    results = client.gather(client.compute(lazy))
    for name, found in zip(PREDICTORS, results, strict=False):
        np.testing.assert_array_equal(found, getattr(fastnn, name)(table, test, **options))
    oracle.assert_same(results[2:], oracle.search(table[:, :-1], test, 6))


def worker_with_lists(client, token):
    """Waits for a worker to hold partial results of the call whose keys end in `token`."""
    deadline = time.monotonic() + HANG
    while time.monotonic() < deadline:
        for worker, keys in client.has_what().items():
            if any(token in str(key) for key in keys):
                return worker
        time.sleep(0.02)
    raise AssertionError("no search finished")


def test_a_worker_killed_in_mid_run(client, rng, tmp_path):
    data, queries = rng.integers(0, 4, (4000, 6)), rng.integers(0, 4, (50, 6))
    gate = tmp_path / "open"

    def load(block, block_id):
        while block_id[0] == 5 and not gate.exists():  # keeps the run from finishing
            time.sleep(0.02)
        return block

    processes = client.run(os.getpid)
    lazy = da.from_array(data, chunks=(500, 6)).map_blocks(load, meta=data[:0])
    neighbours = fastnn.distributed.search(lazy, queries, 7)
    futures = client.compute(list(neighbours))
    try:
        victim = worker_with_lists(client, neighbours.indices.name.rpartition("-")[2])
        assert not any(future.done() for future in futures)
        os.kill(processes[victim], getattr(signal, "SIGKILL", signal.SIGTERM))
    finally:
        gate.touch()
    found = [future.result(timeout=HANG) for future in futures]
    oracle.assert_same(found, oracle.search(data, queries, 7))
    assert victim not in client.nthreads()
    client.wait_for_workers(2, timeout=HANG)  # its replacement, before the cluster closes


def test_a_masked_label_is_placed_in_the_whole_array():
    X = da.zeros((8, 1), chunks=4)
    y = da.from_array(np.ma.masked_equal(np.arange(8), 6), chunks=4)
    with pytest.raises(ValueError, match=r"training\[4:\] has a masked value at row 2"):
        compute(fastnn.distributed.nn_classify((X, y), [[0]]))


def test_rows_that_share_no_feature_have_no_vote():
    X = da.from_array(np.array([[np.nan, 1000], [1, np.nan], [np.nan, 7]]), chunks=1)
    options = {"test": [[1, np.nan]], "k": 3, "metric": "nan_euclidean"}
    means = fastnn.distributed.nn_regress((X, [1000, 10, 2000]), **options)
    labels = fastnn.distributed.nn_classify((X, [1, 2, 1]), **options)
    assert [found.tolist() for found in compute(means, labels)] == [[10], [2]]


def test_rows_in_memory_are_encoded_and_checked_as_on_one_machine(rng):
    training = [["blue", 5, 5, "first"], ["red", 1, 1, "second"]]
    found = fastnn.distributed.nn_classify(training, [["blue", 1, 1]], metric="hamming")
    assert compute(found)[0].tolist() == ["second"]
    measured = rng.normal(size=(50, 3))
    for training in (measured, da.from_array(measured)):
        with pytest.raises(ValueError, match="not classes"):
            compute(fastnn.distributed.nn_classify(training, [[0, 0]], 3))
    places = pytest.importorskip("pandas").DataFrame({"lon": [0.2], "lat": [1.0]})
    with pytest.raises(ValueError, match="latitude first"):
        fastnn.distributed.search(places, [[1, 0]], metric="haversine")
