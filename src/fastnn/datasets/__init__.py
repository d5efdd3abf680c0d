"""Small data sets to try fastnn on. Each is a float64 matrix with the label in its last column."""

from fastnn._base.pickling import publish as _publish
from fastnn.datasets._gaussians import make_gaussians
from fastnn.datasets._shipped import load_abalone, load_landsat, load_wdbc

__all__ = ["load_abalone", "load_landsat", "load_wdbc", "make_gaussians"]
_publish(__name__, *map(globals().get, __all__))
