"""An image as a table: one row a pixel, holding its neighbourhood."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastnn._base.arguments import whole_number
from fastnn._base.resources import memory_limit
from fastnn._base.types import Array
from fastnn._inputs.features import as_array


def patch_features(image: Any, size: int = 3) -> Array:
    """Describe each pixel by the square patch around it, in every band.

    A row lists the patch's pixels from left to right and top to bottom, each with all its bands:
    the order of `datasets.load_landsat`. Where a patch crosses the border, the nearest pixel of
    the image is repeated.

    Parameters
    ----------
    image : array-like of shape (height, width, bands)
        A (height, width) image has one band.
    size : int, default 3
        The side of the patch, an odd number.

    Returns
    -------
    ndarray of shape (height * width, size * size * bands)
        In the image's dtype. ``labels.reshape(height, width)`` turns their labels into a map.

    Examples
    --------
    >>> fastnn.patch_features([[1, 2], [3, 4]])
    array([[1, 1, 2, 1, 1, 2, 3, 3, 4],
           [1, 2, 2, 1, 2, 2, 3, 4, 4],
           [1, 1, 2, 3, 3, 4, 3, 3, 4],
           [1, 2, 2, 3, 4, 4, 3, 4, 4]])
    """
    size = whole_number(size, "size")
    if size % 2 == 0:
        raise ValueError(f"size must be odd, so that a patch has a centre pixel, not {size}")
    pixels = as_array(image, "image")
    if pixels.ndim not in (2, 3) or pixels.size == 0:
        raise ValueError(
            f"image must have shape (height, width, bands), none of them 0, not {pixels.shape}"
        )
    if pixels.dtype.kind not in "biuf":
        raise ValueError(f"image has dtype {pixels.dtype}; convert it to real numbers")
    if (needed := pixels.nbytes * size * size) > memory_limit():
        raise MemoryError(
            f"the patches need {needed / 2**30:.1f} GiB but this process can have "
            f"{memory_limit() / 2**30:.1f} GiB; use a smaller size, or a part of the image"
        )
    margin = (size // 2, size // 2)
    padded = np.pad(np.atleast_3d(pixels), (margin, margin, (0, 0)), mode="edge")
    windows = sliding_window_view(padded, (size, size, padded.shape[2]))
    return windows.copy().reshape(windows.shape[0] * windows.shape[1], -1)
