"""Terms for scripts that are written without spaces: overlapping pairs of characters (bigrams).

Finding the words of Chinese, Japanese, Thai, Lao, Khmer or Burmese takes a dictionary. Pairs need
none, and a text that contains a word contains all of that word's pairs. A Han character is often a
word by itself, so each is also a term.
"""

import re
import unicodedata
from itertools import pairwise

_HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai and Lao, Myanmar, Khmer, and kana. Normalising has already widened the halfwidth kana.
_OTHER_BLOCKS = [(0x0E00, 0x0F00), (0x1000, 0x10A0), (0x1780, 0x1800), (0x3040, 0x3100)]


def _of_category(initial: str) -> str:
    characters = (chr(point) for block in _OTHER_BLOCKS for point in range(*block))
    return "".join(each for each in characters if unicodedata.category(each)[0] == initial)


# A letter with its vowel and tone marks counts as one character.
_CHARACTER = re.compile(f"[{_HAN}{_of_category('L')}][{_of_category('M')}]*")
_RUN = re.compile(f"(?:{_CHARACTER.pattern})+")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")


def with_bigrams(text: str) -> str:
    """`text`, with each run of such a script replaced by its terms, between spaces."""
    return text if text.isascii() else _RUN.sub(_terms, text)


def first_phrase(text: str) -> str | None:
    """The first run of such a script that is longer than most of its words."""
    runs = () if text.isascii() else _RUN.findall(text)
    return next((run for run in runs if len(_CHARACTER.findall(run)) >= 4), None)


def _terms(run: re.Match[str]) -> str:
    characters = _CHARACTER.findall(run[0])
    if len(characters) == 1:
        return f" {run[0]} "
    terms = [*map("".join, pairwise(characters)), *_HAN_CHARACTER.findall(run[0])]
    return f" {' '.join(terms)} "
