"""From a user's table and labels to a `TunedModel`."""

from typing import Any

import numpy as np

from fastnn._base.arguments import is_whole
from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.backend import LARGEST
from fastnn._inputs.labelled import as_labels, as_targets, encode
from fastnn._inputs.tabular import as_tabular
from fastnn._learn.auto.options import Options, as_options, is_single
from fastnn._learn.auto.predictor import Classes, TunedModel
from fastnn._learn.auto.table import Source, encoded
from fastnn._learn.auto.tuner import Data, tune
from fastnn._learn.classes import weights_by_class
from fastnn._learn.scoring import SCORINGS
from fastnn._learn.splits import as_groups

_MIN_CLASS_WEIGHT = 2.0**-100
"""In place of 0, so that a class wins if no other is among the neighbours."""


def fit(
    X: Any,
    y: Any,
    groups: Any,
    regress: bool,
    parameters: dict[str, Any],
    threads: int | None = None,
    progress: bool = False,
) -> TunedModel:
    """`parameters` are those of `as_options`. The caller checks that labels are classes."""
    options = as_options(regress, **parameters)
    table = as_tabular(X, "X")
    features, encoding = encoded(X, table, options.categorical_features)
    count = len(features)
    labels = as_labels(y, count, "X")
    if count == 1:
        raise ValueError("X has 1 sample, and tuning needs rows to hold out; pass more rows")
    group_codes = None
    if groups is not None:
        group_codes = _by_first_row(as_groups(groups, count)[1])[1]
        if not group_codes.any():
            raise ValueError("groups has a single group, so none can be held out; pass several")
    classes, truth = (None, _targets(labels)) if regress else _classes(labels, options)
    data = Data(features, truth, group_codes, None if classes is None else classes.weights)
    tuned = tune(data, options, threads, progress)
    del features, data  # before the table is copied, to lower the peak of memory
    source = Source.copied(X, table)
    return TunedModel(_storable(parameters, options), encoding, source, truth, classes, tuned)


def _storable(parameters: dict[str, Any], options: Options) -> dict[str, Any]:
    """With lists and dicts in place of other collections, such as a range or a Series."""
    stored = dict(parameters)
    checked = {"n_neighbors": options.ks, "metric": options.metrics, "weights": options.kernels}
    for name, choices in checked.items():
        given = parameters.get(name)
        if choices is not None and not (given is None or is_single(given)):
            stored[name] = list(choices)
    if not options.regress:
        stored["class_weight"] = options.class_weight
    if not is_whole(options.random_state):  # a generator has moved on since the fit
        stored["random_state"] = None
    return stored


def _targets(labels: Array) -> Floats:
    targets = as_targets(labels, "X").copy()
    if np.abs(targets).max() > LARGEST:
        raise ValueError(f"y has values beyond {LARGEST:g}, whose squares overflow; rescale it")
    return targets


def _classes(labels: Array, options: Options) -> tuple[Classes, Ints]:
    names, sorted_codes = encode(labels)
    scoring = SCORINGS.get(options.scoring or "")
    if scoring is not None:
        scoring.check_classes(len(names))
    places, codes = _by_first_row(sorted_codes)
    weights = np.ones(len(names))
    if options.class_weight == "balanced":
        sizes = np.bincount(codes)
        weights = sizes.min() / sizes
    elif isinstance(options.class_weight, dict):
        given = weights_by_class(options.class_weight, names)[places]
        weights = np.maximum(given / given.max(), _MIN_CLASS_WEIGHT)
    return Classes(names, places, weights), codes


def _by_first_row(codes: Ints) -> tuple[Ints, Ints]:
    """Renumber codes in order of first appearance: each new code's old one, and the new codes."""
    old = np.unique(codes, return_index=True)[1].argsort().astype(np.int64, copy=False)
    return old, old.argsort().astype(np.int64, copy=False)[codes]
