"""``fastnn predict``."""

from argparse import Namespace

import numpy as np

from fastnn._base.resources import refuse_huge_output
from fastnn._base.types import Array
from fastnn._cli.answers import Answers, as_text, deliver, note_predicted, note_score, output_path
from fastnn._cli.loading import load_test, load_training
from fastnn._cli.output import UsageError, note
from fastnn._cli.predict_saved import predict_saved
from fastnn._cli.review import account, note_if_swamped, review
from fastnn._cli.scoring import (
    as_ks,
    chosen_folds,
    chosen_model,
    chosen_scoring,
    cross_validate,
    note_if_no_better_in_folds,
    score_text,
    with_class_weights,
)
from fastnn._inputs.labelled import encode
from fastnn._learn.answers import class_votes, classify, regress
from fastnn._learn.model import Model
from fastnn._learn.scoring import Scoring
from fastnn._learn.tuning import best_is_largest
from fastnn._tables.table import Table


def predict(options: Namespace) -> None:
    if options.model is not None:
        predict_saved(options)
        return
    if options.test is None:
        raise UsageError(
            "name the files TRAIN and TEST, or pass --model; see fastnn predict --help"
        )
    if options.explain or options.interval:
        flag = "--explain" if options.explain else "--interval"
        raise ValueError(f"{flag} needs --model; make one with fastnn fit TRAIN -o MODEL")
    path = output_path(options, [options.data, options.test])
    if options.proba and options.regress:
        raise ValueError("--proba is for classes; omit it or --regress")
    model, scoring = chosen_model(options), chosen_scoring(options)
    training = load_training(options)
    labels = review(training, options.regress)
    model = with_class_weights(model, training, labels, options)
    test = load_test(options, training)
    k = _choose_k(training, labels, model, scoring, options)
    answers = _answer(training, labels, test, k, model, scoring, options.proba)

    deliver(as_text(answers, k, training, test, options, for_terminal=path is None), path)

    for line in account(training):
        note(line)
    note_if_swamped(training, model)
    note_predicted(test, k, path, options)
    note_score(answers, test, training, labels, model.class_weight is not None, scoring, options)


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
    edge = "that k is the largest tried, and " * best_is_largest(result.tuning)
    note(f"{edge}that score is optimistic, as the same folds chose k; see fastnn validate")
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
