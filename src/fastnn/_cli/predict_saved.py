"""``fastnn predict --model``: predictions, or their reasons, from a saved self-tuning model."""

import datetime
import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from fastnn._base.types import Array
from fastnn._cli.answers import Answers, as_text, deliver, note_predicted, note_score, output_path
from fastnn._cli.frames import FileFrame, load_test_frame
from fastnn._cli.output import as_csv
from fastnn._cli.scoring import chosen_scoring
from fastnn._inputs.frames import is_missing
from fastnn._learn.auto import storage
from fastnn._learn.auto.predictor import TunedModel
from fastnn._tables.table import Table

_WITH_DEFAULTS = ("folds", "seed", "scale", "metric", "degrees", "weights")
_OF_TRAINING = ("k", "group", "class_weight", "label", "categorical", *_WITH_DEFAULTS)
_OF_READING = ("drop", "header", "skip_rows")


def predict_saved(options: Namespace) -> None:
    _refuse_training_flags(options)
    options.test = options.data
    path = output_path(options, [options.model, options.test])
    model, record = storage.load(Path(options.model).expanduser())
    _check_task(model, options)
    scoring = chosen_scoring(options)
    classes = None if model.classes is None else model.classes.labels
    test = load_test_frame(options, model.encoding, classes, record)

    predicted = model.predict(test.frame)
    if classes is None:
        interval = options.interval and model.intervals(test.frame, options.interval)
        answers = Answers(predicted, intervals=interval)
    else:
        is_needed = options.proba or scoring.reads_probabilities
        probabilities = model.probabilities(test.frame) if is_needed else None
        answers = Answers(classes.searchsorted(predicted), _cells(classes), probabilities)
    labels, k = model.labels_of(model.truth), model.tuned.setting.n_neighbors
    label_name = "prediction" if record is None else str(record["label_name"])
    origin = test.table._origin._replace(label_name=label_name, spellings={})
    training = Table(np.empty((0, 0)), labels, [], origin)
    if options.explain:
        text = _explanation(model, test, predicted, options, for_terminal=path is None)
    else:
        text = as_text(answers, k, training, test.table, options, for_terminal=path is None)
    deliver(text, path)
    note_predicted(test.table, k, path, options)
    is_weighted = model.parameters.get("class_weight") is not None
    note_score(answers, test.table, training, labels, is_weighted, scoring, options)


def _refuse_training_flags(options: Namespace) -> None:
    if options.test is not None:
        raise ValueError("--model takes the place of TRAIN; name only the file to predict")
    for name in _OF_TRAINING + _OF_READING:
        value = getattr(options, name)
        if name in _WITH_DEFAULTS:
            value = value if name in options.given or value is True else None
        if value is not None:
            flag = f"{'no-' * (value is False)}{name.replace('_', '-')}"
            fix = f"use --test-{flag}" if name in _OF_READING else "give it to fastnn fit"
            dashes = "-" if name == "k" else "--"
            raise ValueError(f"{dashes}{flag} is for training, which --model has done; {fix}")


def _check_task(model: TunedModel, options: Namespace) -> None:
    regress = model.classes is None
    for_numbers = {"--regress": options.regress, "--interval": options.interval}
    wrong = {"--proba": options.proba} if regress else for_numbers
    for flag in filter(wrong.get, wrong):
        kind = "numbers" if regress else "classes"
        raise ValueError(f"{options.model} predicts {kind}, so {flag} does not apply; omit it")
    if options.explain and (options.proba or options.interval):
        raise ValueError("--explain lists neighbours; run --proba or --interval without it")
    options.regress = regress


def _explanation(
    model: TunedModel, test: FileFrame, predicted: Array, options: Namespace, for_terminal: bool
) -> str:
    """The table of `explain`, with each query's id and prediction."""
    table, k = model.explain(test.frame), model.tuned.setting.n_neighbors
    columns = [(name, _cells(column.to_numpy())) for name, column in table.items()]
    if options.id is not None:
        origin = test.table._origin
        columns[0] = "query", origin.carried["id"][origin.kept].repeat(k).tolist()
    columns.insert(1, ("prediction", _cells(predicted.repeat(k))))
    names = [name for name, _ in columns]
    names[2:] = [name + " (feature)" * (name == "prediction") for name in names[2:]]
    if options.json:
        records = zip(*(cells for _, cells in columns), strict=True)
        neighbours = [dict(zip(names, record, strict=True)) for record in records]
        return json.dumps({"k": k, "neighbours": neighbours}) + "\n"
    headed = [[name, *cells] for name, (_, cells) in zip(names, columns, strict=True)]
    return as_csv(headed, options.test_decimal or options.decimal or ".", for_terminal)


def _cells(column: Array) -> list[Any]:
    """As a file would have them, in types that CSV and JSON can hold."""

    def plain(cell: Any) -> Any:
        if is_missing(cell):
            return None
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
            return int(cell)
        if isinstance(cell, datetime.datetime):
            return str(cell).removesuffix(" 00:00:00")
        return cell if isinstance(cell, str | int | float) else str(cell)

    if column.dtype.kind in "mM":
        column = column.astype(f"{column.dtype.kind}8[us]")
    return list(map(plain, column.tolist()))
