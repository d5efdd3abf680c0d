"""The file that holds an `Index` or a model: parameters as JSON, raw arrays, then a checksum.

docs/formats.md gives the layout. Unlike an .npz file, it keeps arrays aligned, so that they can
be searched where they are mapped, and its checksum covers every byte.
"""

import json
import math
import mmap
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fastnn._base.atomic import replacing
from fastnn._base.types import Array

_MAGIC = b"\x89fastnn\n"
_FORMAT = 1
_OPENING = struct.Struct("<8sII")  # the magic, the format and the length of the JSON
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 64
_READ_BYTES = 2**20
_TYPES = ("<f8", "<f4", "<f2", "|u1", "|i1", "<i8")


class ArrayInParts(NamedTuple):
    """An array that is written a few rows at a time, since it may not fit in memory."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    parts: Iterable[Array]


def write(
    path: str | os.PathLike[str], parameters: dict[str, Any], arrays: Mapping[str, ArrayInParts]
) -> None:
    with replacing(path) as file:
        checksum = 0
        for piece in _pieces(parameters, arrays):
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
        file.write(_CHECKSUM.pack(checksum))


def read(
    path: str | os.PathLike[str], mapped: bool, kind: str = "Index"
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The parameters and the arrays. What they say is for the caller to check."""
    with open(os.fspath(path), "rb") as file:
        size = os.fstat(file.fileno()).st_size - _CHECKSUM.size
        opening = file.read(_OPENING.size)
        if size < _OPENING.size or not opening.startswith(_MAGIC):
            raise damaged(path, "it does not begin as one", kind)
        file.seek(size)
        stored = file.read()  # before mapping, which moves the file's position on Windows
        file.seek(0)
        if mapped:
            checksum = _checksum(file, size)  # not through the map, whose pages would stay
            content = np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ), "u1")
        else:
            content = np.fromfile(file, np.uint8, size)
            checksum = zlib.crc32(content.data)
        if stored != _CHECKSUM.pack(checksum):
            raise damaged(path, "its checksum is wrong", kind)
    _, version, length = _OPENING.unpack(opening)
    if version > _FORMAT:
        raise ValueError(
            f"{os.fspath(path)!r} is in format {version}, from a newer fastnn; this one reads up "
            f"to format {_FORMAT}, so upgrade it"
        )
    try:
        return _parsed(content, _OPENING.size + length)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise damaged(path, error, kind) from error


def damaged(path: str | os.PathLike[str], cause: object, kind: str = "Index") -> ValueError:
    return ValueError(
        f"{os.fspath(path)!r} is damaged or is not a saved {kind} ({cause!s:.200}); "
        f"restore it, or build the {kind.lower()} again"
    )


def _pieces(
    parameters: dict[str, Any], arrays: Mapping[str, ArrayInParts]
) -> Iterator[bytes | memoryview]:
    types = {name: array.dtype.newbyteorder("<").str for name, array in arrays.items()}
    listed = [[name, types[name], array.shape] for name, array in arrays.items()]
    text = json.dumps({"parameters": parameters, "arrays": listed}).encode()
    yield _OPENING.pack(_MAGIC, _FORMAT, len(text)) + text
    end = _OPENING.size + len(text)
    for name, array in arrays.items():
        yield bytes(-end % _ALIGNMENT)
        for part in array.parts:
            yield np.ascontiguousarray(part, types[name]).reshape(-1).view(np.uint8).data
        end += -end % _ALIGNMENT + math.prod(array.shape) * array.dtype.itemsize


def _parsed(content: Array, end: int) -> tuple[dict[str, Any], dict[str, Array]]:
    header = json.loads(content[_OPENING.size : end].tobytes())
    arrays = {}
    for name, dtype, shape in header["arrays"]:
        if dtype not in _TYPES or not all(type(side) is int and side >= 0 for side in shape):
            raise ValueError(f"bad array {name!r}")
        start = end + -end % _ALIGNMENT
        end = start + math.prod(shape) * np.dtype(dtype).itemsize
        arrays[name] = content[start:end].view(dtype).reshape(shape)
    if end != len(content):
        raise ValueError("bad length")
    return dict(header["parameters"]), arrays


def _checksum(file: BinaryIO, size: int) -> int:
    checksum = 0
    for start in range(0, size, _READ_BYTES):
        checksum = zlib.crc32(file.read(min(_READ_BYTES, size - start)), checksum)
    return checksum
