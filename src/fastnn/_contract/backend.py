"""What a backend does. The search layer knows no more of one than this."""

from typing import NamedTuple, Protocol

from fastnn._base.types import Array, Floats
from fastnn._contract.collector import Result
from fastnn._contract.csr import Csr
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows

# Below LARGEST, a sum of 4.49e7 squared differences is finite. Two values that are zero or above
# TINY differ by zero or by over 1e-151, so their squared difference is a normal number.
LARGEST = 1e150
TINY = 1e-135


class ValueCheck(NamedTuple):
    """What one pass over a matrix found."""

    unusable: bool
    """A value is infinite, beyond LARGEST, or a NaN that is not allowed."""
    tiny: bool
    """A value is not zero but below TINY."""


class Searcher(Protocol):
    """Training rows, ready to be searched from any number of threads."""

    def search(self, request: Request[Result]) -> Result:
        """The result's arrays are new, so the caller may change them."""


class Backend(Protocol):
    name: str

    def enable(self) -> bool:
        """Get any permission that it needs from the operating system. False if that is refused."""

    def max_threads(self) -> int:
        """The limit that OMP_NUM_THREADS or threadpoolctl has set."""

    def check_values(self, matrix: Array, threads: int, allow_nan: bool = False) -> ValueCheck: ...

    def norms(self, matrix: Array, threads: int) -> Floats:
        """The root of each row's float64 sum of squares, added from first feature to last."""

    def dense(self, rows: Rows, metric: Metric, algorithm: str, reused: bool) -> Searcher:
        """A searcher; `reused` says that more requests will follow the first."""

    def sparse(self, rows: Csr, metric: Metric, overlapping_only: bool) -> Searcher:
        """A searcher; `overlapping_only` omits rows that share no column with the query.

        That needs positive values whose products do not underflow in float32.
        """
