"""``fastnn validate``."""

import json
from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np

from fastnn._base.printable import printable
from fastnn._cli.loading import load_training
from fastnn._cli.output import Picture, destination, print_columns
from fastnn._cli.review import account, columns_used, review
from fastnn._cli.scoring import Validation, as_folds, as_ks, cross_validate, score_name, score_text
from fastnn._learn.tuning import Tuning
from fastnn._plots import k_curve

_MOST_FOLDS_ACROSS = 10
_MOST_CLASSES_PRINTED = 30
_MOST_CLASSES_IN_JSON = 1000


def validate(options: Namespace) -> None:
    picture = None if options.plot is None else Picture(destination(options.plot, [options.data]))
    table = load_training(options)
    labels = review(table, options.regress)
    folds = as_folds(len(labels), options)
    available = folds.fewest_training_rows
    ks = as_ks(options.k or [range(1, min(25 if picture else 1, available) + 1)], available)
    result = cross_validate(table.features, labels, folds, ks, options)
    if picture:
        k_curve(result.tuning, ax=picture.ax)
        picture.save()
    if options.json:
        print(json.dumps(columns_used(table) | _as_json(result, options)))
        return
    print(*map(printable, account(table)), sep="\n")
    _print_scores(result.tuning, options)
    if not options.regress:
        _print_confusion(result)


def _as_json(result: Validation, options: Namespace) -> dict[str, Any]:
    tuning = result.tuning
    report = {
        "folds": options.folds,
        "seed": options.seed,
        "scale": options.scale,
        "score": score_name(options.regress),
        "ks": tuning.ks.tolist(),
        "scores": np.abs(tuning.scores).tolist(),
        "means": np.abs(tuning.mean).tolist(),
        "best_k": tuning.best_k,
        "mean": abs(float(tuning.mean.max())),
    }
    if not options.regress:
        classes, counts = _confusion(result)
        report["classes"] = classes
        report["confusion"] = (
            [[counts[actual, predicted] for predicted in classes] for actual in classes]
            if len(classes) <= _MOST_CLASSES_IN_JSON
            else None
        )
    return report


def _print_scores(tuning: Tuning, options: Namespace) -> None:
    name, regress = score_name(options.regress), options.regress
    scaled = ", features scaled" * options.scale
    print(f"\n{name.capitalize()} in {options.folds} folds (seed {options.seed}{scaled}):")
    rows = [["k", *(f"fold {fold + 1}" for fold in range(options.folds)), "mean"]]
    for k, scores, mean in zip(tuning.ks, tuning.scores, tuning.mean, strict=True):
        rows.append([str(k), *(score_text(score, regress) for score in (*scores, mean))])
    if options.folds > _MOST_FOLDS_ACROSS:
        print_columns([[row[0], row[-1]] for row in rows])
        best = rows[1 + int(tuning.mean.argmax())]
        print(f"\nEach fold for k = {best[0]}:")
        for start in range(1, options.folds + 1, _MOST_FOLDS_ACROSS):
            print("", *best[:-1][start : start + _MOST_FOLDS_ACROSS], sep="  ")
    else:
        print_columns(rows)
    alone = " (the only one tried; -k 1-25 compares several)" * (len(tuning.ks) == 1)
    print(f"\nBest k: {tuning.best_k}{alone}")
    mean = score_text(tuning.mean.max(), regress)
    print(f"Mean squared error: {mean}" if regress else f"Mean accuracy: {mean}")


def _print_confusion(result: Validation) -> None:
    classes, counts = _confusion(result)
    names = {label: printable(label) for label in classes}
    if len(classes) > _MOST_CLASSES_PRINTED:
        print(f"\nThe commonest mistakes among {len(classes)} classes:")
        mistakes = [(pair, count) for pair, count in counts.most_common() if pair[0] != pair[1]]
        rows = [[names[a], names[p], str(count)] for (a, p), count in mistakes[:10]]
        print_columns([["actual", "predicted", "rows"], *rows])
        return
    print(f"\nConfusion matrix for k = {result.tuning.best_k} (rows: actual, columns: predicted):")
    rows = [[names[a], *(str(counts[a, p]) for p in classes)] for a in classes]
    print_columns([["", *names.values()], *rows])


def _confusion(result: Validation) -> tuple[list[Any], Counter[tuple[Any, Any]]]:
    """The classes, and how often each (actual, predicted) pair occurs."""
    assert result.predicted is not None
    actual = result.actual.tolist()
    return sorted(set(actual)), Counter(zip(actual, result.predicted.tolist(), strict=True))
