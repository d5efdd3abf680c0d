"""What is particular to cosine, the inner product, haversine, Hamming and missing values."""

import tracemalloc

import numpy as np
import oracle
import pytest
from hostile import KINDS, problems
from hypothesis import given, settings
from hypothesis import strategies as st

import fastnn
from fastnn._contract.metric import haversine


def assert_search(data, queries, k, metric, **options):
    found = fastnn.search(data, queries, k, metric=metric, **options)
    oracle.assert_same(found, oracle.search(data, queries, k, metric))
    return found


@pytest.mark.parametrize("metric", ["haversine", "hamming", "nan_euclidean"])
def test_distances_are_scikit_learns(rng, metric):
    pairwise = pytest.importorskip("sklearn.metrics")
    data = rng.integers(-3, 4, (40, 2 if metric == "haversine" else 7)) / 2
    if metric == "nan_euclidean":
        data[:, 1:][rng.random((40, 6)) < 0.3] = np.nan
    found = fastnn.search(data, data, 40, metric=metric)
    theirs = pairwise.pairwise_distances(data, data.copy(), metric=metric)
    np.testing.assert_allclose(found.distances, np.take_along_axis(theirs, found.indices, 1))


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.float32])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
def test_rows_are_not_copied(rng, dtype, metric):
    data = rng.integers(-99, 99, (20_000, 200), dtype=np.int8).astype(dtype)
    data[5] = 0
    tracemalloc.start()
    try:
        with fastnn.use_backend("numpy"):  # whose memory tracemalloc sees
            fastnn.Index(data, metric=metric, copy=False)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < data.size / 2


