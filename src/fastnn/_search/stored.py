"""The stored forms of an `Index`: the state in its pickle, and the contents of its file.

Both hold the remaining rows, their numbers and the parameters. Loading checks all of it, because
compiled code trusts the result.
"""

import os
import zlib
from collections.abc import Hashable
from typing import Any

import numpy as np

from fastnn._backends.registry import current_backend
from fastnn._base.arguments import one_of, whole_number
from fastnn._base.resources import as_threads
from fastnn._base.slicing import slices
from fastnn._base.types import Array
from fastnn._contract.backend import Backend, Setup
from fastnn._contract.csr import Csr
from fastnn._contract.metric import as_metric
from fastnn._inputs.columns import Names
from fastnn._inputs.features import LazyRows, Matrix, as_queries
from fastnn._inputs.sparse import check_csr
from fastnn._search import index_file
from fastnn._search.exact_index import ALGORITHMS
from fastnn._search.index_file import ArrayInParts
from fastnn._search.snapshot import Snapshot
from fastnn._search.stacking import common_type, stacked

_PICKLE_FORMAT = 2
_SPARSE_ARRAYS = ("starts", "columns", "values")
_WRITTEN_AT_ONCE = 2**20


def to_state(snapshot: Snapshot, names: Names) -> dict[str, Any]:
    rows = _all_rows(snapshot)
    state = _parameters(snapshot.setup) | {
        "format": _PICKLE_FORMAT,
        "data": rows,
        "names": names,
        "numbers": snapshot.numbers() if snapshot.size < snapshot.issued else None,
        "issued": snapshot.issued,
    }
    if isinstance(rows, Csr):
        state["data"] = {name: getattr(rows, name) for name in (*_SPARSE_ARRAYS, "width")}
        state["checksum"] = _checksum(rows)
    return state


def from_state(state: dict[str, Any]) -> tuple[Snapshot, Names]:
    backend = current_backend()
    try:
        version = whole_number(state["format"], "the format")
        if version <= _PICKLE_FORMAT:
            data = state["data"]
            rows = _checked_rows(Csr(**data) if isinstance(data, dict) else data)
            if isinstance(rows, Csr) and "checksum" in state:
                _require(state["checksum"] == _checksum(rows), "checksum")
            numbers = state["numbers"] if version > 1 else None
            issued = state["issued"] if version > 1 else len(rows)
            setup = _checked_setup(state, backend)
            return _restored(setup, rows, state["names"], numbers, issued, mapped=False)
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(
            f"this pickled Index is damaged ({error!s:.200}); restore it, or build the index again"
        ) from error
    raise ValueError(f"this Index was pickled in format {version} by a newer fastnn; upgrade")


