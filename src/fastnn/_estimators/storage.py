"""The state of every estimator: how it is pickled, and how it survives a failed fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator

_FORMAT = 1
# Pickles use the names on the left, which stay when private attributes are renamed.
_STORED_AS = {"data": "_fit_X", "targets": "_y", "method": "_fit_method", "columns": "_columns"}


class Stored(BaseEstimator):  # type: ignore[misc]
    @contextmanager
    def _unchanged_on_error(self) -> Iterator[None]:
        """A half-finished fit, such as old rows with new labels, would give wrong answers."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(super().__getstate__())
        state = {
            key: attributes.pop(name) for key, name in _STORED_AS.items() if name in attributes
        }
        return {"format": _FORMAT, "attributes": attributes, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {state['format']} by a newer "
                "fastnn; upgrade"
            )
        stored = {name: state[key] for key, name in _STORED_AS.items() if key in state}
        super().__setstate__(state["attributes"] | stored)
