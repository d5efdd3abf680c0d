"""What a single cell is: a number, a gap or a word."""

import re
import unicodedata

GAPS = frozenset({"", "?"})
# Among words, these may well be categories (NA is North America); among numbers they are gaps.
_GAPS_AMONG_NUMBERS = GAPS | {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "--", "."}
_NUMBER = {
    ".": re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d+(,\d+)?|,\d+)([eE][+-]?\d+)?"),
}
# Such as $5, 12%, 1,234.5, (7), a typographic minus sign, or 2.5 kg.
_DRESSED_NUMBER = re.compile(
    r"[-+\u2212($€£¥'\s]*\d[-\d.,'\u2019\s]*[%$€£¥)]|[-+\u2212($€£¥'\s]*\d[\d.,'\u2019\s]*"
    r"|[+-]?\d+[.,]\d+\s*\D{1,8}"
)


def tidy(cell: str) -> str:
    """Without the differences that nobody sees: outer spaces, and how accents are composed."""
    # Joining files leaves their byte-order marks, and copying from a page its zero-width spaces.
    return unicodedata.normalize("NFC", cell.strip().strip("\ufeff\u200b "))


def is_number(cell: str, marks: str = ".,") -> bool:
    """Whether `cell` is a number with one of the decimal `marks`."""
    return any(_NUMBER[mark].fullmatch(cell) for mark in marks)


def is_gap(cell: str) -> bool:
    """Whether `cell` says that a number is missing."""
    return cell.lower() in _GAPS_AMONG_NUMBERS


def is_word(cell: str) -> bool:
    return not is_gap(cell) and not looks_numeric(cell)


def looks_numeric(cell: str) -> bool:
    """Whether a person would read `cell` as a number, although a program may not."""
    return is_number(cell) or bool(_DRESSED_NUMBER.fullmatch(cell))


def name_key(name: str) -> str:
    """Equal for names that differ in case or in what joins their words."""
    return re.sub(r"[\s_]+", " ", tidy(name)).casefold()
