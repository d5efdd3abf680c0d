"""Going through a long array a part at a time."""

from collections.abc import Iterator


def slices(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `count` items."""
    size = max(1, size)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
