"""From `tune_k`'s `cv` and `groups` to folds."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastnn._base.advice import advise
from fastnn._base.arguments import is_whole
from fastnn._base.types import Array, Ints
from fastnn._inputs.labelled import as_labels, encode
from fastnn._learn.folds import Folds, other_rows

_MAX_TRAINING_SETS_KEPT = 64


def as_folds(cv: Any, X: Any, labels: Array, groups: Any, random_state: Any) -> Iterator[Folds]:
    """All the splits, in order, with those that partition the rows taken together."""
    count, codes = len(labels), None
    if groups is not None:
        groups, codes = as_groups(groups, count)
    if isinstance(cv, str) and cv == "loo":
        if codes is not None and not codes.any():
            raise ValueError("groups has a single group, so none can be left out; pass several")
        yield Folds.numbered(np.arange(count, dtype=np.int64) if codes is None else codes)
    elif is_whole(cv) and codes is None:
        yield Folds.shuffled(count, cv, random_state, "cv")
    elif is_whole(cv) and codes is not None:
        yield Folds.grouped(codes, cv, random_state, "cv")
    elif not isinstance(cv, str | bytes) and (hasattr(cv, "split") or isinstance(cv, Iterable)):
        if hasattr(cv, "split"):
            cv = cv.split(X, _for_splitter(labels), *([] if groups is None else [groups]))
        yield from _partitions(_checked(cv, count, codes), count)
    else:
        raise ValueError(
            "cv must be a number of folds, 'loo' or a scikit-learn splitter, or a list of "
            f"(train, test) pairs, not {cv!r:.60}"
        )


def as_groups(groups: Any, count: int) -> tuple[Array, Ints]:
    try:
        values = as_labels(groups, count, "X")
        return values, encode(values)[1].astype(np.int64, copy=False)
    except ValueError as error:
        raise ValueError(f"groups must label each row of X with its group, but {error}") from error


def _for_splitter(labels: Array) -> Array:
    """scikit-learn's splitters read numbers and text, but no other objects and no boxed numbers."""
    if labels.dtype.kind not in "OS" or isinstance(labels[0], str):
        return labels
    if isinstance(labels[0], int | float | np.number | np.bool_):
        unboxed = np.array(labels.tolist())
        if unboxed.dtype.kind in "biuf" and (unboxed.astype(object) == labels).all():
            return unboxed
    return encode(labels)[1]


def _checked(splits: Iterable[Any], count: int, groups: Ints | None) -> Iterator[tuple[Ints, Ints]]:
    numbers = np.arange(count, dtype=np.int64)
    for split in splits:
        try:  # rows may come as masks or lists
            training, test = (numbers[list(p) if isinstance(p, tuple) else p] for p in split)
            if training.ndim != 1 or test.ndim != 1:
                raise ValueError("each must be a list of rows")
        except (TypeError, ValueError, IndexError) as error:
            raise ValueError(
                f"cv must give (train, test) pairs of positions among the {count} rows ({error})"
            ) from error
        if not len(test):
            raise ValueError("cv gave a split without test rows; use another splitter")
        if groups is not None and np.isin(groups[test], groups[training]).any():
            advise(
                "cv puts rows of one group on both sides of a split, which flatters the scores; "
                "pass a number of folds, or a splitter such as GroupKFold"
            )
            groups = None
        yield training, test


def _partitions(splits: Iterator[tuple[Ints, Ints]], count: int) -> Iterator[Folds]:
    """Splits are read one at a time: all of leave-one-out's would fill an n by n matrix."""
    tests: list[Ints] = []
    trainings: list[Ints | None] = []
    held_out, kept = np.zeros(count, dtype=bool), 0

    def one_by_one() -> Iterator[Folds]:
        for test, training in zip(tests, trainings, strict=True):
            yield Folds.of_splits(
                [test], [other_rows(test, count) if training is None else training]
            )

    for training, test in splits:
        complementary = _are_complements(training, test, count)
        if not complementary or held_out[test].any() or kept == _MAX_TRAINING_SETS_KEPT:
            yield from one_by_one()
            tests, trainings, held_out[:], kept = [], [], False, 0
        if not complementary:
            yield Folds.of_splits([test], [training])
            continue
        ascending = bool((training[1:] > training[:-1]).all())
        tests.append(test)
        trainings.append(None if ascending else training)
        held_out[test] = True
        kept += not ascending
        if held_out.all():
            yield Folds.of_splits(tests, trainings)
            tests, trainings, held_out[:], kept = [], [], False, 0
    yield from one_by_one()


def _are_complements(training: Ints, test: Ints, count: int) -> bool:
    if len(training) + len(test) != count:
        return False
    covered = np.zeros(count, dtype=bool)
    covered[training] = covered[test] = True
    return bool(covered.all())
