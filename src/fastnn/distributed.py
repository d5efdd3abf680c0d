"""`search`, `nn_classify` and `nn_regress` on Dask arrays, with lazy results.

Each equals its single-machine namesake bit for bit, however the arrays are chunked.
"""

from fastnn._base.extras import needs_extra as _needs_extra
from fastnn._base.pickling import publish as _publish

with _needs_extra("dask", "fastnn.distributed"):
    from fastnn._distributed.calls import nn_classify, nn_regress, search

__all__ = ["nn_classify", "nn_regress", "search"]
_publish(__name__, *map(globals().get, __all__))
