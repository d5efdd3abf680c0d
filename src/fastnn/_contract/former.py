"""What version 0.1.0 pickled in a shape that has since changed. Only unpickling comes here."""

from typing import Any

from fastnn._contract.metric import as_metric


class Metric:
    """It was a named tuple, and lazy Dask results hold one. Pickle passes its fields to this."""

    def __new__(cls, name: str, power: float) -> Any:
        return as_metric(name, power)
