"""KNNImputer against its definition, ties included, and against scikit-learn's without ties."""

import pickle
import tracemalloc

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import impute

import fastnn
from fastnn._estimators import donors
from fastnn._search.exact_index import ExactIndex


def imputed(data, queries, k, weights):
    filled = queries.copy()
    distances, rows = oracle.search(data, queries, len(data), "nan_euclidean")
    for query, column in np.argwhere(np.isnan(queries)):
        values = data[rows[query], column]
        usable = np.flatnonzero(~np.isnan(values) & np.isfinite(distances[query]))[:k]
        if len(usable):
            shares = oracle.shares(distances[query, usable], weights)
            filled[query, column] = np.average(values[usable], weights=shares)
        else:
            filled[query, column] = 0 if np.isnan(values).all() else np.nanmean(values)
    filled[:, np.isnan(data).all(axis=0)] = 0
    return filled


def with_gaps(rng, shape, share):
    return np.where(rng.random(shape) < share, np.nan, rng.random(shape))


@st.composite
def tied_problems(draw):
    count, width = draw(st.integers(1, 40)), draw(st.integers(1, 5))
    cells = st.sampled_from([np.nan, np.nan, 0, 1, 3])
    return [draw(arrays(float, (n, width), elements=cells, fill=st.nothing())) for n in (count, 6)]


@given(tied_problems(), st.integers(1, 6), st.sampled_from(["uniform", "distance"]))
def test_the_definition(backend, problem, k, weights):
    data, queries = problem
    model = fastnn.KNNImputer(n_neighbors=k, weights=weights, keep_empty_features=True).fit(data)
    np.testing.assert_allclose(model.transform(queries), imputed(data, queries, k, weights))


@pytest.mark.parametrize(("columns", "masked"), [(1, True), (12, False)])
def test_donors_far_down_the_list(backend, rng, monkeypatch, columns, masked):
    # The rows that lack a block of columns lie together, away from all that have it.
    data = rng.random((200, 3 + columns))
    data[:70, 0] += 9
    data[:70, 3:] = np.nan
    searches, nearest = [], ExactIndex.nearest

    def spy(*args, **kwargs):
        searches.append("allowed" in kwargs)
        return nearest(*args, **kwargs)

    monkeypatch.setattr(ExactIndex, "nearest", spy)
    monkeypatch.setattr(donors, "_NEIGHBOURS_PER_BATCH", 200)
    found = fastnn.KNNImputer().fit_transform(data)
    np.testing.assert_allclose(found, imputed(data, data, 5, "uniform"))
    assert any(searches) == masked


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"weights": "distance", "add_indicator": True},
        {"weights": lambda d: 1 / (1 + d), "keep_empty_features": True},
        {"missing_values": -1, "n_neighbors": 100},
        {"metric": lambda a, b, **_: np.nansum(abs(a - b)) + b[0]},
    ],
    ids=["plain", "distance", "callable", "marker", "metric"],
)
def test_same_as_scikit_learn(rng, params, dtype):
    data, queries = (with_gaps(rng, (count, 7), 0.2).astype(dtype) for count in (60, 9))
    data[:, 0], data[:, 4], queries[0] = rng.random(60), np.nan, np.nan
    if "missing_values" in params:
        data, queries = np.nan_to_num(data, nan=-1), np.nan_to_num(queries, nan=-1)
    before = queries.copy()
    ours, theirs = (library.KNNImputer(**params).fit(data) for library in (fastnn, impute))
    found, expected = ours.transform(queries), theirs.transform(queries)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, rtol=1e-4 if dtype == "f4" else 1e-9)
    np.testing.assert_array_equal(queries, before)


def test_without_a_copy_it_fills_in_place_from_the_rows_as_they_were(rng):
    data = with_gaps(rng, (50, 4), 0.3)
    expected = imputed(data, data, 5, "uniform")
    fastnn.KNNImputer(copy=False).fit_transform(data)
    np.testing.assert_allclose(data, expected)


def test_frames_and_pickles(rng):
    frame = pd.DataFrame(with_gaps(rng, (30, 3), 0.2), range(5, 35), [*"abc"])
    model = fastnn.KNNImputer().set_output(transform="pandas").fit(frame)
    found = pickle.loads(pickle.dumps(model)).transform(frame)
    assert found.index.equals(frame.index)
    assert found.columns.equals(frame.columns)
    np.testing.assert_allclose(found, imputed(frame.to_numpy(), frame.to_numpy(), 5, "uniform"))


def test_dates_in_a_polars_frame_are_refused():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"day": pl.Series([1, 2]).cast(pl.Date), "x": [1.0, None]})
    with pytest.raises(ValueError, match="column 'day' of X has dates"):
        fastnn.KNNImputer().fit_transform(frame)


def test_there_is_no_matrix_of_distances(backend, rng):
    if backend == "numpy":
        pytest.skip("its blocks of distances are as large as this small matrix")
    data = with_gaps(rng, (3000, 4), 0.2)
    tracemalloc.start()
    filled, peak = fastnn.KNNImputer().fit_transform(data), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not np.isnan(filled).any()
    assert peak < 3000 * 3000 * 2


@pytest.mark.parametrize("add_indicator", [False, True])
def test_an_empty_column_is_kept_in_a_frame(add_indicator):
    frame = pd.DataFrame({"a": [1, np.nan, 3], "empty": np.nan, "c": [1.0, 2, 9]})
    model = fastnn.KNNImputer(n_neighbors=1, keep_empty_features=True, add_indicator=add_indicator)
    found = model.set_output(transform="pandas").fit_transform(frame)
    assert found.iloc[:, :3].to_dict("list") == {"a": [1, 1, 3], "empty": [0] * 3, "c": [1, 2, 9]}
    assert len(found.columns) == 3 + 2 * add_indicator


def test_a_subclass_keeps_its_own_way_of_imputing():
    class Sevens(fastnn.KNNImputer):
        def _calc_impute(self, dist_pot_donors, *args):
            return np.full(len(dist_pot_donors), 7.0)

    assert Sevens().fit_transform([[0, 1], [1, np.nan]])[1, 1] == 7
