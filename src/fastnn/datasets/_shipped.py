"""The public data sets that come with the package. CREDITS.md gives their sources and licence."""

from importlib.resources import files

import numpy as np

from fastnn._base.types import Floats


def load_wdbc() -> Floats:
    """Load the Wisconsin Diagnostic Breast Cancer data.

    Returns
    -------
    ndarray of shape (569, 31)
        30 measurements of cell nuclei, then the diagnosis: 1 is malignant and 0 is benign.
        (scikit-learn's copy has the opposite coding.)

    Notes
    -----
    By William Wolberg, Nick Street and Olvi Mangasarian; CC BY 4.0;
    https://doi.org/10.24432/C5DW2B.

    Examples
    --------
    >>> data = fastnn.datasets.load_wdbc()
    >>> data.shape, int(data[:, -1].sum())
    ((569, 31), 212)
    """
    return _read("wdbc.npz", "table")


def load_landsat() -> tuple[Floats, Floats]:
    """Load the Statlog Landsat Satellite data, in its official split.

    A row is a 3 x 3 patch of pixels in 4 bands, in the order of `fastnn.patch_features`, then the
    land cover at its centre: 1 red soil, 2 cotton crop, 3 grey soil, 4 damp grey soil, 5 soil
    with vegetation stubble, 7 very damp grey soil.

    Returns
    -------
    training : ndarray of shape (4435, 37)
    test : ndarray of shape (2000, 37)

    Notes
    -----
    Provided by Ashwin Srinivasan and labelled on site by Karen Hall; CC BY 4.0;
    https://doi.org/10.24432/C55887.

    Examples
    --------
    >>> training, test = fastnn.datasets.load_landsat()
    >>> training.shape, test.shape
    ((4435, 37), (2000, 37))
    """
    return _read("landsat.npz", "training"), _read("landsat.npz", "test")


def load_abalone() -> Floats:
    """Load the Abalone data, for regression.

    Returns
    -------
    ndarray of shape (4177, 11)
        Sex as three columns of 0 or 1 (female, infant, male); length, diameter and height; whole,
        shucked, viscera and shell weight; then the number of rings, which gives the age.

    Notes
    -----
    By Warwick Nash, Tracy Sellers, Simon Talbot, Andrew Cawthorn and Wes Ford; CC BY 4.0;
    https://doi.org/10.24432/C55C7W.

    Examples
    --------
    >>> fastnn.datasets.load_abalone().shape
    (4177, 11)
    """
    return _read("abalone.npz", "table")


def _read(file: str, table: str) -> Floats:
    with (files(__package__) / file).open("rb") as stream, np.load(stream) as archive:
        return np.asarray(archive[table], dtype=np.float64)
