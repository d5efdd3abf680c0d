"""A `TunedModel` as plain data, for its file and for the estimators' pickles.

The file is the container of `_search.index_file`. It holds the training rows' points as well as
their cells, so loading learns nothing again. The compiled loops trust their arguments, so every
shape and code is checked here.
"""

import os
from typing import Any

import numpy as np

from fastnn._base.types import Array
from fastnn._inputs.encoding import Encoding
from fastnn._learn.auto import values
from fastnn._learn.auto.options import as_options
from fastnn._learn.auto.predictor import Classes, TunedModel
from fastnn._learn.auto.selection import Setting, Trial
from fastnn._learn.auto.space import KNOTS, Learnt, Robust, Space, Standard, Weighting
from fastnn._learn.auto.table import Source
from fastnn._learn.auto.tuner import Tuned
from fastnn._search import index_file

Path = str | os.PathLike[str]

_KIND = "tuned model"
_FORMAT = 1
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def save(model: TunedModel, path: Path, file_record: Any = None) -> None:
    """`file_record` is what the command knows of the training file."""
    header, arrays = as_plain(model)
    if model.classes is not None:
        labels = model.classes.labels
        restored = values.unpacked(*values.packed(labels))
        for label in labels[restored != labels][:1]:
            raise ValueError(
                f"the label {label!r:.60} has a type that a model file cannot hold; fit on labels "
                "that are text, numbers or dates"
            )
    whole = {n: index_file.ArrayInParts(a.dtype, a.shape, [a]) for n, a in arrays.items()}
    index_file.write(path, header | {"file": file_record}, whole)


def load(path: Path) -> tuple[TunedModel, Any]:
    """The model, and its `file_record`."""
    header, arrays = index_file.read(path, mapped=False, kind="model")
    _refuse_newer(header, repr(os.fspath(path)))
    try:
        if header.get("kind") != _KIND:
            raise ValueError("it holds something else, such as an Index")
        return from_plain(header, arrays), header["file"]
    except _FAULTS as error:
        raise index_file.damaged(path, error, kind="model") from error


def as_plain(model: TunedModel) -> tuple[dict[str, Any], dict[str, Array]]:
    """What JSON can hold, and arrays of the container's types."""
    tuned, (standard, learnt) = model.tuned, model.tuned.space
    arrays = {
        "points": tuned.points,
        "truth": model.truth,
        "importances": tuned.importances,
        "error_ratios": tuned.error_ratios,
        **{f"standard {name}": array for name, array in standard._asdict().items()},
    }
    if learnt is not None:
        arrays |= {f"robust {name}": array for name, array in learnt.robust._asdict().items()}
        arrays["directions"] = learnt.directions
        arrays["weighted columns"], arrays["weights"] = learnt.weighting
    cells = {f"column {number}": column for number, column in enumerate(model.source.columns)}
    if model.source.row_labels is not None:
        cells["index"] = model.source.row_labels
    if model.classes is not None:
        cells["labels"] = model.classes.labels
        arrays |= {"class places": model.classes.places, "class weights": model.classes.weights}
    described = {}
    for name, column in cells.items():
        described[name], arrays[name] = values.packed(column)
    header = {
        "kind": _KIND,
        "format": _FORMAT,
        "parameters": {name: values.to_json(value) for name, value in model.parameters.items()},
        "encoding": model.encoding.to_json(),
        "cells": described,
        "setting": list(tuned.setting),
        "trials": [[*trial.setting, trial.score, trial.loss] for trial in tuned.trials],
        "smoothing": tuned.smoothing,
        "spread_floor": tuned.spread_floor,
    }
    return header, arrays