def save(snapshot: Snapshot, names: Names, path: str | os.PathLike[str]) -> None:
    width = snapshot.empty.shape[1]
    parameters = _parameters(snapshot.setup) | {
        "names": None if names is None else list(map(_as_json, names)),
        "width": int(width),
        "issued": snapshot.issued,
    }
    if isinstance(snapshot.empty, Csr):
        rows = _all_rows(snapshot)
        arrays = {name: _in_one_part(getattr(rows, name)) for name in _SPARSE_ARRAYS}
    else:
        tops: list[Any] = [snapshot.empty, *(each.index.rows[:0] for each in snapshot.segments)]
        parts: Any = (
            block[part]
            for block in snapshot.blocks()
            for part in slices(len(block), _WRITTEN_AT_ONCE // width)
        )
        dtype = common_type(top.dtype for top in tops)
        arrays = {"rows": ArrayInParts(dtype, (snapshot.size, width), parts)}
    if snapshot.size < snapshot.issued:
        arrays["numbers"] = _in_one_part(snapshot.numbers())
    index_file.write(path, parameters, arrays)


def load(path: str | os.PathLike[str], mapped: bool) -> tuple[Snapshot, Names]:
    backend = current_backend()
    parameters, arrays = index_file.read(path, mapped)
    if "kind" in parameters:  # only a self-tuning model's file has this key
        raise ValueError(
            f"{os.fspath(path)!r} is a saved model, not a saved Index; open it with "
            "KNeighborsClassifierCV.load or KNeighborsRegressorCV.load"
        )
    try:
        if "rows" in arrays:
            rows = _checked_rows(arrays["rows"])
        else:
            starts, columns, values = (arrays[name] for name in _SPARSE_ARRAYS)
            rows = _checked_rows(Csr(starts, columns, values, parameters["width"]))
        setup = _checked_setup(parameters, backend)
        names = _from_json(parameters["names"])
        return _restored(setup, rows, names, arrays.get("numbers"), parameters["issued"], mapped)
    except (ValueError, TypeError, KeyError) as error:
        raise index_file.damaged(path, error) from error


def _parameters(setup: Setup) -> dict[str, Any]:
    metric = setup.metric
    return {
        "metric": metric.name,
        "p": metric.p,
        "algorithm": setup.algorithm,
        "threads": setup.threads,
    }


def _checked_setup(stored: dict[str, Any], backend: Backend) -> Setup:
    algorithm = one_of(stored["algorithm"], "algorithm", ALGORITHMS)
    metric = as_metric(stored["metric"], stored["p"])
    return Setup(metric, backend, algorithm, as_threads(stored["threads"]))


def _all_rows(snapshot: Snapshot) -> Array | Csr:
    blocks = [block[:] if isinstance(block, LazyRows) else block for block in snapshot.blocks()]
    return blocks[0] if len(blocks) == 1 else stacked([snapshot.empty, *blocks])


def _checked_rows(rows: Any) -> Matrix:
    if isinstance(rows, Csr):
        check_csr(rows, "its sparse matrix")
    else:
        _require(isinstance(rows, np.ndarray) and rows.ndim == 2, "rows")
    _require(rows.shape[1] > 0, "rows")
    return as_queries(rows, "data", rows.shape[1])  # unlike training rows, there may be none


def _restored(
    setup: Setup, rows: Matrix, names: Any, numbers: Any, issued: Any, mapped: bool
) -> tuple[Snapshot, Names]:
    _require(type(issued) is int and 0 <= issued < 2**62, "count of row numbers")
    if numbers is None:
        _require(issued == len(rows), "count of row numbers")
    else:
        _require(isinstance(numbers, np.ndarray) and numbers.dtype == np.int64, "row numbers")
        _require(numbers.shape == (len(rows),), "row numbers")
        bounded = np.concatenate([[-1], numbers, [issued]])
        _require((bounded[:-1] < bounded[1:]).all(), "row numbers")
    _require(names is None or (type(names) is tuple and len(names) == rows.shape[1]), "names")
    snapshot = Snapshot.of(
        setup, rows, numbers=numbers, issued=issued, borrowed=mapped, in_place=mapped
    )
    return snapshot, names


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"bad {name}")


def _checksum(rows: Csr) -> int:
    """Detects corruption that would still leave a valid matrix."""
    checksum = zlib.crc32(str(rows.width).encode())
    for name in _SPARSE_ARRAYS:
        checksum = zlib.crc32(np.ascontiguousarray(getattr(rows, name)).data, checksum)
    return checksum


def _in_one_part(array: Array) -> ArrayInParts:
    return ArrayInParts(array.dtype, array.shape, [array])


def _as_json(name: Hashable) -> Any:
    if isinstance(name, tuple):  # of a MultiIndex
        return list(map(_as_json, name))
    plain = name.item() if isinstance(name, np.generic) and name.dtype.kind in "biufU" else name
    if plain is None or isinstance(plain, str | int | float):
        return plain
    raise ValueError(
        f"column names such as {name!r:.60} cannot be saved without pickle; "
        "build the index with names that are text or numbers"
    )


def _from_json(name: Any) -> Any:
    _require(not isinstance(name, dict), "names")
    return tuple(map(_from_json, name)) if isinstance(name, list) else name
