from fastnn._base.types import Array, Floats, Ints
from fastnn._contract.csr import Csr

HAS_OPENMP: bool
MISJUDGED: int
HOPEFUL: int
CAREFUL: int
RELUCTANT: int

class Matrix:
    def __init__(self, array: Array) -> None: ...

class SparseMatrix:
    def __init__(self, starts: Ints, columns: Ints, terms: Ints, values: Floats) -> None: ...

class Engine:
    def search(
        self,
        queries: Matrix | SparseMatrix,
        keys: Floats,
        found: Ints,
        outcomes: Ints | None,
        pending: Ints | None,
        bounds: Floats | None,
        skip: Ints | None,
        power: float,
        threads: int,
        block: int,
        splits: int = 1,
        budget: int = 0,
        guessing: int = ...,
    ) -> None: ...
    def search_plain(
        self,
        queries: Array | Csr,
        k: int,
        power: float,
        budget: int = 0,
        threads: int = 1,
        block: int = 0,
    ) -> tuple[Floats, Ints] | None: ...
    def locate(self, queries: Matrix, pending: Ints, places: Ints, threads: int) -> None: ...

class Kernels:
    name: str
    exact_queries: int
    screens: dict[int, tuple[int, int, float]]
    leaf_screen: int
    def survey(
        self, array: Array, largest: float, tiny: float, threads: int
    ) -> tuple[bool, bool]: ...
    def exact(self, rows: Matrix) -> Engine: ...
    def screen(
        self, kind: int, rows: Matrix, subset: Array | None, threads: int, in_order: bool = False
    ) -> Engine: ...
    def tree(self, rows: Matrix, threads: int) -> Engine: ...
    def screened_tree(self, rows: Matrix, threads: int, largest_leaf: int) -> Engine: ...
    def inverted(self, rows: SparseMatrix, terms: int, overlapping_only: bool) -> Engine: ...

def supported() -> list[Kernels]: ...
def max_threads() -> int: ...
def thread_limit() -> int: ...
def set_thread_limit(limit: int) -> None: ...
def release_workers() -> None: ...
