from collections.abc import Iterable

from fastnn._base.types import Array, Floats, Ints

def count(
    batches: Iterable[tuple[bytes, Ints, Array]], seed: int
) -> tuple[bytes, Ints, Ints, Ints, Floats]: ...
def locate(words: bytes, word_starts: Ints, known: bytes, known_starts: Ints) -> Ints: ...
