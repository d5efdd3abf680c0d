"""``fastnn fit``, and what ``validate --auto`` shares with it."""

import json
import re
from argparse import Namespace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.printable import printable
from fastnn._base.types import Array, Ints
from fastnn._cli.frames import FileFrame, load_frame
from fastnn._cli.loading import as_typed
from fastnn._cli.output import (
    Picture,
    destination,
    note,
    print_columns,
    shows_progress,
    signals_exit,
)
from fastnn._cli.review import note_left_out, review_classes
from fastnn._cli.scoring import chosen_groups, chosen_scoring, class_weight_of
from fastnn._inputs.encoding import Encoding
from fastnn._inputs.labelled import encode
from fastnn._learn.auto import fitting, storage
from fastnn._learn.auto.options import MAX_CHOICES, as_options
from fastnn._learn.auto.predictor import TunedModel
from fastnn._plots import draw_importances

_MAX_COLUMNS_PRINTED = 15
_MIN_VALUES_FOR_PROGRESS = 10**6


class Training(NamedTuple):
    """A training file, and the self-tuning model's parameters from the flags."""

    file: FileFrame
    labels: Array
    groups: Ints | None
    parameters: dict[str, Any]


def fit(options: Namespace) -> None:
    path = destination(options.output, [options.data])
    picture = None
    if options.plot is not None:
        picture = Picture(drawn := destination(options.plot, [options.data]))
        if drawn.resolve() == path.resolve():
            raise ValueError("--plot and -o name the same file; give each its own")
    training = load_for_tuning(options)
    frame = training.file.frame
    progress = shows_progress() and frame.size >= _MIN_VALUES_FOR_PROGRESS
    model = fit_rows(training, slice(None), options.regress, progress)
    with signals_exit():
        storage.save(model, path, training.file.record())
    if picture:
        draw_importances(model.column_names, model.importances, picture.ax)
        picture.save()
    report = columns_report(training, model.encoding)
    if options.json:
        importances = dict(zip(model.column_names, model.importances.tolist(), strict=True))
        best = model.tuned.setting._asdict()
        print(json.dumps(report | {"best_params": best, "feature_importances": importances}))
    else:
        print_columns_report(report)
        _print_model(model)
    note(f"saved the model, which holds the training rows, into {path}")


def load_for_tuning(options: Namespace) -> Training:
    parameters = _parameters(options)
    options.metric = "euclidean"  # which asks nothing of the reader
    file = load_frame(options)
    table, labels = file.table, file.table.labels
    assert labels is not None
    if not options.regress:
        review_classes(table, labels)
        if table._origin.spellings:  # the model has to give 02134 back as it was typed
            classes, codes = encode(labels)
            labels = np.array(as_typed(table, classes.tolist()))[codes]
        parameters["class_weight"] = class_weight_of(table, labels, options)
    note_left_out(table, "")
    return Training(file, labels, chosen_groups(table, options), parameters)


def fit_rows(training: Training, rows: Ints | slice, regress: bool, progress: bool) -> TunedModel:
    X, y = training.file.frame.iloc[rows], training.labels[rows]
    groups = None if training.groups is None else training.groups[rows]
    try:
        return fitting.fit(X, y, groups, regress, training.parameters, progress=progress)
    except ValueError as error:
        raise ValueError(_in_flags(str(error))) from error


def columns_report(training: Training, encoding: Encoding) -> dict[str, Any]:
    return {
        "rows": len(training.labels),
        "label": training.file.table._origin.label_name,
        "columns": {field.name: field.kind for field in encoding.fields if not field.left_out},
        "left_out": encoding.left_out,
    }


def print_columns_report(report: dict[str, Any]) -> None:
    lines = [f"Rows: {report['rows']}", f"Label: {report['label']}"]
    for kind, heading in {"number": "Numbers", "date": "Dates", "one-hot": "Categories"}.items():
        if names := [name for name, own in report["columns"].items() if own == kind]:
            shown = ", ".join(names[:_MAX_COLUMNS_PRINTED])
            more = ", ..." * (len(names) > _MAX_COLUMNS_PRINTED)
            lines.append(f"{heading} ({len(names)}): {shown}{more}")
    if reasons := [f"{name} ({reason})" for name, reason in report["left_out"].items()]:
        lines.append(f"Left out: {', '.join(reasons)}")
    print(*map(printable, lines), sep="\n")


def _parameters(options: Namespace) -> dict[str, Any]:
    if options.regress and options.class_weight is not None:
        raise ValueError("--class-weight is for classes; omit it or --regress")
    if options.k and sum(each.stop - each.start for each in options.k) > MAX_CHOICES:
        raise ValueError(f"-k lists over {MAX_CHOICES} values; omit it, and k is tuned for you")
    parameters = {
        "n_neighbors": options.k and list(chain(*options.k)),
        "metric": options.metric if "metric" in options.given else None,
        "weights": options.weights if "weights" in options.given else None,
        "scoring": options.scoring and chosen_scoring(options).name,
        "random_state": options.seed,
    }
    try:
        as_options(options.regress, **parameters)
    except ValueError as error:
        raise ValueError(_in_flags(str(error))) from error
    return parameters


def _in_flags(message: str) -> str:
    flags = {"n_neighbors=": "-k ", "metric must": "--metric must", "groups has": "--group has"}
    message = re.sub(f"^({'|'.join(flags)})", lambda match: flags[match[0]], message)
    return re.sub("^X ", "the table ", message).replace("use fewer, or None", "omit it")


def _print_model(model: TunedModel) -> None:
    k, metric, kernel, is_learnt = model.tuned.setting
    features = "learnt feature weights" if is_learnt else "standardised features"
    print(f"\nModel: k = {k}, {kernel} kernel, {metric} distance on {features}\n")
    shares, names = model.importances, model.column_names
    order = np.argsort(-shares, kind="stable")[:_MAX_COLUMNS_PRINTED].tolist()
    rows = [[printable(names[i]), f"{shares[i]:.3f}"] for i in order if shares[i]]
    print_columns([["column", "importance"], *rows])
