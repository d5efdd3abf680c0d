"""Which calls the patch leaves to scikit-learn because it would slow them down.

Each check raises `Declined` with the reason. No check may look at the queries: the two libraries
order tied rows differently, and a query's neighbours must not depend on the rest of its batch.
bench/patch.py has a case on each side of each rule.
"""

import numpy as np
from sklearn.neighbors import BallTree

from fastnn._contract.backend import Backend
from fastnn._estimators.declining import Declined, declining_beyond_limits
from fastnn._estimators.prepared import Prepared
from fastnn._inputs.features import as_training
from fastnn._search.exact_index import ExactIndex

_MIN_CENTRES = 32
_MIN_VALUES_FOR_RADIUS_VOTE = 20_000
_MIN_ROWS_FOR_SPANNING_TREE = 200
# Prim's method measures every pair. Both numbers are in the cost of one feature of one pair.
_PAIR_OVERHEAD = 10
_MIN_COST_OF_PRIMS_METHOD = 12_000_000
_SAMPLED_QUERIES = 8
_SAMPLED_ROWS = 256
# The longest lists for which a radius search gains, against brute force and against each tree.
_MIN_CHEAP_LENGTH = 32
_MAX_SHARE_OF_ROWS = 1 / 20
_MAX_LENGTH_PER_FEATURE_KD_TREE = 64
_MAX_LENGTH_PER_FEATURE_BALL_TREE = 512
_MAX_FEATURES_OF_A_FAST_TREE = 6


def check_backend(backend: Backend) -> None:
    if backend.name == "numpy":
        raise Declined("fastnn is using its slower NumPy backend")


def check_argmin(centres: int) -> None:
    if centres < _MIN_CENTRES:
        raise Declined("the rows are so few that no search can gain")


def check_radius_vote(shape: tuple[int, int]) -> None:
    """Without its shortcut, scikit-learn counts the votes in a Python loop over the queries."""
    if shape[0] * shape[1] < _MIN_VALUES_FOR_RADIUS_VOTE:
        raise Declined("the rows are few")


def check_spanning_tree(shape: tuple[int, int]) -> None:
    count, width = shape
    cost = count * count * (width + _PAIR_OVERHEAD)
    if count < _MIN_ROWS_FOR_SPANNING_TREE or cost < _MIN_COST_OF_PRIMS_METHOD:
        raise Declined("the rows are so few that measuring every pair is faster")


def check_unsorted_radius(prepared: Prepared, radius: float) -> None:
    """fastnn measures and orders each row in the radius. Unless asked, scikit-learn does not."""
    if prepared.max_cheap_radius < radius < prepared.min_costly_radius:
        if _has_long_lists(prepared, radius):
            prepared.min_costly_radius = radius
        else:
            prepared.max_cheap_radius = radius
    if radius >= prepared.min_costly_radius:
        raise Declined("the radius holds so many rows that listing them is most of the work")


def _has_long_lists(prepared: Prepared, radius: float) -> bool:
    """Whether a few of the model's own rows, as queries, have many rows within the radius."""
    rows, tree = prepared.rows, prepared.tree
    count, width = rows.shape
    limit = max(_MIN_CHEAP_LENGTH, count * _MAX_SHARE_OF_ROWS)
    if tree is not None:
        is_ball_tree = isinstance(tree, BallTree)
        per_feature = (
            _MAX_LENGTH_PER_FEATURE_BALL_TREE if is_ball_tree else _MAX_LENGTH_PER_FEATURE_KD_TREE
        )
        is_fast = width <= _MAX_FEATURES_OF_A_FAST_TREE
        limit = per_feature * width if is_fast else max(limit, per_feature * width)
    if count <= limit:
        return False
    queries = rows[:: max(1, count // _SAMPLED_QUERIES)]
    if tree is not None:
        return bool(np.mean(tree.query_radius(queries, radius, count_only=True)) > limit)
    sample = rows[:: max(1, count // _SAMPLED_ROWS)]
    with declining_beyond_limits(prepared.metric, sample, queries):
        index = ExactIndex(as_training(sample, "X"), prepared.metric)
        found = index.count(as_training(queries, "X"), radius)
    return bool(found.mean() * count / sample.shape[0] > limit)
