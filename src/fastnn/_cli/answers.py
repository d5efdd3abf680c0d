"""The output of ``fastnn predict``, and its notes on the test file."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastnn._base.printable import quoted
from fastnn._base.types import Array, Floats
from fastnn._cli.loading import as_typed
from fastnn._cli.output import as_csv, destination, note, write_file
from fastnn._cli.review import note_left_out
from fastnn._cli.scoring import note_if_no_better, score_text
from fastnn._learn.folds import Folds
from fastnn._learn.scoring import Scoring, UndefinedScoreError
from fastnn._tables.table import Table


class Answers(NamedTuple):
    values: Array
    """Numbers, or places among `classes`."""
    classes: list[Any] | None = None
    probabilities: Floats | None = None
    intervals: Floats | None = None


def output_path(options: Namespace, inputs: list[str]) -> Path | None:
    return None if options.output in (None, "-") else destination(options.output, inputs)


def deliver(text: str, path: Path | None) -> None:
    if path is None:
        sys.stdout.write(text)
    else:
        write_file(path, text.encode())


def note_predicted(test: Table, k: int, path: Path | None, options: Namespace) -> None:
    note_left_out(test, "test ")
    if test._origin.blank_rows and options.id is None:
        note(
            f"warning: {options.test} has blank rows between others ({test._origin.blank_rows} in "
            "all), which get no answer; delete them if the answers are to line up with the file"
        )
    rows = int(test._origin.kept.sum())
    note(
        f"predicted {rows} row{'s' * (rows > 1)} with k = {k}" + (f", into {path}" if path else "")
    )


def as_text(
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
        if answers.intervals is not None:
            ends = np.where(np.isinf(answers.intervals), None, answers.intervals)  # type: ignore[call-overload]
            report["intervals"] = in_place(ends.tolist())
        return json.dumps(report) + "\n"

    columns = [[training._origin.label_name, *predictions]]
    if ids is not None:
        columns.insert(0, [options.id if isinstance(options.id, str) else "id", *ids])
    if shares is not None:
        columns += [
            [f"p({name})", *in_place(column)]
            for name, column in zip(names, shares.T.tolist(), strict=True)
        ]
    elif answers.intervals is not None:
        lower, upper = map(in_place, answers.intervals.T.tolist())
        columns += [["lower", *lower], ["upper", *upper]]
    elif not test._origin.has_header:  # added columns need a header to say what they are
        columns = [column[1:] for column in columns]
    return as_csv(columns, options.test_decimal or options.decimal or ".", for_terminal)


def note_score(
    answers: Answers,
    test: Table,
    training: Table,
    labels: Array,
    is_weighted: bool,
    scoring: Scoring,
    options: Namespace,
) -> None:
    """Score the answers, if the test file has labels. `is_weighted` is about class weights."""
    if test.labels is None:
        return
    actual, column = test.labels, f"{test._origin.label_name} of {options.test}"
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
    whole = Folds.single(len(truth))
    try:
        (score,) = scoring.of_folds(whole, truth, predicted)
    except UndefinedScoreError:
        note(f"{column} is not scored, as it has too few different values for {scoring.title}")
        return
    if classes:
        note_if_no_better(score, training, labels, whole, truth, scoring, is_weighted)
    note(f"{scoring.title} against {column}: {score_text(score, scoring)}")
