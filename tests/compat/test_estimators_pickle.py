import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import oracle
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastnn

# Written once from `fitted_models()`, on the oldest NumPy and scikit-learn. Never write it again:
# a new format gets a new file beside it.
FIXTURE = Path(__file__).parents[1] / "fixtures" / "estimators-1.pickle"
# The same, from `more_models()`.
MORE = FIXTURE.with_name("estimators-1-more.pickle")
X = np.arange(60.0).reshape(20, 3) ** 2 % 17
FRAME = pd.DataFrame(X, columns=[*"abc"])
Y = np.arange(20) % 3


def fitted_models():
    return [
        fastnn.KNeighborsClassifier(3, weights="distance").fit(FRAME, np.array([*"xyz"])[Y]),
        fastnn.KNeighborsRegressor(2, p=1, algorithm="kd_tree").fit(X, np.c_[Y, Y / 2]),
        fastnn.KNeighborsTransformer(metric="cosine").fit(X),
        fastnn.NearestNeighbors(p=3, radius=6).fit(X.astype(np.uint8)),
        fastnn.RadiusNeighborsClassifier(0.1, outlier_label="most_frequent").fit(X, np.c_[Y, -Y]),
        fastnn.RadiusNeighborsRegressor(9, metric="chebyshev").fit(X, Y),
        fastnn.KNeighborsClassifier(1, metric="canberra").fit(X[:6], Y[:6]),  # the parent's tree
    ]


def more_models():
    return [
        fastnn.LocalOutlierFactor(4, novelty=True, contamination=0.3).fit(X),
        fastnn.RadiusNeighborsTransformer(radius=-300, metric="inner_product").fit(X),
        fastnn.KNNImputer(n_neighbors=2).fit(np.where(X == 9, np.nan, X)),
        fastnn.KNeighborsRegressor(3, metric="hamming").fit(X + 0.25, Y),
    ]


def answers(model):
    queries = (FRAME if hasattr(model, "feature_names_in_") else X) + 0.25
    if isinstance(model, fastnn.KNNImputer):
        return model.transform(np.where(X == 8, np.nan, queries))
    if hasattr(model, "transform"):
        return model.transform(queries).toarray(), model.get_feature_names_out()
    return model.predict(queries) if hasattr(model, "predict") else model.kneighbors(queries)


def assert_same_models(loaded, models):
    for found, expected in zip(loaded, models, strict=True):
        assert (type(found), repr(found)) == (type(expected), repr(expected))
        np.testing.assert_equal(answers(found), answers(expected))


def test_the_stored_pickle_opens(backend):
    loaded = pickle.loads(FIXTURE.read_bytes())
    assert_same_models(loaded, fitted_models())
    oracle.assert_same(loaded[1].kneighbors(), oracle.search(X, None, 2, "manhattan"))


def test_the_stored_pickle_of_the_other_classes_opens(backend):
    assert_same_models(pickle.loads(MORE.read_bytes()), more_models())


def test_a_pickle_loads_under_another_backend(backend):
    with fastnn.use_backend(fastnn.available_backends()[0]):
        models = fitted_models()
    loaded = pickle.loads(pickle.dumps(models))
    assert_same_models(loaded, models)
    assert loaded[0]._index.backend.name == backend


def test_a_pickle_names_only_public_classes_and_numpy():
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(fitted_models() + more_models()))).load()
    assert {module for module in modules if not module.startswith("numpy")} == {"fastnn"}


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra"])
def test_the_rows_are_stored_once(rng, metric):
    data = rng.random((500, 10))
    model = fastnn.NearestNeighbors(metric=metric).fit(data)
    model.kneighbors()
    assert len(pickle.dumps(model)) < data.nbytes + 1000


def test_a_pickle_keeps_the_fitted_metric_and_added_attributes():
    model = fastnn.NearestNeighbors(metric="manhattan").fit(X).set_params(metric="cosine")
    model.note = "mine"
    loaded = pickle.loads(pickle.dumps(model))
    assert (loaded.metric, loaded.note) == ("cosine", "mine")
    oracle.assert_same(loaded.kneighbors(), oracle.search(X, None, 5, "manhattan"))


def test_unfitted_and_sparse_models():
    model = fastnn.KNeighborsRegressor(3)
    with pytest.raises(NotFittedError):
        pickle.loads(pickle.dumps(model)).predict(X)
    model = clone(model).fit(sparse.csr_array(X), Y)
    assert_same_models([pickle.loads(pickle.dumps(model))], [model])


def test_joblib_memory_map(backend, tmp_path):
    models = fitted_models()[:6]
    joblib.dump(models, tmp_path / "models")
    assert_same_models(joblib.load(tmp_path / "models", mmap_mode="r"), models)


def test_a_newer_format_is_refused():
    model = fastnn.NearestNeighbors()
    with pytest.raises(ValueError, match="newer fastnn; upgrade"):
        model.__setstate__(model.__getstate__() | {"format": 2})
