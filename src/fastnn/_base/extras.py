"""The error for a feature whose optional dependency is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, to name the extra that brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{feature} needs {error.name}, which comes with the extra fastnn-exact[{extra}]. "
            f'In a clone of fastnn, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
