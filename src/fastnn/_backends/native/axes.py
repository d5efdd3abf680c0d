"""PCA axes for a head: the directions in which a sample of the rows varies most.

Nothing here needs to be accurate. csrc/screen/head.hpp is right for any axes.
"""

import numpy as np

from fastnn._base.types import Array

_LONGEST_AXIS = 32767


def principal_axes(sample: Array, count: int) -> Array:
    """Approximate principal axes of a centred float32 sample, as orthonormal rows, in order."""
    # The sample's own rows already lean towards those axes, and one step of power iteration does
    # most of the rest. A few more rows than axes make the last axes better.
    spanning = _orthonormal((sample[: count + count // 4] @ sample.T) @ sample)
    coordinates = sample @ spanning.T
    _, rotation = np.linalg.eigh(coordinates.T @ coordinates)
    axes: Array = rotation.T[::-1][:count] @ spanning
    return axes


def whole_axes(axes: Array) -> Array:
    """The same subspace in int16, rotated so that all coordinates have a similar spread.

    One grid serves all of a head's coordinates, and would be coarse if it had to span the first.
    """
    count = len(axes)
    places = np.arange(count, dtype=np.int64) + 0.5
    mixed = np.cos(np.pi / count * np.outer(places, places)) @ axes  # a cosine transform
    longest = np.linalg.norm(mixed, axis=1).max()
    # Rounding adds at most half a step to each feature.
    room = _LONGEST_AXIS - np.sqrt(axes.shape[1])
    rounded: Array = np.rint(mixed * (room / max(longest, 1e-30)))
    return rounded.astype(np.int16)


def _orthonormal(rows: Array) -> Array:
    """A basis of what the rows span; its rows are zero where they span too little."""
    wide = rows.astype(np.float64)
    values, vectors = np.linalg.eigh(wide @ wide.T)
    is_real = values > 1e-13 * values[-1]
    weights = np.where(is_real, 1 / np.sqrt(np.where(is_real, values, 1)), 0)
    basis: Array = ((vectors * weights).T @ wide).astype(np.float32)
    return basis
