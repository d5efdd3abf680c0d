from importlib.resources import files

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn import datasets


def test_wdbc_is_scikit_learns_copy_with_malignant_as_1():
    X, benign = pytest.importorskip("sklearn.datasets").load_breast_cancer(return_X_y=True)
    np.testing.assert_array_equal(datasets.load_wdbc(), np.column_stack([X, 1 - benign]))


def test_landsat_has_the_official_split():
    training, test = datasets.load_landsat()
    assert (training.shape, test.shape) == ((4435, 37), (2000, 37))
    assert np.bincount(training[:, -1].astype(int))[1:].tolist() == [
        1072,
        479,
        961,
        415,
        470,
        0,
        1038,
    ]
    assert np.bincount(test[:, -1].astype(int))[1:].tolist() == [461, 224, 397, 211, 237, 0, 470]


def test_abalone_matches_its_published_description():
    data = datasets.load_abalone()
    assert data.shape == (4177, 11)
    assert data[:, :3].sum(axis=0).tolist() == [1307, 1342, 1528]
    assert (data[:, :3].sum(axis=1) == 1).all()
    means = [0.524, 0.408, 0.140, 0.829, 0.359, 0.181, 0.239, 9.934]
    np.testing.assert_allclose(data[:, 3:].mean(axis=0), means, atol=5e-4)


@pytest.mark.parametrize(
    "load", [datasets.load_wdbc, datasets.load_abalone, lambda: datasets.load_landsat()[1]]
)
def test_each_call_gives_a_new_float_array(load):
    first = load()
    assert first.dtype == np.float64
    first[:] = -1
    assert load().min() >= 0


def test_every_shipped_file_is_credited():
    folder = files(datasets)
    credits = (folder / "CREDITS.md").read_text(encoding="utf-8")
    shipped = [file.name for file in folder.iterdir() if file.name.endswith(".npz")]
    assert len(shipped) == 3
    assert all(f"## {name}" in credits for name in shipped)


@given(st.integers(1, 200), st.integers(1, 6), st.integers(0, 99))
def test_gaussians_are_balanced_and_repeatable(n, d, seed):
    data = datasets.make_gaussians(n, d, random_state=seed)
    assert data.shape == (n, d + 1)
    assert sorted(data[:, -1]) == [0] * (n - n // 2) + [1] * (n // 2)
    again = datasets.make_gaussians(n, d, random_state=np.random.default_rng(seed))
    np.testing.assert_array_equal(data, again)
    assert not np.array_equal(data, datasets.make_gaussians(n, d, random_state=seed + 1))


def classes_of(d):
    data = datasets.make_gaussians(100_000, d, random_state=0)
    assert 0.45 < np.mean(data[1:, -1] != data[:-1, -1]) < 0.55  # shuffled
    return data[data[:, -1] == 0, :-1], data[data[:, -1] == 1, :-1]


def test_gaussians_in_the_plane():
    first, second = classes_of(2)
    np.testing.assert_allclose(first.mean(axis=0), [1, 3], atol=0.08)
    np.testing.assert_allclose(second.mean(axis=0), [3.5, -2.5], atol=0.08)
    np.testing.assert_allclose(np.cov(first.T), [[1, 0], [0, 25]], rtol=0.02, atol=0.08)
    np.testing.assert_allclose(np.cov(second.T), [[2, 1], [1, 15]], rtol=0.02, atol=0.08)


@pytest.mark.parametrize("d", [1, 3, 30])
def test_other_gaussians_have_unit_variance_and_lie_2_apart(d):
    first, second = classes_of(d)
    assert np.linalg.norm(first.mean(axis=0) - second.mean(axis=0)) == pytest.approx(2, abs=0.03)
    for points in (first, second):
        np.testing.assert_allclose(np.cov(points.T), np.eye(d), atol=0.03)


@pytest.mark.parametrize("name", ["n", "d"])
def test_bad_gaussian_sizes(name):
    with pytest.raises(ValueError, match=f"{name} must be at least 1"):
        datasets.make_gaussians(**{name: 0})
    with pytest.raises(TypeError, match=f"{name} must be a whole number"):
        datasets.make_gaussians(**{name: 2.5})


def test_wdbc_leave_one_out(backend):
    data = datasets.load_wdbc()
    found = fastnn.search(data[:, :-1], None)
    oracle.assert_same(found, oracle.search(data[:, :-1], None))
    assert (data[found.indices[:, 0], -1] == data[:, -1]).sum() == 521


def test_wdbc_leave_one_out_by_n_validator():
    accuracy = fastnn.n_validator(datasets.load_wdbc(), 569, fastnn.NNclassifier)
    assert accuracy == pytest.approx(521 / 569)


def five_fold(data, seed):
    return fastnn.n_validator(data, 5, fastnn.NNclassifier, random_state=seed)


def test_wdbc_five_fold(backend):
    data = datasets.load_wdbc()
    matrix, labels = oracle.keys(data[:, :-1], data[:, :-1]), data[:, -1]
    expected = []
    for seed in range(50):
        parts = np.array_split(np.random.default_rng(seed).permutation(569), 5)
        for part in parts:
            others = np.setdiff1d(np.arange(569), part)
            nearest = others[matrix[np.ix_(part, others)].argmin(axis=1)]
            expected.append(np.mean(labels[nearest] == labels[part]))
    accuracy = np.mean([five_fold(data, seed) for seed in range(50)])
    assert accuracy == pytest.approx(np.mean(expected))
    assert accuracy == pytest.approx(0.917, abs=0.005)


def test_gaussians_five_fold(backend):
    scores = [five_fold(datasets.make_gaussians(random_state=seed), seed) for seed in range(30)]
    assert np.mean(scores) == pytest.approx(0.845, abs=0.01)


@pytest.mark.parametrize(("k", "errors"), [(1, 211), (5, 193)])
def test_landsat_errors(backend, k, errors):
    training, test = datasets.load_landsat()
    assert (fastnn.nn_classify(training, test[:, :-1], k) != test[:, -1]).sum() == errors


@pytest.mark.parametrize(("k", "rmse"), [(1, 2.9), (5, 2.2)])
def test_abalone_error(backend, k, rmse):
    data = datasets.load_abalone()
    folds = np.random.default_rng(0).permutation(len(data)) % 5
    errors = np.empty(len(data))
    for test in (folds == fold for fold in range(5)):
        errors[test] = fastnn.nn_regress(data[~test], data[test, :-1], k) - data[test, -1]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(rmse, abs=0.1)


def test_a_bad_random_state_is_named():
    with pytest.raises(TypeError, match="random_state must be"):
        fastnn.datasets.make_gaussians(random_state="seed")
