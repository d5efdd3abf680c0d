"""`pytest --benchmark-only`: the compiled backend beside the NumPy one."""

import pytest

import fastnn

both_backends = pytest.mark.parametrize(
    "backend", sorted({fastnn.available_backends()[0], "numpy"})
)


@both_backends
def test_validate_wdbc(benchmark, backend):
    benchmark.group = "n_validator, WDBC, 5 folds"
    wdbc = fastnn.datasets.load_wdbc()
    with fastnn.use_backend(backend):
        accuracy = benchmark(fastnn.n_validator, wdbc, 5, fastnn.nn_classify, random_state=0)
    assert accuracy == pytest.approx(0.915, abs=0.015)


@both_backends
@pytest.mark.parametrize(
    ("rows", "width"),
    [
        (1000, 30),
        (10_000, 30),
        (100_000, 30),
        (400_000, 30),
        (100_000, 2),
        (100_000, 8),
        (100_000, 128),
    ],
)
def test_classify_gaussians(benchmark, backend, rows, width):
    benchmark.group = f"nn_classify, {rows:>7,} x {width:>3}, 10,000 queries"
    data = fastnn.datasets.make_gaussians(rows + 10_000, width, random_state=0)
    training, test = data[:rows], data[rows:]
    with fastnn.use_backend(backend):
        labels = benchmark.pedantic(fastnn.nn_classify, (training, test[:, :-1]), rounds=3)
    assert (labels == test[:, -1]).mean() > 0.6
