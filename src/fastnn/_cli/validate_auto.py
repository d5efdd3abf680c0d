"""``fastnn validate --auto``: the self-tuning model, fitted afresh without each fold."""

import json
import math
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastnn._base.printable import printable
from fastnn._base.types import Array
from fastnn._cli.confusion import MAX_CLASSES_PRINTED, Confusion
from fastnn._cli.fit import (
    Training,
    columns_report,
    fit_rows,
    load_for_tuning,
    print_columns_report,
)
from fastnn._cli.output import print_columns, shows_progress
from fastnn._cli.scoring import chosen_folds, chosen_scoring, score_text
from fastnn._inputs.encoding import fit_encoding
from fastnn._inputs.labelled import encode
from fastnn._learn.auto.selection import Setting
from fastnn._learn.folds import Folds
from fastnn._learn.scoring import SCORINGS


def validate_auto(options: Namespace) -> None:
    if options.plot is not None:
        raise ValueError("--auto has no curve to draw; omit --plot, or use fastnn fit --plot")
    scoring = chosen_scoring(options)
    training = load_for_tuning(options)
    folds = chosen_folds(training.file.table, options)
    classes, truth = (None, training.labels) if options.regress else encode(training.labels)
    if classes is not None:
        scoring.check_classes(len(classes))
    # A column of categories must stay one in a fold whose training rows look like numbers.
    encoding = fit_encoding(training.file.frame, options.data, lenient=True)[1]
    training.parameters["categorical_features"] = [f.kind == "one-hot" for f in encoding.fields]
    predicted, shares, trivial, settings = _held_out(training, classes, truth, folds, options)

    truth = truth[folds.order]
    scored = shares if scoring.reads_probabilities else predicted
    constant = np.zeros(len(truth)) if scoring.reads_probabilities else trivial
    report: dict[str, Any] = columns_report(training, encoding) | {
        "folds": options.folds,
        "seed": options.seed,
        "best_params": [setting._asdict() for setting in settings],
        "score": scoring.title,
        "mean": float(scoring.shown(scoring.overall(folds, truth, scored))),
        "baseline": float(scoring.shown(scoring.overall(folds, truth, constant))),
    }
    confusion = None
    if classes is None:
        report |= _errors(truth, predicted, "") | _errors(truth, trivial, "baseline_")
    else:
        pairs = Counter(zip(truth.tolist(), predicted.tolist(), strict=True))
        confusion = Confusion(classes.tolist(), pairs)
        recall = np.bincount(truth, predicted == truth) / np.bincount(truth)
        report |= confusion.as_json() | {"recall": recall.tolist()}
    if options.json:
        print(json.dumps(report))
        return

    print_columns_report(report)
    print(f"\nTuned afresh in each of {options.folds} folds (seed {options.seed}):")
    rows = [[scoring.heading, *(score_text(report[key], scoring) for key in ("mean", "baseline"))]]
    if confusion is None:
        rows = rows if options.scoring and scoring.name != "r2" else []
        rows.append(["RMSE", f"{report['rmse']:.5g}", f"{report['baseline_rmse']:.5g}"])
        rows.append(["R²", f"{report['r2']:.4f}", f"{report['baseline_r2']:.4f}"])
    answer = "the mean" if confusion is None else "the commonest class"
    print_columns([["", "model", "baseline"], *rows])
    print(f"The baseline always answers {answer} of the training rows.")
    if confusion is not None:
        _print_recall(report, np.bincount(truth).tolist())
        confusion.print("")


def _held_out(
    training: Training, classes: Array | None, truth: Array, folds: Folds, options: Namespace
) -> tuple[Array, Array, Array, list[Setting]]:
    """For the rows of `folds.order`, the predictions, the last class's probabilities (if they are
    scored) and the baseline's answers; and each fold's setting."""
    numbers: Iterable[int] = range(options.folds)
    if shows_progress():
        from tqdm.auto import tqdm

        numbers = tqdm(numbers, unit=" folds", delay=1)
    predicted, shares, trivial, settings = [], [np.zeros(0)], [], []
    for fold in numbers:
        known, test = np.sort(folds.training(fold)), training.file.frame.iloc[folds.test(fold)]
        model = fit_rows(training, known, options.regress, progress=False)
        answers = model.predict(test)
        predicted.append(answers if classes is None else classes.searchsorted(answers))
        if chosen_scoring(options).reads_probabilities:
            shares.append(model.probabilities(test)[:, -1])
        usual = truth[known].mean() if classes is None else np.bincount(truth[known]).argmax()
        trivial.append(np.full(len(test), usual))
        settings.append(model.tuned.setting)
    return np.concatenate(predicted), np.concatenate(shares), np.concatenate(trivial), settings


def _errors(truth: Array, predicted: Array, prefix: str) -> dict[str, float]:
    """Of all the folds' predictions together."""
    r2 = SCORINGS["r2"].overall(Folds.single(len(truth)), truth, predicted)
    return {f"{prefix}rmse": math.sqrt(np.square(predicted - truth).mean()), f"{prefix}r2": r2}


def _print_recall(report: dict[str, Any], sizes: list[int]) -> None:
    classes = list(zip(report["classes"], sizes, report["recall"], strict=True))
    if len(classes) > MAX_CLASSES_PRINTED:
        classes = sorted(classes, key=lambda each: each[2])[:MAX_CLASSES_PRINTED]
        print(f"\nThe {MAX_CLASSES_PRINTED} classes that are found least often:")
    else:
        print("\nThe share of each class that is found:")
    rows = [[printable(name), str(size), f"{recall:.4f}"] for name, size, recall in classes]
    print_columns([["class", "rows", "recall"], *rows])
