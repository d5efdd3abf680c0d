"""Finding the categories of a column, and each row's place among them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from fastnn._base.advice import advise
from fastnn._base.printable import quoted
from fastnn._base.types import Ints
from fastnn._inputs.cells import MISSING, Text
from fastnn._inputs.fields import Column, ColumnError, Field

UNSEEN = -1
_MAX_CATEGORIES = 1000
_FEW_CATEGORIES = 20
# In the lenient mode, a column with more than a few levels keeps only its common ones.
_MAX_LEVELS_WITHOUT_POOLING, _MAX_COMMON_LEVELS, _MIN_ROWS_PER_COMMON_LEVEL = 12, 100, 3
_OFTEN_MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null"})


def spelling_key(value: str) -> str:
    """Equal for the spellings of one category: Manual, manual, Manual. and full-width letters."""
    key = " ".join(unicodedata.normalize("NFKC", value).split())
    key = re.sub(r"^(-?\d+)\.0+$", r"\1", key.rstrip(". ") or key)
    # Case is all that tells some codes apart: m and M, the genotypes Aa and aa, or mW and MW.
    is_one_letter = len(key) <= 2 and len(set(key.casefold())) == 1
    return key if is_one_letter or re.fullmatch("[mp][A-Z][a-z]?", key) else key.casefold()


def with_one_spelling(text: Text, known: Iterable[str] = ()) -> Text:
    """Each value in its `known` spelling or, failing that, in its commonest."""
    counts = np.bincount(text.codes, minlength=len(text.values)).tolist()
    exact = dict.fromkeys(known)
    # A spreadsheet drops the leading zeros of a code such as 02134.
    chosen = {value.lstrip("0"): value for value in exact if value.isdecimal()}
    chosen |= {spelling_key(value): value for value in exact} | {value: value for value in MISSING}
    keys = list(map(spelling_key, text.values))
    for _, value, key in sorted(zip((-n for n in counts), text.values, keys, strict=True)):
        chosen.setdefault(key, value)
    pairs = zip(text.values, keys, strict=True)
    return Text.of((value if value in exact else chosen[key] for value, key in pairs), text.codes)


def advise_on_spellings(classes: Iterable[object]) -> None:
    """Warn if two different classes look like spellings of one."""
    seen: dict[str, str] = {}
    for label in (label for label in classes if isinstance(label, str)):
        if (first := seen.setdefault(spelling_key(label), label)) != label:
            advise(
                f"y has the labels {quoted(first)} and {quoted(label)}, which count as different "
                "classes; if they are one class, spell them alike"
            )
            return


def with_categories(field: Field, column: Column, lenient: bool, one_hot: bool) -> Field:
    """`field` with the categories of a training column."""
    assert isinstance(column.values, Text)
    if column.order is not None:
        return field._replace(categories=column.order, ordered=True)
    text = with_one_spelling(column.values)
    counts = Counter(dict(zip(text.values, np.bincount(text.codes).tolist(), strict=True)))
    missing = sum(counts.pop(value, 0) for value in MISSING)
    field = field._replace(categories=tuple(sorted(counts)), one_hot=one_hot)
    rows = counts.total() if lenient else column.size
    rarely_repeat = len(counts) > max(_FEW_CATEGORIES, rows / 2) and not column.is_declared
    if lenient:
        return _pooled(field._replace(has_missing_level=missing > 0), counts, rarely_repeat)
    if rarely_repeat or (one_hot and len(counts) > _MAX_CATEGORIES):
        example = quoted(text.cell(int(column.missing().argmin())))
        cause = (
            f"{column.place.column} of {column.place.table} has {len(counts)} different texts in "
            f"{rows} rows, such as {example}: too many for categories"
        )
        raise ColumnError(cause, "", column.handle, "drop", "label_column")
    if not column.is_declared and (markers := _OFTEN_MISSING.intersection(map(str.lower, counts))):
        row = int(text.where(lambda value: value.lower() in markers).argmax())
        advise(
            f"{column.place.has(text, row)}, which is encoded as a category of its own; "
            "if it means a missing value and you want it treated as one, delete it throughout"
        )
    return field


def _pooled(field: Field, counts: Counter[str], rarely_repeat: bool) -> Field:
    if len(counts) <= _MAX_LEVELS_WITHOUT_POOLING:
        return field
    ranked = sorted(counts, key=lambda value: (-counts[value], value))[:_MAX_COMMON_LEVELS]
    common = [value for value in ranked if counts[value] >= _MIN_ROWS_PER_COMMON_LEVEL]
    if rarely_repeat or not common:
        is_prose = sum(len(value.split()) for value in counts) > 3 * len(counts)
        return Field(field.name, field.handle, left_out="free text" if is_prose else "identifier")
    return field._replace(categories=tuple(sorted(common)), pools_rare=len(common) < len(counts))


def level_numbers(text: Text, field: Field) -> Ints:
    """Each row's position in `field.levels`, or UNSEEN."""
    categories: Sequence[str] = field.categories or ()
    numbers = {category: number for number, category in enumerate(categories)}
    other = len(categories) if field.pools_rare else UNSEEN
    if field.has_missing_level:
        numbers |= dict.fromkeys(MISSING, len(field.levels) - 1)
    if not numbers.keys() >= set(text.values):
        text = with_one_spelling(text, categories)
    return np.array([numbers.get(value, other) for value in text.values], np.int64)[text.codes]
