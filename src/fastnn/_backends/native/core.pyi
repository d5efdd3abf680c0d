from collections.abc import Callable
from typing import Any, Generic

from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.collector import Result
from fastnn._contract.metric import Metric
from fastnn._contract.request import Request
from fastnn._contract.rows import Rows

HAS_OPENMP: bool
WRONG_GUESS: int
EXTRAPOLATE: int
KTH_SO_FAR: int
KEEP_THRESHOLD: int

class SparseView:
    def __init__(
        self, starts: Ints, columns: Ints, terms: Ints, values: Floats, width: int
    ) -> None: ...

class Job(Generic[Result]):
    count: int
    k: int
    threads: int
    request: Request[Result]
    def __init__(self, request: Request[Result], metric: Metric) -> None: ...
    def set_sparse_queries(self, queries: SparseView) -> None: ...
    def outcomes_of(self, chosen: Ints) -> Ints: ...
    def unanswered(self, chosen: Ints) -> Ints: ...
    def tighten(self, chosen: Ints) -> None: ...
    def result(self) -> Result: ...

class Built:
    def search(
        self,
        job: Job[Result],
        pending: Ints | None,
        threads: int,
        block: int,
        budget: int = 0,
        guessing: int = ...,
        splits: int = 1,
    ) -> int: ...
    def search_symmetric(
        self, job: Job[Result], threads: int, block: int, budget: int, guessing: int
    ) -> int: ...
    def locate(self, job: Job[Result], pending: Ints | None, threads: int, block: int) -> None: ...

class Kernel:
    name: str
    max_features: int
    tile_queries: int
    matrix_queries: int
    min_matrix_features: int
    features_per_word: int
    half_levels: int
    features_per_cycle: float
    matrix_features_per_cycle: float
    is_symmetric: bool
    def build(
        self,
        rows: Rows,
        threads: int,
        in_order: bool = False,
        cells: int = 1,
        axes: Array | None = None,
    ) -> Built: ...
    def build_sparse(
        self, rows: SparseView, key: str, terms: int, overlapping_only: bool
    ) -> Built: ...

class Kernels:
    name: str
    engines: dict[str, Kernel]
    def __init__(self, rank: int) -> None: ...
    def enable(self) -> bool: ...
    def max_threads(self) -> int: ...
    def check_values(
        self, array: Array, threads: int, allow_nan: bool = False
    ) -> tuple[bool, bool]: ...
    def norms(self, array: Array, threads: int) -> Floats: ...
    def column_sums(self, array: Array, mean: Floats, block: int, threads: int) -> Floats: ...
    def standardised(
        self, array: Array, mean: Floats, deviation: Floats, threads: int
    ) -> Floats: ...
    def copies(self, rows: Rows, threads: int) -> tuple[Ints, Ints]: ...

def in_default_float_mode(function: Callable[..., Result], *arguments: Any) -> Result: ...
def note_main_thread(native_id: int | None) -> None: ...
def count_supported() -> int: ...
def parallel_seconds() -> float: ...
def thread_limit() -> int: ...
def set_thread_limit(limit: int) -> None: ...
def release_workers() -> None: ...
