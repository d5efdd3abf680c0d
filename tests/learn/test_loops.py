"""The compiled loops of `_learn` have the bits of their NumPy versions, and both are right."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._learn import loops
from fastnn._learn.auto import calibration, directions
from fastnn._learn.scaling import Scaler

seeds, widths = st.integers(0, 2**32), st.sampled_from([1, 2, 7, 33])


def on_every_backend(function, *arguments):
    found = []
    for name in dict.fromkeys(["numpy", fastnn.available_backends()[0]]):
        with fastnn.use_backend(name):
            found.append(np.array(function(*arguments)))
    np.testing.assert_array_equal(found[0], found[-1])
    return found[0]


@given(seed=seeds, width=widths, dtype=st.sampled_from(["f8", "f4", "u1"]))
def test_scaling(seed, width, dtype):
    rows = np.random.default_rng(seed).uniform(0, 200, (300, width + 1)).astype(dtype)[:, 1:]
    exact = rows.astype(float)
    scaler = Scaler(*on_every_backend(Scaler.fit, rows, False))
    np.testing.assert_array_equal(scaler.mean, exact.mean(axis=0))
    np.testing.assert_allclose(scaler.deviation, exact.std(axis=0), rtol=1e-14)
    np.testing.assert_array_equal(
        on_every_backend(scaler, rows), (exact - scaler.mean) / scaler.deviation
    )


def test_scaling_has_the_same_bits_on_any_threads(rng):
    rows = np.where(rng.random((20_000, 5)) < 0.1, np.nan, rng.normal(size=(20_000, 5)))
    scalers = [on_every_backend(Scaler.fit, rows, True, 0, threads) for threads in (1, 3)]
    np.testing.assert_array_equal(*scalers)
    np.testing.assert_allclose(scalers[0], [np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)])


@given(seed=seeds, inner=widths, width=widths)
def test_product(seed, inner, width):
    rng = np.random.default_rng(seed)
    left, right = rng.normal(size=(inner, 9)).clip(0).T, rng.normal(size=(inner, width))
    np.testing.assert_allclose(on_every_backend(loops.product, left, right), left @ right, 0, 1e-13)


@given(seed=seeds, width=widths)
def test_interpolate(seed, width):
    rng = np.random.default_rng(seed)
    knots, rows = np.sort(rng.normal(size=(width, 8)).round(1)), rng.normal(0, 2, (50, width))
    rows[:8], heights, slopes = knots.T, np.sin(knots), np.zeros(knots.shape)
    np.divide(np.diff(heights), np.diff(knots), out=slopes[:, :-1], where=np.diff(knots) > 0)
    expected = [np.interp(*own) for own in zip(rows.T, knots, heights, strict=True)]
    found = on_every_backend(loops.interpolate, rows, knots, heights, slopes)
    np.testing.assert_allclose(found.T, expected, 0, 1e-13)


@given(seed=seeds, width=st.sampled_from([8, 16, 72]))
def test_sums_over_pairs(seed, width):
    rng = np.random.default_rng(seed)
    rows, queries = np.split(rng.normal(size=(50, width)).astype("f4"), [39])
    pairs = rows, queries, rng.integers(0, 39, (11, 20))
    weights, factors = rng.random(width, "f4"), rng.normal(size=(11, 20)).clip(0).astype("f4")
    differences = np.abs(rows[pairs[2]] - queries[:, None]).astype(float)
    found = on_every_backend(loops.weighted_distances, *pairs, weights)
    np.testing.assert_allclose(found, differences @ weights, 1e-5)
    found = on_every_backend(loops.summed_differences, *pairs, factors)
    np.testing.assert_allclose(found, np.einsum("qn,qnj", factors, differences), 1e-5)


def naive_weights(distances, k, kernel):
    near, edge = distances[:k], distances[min(k, len(distances) - 1)] * 1.001
    if kernel == "distance":
        return (near == 0) * 1.0 if near[0] == 0 else 1 / near
    u = near / (edge or 1)
    forms = {
        "triangular": 1 - u,
        "triweight": (1 - u**2) ** 3,
        "shepard": (1 - u) ** 2 / (u + 0.05),
    }
    return forms.get(kernel, np.ones(k))


@pytest.mark.parametrize("kernel", loops.KERNELS)
@given(seed=seeds, k=st.sampled_from([1, 4, 11, 12]), classes=st.sampled_from([2, 5, 100_000]))
def test_votes(kernel, seed, k, classes):
    rng = np.random.default_rng(seed)
    distances = np.sort(rng.random((20, 12)) - rng.random((20, 1))).clip(0)
    codes, class_weights = rng.integers(0, classes, (20, 12)), rng.uniform(0.1, 1, classes)
    weights = np.array([naive_weights(own, k, kernel) for own in distances])
    means = on_every_backend(loops.means, distances, codes * 1.0, k, kernel)
    np.testing.assert_allclose(means, np.average(codes[:, :k], axis=1, weights=weights))

    tally = on_every_backend(loops.tally, distances, codes, codes[:, 2], class_weights, k, kernel)
    for own, votes, found in zip(codes, weights, tally.T, strict=True):
        totals = np.bincount(own[:k], votes * class_weights[own[:k]], own.max() + 1)
        shares = totals / totals.sum()
        np.testing.assert_allclose(found, [shares.argmax(), shares[own[2]], shares @ shares])


def test_the_logarithm():
    values = np.geomspace(1e-12, 1, 500)
    np.testing.assert_allclose(calibration._log(values), np.log(values), 0, 1e-9)


def test_directions_are_ridge_regressions_without_each_part(rng):
    rows, parts = rng.normal(3, 1, (90, 4)), np.arange(90) % 3
    target = rows @ [1, -2, 0, 0.5] + rng.normal(size=90)
    found = directions.fit(rows, target[:, None], parts)

    X, y = rows - rows.mean(axis=0), target - target.mean()
    ridge = (0.25 * 4 + 3e-4 * 90) * X.var(axis=0).mean() * np.eye(4)

    def solved(known):
        return np.linalg.solve(X[known].T @ X[known] + ridge, X[known].T @ y[known])

    whole = solved(parts >= 0)
    scale = (X @ whole).std()
    np.testing.assert_allclose(found.vectors[:, 0], whole / scale)
    held_out = [X[row] @ solved(parts != parts[row]) for row in range(90)]
    np.testing.assert_allclose(found.held_out[:, 0] * scale, held_out + rows.mean(axis=0) @ whole)
