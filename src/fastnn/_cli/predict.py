"""``fastnn predict``."""

import json
import sys
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.resources import refuse_huge_output
from fastnn._base.types import Array, Floats
from fastnn._cli.loading import as_typed, load_test, load_training
from fastnn._cli.output import as_csv, destination, note, write_file
from fastnn._cli.review import account, note_if_swamped, note_left_out, review
from fastnn._cli.scoring import (
    as_ks,
    chosen_folds,
    chosen_model,
    chosen_scoring,
    cross_validate,
    note_if_no_better,
    note_if_no_better_in_folds,
    score_text,
    with_class_weights,
)
from fastnn._inputs.labelled import encode
from fastnn._learn.answers import class_votes, classify, regress
from fastnn._learn.folds import Folds
from fastnn._learn.model import Model
from fastnn._learn.scoring import Scoring, UndefinedScoreError
from fastnn._tables.table import Table


class Answers(NamedTuple):
    values: Array
    """Numbers, or places among `classes`."""
    classes: list[Any] | None = None
    probabilities: Floats | None = None


def predict(options: Namespace) -> None:
    inputs = [options.data, options.test]
    path = None if options.output in (None, "-") else destination(options.output, inputs)
    if options.proba and options.regress:
        raise ValueError("--proba is for classes; omit it or --regress")
    model, scoring = chosen_model(options), chosen_scoring(options)
    training = load_training(options)
    labels = review(training, options.regress)
    model = with_class_weights(model, training, labels, options)
    test = load_test(options, training)
    k = _choose_k(training, labels, model, scoring, options)
    answers = _answer(training, labels, test, k, model, scoring, options.proba)

    text = _as_text(answers, k, training, test, options, for_terminal=path is None)
    if path is None:
        sys.stdout.write(text)
    else:
        write_file(path, text.encode())

    for line in account(training):
        note(line)
    note_left_out(test, "test ")
    if test._origin.blank_rows and options.id is None:
        note(
            f"warning: {options.test} has blank rows between others ({test._origin.blank_rows} in "
            "all), which get no answer; delete them if the answers are to line up with the file"
        )
    note_if_swamped(training, model)
    count = f"{len(answers.values)} row{'s' * (len(answers.values) > 1)}"
    note(f"predicted {count} with k = {k}" + (f", into {path}" if path else ""))
    if test.labels is not None:
        column = f"{test._origin.label_name} of {options.test}"
        _note_score(answers, test.labels, column, training, labels, model, scoring)


def _choose_k(
    training: Table, labels: Array, model: Model, scoring: Scoring, options: Namespace
) -> int:
    ks = as_ks(options.k or [range(1, 2)], len(labels))
    if len(ks) == 1:
        return int(ks[0])
    folds = chosen_folds(training, options)
    ks = as_ks(options.k, folds.fewest_training_rows)
    result = cross_validate(training, labels, ks, folds, model, scoring, options.data)
    k = result.tuning.best_k
    score = f"{scoring.title} {score_text(result.tuning.mean.max(), scoring)}"
    note(f"chose k = {k} in {options.folds} folds of the training rows ({score})")
    note_if_no_better_in_folds(training, labels, result, scoring, model)
    return k


def _answer(
    training: Table, labels: Array, test: Table, k: int, model: Model, scoring: Scoring, proba: bool
) -> Answers:
    rows, queries = training.features, test.features
    # Each training feature has a value somewhere, so only an empty row shares none.
    if model.metric.allows_nan and (count := np.count_nonzero(np.isnan(queries).all(axis=1))):
        note(
            f"warning: test rows that share no feature with any training row ({count} in all) "
            "are answered from the first training rows; fill them in, or disregard their answers"
        )
    if scoring.regress:
        return Answers(regress(model, rows, labels, queries, k))
    if not (proba or scoring.reads_probabilities):
        classes = encode(labels)[0]
        found = classify(model, rows, labels, queries, k)
        return Answers(classes.searchsorted(found), classes.tolist())
    classes, votes = class_votes(model, rows, labels, queries, k)
    refuse_huge_output(len(queries) * len(classes))
    return Answers(votes.winners(), classes.tolist(), votes.probabilities())


def _as_text(
    answers: Answers, k: int, training: Table, test: Table, options: Namespace, for_terminal: bool
) -> str:
    def in_place(values: list[Any]) -> list[Any]:
        """A row that was left out keeps its place, so that the answers line up with the file."""
        remaining = iter(values)
        return [next(remaining) if kept else None for kept in test._origin.kept.tolist()]

    names, values = as_typed(training, answers.classes or []), answers.values.tolist()
    predictions = in_place([names[code] for code in values] if names else values)
    ids = None if options.id is None else test._origin.carried["id"].tolist()
    shares = answers.probabilities if options.proba else None
    if options.json:
        report: dict[str, Any] = {"k": k, "predictions": predictions}
        if ids is not None:
            report["ids"] = ids
        if shares is not None:
            report |= {"classes": names, "probabilities": in_place(shares.tolist())}
        return json.dumps(report) + "\n"

    columns = [[training._origin.label_name, *predictions]]
    if ids is not None:
        columns.insert(0, [options.id if isinstance(options.id, str) else "id", *ids])
    if shares is not None:
        columns += [
            [f"p({name})", *in_place(column)]
            for name, column in zip(names, shares.T.tolist(), strict=True)
        ]
    elif not test._origin.has_header:  # only a header says whose each probability is
        columns = [column[1:] for column in columns]
    return as_csv(columns, options.test_decimal or options.decimal or ".", for_terminal)


def _note_score(
    answers: Answers,
    actual: Array,
    column: str,
    training: Table,
    labels: Array,
    model: Model,
    scoring: Scoring,
) -> None:
    truth, predicted = actual, answers.values
    if classes := answers.classes:
        if labels.dtype.kind in "if" and actual.dtype.kind in "UO":  # a word, such as NA, is there
            classes = list(map(str, as_typed(training, classes)))
        codes = {label: code for code, label in enumerate(classes)}
        truth = np.array([codes.setdefault(x, len(codes)) for x in actual.tolist()], np.int64)
        if truth.min() >= len(classes):
            note(
                f"warning: {column} is not scored, as none of its labels, such as "
                f"{quoted(str(actual[0]))}, is a training label, such as {quoted(str(labels[0]))}; "
                "spell them alike or, if they are not labels, pass --test-no-labels and name the "
                "extra column with --test-drop"
            )
            return
        if scoring.reads_probabilities:
            if len(codes) != 2 or answers.probabilities is None:
                note(f"{column} is not scored, as {scoring.title} is for two classes")
                return
            predicted = answers.probabilities[:, -1]
    whole = Folds.numbered(np.zeros(len(truth), dtype=np.int64))
    try:
        (score,) = scoring.of_folds(whole, truth, predicted)
    except UndefinedScoreError:
        note(f"{column} is not scored, as it has too few different values for {scoring.title}")
        return
    if classes:
        note_if_no_better(score, training, labels, whole, truth, scoring, model)
    note(f"{scoring.title} against {column}: {score_text(score, scoring)}")
