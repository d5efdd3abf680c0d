"""Which columns of a file are features, and which one holds the labels."""

import enum
import operator
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from fastnn._base.printable import listed, quoted
from fastnn._tables.errors import TableError
from fastnn._tables.layout import Layout, name_key

Column: TypeAlias = int | str


class Label(enum.Enum):
    IF_PRESENT = enum.auto()
    """For the command, whose test file may have labels or not."""


class Roles(NamedTuple):
    features: tuple[int, ...]
    label: int | None
    width: int
    header: tuple[str, ...] | None


def own_roles(
    layout: Layout, label_column: Column | None, drop: Sequence[Column], carried: Collection[int]
) -> Roles:
    label = None if label_column is None else position_of(layout, label_column, "label_column")
    dropped = {position_of(layout, column, "drop") for column in drop}
    if label in dropped:
        cause = f"{layout.mention(label)} of {layout.source.path} is both the label and dropped"
        fix = "name another label, as in {}, or keep the column"
        raise TableError(cause, fix, ("label_column", layout.handle(max(label - 1, 0))))
    features = tuple(sorted(set(range(layout.width)).difference([label], dropped, carried)))
    if not features:
        cause = f"{layout.source.path} has no column left for features, of the {layout.width} read"
        fix = "if its values are separated by another character, name it, as in {}"
        raise TableError(cause, fix, ("separator", ":"))
    return Roles(features, label, layout.width, layout.names)


def matching_roles(
    layout: Layout,
    label_column: Column | Label | None,
    drop: Sequence[Column],
    carried: Collection[int],
    like: Roles,
) -> Roles:
    """The columns that match those of another file. -1 stands for that file's label column."""
    label = None
    if isinstance(label_column, Label) or label_column == -1:
        wanted = None if isinstance(label_column, Label) else like.label is not None
    else:
        wanted = False
        label = None if label_column is None else position_of(layout, label_column, "label_column")
    dropped = {position_of(layout, column, "drop") for column in drop}
    columns = [c for c in range(layout.width) if c != label and c not in dropped]
    if layout.names and like.header:
        places = _by_name(layout, columns, like, like.header, wanted)
    else:
        places = _by_position(layout, columns, carried, like, wanted)
    if label is None and wanted is not False and like.label is not None:
        label = places.get(like.label)
    return Roles(tuple(places[c] for c in like.features), label, layout.width, layout.names)


def _by_name(
    layout: Layout, columns: list[int], like: Roles, names: tuple[str, ...], wanted: bool | None
) -> dict[int, int]:
    """For each column of `like` that the file has, its position there."""
    if layout.names == names and len(columns) == layout.width:
        return {column: column for column in columns}
    places, allowed, keys = {}, set(columns), Counter(map(name_key, names))
    for column in like.features if like.label is None else (*like.features, like.label):
        name = names[column]
        found = [c for c in layout.named(name) if c in allowed]
        # A name that the training file spells in two ways must match exactly.
        if len(found) == 1 and (layout.name(found[0]) == name or keys[name_key(name)] == 1):
            places[column] = found[0]
    missing = [quoted(names[c]) for c in like.features if c not in places]
    if missing or len(set(places.values())) < len(places):
        raise TableError(
            f"{layout.source.path} needs exactly one column named {listed(missing) or 'alike'}, "
            f"as in the training file, but has {_names(layout)}",
            "make the headers agree",
        )
    if wanted and like.label is not None and like.label not in places:
        cause = f"{layout.source.path} has no column {quoted(names[like.label])} for the labels"
        raise TableError(cause, "to read it without labels, pass {}", ("label_column", None))
    return places


def _by_position(
    layout: Layout, columns: list[int], carried: Collection[int], like: Roles, wanted: bool | None
) -> dict[int, int]:
    """A file may keep the training file's dropped columns or not, and likewise its labels.

    A `carried` column may be one of the training file's, or an extra one.
    """
    everything = list(range(like.width))
    used = sorted({*like.features, *([] if like.label is None else [like.label])})
    labelled = [everything, used] if like.label is not None else []
    unlabelled = [[c for c in form if c != like.label] for form in (everything, used)]
    forms = labelled + unlabelled if wanted is None else labelled if wanted else unlabelled
    choices = product((columns, [c for c in columns if c not in carried]), forms)
    fitting = [dict(zip(form, own, strict=True)) for own, form in choices if len(form) == len(own)]
    counted = f"{layout.source.path} has {len(columns)} columns to match by position"
    if len({tuple(places[c] for c in like.features) for places in fitting}) > 1:
        cause = f"{counted}, so it lacks either the labels or a dropped column"
        fix = "pass {} if it has no labels, or {} if it has"
        raise TableError(cause, fix, ("label_column", None), ("label_column", -1))
    if fitting:
        return fitting[-1]
    counts = " or ".join(map(str, sorted({len(form) for form in forms})))
    cause = f"{counted}, but those of the training file call for {counts}"
    if wanted is not None and len(columns) in map(len, labelled + unlabelled):
        fix = f"if it has {'no ' if wanted else ''}labels, pass {{}}"
        raise TableError(cause, fix, ("label_column", None if wanted else -1))
    raise TableError(cause, "give it the same columns, or leave one out as in {}", ("drop", [0]))


def position_of(layout: Layout, column: Column, option: str) -> int:
    if not isinstance(column, str):
        if isinstance(column, bool) or not hasattr(column, "__index__"):
            raise TypeError(f"{option} takes a position or a name, not {column!r}")
        if -layout.width <= column < layout.width:
            return operator.index(column) % layout.width
    found = layout.named(str(column))
    if len(found) == 1:
        return found[0]
    example = found[0] if found else layout.width - 1
    if not isinstance(column, str):
        cause = f"has no column {column}, as its {layout.width} columns count from 0"
    elif layout.names is None:
        cause = f"has no header, so no column is named {quoted(column)}"
    else:
        count = f"{len(found)} columns" if found else "no column"
        cause = f"has {count} named {quoted(column)} among {_names(layout)}"
    fix = "correct it; a position is given as in {}"
    value = [example] if option in ("drop", "categorical") else example
    raise TableError(f"{layout.source.path} {cause}", fix, (option, value))


def _names(layout: Layout) -> str:
    return listed(list(map(quoted, layout.names or ())), 12)
