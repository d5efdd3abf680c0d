"""The confusion matrix of held-out predictions."""

from collections import Counter
from typing import Any, NamedTuple

from fastnn._base.printable import printable
from fastnn._cli.output import print_columns

MAX_CLASSES_PRINTED = 30
_MAX_CLASSES_IN_JSON = 1000


class Confusion(NamedTuple):
    classes: list[Any]
    counts: Counter[tuple[int, int]]
    """How often each (actual, predicted) pair of places among the classes occurs."""

    def matrix(self) -> list[list[int]]:
        codes = range(len(self.classes))
        return [[self.counts[actual, predicted] for predicted in codes] for actual in codes]

    def as_json(self) -> dict[str, Any]:
        is_small = len(self.classes) <= _MAX_CLASSES_IN_JSON
        return {"classes": self.classes, "confusion": self.matrix() if is_small else None}

    def print(self, subject: str) -> None:
        """`subject` follows "Confusion matrix" in the heading."""
        names = list(map(printable, self.classes))
        if len(names) > MAX_CLASSES_PRINTED:
            print(f"\nThe commonest mistakes among {len(names)} classes:")
            mistakes = [(a, p, count) for (a, p), count in self.counts.most_common() if a != p]
            rows = [[names[a], names[p], str(count)] for a, p, count in mistakes[:10]]
            print_columns([["actual", "predicted", "rows"], *rows])
            return
        print(f"\nConfusion matrix{subject} (rows: actual, columns: predicted):")
        rows = [[name, *map(str, row)] for name, row in zip(names, self.matrix(), strict=True)]
        print_columns([["", *names], *rows])
