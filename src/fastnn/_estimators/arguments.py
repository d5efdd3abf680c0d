"""scikit-learn's parameters and inputs in the search's terms, for the estimators and the patch."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from fastnn._base.resources import thread_count
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import Backend
from fastnn._contract.csr import Csr
from fastnn._contract.metric import METRIC_NAMES, Metric, as_metric
from fastnn._inputs.features import Matrix, as_training
from fastnn._inputs.frames import check_frame, is_frame, may_have_rounded
from fastnn._inputs.sparse import check_scipy
from fastnn._learn.voting import weights_of

# With fewer, knowing that the queries are the rows saves less than it costs to find out.
_MIN_SYMMETRIC_ROWS = 256


def searched_metric(name: Any, p: Any, params: dict[str, Any] | None) -> Metric | None:
    """None for a metric that is left to scikit-learn."""
    if not isinstance(name, str) or name not in METRIC_NAMES:
        return None
    if name != "minkowski":
        return None if params else as_metric(name)
    options = {"p": p, "w": None, **(params or {})}
    if len(options) > 2 or options["w"] is not None or options["p"] is None or options["p"] < 1:
        return None
    return as_metric(name, options["p"])


def can_search(metric: Metric, rows: Any) -> bool:
    return metric.allows_sparse or not issparse(rows)


def threads_for(n_jobs: int | None, backend: Backend) -> int:
    if n_jobs is None:
        return thread_count(None, backend)
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning; use None for all the cores")
    return int(n_jobs if n_jobs > 0 else max(1, thread_count(None, backend) + 1 + n_jobs))


def among_comparable(weights: Any, distances: Floats, starts: Ints | None = None) -> Floats:
    """Weights from a user's function, under fastnn's rule for rows that share no feature."""
    uniform = weights_of(distances, "uniform", starts)
    given = np.asarray(weights, dtype=np.float64)
    return given if uniform is None else np.where(distances == np.inf, uniform, given)


def is_plain(model: Any, X: Any) -> bool:
    """Whether scikit-learn's validation, which takes longer than a small search, can be skipped."""
    return (
        type(X) is np.ndarray
        and X.dtype.kind == "f"
        and X.shape[1:] == model._fit_X.shape[1:]
        and len(X) > 0
        and not hasattr(model, "feature_names_in_")
    )


def is_replaced(model: Any, method: str) -> bool:
    """Whether user code has replaced a method of scikit-learn's, which fastnn would bypass."""
    namespace = getattr(getattr(model, method), "__globals__", {})
    return not namespace.get("__name__", "").startswith("sklearn.")


def validated(model: Any, metric: Metric, X: Any, y: Any = "no_validation", **options: Any) -> Any:
    # scikit-learn's conversions would crash on a damaged matrix, and turn dates into numbers.
    if issparse(X):
        check_scipy(X, "X")
    check_frame(X, "X")
    # The search looks for NaN and infinity in a pass that it needs anyway.
    checked = validate_data(model, X, y, accept_sparse="csr", ensure_all_finite=False, **options)
    rows = checked[0] if isinstance(checked, tuple) else checked
    refuse_rounded_integers(X, rows)
    # The checks that need a frame's column names convert it again, so skip them if they must pass.
    if is_frame(X) and (metric.reads_places or (not metric.allows_nan and np.isnan(rows.min()))):
        as_training(X, "X", metric)
    return checked


def refuse_rounded_integers(X: Any, checked: Any) -> None:
    """scikit-learn's validation, which made `checked` of `X`, rounds large integers silently."""
    was_float = isinstance(X, np.ndarray) and X.dtype.kind == "f"
    if not was_float and not issparse(checked) and may_have_rounded(checked):
        as_training(X, "X")


def rows_if_equal(rows: Matrix, queries: Matrix) -> Matrix:
    """`rows` itself if the queries are a copy of it, since a self-search can use symmetry."""
    if len(queries) < _MIN_SYMMETRIC_ROWS or queries.shape != rows.shape:
        return queries
    if isinstance(rows, np.ndarray) and isinstance(queries, np.ndarray):
        pairs: list[tuple[Array, Array]] = [(rows[0], queries[0]), (rows, queries)]
    elif isinstance(rows, Csr) and isinstance(queries, Csr):
        pairs = [
            (rows.starts, queries.starts),
            (rows.columns, queries.columns),
            (rows.values, queries.values),
        ]
    else:
        return queries
    return rows if all(np.array_equal(*pair) for pair in pairs) else queries
