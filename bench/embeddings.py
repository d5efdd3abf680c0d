"""An `Index` of sentence embeddings, beside other exact searches. Each has a process of its own."""

import importlib
import importlib.util
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import fastnn
from bench import workloads
from bench.timing import THREADS, added_mib, best_time, duration, in_own_process, markdown

COSINE = "Cosine, 5,000 queries, build included"
PRODUCT = "Inner product, the same"
SCALED = "Inner product, rows scaled by log-normal norms"
ONE = "One query, on a built index"
MAPPED = "One query, after `load(mmap=True)`, warm"
FILTERED = {
    1: "1,000 queries, on a built index",
    0.5: "The same, with a filter that passes 50%",
    0.01: "The same, with a filter that passes 1%",
}
SEARCHES = "1,000 searches of one query"
ROUNDS = "The same, adding a row before each"
JOBS = [COSINE, PRODUCT, SCALED, ONE, MAPPED, *FILTERED.values(), SEARCHES, ROUNDS]
MEMORY = "Memory that the cosine search adds"


def unit(rows):
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


class Fastnn:
    module = "fastnn"
    share = 1

    def __init__(self, rows, metric):
        self.index = fastnn.Index(rows, metric=metric, threads=THREADS, copy=False)
        self.search, self.add = self.index.search, self.index.add

    def filtered(self, queries, k, mask):
        return self.search(queries, k, where=mask)


class Peer:
    """Cosine is the inner product of unit rows, and a filter is a search of a copy of its rows."""

    share = 1
    """Of the queries of a batch, the share that is timed."""
    add = None

    def __init__(self, rows, metric):
        self.rows = unit(rows) if metric == "cosine" else rows
        self.build()

    def build(self):
        pass

    def filtered(self, queries, k, mask):
        return type(self)(self.rows[mask], "inner_product").search(queries, k)


class Faiss(Peer):
    module = "faiss"

    def build(self):
        import faiss

        index = faiss.IndexFlatIP(self.rows.shape[1])
        index.add(self.rows)
        self.search, self.add = index.search, index.add


class Numpy(Peer):
    module = "numpy"

    def search(self, queries, k):
        lists = []
        for start in range(0, len(queries), 256):
            products = queries[start : start + 256] @ self.rows.T
            best = np.argpartition(products, -k, axis=1)[:, -k:]
            order = np.argsort(-np.take_along_axis(products, best, axis=1), axis=1)
            lists.append(np.take_along_axis(best, order, axis=1))
        return np.concatenate(lists)


class Intelex(Peer):
    """It has no inner product. One more feature makes the norms equal, and then Euclid agrees."""

    module = "sklearnex.neighbors"

    def build(self):
        from sklearnex.neighbors import NearestNeighbors

        rows, squares = self.rows, np.einsum("ij,ij->i", self.rows, self.rows)
        if np.ptp(squares) > 1e-4 * squares.max():
            rows = np.column_stack([rows, np.sqrt(squares.max() - squares)])
        self.model = NearestNeighbors(algorithm="brute").fit(rows)

    def search(self, queries, k):
        if self.model.n_features_in_ > queries.shape[1]:
            queries = np.pad(queries, [(0, 0), (0, 1)])
        return self.model.kneighbors(queries, k)


class Usearch(Peer):
    module = "usearch.index"
    share = 0.05  # it holds a queries x rows matrix, and has no build to share among the queries

    def search(self, queries, k):
        from usearch.index import MetricKind, search

        return search(self.rows, queries, k, MetricKind.IP, exact=True, threads=THREADS)


LIBRARIES = {
    "fastnn": Fastnn,
    "faiss flat": Faiss,
    "NumPy": Numpy,
    "intelex": Intelex,
    "usearch exact": Usearch,
}


def one_query(search, queries, k):
    """The mean time of a search, once the index has settled."""
    singles = queries[:20, None]
    return best_time(lambda: [search(query, k) for query in singles], 0.5) / len(singles)


def measure(name):
    """Seconds by job, and MiB."""
    library = LIBRARIES[name]
    importlib.import_module(library.module)
    rows, queries, k = workloads.load("glosses")
    rows, queries = np.array(rows), np.array(queries)
    rng = np.random.default_rng(0)

    def batch_time(search, batch, budget=1.0):
        timed = batch[: max(2, int(library.share * len(batch)))]
        return best_time(lambda: search(timed), budget) * len(batch) / len(timed)

    def built_and_searched(rows, metric):
        return batch_time(lambda batch: library(rows, metric).search(batch, k), queries)

    mib, seconds = added_mib(lambda: built_and_searched(rows, "cosine"))
    found = {MEMORY: mib, COSINE: seconds, PRODUCT: built_and_searched(rows, "inner_product")}
    norms = rng.lognormal(size=(len(rows), 1)).astype(np.float32)
    found[SCALED] = built_and_searched(rows * norms, "inner_product")

    built = library(rows, "cosine")
    found[ONE] = one_query(built.search, queries, k)
    for share, job in FILTERED.items():
        mask = rng.permutation(len(rows)) < max(k, share * len(rows))
        search = built.search if share == 1 else partial(built.filtered, mask=mask)
        found[job] = batch_time(partial(search, k=k), queries[:1000], 0.5)
    if library is Fastnn:
        with tempfile.TemporaryDirectory() as folder:
            built.index.save(path := Path(folder) / "glosses.fastnn")
            found[MAPPED] = one_query(fastnn.Index.load(path, mmap=True).search, queries, k)
    if built.add:
        singles = queries[:1000, None]
        start = time.perf_counter()
        for query in singles:
            built.search(query, k)
        found[SEARCHES] = time.perf_counter() - start
        start = time.perf_counter()
        for row, query in zip(queries[::-1, None], singles, strict=False):
            built.add(row)
            built.search(query, k)
        found[ROUNDS] = time.perf_counter() - start
    return found


def tables():
    results = {
        name: in_own_process(measure, name)
        for name, library in LIBRARIES.items()
        if importlib.util.find_spec(library.module.partition(".")[0])
    }
    ours, *peers = results.values()

    def cell(name, job):
        if job not in results[name]:
            return ""
        is_scaled = LIBRARIES[name].share < 1 and job != ONE
        return "~" * is_scaled + duration(results[name][job])

    def ratio(job):
        times = [peer[job] for peer in peers if job in peer]
        return f"{min(times) / ours[job]:.1f}" if times else ""

    rows = [[job, *(cell(name, job) for name in results), ratio(job)] for job in JOBS]
    memory = (
        f"{found[MEMORY]:.0f} MiB" if LIBRARIES[name].share == 1 else ""
        for name, found in results.items()
    )
    rows.append([MEMORY, *memory, ""])
    yield "embeddings", markdown(["Job", *results, "Fastest peer / fastnn"], rows)
