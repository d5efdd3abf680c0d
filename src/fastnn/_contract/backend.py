"""What a backend does. The search layer knows no more of one than this."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import Csr
from fastnn._contract.request import Searcher
from fastnn._contract.rows import Rows

if TYPE_CHECKING:
    from fastnn._contract.metric import Metric

# Below LARGEST, a sum of 4.49e7 squared differences is finite. Two values that are zero or above
# TINY differ by zero or by over 1e-151, so their squared difference is a normal number.
LARGEST = 1e150
TINY = 1e-135


class Backend(Protocol):
    name: str

    def enable(self) -> bool:
        """Get any permission that it needs from the operating system. False if that is refused."""

    def max_threads(self) -> int:
        """The limit that OMP_NUM_THREADS or threadpoolctl has set."""

    def check_values(
        self, array: Array, threads: int, allow_nan: bool = False
    ) -> tuple[bool, bool]:
        """Whether any value is unusable, and whether any is tiny: not zero, but below TINY.

        Unusable values are infinite, beyond LARGEST, or a NaN that is not allowed.
        """

    def norms(self, array: Array, threads: int) -> Floats:
        """The root of each row's float64 sum of squares, added from first feature to last."""

    def column_sums(self, array: Array, mean: Floats, block: int, threads: int) -> Floats:
        """Four sums for each column of each `block` rows, in an array of shape (blocks, 4, width).

        The first three are of the deviations from `mean`, of their absolute values and of their
        squares, added row after row, with 0 for NaN. The last is 1 if the column has a value other
        than 0 and 1.
        """

    def standardised(self, array: Array, mean: Floats, deviation: Floats, threads: int) -> Floats:
        """(array - mean) / deviation, in float64."""

    def copies(self, rows: Rows, threads: int) -> tuple[Ints, Ints]:
        """For each row, the first with the same stored bytes, and how many earlier rows have them.

        Some equal rows may be taken as different, but never the reverse.
        """

    def searcher(self, rows: Rows | Csr, setup: "Setup") -> Searcher:
        """A searcher by the metric's key, whose queries must be sparse if the rows are."""


@dataclass(slots=True)
class Setup:
    """How some rows are to be searched."""

    metric: "Metric"
    backend: Backend
    algorithm: str = "auto"
    threads: int | None = None
    """What the user asked for. A request has the number to use."""
    reused: bool = False
    """More requests will follow the first, so a costly build may pay off."""
    overlapping_only: bool = False
    """Leave out sparse rows that share no column with the query. That needs positive values whose
    products do not underflow in float32."""
