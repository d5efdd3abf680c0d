"""Cross-validation, single queries, threads, growth and memory."""

import resource
import sys

import numpy as np

import fastnn
from bench.timing import THREADS, Comparison, best_time, in_own_process, markdown, table
from bench.workloads import gauss


def _labelled(name):
    if name == "WDBC":
        return fastnn.datasets.load_wdbc()
    return fastnn.datasets.make_gaussians(20_000, 30, random_state=0)


def _validate(name):
    data = _labelled(name)
    return best_time(
        lambda: fastnn.n_validator(data, 5, fastnn.nn_classify, random_state=0, threads=THREADS)
    )


def _cross_val_score(name):
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.neighbors import KNeighborsClassifier

    data, folds = _labelled(name), KFold(5, shuffle=True, random_state=0)
    X, y = np.ascontiguousarray(data[:, :-1]), data[:, -1]
    return best_time(lambda: cross_val_score(KNeighborsClassifier(1), X, y, cv=folds))


def _each(search, queries):
    return best_time(lambda: [search(query) for query in queries]) / len(queries)


def _one_of_wdbc(library):
    from scipy.spatial import cKDTree

    rows = fastnn.datasets.load_wdbc()[:, :-1]
    if library == "fastnn":
        return _each(fastnn.Index(rows[:469]).search, rows[469:])
    return _each(cKDTree(rows[:469]).query, rows[469:])


def _one_of_a_million(library):
    rows, queries, k = gauss(1_000_000, 128, 20, 10)
    if library == "fastnn":
        index, points = fastnn.Index(rows, threads=THREADS), queries
    else:
        import faiss

        index, points = faiss.IndexFlatL2(128), queries.astype(np.float32)[:, None]
        index.add(rows.astype(np.float32))
    return _each(lambda query: index.search(query, k), points)


def _search(rows=100_000, backend=None, threads=THREADS):
    workload = gauss(rows, 30, 10_000, 1)
    with fastnn.use_backend(backend or fastnn.available_backends()[0]):
        return best_time(lambda: fastnn.search(*workload, threads=threads))


def _sklearn_search():
    from sklearn.neighbors import NearestNeighbors

    rows, queries, k = gauss(100_000, 30, 10_000, 1)
    return best_time(lambda: NearestNeighbors(algorithm="brute").fit(rows).kneighbors(queries, k))


def measure():
    own = in_own_process
    two_threads = own(_search)
    return [
        *(
            Comparison(
                f"`n_validator`, 5 folds, {name}",
                "`cross_val_score`",
                own(_cross_val_score, name),
                own(_validate, name),
            )
            for name in ("WDBC", "20,000 x 30")
        ),
        Comparison(
            "One query, built WDBC index",
            "cKDTree",
            own(_one_of_wdbc, "cKDTree"),
            own(_one_of_wdbc, "fastnn"),
        ),
        Comparison(
            "One query, built 1M x 128 index",
            "faiss `IndexFlatL2`",
            own(_one_of_a_million, "faiss"),
            own(_one_of_a_million, "fastnn"),
        ),
        Comparison(
            "gauss30-k1, two threads",
            "one thread",
            own(_search, 100_000, None, 1),
            two_threads,
        ),
        Comparison(
            "gauss30-k1 with 1M rows",
            "100,000 rows, times ten",
            10 * two_threads,
            own(_search, 1_000_000),
        ),
        Comparison(
            "gauss30-k1, NumPy backend",
            "scikit-learn",
            own(_sklearn_search),
            own(_search, 100_000, "numpy"),
        ),
    ]


def _peak_mib():
    # Linux's getrusage carries the peak of the parent process across exec.
    if sys.platform == "linux":
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _memory(rows, width, queries, backend, algorithm):
    """In MiB: the process's peak, the search's share of it beyond its output, and the rows."""
    rng = np.random.default_rng(0)
    data, points = rng.standard_normal((rows, width)), rng.standard_normal((queries, width))
    before = _peak_mib()
    with fastnn.use_backend(backend):
        fastnn.search(data, points, algorithm=algorithm, threads=THREADS)
    return _peak_mib(), _peak_mib() - before - 16 * queries / 2**20, data.nbytes / 2**20


def memory_table():
    compiled, rows = fastnn.available_backends()[0], []
    for case in [
        (100_000, 30, 40_000, compiled, "auto"),
        (100_000, 30, 40_000, "numpy", "auto"),
        (1_000_000, 30, 10_000, compiled, "auto"),
        (1_000_000, 30, 100, compiled, "kd_tree"),
        (1_000_000, 3, 250_000, compiled, "kd_tree"),
    ]:
        peak, working, size = in_own_process(_memory, *case)
        shape = "{:,} x {}, {:,} queries".format(*case)
        rows.append([shape, *case[3:], f"{size:.0f}", f"{working:.0f}", f"{peak:.0f}"])
    header = ["Search", "Backend", "Algorithm", "Rows, MiB", "Working, MiB", "Process peak, MiB"]
    return markdown(header, rows)


def tables():
    yield "calls", table(measure())
    yield "memory", memory_table()
