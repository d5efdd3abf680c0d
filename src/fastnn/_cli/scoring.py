"""From the command's flags to a model, folds and scores."""

import re
from argparse import Namespace
from collections.abc import Hashable
from itertools import chain
from typing import NamedTuple

import numpy as np

from fastnn._base.printable import listed, quoted
from fastnn._base.types import Array, Ints
from fastnn._cli.loading import as_typed
from fastnn._cli.output import note, shows_progress
from fastnn._inputs.labelled import encode
from fastnn._learn.classes import ClassWeight
from fastnn._learn.folds import Folds
from fastnn._learn.model import Model, as_model
from fastnn._learn.scoring import SCORINGS, Scoring, UndefinedScoreError, default_scoring
from fastnn._learn.tuning import Tuning, nested_score, tune
from fastnn._learn.voting import Votes
from fastnn._tables.table import Table


class Validation(NamedTuple):
    tuning: Tuning
    folds: Folds
    votes: Votes | None
    """For classes: of the rows of `folds.order`, from the largest k's neighbours."""


def chosen_scoring(options: Namespace) -> Scoring:
    if options.scoring is None:
        return default_scoring(options.regress)
    scoring = SCORINGS[options.scoring]
    if scoring.regress != options.regress:
        kind, fix = ("numbers", "add") if scoring.regress else ("classes", "omit")
        raise ValueError(f"--scoring {scoring.name} is for {kind}; {fix} --regress")
    return scoring


def chosen_model(options: Namespace) -> Model:
    """Without the class weights, which `with_class_weights` adds once the labels are read."""
    if options.regress and options.class_weight is not None:
        raise ValueError("--class-weight is for classes; omit it or --regress")
    try:
        model = as_model(options.metric, weights=options.weights, scale=options.scale)
    except ValueError as error:
        flagged = re.sub(r"(\w+)='(\w+)'", r"--\1 \2", str(error)).replace("scale=True", "--scale")
        raise ValueError(flagged) from error
    return model._replace(progress=shows_progress())


def with_class_weights(model: Model, table: Table, labels: Array, options: Namespace) -> Model:
    return model._replace(class_weight=class_weight_of(table, labels, options))


def class_weight_of(table: Table, labels: Array, options: Namespace) -> ClassWeight:
    """The flag's value, with its texts turned into `labels`."""
    if not isinstance(options.class_weight, dict):
        return None if options.class_weight is None else "balanced"
    classes = encode(labels)[0].tolist()
    known = dict(zip(map(str, as_typed(table, classes)), classes, strict=True))
    weights: dict[Hashable, float] = {}
    for text, weight in options.class_weight.items():
        if text not in known:
            raise ValueError(
                f"--class-weight names {quoted(text)}, which is not a label; "
                f"the labels are {listed(list(map(quoted, known)))}"
            )
        weights[known[text]] = weight
    return weights


def as_ks(ranges: list[range], available: int) -> Ints:
    largest = max(each.stop - 1 for each in ranges)
    if largest > available:
        raise ValueError(
            f"-k {largest} is more than the {available} training rows available; "
            f"the largest k that works is {available}"
        )
    return np.unique(np.fromiter(chain(*ranges), dtype=np.int64))


def chosen_groups(table: Table, options: Namespace) -> Ints | None:
    """Each row's group, numbered from 0."""
    if options.group is None:
        return None
    cells = table._origin.carried["group"][table._origin.kept]
    if missing := np.count_nonzero(cells == ""):
        raise ValueError(
            f"--group {options.group} is empty in {missing} of the {len(cells)} rows; "
            "fill it in, with a name of its own for a row that stands alone"
        )
    return encode(cells)[1].astype(np.int64, copy=False)


def chosen_folds(table: Table, options: Namespace) -> Folds:
    groups = chosen_groups(table, options)
    count, unit = len(table.features), "rows"
    if groups is not None:
        count, unit = int(groups.max()) + 1, "groups"
    if options.folds > count:
        fix = (
            f"pass --folds {count} or fewer" if count > 1 else f"cross-validation needs more {unit}"
        )
        raise ValueError(
            f"--folds {options.folds} is more than the number of {unit}, {count}; {fix}"
        )
    if groups is None:
        return Folds.shuffled(count, options.folds, options.seed, "--folds")
    return Folds.grouped(groups, options.folds, options.seed, "--folds")


def cross_validate(
    table: Table, labels: Array, ks: Ints, folds: Folds, model: Model, scoring: Scoring, name: str
) -> Validation:
    rows = model.checked_rows(table.features, name)
    try:
        tuning, votes = tune(rows, labels, ks, iter([folds]), model, scoring)
    except UndefinedScoreError as error:
        raise ValueError(f"{error.cause}; pass another --scoring") from error
    return Validation(tuning, folds, votes)


def nested_estimate(
    table: Table,
    labels: Array,
    result: Validation,
    model: Model,
    scoring: Scoring,
    options: Namespace,
) -> float | None:
    """The score when no fold helps to choose its own k. None if there was no choice."""
    if len(result.tuning.ks) == 1:
        return None
    rows = model.checked_rows(table.features, options.data)
    assert isinstance(rows, np.ndarray)
    groups, quiet = chosen_groups(table, options), model._replace(progress=False)
    ks, folds = result.tuning.ks, result.folds
    return nested_score(rows, labels, ks, folds, groups, quiet, scoring, options.seed)


def note_if_no_better_in_folds(
    table: Table, labels: Array, result: Validation, scoring: Scoring, model: Model
) -> None:
    if not scoring.regress:
        truth = encode(labels)[1][result.folds.order]
        best, is_weighted = float(result.tuning.mean.max()), model.class_weight is not None
        note_if_no_better(best, table, labels, result.folds, truth, scoring, is_weighted)


def note_if_no_better(
    score: float,
    table: Table,
    labels: Array,
    folds: Folds,
    truth: Ints,
    scoring: Scoring,
    is_weighted: bool,
) -> None:
    """Compare `score` with that of the commonest of the training `labels`, on the same rows."""
    classes, codes = encode(labels)
    commonest = int(np.bincount(codes).argmax())
    baseline = scoring.overall(folds, truth, np.full_like(truth, commonest))
    if len(classes) == 1 or score > baseline + 1e-12:
        return
    (name,) = as_typed(table, [classes.tolist()[commonest]])
    flags = ["--scoring balanced_accuracy"] * (scoring.name == "accuracy")
    flags += ["--class-weight balanced"] * (not is_weighted)
    note(
        f"the {scoring.title}, {score_text(score, scoring)}, is no better than the "
        f"{score_text(baseline, scoring)} of always answering the commonest class, "
        f"{quoted(str(name))}" + f"; if a class is rare, try {' '.join(flags)}" * bool(flags)
    )


def score_text(score: float, scoring: Scoring) -> str:
    return f"{abs(score):.5g}" if scoring.is_error else f"{score:.4f}"