def test_cosine_lifts_only_the_rows_that_need_it(backend, rng):
    data = rng.normal(size=(60, 4))
    data[::7] = 0
    tiny = data * 2.0 ** rng.choice([0, -412, -416, -700], (60, 1))
    before = tiny.copy()
    found = fastnn.search(tiny, tiny[:20], 9, metric="cosine")
    oracle.assert_same(found, oracle.search(data, data[:20], 9, "cosine"))
    np.testing.assert_array_equal(tiny, before)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=max(2, settings().max_examples // 8))
@given(data=st.data())
def test_inner_product_on_hostile_data(backend, kind, data):
    assert_search(*data.draw(problems(kind)), "inner_product")


@pytest.mark.parametrize("unit", [1, 1e-160, 1e-300, 1e140])
def test_inner_product_with_lengths_of_every_size(backend, rng, unit):
    points = rng.normal(size=(900, 12)) * rng.lognormal(0, 3, (900, 1)) * unit
    assert_search(points[:850], points[850:], 5, "inner_product")
    assert_search(points[:850], rng.normal(size=(20, 12)), 5, "inner_product")


def test_inner_product_is_never_minus_zero(backend):
    data = np.tile([[0.0, 0], [0, -1], [-0.0, 2]], (9, 1))
    for count in 1, 40:
        found = fastnn.search(data, [[-1, 0]] * count, 27, metric="inner_product")
        assert not np.signbit(found.distances).any()


def test_only_an_inner_product_has_a_negative_radius(backend):
    (found,) = fastnn.Index([[1], [3], [2]], metric="inner_product").within([2], -4)
    assert [part.tolist() for part in found] == [[-6, -4], [1, 2]]
    with pytest.raises(ValueError, match="radius must be a number"):
        fastnn.Index([[1]], metric="inner_product").within([2], np.nan)


@pytest.mark.parametrize("metric", ["inner_product", "nan_euclidean"])
def test_no_tree(metric):
    with pytest.raises(ValueError, match="a kd-tree cannot search by"):
        fastnn.Index([[1]], metric=metric, algorithm="kd_tree")


def test_rows_that_share_no_feature_come_last(backend):
    data = [[np.nan, 1], [4, np.nan], [np.nan, np.nan], [1, 7]]
    found = assert_search(data, [[2, np.nan]], 4, "nan_euclidean")
    assert found.indices.tolist() == [[3, 1, 0, 2]]
    index = fastnn.Index(data, metric="nan_euclidean")
    assert [len(index.within([2, np.nan], r)[0].indices) for r in (1e300, np.inf)] == [2, 4]


def test_missing_values_are_no_excuse_for_others(backend):
    with pytest.raises(ValueError, match="data has infinity at row 1, column 1"):
        fastnn.Index([[np.nan, 1], [0, np.inf]], metric="nan_euclidean")
    with pytest.raises(ValueError, match="underflows"):
        fastnn.search([[np.nan, 1e-200]], [3, 0], metric="nan_euclidean")
    assert_search([[np.nan, 1e-200]], [[3, 1e-200]], 1, "nan_euclidean")
    with pytest.raises(ValueError, match=r"data has NaN .*metric='nan_euclidean'"):
        fastnn.Index([[np.nan]])


def _lattice(rng):
    """Many chords differ only by rounding."""
    return np.stack(np.meshgrid(np.arange(-12, 13), np.arange(24)), -1).reshape(-1, 2) * np.pi / 24


def _poles(rng):
    latitudes = rng.choice([-1, 1], 600) * rng.choice(
        [np.pi / 2, float(np.float32(np.pi / 2))], 600
    )
    latitudes *= 1 - rng.choice([0, 1e-16, 3e-8, 6e-8], 600)
    return np.column_stack([latitudes, rng.integers(-4, 5, 600) * np.pi / 4])


PLACES = {
    "spread": lambda rng: rng.uniform(-1, 1, (600, 2)) * [np.pi / 2, np.pi],
    "lattice": _lattice,
    "poles": _poles,
    "nanometres": lambda rng: [0.7, 2.1] + rng.integers(-20, 20, (600, 2)) * 2.0**-51,
    "date line": lambda rng: (
        rng.normal(0, 1e-9, (600, 2)) + rng.choice([-1, 1], (600, 1)) * [0, np.pi]
    ),
    "a turn apart": lambda rng: _lattice(rng) - rng.integers(2, size=(600, 1)) * [0, 2 * np.pi],
    "copies": lambda rng: rng.uniform(-1, 1, (5, 2))[rng.integers(5, size=600)],
}


@pytest.mark.parametrize("kind", PLACES)
def test_haversine_on_hostile_places(backend, rng, kind):
    places = PLACES[kind](rng)
    for k in 1, 6:
        assert_search(places, None, k, "haversine")
    antipodes = places[:30] * [-1, 1] + np.where(places[:30, 1:] < 0, 1, -1) * [0, np.pi]
    assert_search(places, antipodes, 4, "haversine", algorithm="kd_tree")
    index = fastnn.Index(places, metric="haversine")
    for query, (near, order) in zip(
        places, oracle.ranked(places, places[:9], "haversine"), strict=False
    ):
        for radius in near[[5, -3]]:
            inside = near <= radius
            oracle.assert_same(index.within(query, radius)[0], (near[inside], order[inside]))


def test_haversine_needs_its_margin(monkeypatch, rng):
    places = PLACES["nanometres"](rng)
    monkeypatch.setattr(haversine, "_MARGIN", 0)
    found = fastnn.search(places, None, 6, metric="haversine")
    assert (found.indices != oracle.search(places, None, 6, "haversine")[1]).any()


def test_copies_of_a_place_are_not_all_measured(monkeypatch, rng):
    measured, angles = [], haversine._angles

    def spy(one, other):
        measured.append(other.size // 3)
        return angles(one, other)

    monkeypatch.setattr(haversine, "_angles", spy)
    assert_search(PLACES["copies"](rng), None, 2, "haversine")
    assert sum(measured) < 600 * 8


def test_places_in_degrees_are_refused():
    with pytest.raises(ValueError, match=r"data has the latitude 48\.86 at row 1.*np\.radians"):
        fastnn.Index([[0, 0], [48.86, 2.35]], metric="haversine")
    with pytest.raises(ValueError, match=r"queries has the latitude -128 .*degrees"):
        fastnn.search([[0, 0]], np.int8([[-128, 0]]), metric="haversine")
    with pytest.raises(ValueError, match=r"data has the longitude 103\.8 at row 0.*np\.radians"):
        fastnn.search([[1.30, 103.8], [1.31, 110.1]], None, metric="haversine")
    with pytest.raises(ValueError, match="needs 2 features, latitude and longitude"):
        fastnn.Index([[0, 0, 0]], metric="haversine")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product", "nan_euclidean"])
def test_harmless_underflow_does_not_trip_np_seterr(backend, rng, metric):
    rows = rng.random((3000, 20))
    rows[::7] *= 1e-60
    with np.errstate(all="raise"):
        found = fastnn.search(rows, rows[:300], 3, metric=metric)
    oracle.assert_same([part[:20] for part in found], oracle.search(rows, rows[:20], 3, metric))


def test_places_named_in_the_wrong_order_are_refused():
    pd = pytest.importorskip("pandas")
    places = pd.DataFrame({"lon": [0.19, 0.32], "lat": [1.05, 1.04]})
    index = fastnn.Index(places.to_numpy(), metric="haversine")
    for call in index.search, index.add, lambda rows: fastnn.Index(rows, metric="haversine"):
        with pytest.raises(ValueError, match="lon"):
            call(places)
    with pytest.raises(ValueError, match="lon"):
        fastnn.search(places, None, metric="haversine")


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("levels", [[0, 1], [0.1, 3], [0, 1, 2, 5], [2]])
def test_hamming_on_a_few_values(backend, rng, dtype, levels, monkeypatch):
    monkeypatch.setattr("fastnn._contract.metric.hamming._BYTES_PER_BATCH", 1000)
    monkeypatch.setattr("fastnn._contract.metric.hamming._BYTES_PER_BLOCK", 700)
    points = rng.choice(levels, (430, 12)).astype(dtype)
    rows, usual = points[130:], points[:130]
    unseen = usual.astype(float)
    unseen[100:, 3] = 0.1
    index = fastnn.Index(rows, metric="hamming")
    for queries in usual, unseen, None:
        oracle.assert_same(index.search(queries, 4), oracle.search(rows, queries, 4, "hamming"))
    inside = oracle.keys(rows, usual, "hamming") <= 5 / 12
    assert index.count(usual, 5 / 12).tolist() == inside.sum(axis=1).tolist()
