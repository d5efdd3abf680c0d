"""What a word is: the default tokenizer's rules, all taken from Python's Unicode tables."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from fastnn._base.types import Array

Tokenizer: TypeAlias = Callable[[str], Iterable[str]]

# The kinds of character, as in csrc/text/words.hpp. A mark continues a word but cannot begin one.
_SEPARATOR, _MARK, _LETTER = range(3)
# These change how a word is drawn, not which word it is: the soft hyphen, joiners, direction
# marks, variation selectors and the byte order mark. The signs ™ and ℠ would be normalised to
# letters, and so join the name before them.
_IGNORED = re.compile("[\u00ad\u200c-\u200f\u2060\ufe00-\ufe0f\ufeff™℠]")
# Normalising sorts a run of combining marks in quadratic time, so runs far longer than any
# language has are cut by a mark that nothing is sorted across. Two halfwidth letters become marks.
_LONG_RUN_OF_MARKS = re.compile(r"[^\0-\u02ff](?:[^\w\0-\u02ff]|[\uff9e\uff9f]){100}")
_CUT_RUN = "\\g<0>\N{COMBINING GRAPHEME JOINER}"


def folded(text: str) -> str:
    """The one spelling of all texts that differ only in case or in how they are encoded."""
    if text.isascii():
        return text.lower()
    text = _LONG_RUN_OF_MARKS.sub(_CUT_RUN, _IGNORED.sub("", text))
    # Some characters have a case only once decomposed, and folding may leave a text uncomposed.
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())


def _kind(point: int) -> int:
    if chr(point).isalnum():
        return _LETTER
    return _MARK if unicodedata.category(chr(point)).startswith("M") else _SEPARATOR


_ASCII_KINDS = np.array([_kind(point) for point in range(128)], dtype=np.uint8)


def character_kinds(texts: list[str]) -> Array:
    """The kind of each code point that occurs in `texts`: all of Unicode would take too long."""
    unusual = "".join(text for text in texts if not text.isascii())
    if not unusual:
        return _ASCII_KINDS
    points = np.frombuffer(unusual.encode("utf-32-le", "surrogatepass"), dtype="<u4")
    present = np.flatnonzero(np.bincount(points))
    kinds = np.zeros(present[-1] + 1, dtype=np.uint8)
    kinds[:128] = _ASCII_KINDS
    kinds[present] = [_kind(point) for point in present.tolist()]
    return kinds


def default_words(texts: list[str]) -> Iterable[list[str]]:
    """The words of each text, which must be folded already."""
    marks = "".join(map(chr, np.flatnonzero(character_kinds(texts) == _MARK).tolist()))
    letter = r"[^\W_]"  # exactly str.isalnum
    word = re.compile(f"{letter}+(?:[{marks}]+{letter}*)*" if marks else f"{letter}+")
    return map(word.findall, texts)


def custom_words(tokenizer: Tokenizer, text: str) -> list[str]:
    result: Any = tokenizer(text)
    if isinstance(result, str | bytes) or not isinstance(result, Iterable):
        raise TypeError(f"tokenizer must return a list of strings, but returned {result!r:.60}")
    words = list(result)
    for word in words:
        if not isinstance(word, str):
            raise TypeError(
                f"tokenizer must return a list of strings, but one item is {word!r:.60}, "
                f"of type {type(word).__name__}"
            )
    return words


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