def from_plain(header: dict[str, Any], arrays: dict[str, Array]) -> TunedModel:
    _refuse_newer(header, "this model")
    _require(header["format"] == _FORMAT, "the format")
    encoding = Encoding.from_json(header["encoding"])
    cells = {name: values.unpacked(form, arrays[name]) for name, form in header["cells"].items()}
    columns = [cells[f"column {number}"] for number in range(len(encoding.fields))]
    count, features = len(arrays["points"]), len(encoding.names)
    for column in [*columns, cells.get("index", columns[0])]:
        _require(column.shape == (count,), "a column's length")

    classes = None
    if "labels" in cells:
        (size,) = cells["labels"].shape
        places = _positions(arrays["class places"], size, size)
        classes = Classes(cells["labels"], places, _numbers(arrays["class weights"], size))
        _require(bool((classes.weights > 0).all()), "a class weight")
        truth = _positions(arrays["truth"], size, count)
    else:
        truth = _numbers(arrays["truth"], count)

    setting = Setting(*header["setting"])
    as_options(classes is None, **setting._asdict())
    trials = [Trial(Setting(*t[:4]), float(t[4]), float(t[5])) for t in header["trials"]]
    _require(list(map(type, setting)) == [int, str, str, bool], "the setting")
    _require(setting.n_neighbors <= count and setting in [t.setting for t in trials], "k")
    space = _space(arrays, features, setting.learn_feature_weights)
    points = arrays["points"]
    _require(
        points.shape == (count, space.width) and points.dtype.name in ("float32", "float64"),
        "the points",
    )
    tuned = Tuned(
        space,
        points,
        setting,
        trials,
        _numbers(arrays["importances"], features),
        float(header["smoothing"]),
        _numbers(arrays["error_ratios"], len(arrays["error_ratios"])),
        float(header["spread_floor"]),
    )
    parameters = {name: values.from_json(value) for name, value in header["parameters"].items()}
    as_options(classes is None, **parameters)
    source = Source(columns, cells.get("index"))
    return TunedModel(parameters, encoding, source, truth, classes, tuned)


def _space(arrays: dict[str, Array], features: int, is_learnt: bool) -> Space:
    mean, deviation, fill = (
        _numbers(arrays[f"standard {name}"], features) for name in ("mean", "deviation", "fill")
    )
    standard = Standard(mean, deviation, fill, _positions(arrays["standard incomplete"], features))
    if not is_learnt:
        return Space(standard, None)
    width = standard.width
    robust = Robust(
        *(_numbers(arrays[f"robust {name}"], width) for name in ("low", "high", "deviation")),
        *(
            _numbers(arrays[f"robust {name}"], width, KNOTS)
            for name in ("knots", "ranks", "slopes")
        ),
        *(_positions(arrays[f"robust {name}"], width) for name in ("curved", "tailed")),
    )
    _require(len(robust.tailed) <= len(robust.curved), "the terms")
    projections = arrays["directions"].shape[1]
    directions = _numbers(arrays["directions"], len(robust.term_sources), projections)
    columns = _positions(arrays["weighted columns"], width + projections)
    weighting = Weighting(columns, _numbers(arrays["weights"], len(columns)))
    return Space(standard, Learnt(robust, directions, weighting))


def _numbers(array: Array, *shape: int) -> Array:
    is_usable = array.dtype == np.float64 and array.shape == shape and np.isfinite(array).all()
    _require(bool(is_usable), "an array of numbers")
    return np.ascontiguousarray(array)


def _positions(array: Array, limit: int, length: int | None = None) -> Array:
    is_usable = array.dtype == np.int64 and array.shape == (length or len(array),)
    _require(is_usable and bool(((array >= 0) & (array < limit)).all()), "an array of positions")
    return array


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is wrong")


def _refuse_newer(header: dict[str, Any], subject: str) -> None:
    version = header.get("format")
    if header.get("kind") == _KIND and isinstance(version, int) and version > _FORMAT:
        raise ValueError(
            f"{subject} is in format {version}, from a newer fastnn; this one reads up to format "
            f"{_FORMAT}, so upgrade it"
        )
