"""``fastnn predict``."""

import csv
import io
import json
import re
import sys
from argparse import Namespace
from typing import Any

import numpy as np

from fastnn._base.atomic import replacing
from fastnn._base.printable import printable, quoted
from fastnn._base.types import Array
from fastnn._cli.loading import load_test, load_training
from fastnn._cli.output import destination, note, shows_progress
from fastnn._cli.review import account, note_left_out, review
from fastnn._cli.scoring import as_folds, as_ks, cross_validate, score_name, score_text
from fastnn._contract.metric import as_metric
from fastnn._inputs.cells import is_number
from fastnn._learn.predict import weighted_neighbours
from fastnn._learn.voting import mean_target, vote
from fastnn._tables.table import Table


def predict(options: Namespace) -> None:
    inputs = [options.data, options.test]
    path = None if options.output in (None, "-") else destination(options.output, inputs)
    training = load_training(options)
    labels = review(training, options.regress)
    test = load_test(options, training)
    k = _choose_k(training, labels, options)
    euclidean, progress = as_metric("euclidean"), shows_progress()
    rows, _ = weighted_neighbours(
        training.features,
        test.features,
        k,
        euclidean,
        "uniform",
        options.scale,
        None,
        progress=progress,
    )
    predicted = mean_target(labels[rows], None) if options.regress else vote(labels, rows, None)

    # A row that was left out keeps its place, so that the answers line up with the test file.
    answers = np.full(len(test._origin.kept), None)
    answers[test._origin.kept] = predicted
    if options.json:
        text = json.dumps({"k": k, "predictions": answers.tolist()}) + "\n"
    else:
        header = [training._origin.label_name] * test._origin.has_header
        decimal = options.test_decimal or options.decimal or "."
        text = _as_csv([*header, *answers.tolist()], decimal, for_terminal=path is None)
    if path is None:
        sys.stdout.write(text)
    else:
        with replacing(path) as file:
            file.write(text.encode())

    for line in account(training):
        note(line)
    note_left_out(test, "test ")
    if test._origin.blank_rows:
        note(
            f"warning: {options.test} has blank rows between others ({test._origin.blank_rows} in "
            "all), which get no answer; delete them if the answers are to line up with the file"
        )
    count = f"{len(predicted)} row{'s' * (len(predicted) > 1)}"
    note(f"predicted {count} with k = {k}" + (f", into {path}" if path else ""))
    if test.labels is not None:
        _note_score(test, test.labels, predicted, labels, options)


def _choose_k(training: Table, labels: Array, options: Namespace) -> int:
    ks = as_ks(options.k or [range(1, 2)], len(labels))
    if len(ks) == 1:
        return int(ks[0])
    folds = as_folds(len(labels), options)
    ks = as_ks(options.k, folds.fewest_training_rows)
    tuning = cross_validate(training.features, labels, folds, ks, options).tuning
    score = f"{score_name(options.regress)} {score_text(tuning.mean.max(), options.regress)}"
    note(f"chose k = {tuning.best_k} in {options.folds} folds of the training rows ({score})")
    return tuning.best_k


def _note_score(
    test: Table, actual: Array, predicted: Array, known: Array, options: Namespace
) -> None:
    column, regress = f"{test._origin.label_name} of {options.test}", options.regress
    if known.dtype.kind == "i" and actual.dtype.kind in "UO":  # a word, such as NA, among numbers
        predicted, known = predicted.astype(str), known.astype(str)
    if not regress and set(known.tolist()).isdisjoint(actual.tolist()):
        note(
            f"warning: {column} is not scored, as none of its labels, such as "
            f"{quoted(str(actual[0]))}, is a training label, such as {quoted(str(known[0]))}; "
            "spell them alike or, if they are not labels, pass --test-no-labels and name the "
            "extra column with --test-drop"
        )
        return
    score = np.mean(np.square(predicted - actual) if regress else predicted == actual)
    note(f"{score_name(regress)} against {column}: {score_text(score, regress)}")


def _as_csv(cells: list[Any], decimal: str, for_terminal: bool) -> str:
    def as_text(cell: Any) -> str:
        if not isinstance(cell, str):
            return "" if cell is None else str(cell).replace(".", decimal)
        # A spreadsheet would run such a cell as a formula.
        if len(cell) > 1 and cell[0] in "=+-@" and not is_number(cell):
            cell = f"'{cell}"
        return printable(cell) if for_terminal else cell

    texts = {cell: as_text(cell) for cell in set(cells)}
    content = io.StringIO()
    # A spreadsheet may split at any separator, and run what follows it as a formula.
    splits = any(isinstance(cell, str) and re.search("[,;\t]", cell) for cell in texts)
    writer = csv.writer(
        content,
        delimiter=";" if decimal == "," else ",",
        lineterminator="\n",
        quoting=csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL,
    )
    writer.writerows([texts[cell]] for cell in cells)
    return content.getvalue()
