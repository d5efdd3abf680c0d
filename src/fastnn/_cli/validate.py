"""``fastnn validate``."""

import json
from argparse import Namespace
from collections import Counter
from itertools import islice
from typing import Any

from fastnn._base.printable import printable
from fastnn._base.types import Array
from fastnn._cli.confusion import Confusion
from fastnn._cli.loading import as_typed, load_training
from fastnn._cli.output import Picture, destination, print_columns
from fastnn._cli.review import account, columns_used, note_if_swamped, review
from fastnn._cli.scoring import (
    Validation,
    as_ks,
    chosen_folds,
    chosen_model,
    chosen_scoring,
    cross_validate,
    nested_estimate,
    note_if_no_better_in_folds,
    score_text,
    with_class_weights,
)
from fastnn._cli.validate_auto import validate_auto
from fastnn._inputs.labelled import encode
from fastnn._learn.scoring import Scoring
from fastnn._learn.tuning import Tuning, best_is_largest
from fastnn._plots import k_curve
from fastnn._tables.table import Table

_MAX_FOLDS_ACROSS = 10


def validate(options: Namespace) -> None:
    if options.auto:
        validate_auto(options)
        return
    picture = None if options.plot is None else Picture(destination(options.plot, [options.data]))
    model, scoring = chosen_model(options), chosen_scoring(options)
    table = load_training(options)
    labels = review(table, options.regress)
    model = with_class_weights(model, table, labels, options)
    folds = chosen_folds(table, options)
    available = folds.fewest_training_rows
    ks = as_ks(options.k or [range(1, min(25 if picture else 1, available) + 1)], available)
    result = cross_validate(table, labels, ks, folds, model, scoring, options.data)
    nested = nested_estimate(table, labels, result, model, scoring, options)
    confusion = _confusion(table, labels, result)
    if picture:
        k_curve(result.tuning, ax=picture.ax)
        picture.save()
    if options.json:
        report = _as_json(result.tuning, nested, confusion, scoring, options)
        print(json.dumps(columns_used(table) | report))
    else:
        print(*map(printable, account(table)), sep="\n")
        _print_scores(result.tuning, scoring, options)
        _print_best(result.tuning, nested, scoring)
        if confusion:
            confusion.print(f" for k = {result.tuning.best_k}")
    note_if_swamped(table, model)
    note_if_no_better_in_folds(table, labels, result, scoring, model)


def _confusion(table: Table, labels: Array, result: Validation) -> Confusion | None:
    """Of the held-out predictions with the best k."""
    if result.votes is None:
        return None
    classes, codes = encode(labels)
    predicted = next(islice(result.votes.running_winners(), result.tuning.best_k - 1, None))
    pairs = zip(codes[result.folds.order].tolist(), predicted.tolist(), strict=True)
    return Confusion(as_typed(table, classes.tolist()), Counter(pairs))


def _settings(options: Namespace) -> dict[str, Any]:
    """Those that are not at their defaults."""
    defaults = {"metric": "euclidean", "weights": "uniform", "class_weight": None, "group": None}
    given = vars(options)
    return {name: given[name] for name, default in defaults.items() if given[name] != default}


def _as_json(
    tuning: Tuning,
    nested: float | None,
    confusion: Confusion | None,
    scoring: Scoring,
    options: Namespace,
) -> dict[str, Any]:
    report = {
        "folds": options.folds,
        "seed": options.seed,
        "scale": options.scale,
        **_settings(options),
        "score": scoring.title,
        "ks": tuning.ks.tolist(),
        "scores": scoring.shown(tuning.scores).tolist(),
        "means": scoring.shown(tuning.mean).tolist(),
        "best_k": tuning.best_k,
        "mean": float(scoring.shown(tuning.mean.max())),
        "nested_mean": None if nested is None else float(scoring.shown(nested)),
        "best_k_is_largest": best_is_largest(tuning),
        "pooled": tuning._pooled,
    }
    return report | (confusion.as_json() if confusion else {})


def _print_scores(tuning: Tuning, scoring: Scoring, options: Namespace) -> None:
    settings = [f"seed {options.seed}", *["features scaled"] * options.scale]
    settings += [f"{name.replace('_', ' ')} {value}" for name, value in _settings(options).items()]
    print(f"\n{scoring.heading} in {options.folds} folds ({printable(', '.join(settings))}):")
    rows = [["k", *(f"fold {fold + 1}" for fold in range(options.folds)), "mean"]]
    for k, scores, mean in zip(tuning.ks, tuning.scores, tuning.mean, strict=True):
        rows.append([str(k), *(score_text(score, scoring) for score in (*scores, mean))])
    if tuning._pooled:
        print_columns([["k", "all folds"], *([row[0], row[-1]] for row in rows[1:])])
        lack = "has only one target value" if scoring.regress else "lacks a class"
        print(f"A fold {lack}, so the predictions of all the folds are scored together.")
    elif options.folds > _MAX_FOLDS_ACROSS:
        print_columns([[row[0], row[-1]] for row in rows])
        best = rows[1 + int(tuning.mean.argmax())]
        print(f"\nEach fold for k = {best[0]}:")
        for start in range(1, options.folds + 1, _MAX_FOLDS_ACROSS):
            print("", *best[:-1][start : start + _MAX_FOLDS_ACROSS], sep="  ")
    else:
        print_columns(rows)


def _print_best(tuning: Tuning, nested: float | None, scoring: Scoring) -> None:
    remark = ""
    if len(tuning.ks) == 1:
        remark = " (the only one tried; -k 1-25 compares several)"
    elif best_is_largest(tuning):
        remark = " (the largest tried; a larger one may be better)"
    print(f"\nBest k: {tuning.best_k}{remark}")
    print(f"Mean {scoring.title.removeprefix('mean ')}: {score_text(tuning.mean.max(), scoring)}")
    if nested is not None:
        print(
            f"Nested estimate: {score_text(nested, scoring)} (expect this on new rows: each fold's "
            "k was chosen without it)"
        )
