"""Exact nearest neighbours, fast.

Every search returns the true nearest rows, with equal distances in the order of the rows.

>>> import fastnn
>>> fastnn.nn_classify(([[0], [1], [9]], ["low", "low", "high"]), [[8]]).tolist()
['high']

Predict
    `nn_classify` and `nn_regress` predict in one call. `n_validator` cross-validates, and `tune_k`
    chooses k. `KNeighborsClassifierCV` and `KNeighborsRegressorCV` tune themselves on a table.
Search
    `search` finds neighbours once. `Index` prepares rows for many searches, and can be changed,
    filtered and saved. `DocumentIndex` does the same for texts.
Cluster
    `HDBSCAN` and `DBSCAN` find dense clusters, and `Index.spanning_tree` the tree behind them.
Use with scikit-learn
    `patch_sklearn` speeds up code that you do not change. `KNeighborsClassifier`,
    `NearestNeighbors`, `KNNImputer` and others replace scikit-learn's classes of those names.
Read data
    `read_table` reads a CSV or similar file, and `datasets` has examples.
More
    `plot` draws models, `distributed` searches Dask arrays, and `show_config` describes this
    installation. In a shell, ``fastnn --help`` lists the commands.

The estimators need the extra ``sklearn``, `read_table` needs ``tables``, `plot` needs ``plot``, and
`distributed` needs ``dask``. Each name has its own help, as in ``help(fastnn.Index)``.
"""

import importlib as _importlib
import importlib.util as _importlib_util
import typing as _typing

from fastnn._backends.registry import available_backends, show_config, use_backend
from fastnn._base import pickling as _pickling
from fastnn._base.advice import FastnnWarning
from fastnn._learn.predict import NNclassifier, nn_classify, nn_regress
from fastnn._learn.tuning import tune_k
from fastnn._learn.validator import n_validator
from fastnn._search.index import Index, Neighbors, search

if _typing.TYPE_CHECKING:
    from fastnn import datasets as datasets
    from fastnn import distributed as distributed
    from fastnn import plot as plot
    from fastnn._documents import DocumentIndex as DocumentIndex
    from fastnn._estimators import DBSCAN as DBSCAN
    from fastnn._estimators import HDBSCAN as HDBSCAN
    from fastnn._estimators import KNeighborsClassifier as KNeighborsClassifier
    from fastnn._estimators import KNeighborsRegressor as KNeighborsRegressor
    from fastnn._estimators import KNeighborsTransformer as KNeighborsTransformer
    from fastnn._estimators import KNNImputer as KNNImputer
    from fastnn._estimators import LocalOutlierFactor as LocalOutlierFactor
    from fastnn._estimators import NearestNeighbors as NearestNeighbors
    from fastnn._estimators import RadiusNeighborsClassifier as RadiusNeighborsClassifier
    from fastnn._estimators import RadiusNeighborsRegressor as RadiusNeighborsRegressor
    from fastnn._estimators import RadiusNeighborsTransformer as RadiusNeighborsTransformer
    from fastnn._estimators import kneighbors_graph as kneighbors_graph
    from fastnn._estimators import patch_sklearn as patch_sklearn
    from fastnn._estimators import radius_neighbors_graph as radius_neighbors_graph
    from fastnn._estimators import unpatch_sklearn as unpatch_sklearn
    from fastnn._estimators.cv import KNeighborsClassifierCV as KNeighborsClassifierCV
    from fastnn._estimators.cv import KNeighborsRegressorCV as KNeighborsRegressorCV
    from fastnn._inputs.patches import patch_features as patch_features
    from fastnn._tables import read_table as read_table

__version__ = "0.2.0"

# Names that need an extra to be imported stay out, so that `import *` works with NumPy alone.
__all__ = [
    "DocumentIndex",
    "FastnnWarning",
    "Index",
    "NNclassifier",
    "Neighbors",
    "available_backends",
    "datasets",
    "n_validator",
    "nn_classify",
    "nn_regress",
    "patch_features",
    "read_table",
    "search",
    "show_config",
    "tune_k",
    "use_backend",
]

_SUBMODULES = ("datasets", "distributed", "plot")
_IMPORTED_ON_FIRST_USE = {
    "DBSCAN": "_estimators",
    "DocumentIndex": "_documents",
    "HDBSCAN": "_estimators",
    "KNNImputer": "_estimators",
    "KNeighborsClassifier": "_estimators",
    "KNeighborsClassifierCV": "_estimators.cv",
    "KNeighborsRegressor": "_estimators",
    "KNeighborsRegressorCV": "_estimators.cv",
    "KNeighborsTransformer": "_estimators",
    "LocalOutlierFactor": "_estimators",
    "NearestNeighbors": "_estimators",
    "RadiusNeighborsClassifier": "_estimators",
    "RadiusNeighborsRegressor": "_estimators",
    "RadiusNeighborsTransformer": "_estimators",
    "kneighbors_graph": "_estimators",
    "patch_features": "_inputs.patches",
    "patch_sklearn": "_estimators",
    "radius_neighbors_graph": "_estimators",
    "read_table": "_tables",
    "unpatch_sklearn": "_estimators",
}

_pickling.publish(__name__, *(globals()[name] for name in globals().keys() & __all__))
_pickling.answer_to_former_names()
_pickling.let_inspect_find_sources()


def _import_on_first_use(name: str) -> object:
    if name in _SUBMODULES:
        return _importlib.import_module(f"fastnn.{name}")
    if name in _IMPORTED_ON_FIRST_USE:
        found = getattr(_importlib.import_module(f"fastnn.{_IMPORTED_ON_FIRST_USE[name]}"), name)
        _pickling.publish(__name__, found)
        globals()[name] = found
        return found
    raise AttributeError(f"module 'fastnn' has no attribute {name!r}")


if not _typing.TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name
    __getattr__ = _import_on_first_use


def __dir__() -> list[str]:
    # `help` fetches every listed name, so one whose extra is not installed must be left out.
    names = {*globals(), *_SUBMODULES, *_IMPORTED_ON_FIRST_USE}
    if _importlib_util.find_spec("sklearn") is None:
        names -= {name for name, home in _IMPORTED_ON_FIRST_USE.items() if "_estimators" in home}
    if _importlib_util.find_spec("dask") is None:
        names.discard("distributed")
    return sorted(names)
