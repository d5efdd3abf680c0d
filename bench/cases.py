"""The calls that `--against` times, by name. They use only what every release has.

A name is a group, a call, or a workload (W, or graph-W) with options after colons, each a metric, a
backend, an algorithm or a number of threads: `glosses:cosine`, `graph-letter:avx2:brute:1`.
"""

from functools import partial

import numpy as np

import fastnn
from bench import workloads
from bench.timing import THREADS, sized

METRICS = ("euclidean", "cosine", "manhattan", "chebyshev")
ALGORITHMS = ("auto", "brute", "kd_tree")


def _each(call, inputs):
    return (lambda: [call(each) for each in inputs]), len(inputs)


def one_query():
    rows = fastnn.datasets.load_wdbc()[:, :-1]
    return _each(fastnn.Index(rows[:469]).search, rows[469:])


def one_search():
    rows = np.ascontiguousarray(fastnn.datasets.load_wdbc()[:, :-1])
    return _each(partial(fastnn.search, rows[:469]), rows[469:, None])


def one_prediction():
    data = fastnn.datasets.load_wdbc()
    model = fastnn.KNeighborsClassifier().fit(data[:469, :-1], data[:469, -1])
    return _each(model.predict, data[469:, None, :-1].copy())


def one_of_many(name):
    rows, queries, k = workloads.load(name)
    return _each(partial(fastnn.Index(rows, threads=THREADS).search, k=k), queries[:50])


def classify_wdbc():
    data = fastnn.datasets.load_wdbc()
    return partial(fastnn.nn_classify, data[:469], data[469:, :-1], threads=THREADS), 1


def classify(name, **options):
    rows, labels, queries = workloads.labelled(name)
    return partial(fastnn.nn_classify, (rows, labels), queries, 5, threads=THREADS, **options), 1


def validate_rare30():
    data, options = workloads.labelled("rare30")[:2], {"random_state": 0, "threads": THREADS}
    return partial(fastnn.n_validator, data, 5, fastnn.nn_classify, 5, **options), 1


def one_within():
    rows = np.random.default_rng(0).normal(size=(sized(100_000), 3))
    return _each(partial(fastnn.Index(rows).within, radius=0.05), rows[:100] + 0.01)


def gaussians():
    return fastnn.datasets.make_gaussians(sized(20_000), 30, random_state=0)


def validate(load):
    options = {"random_state": 0, "threads": THREADS}
    return partial(fastnn.n_validator, load(), 5, fastnn.nn_classify, **options), 1


def tune():
    data = gaussians()
    X, y, options = data[:, :-1].copy(), data[:, -1], {"random_state": 0, "threads": THREADS}
    return (lambda: fastnn.tune_k(X, y, range(1, 26), **options).scores), 1


def reused_index(threads=THREADS):
    """A batch of queries on an index whose last search was a light one."""
    rows, queries, k = workloads.gauss(sized(20_000), 30, sized(3000), 10)
    index = fastnn.Index(rows, threads=threads)
    return (lambda: [index.search(queries[:1], k), index.search(queries, k)]), 1


# Each prepares its data, and returns a call and how many operations that call makes.
SMALL_CALLS = {
    "one-query": one_query,
    "one-search": one_search,
    "one-prediction": one_prediction,
    "one-within": one_within,
    "classify-wdbc": classify_wdbc,
    "validate-wdbc": partial(validate, fastnn.datasets.load_wdbc),
}
VOTES = {f"classify-{name}": partial(classify, name) for name in workloads.LABELLED}
VOTES["validate-rare30"] = validate_rare30
CALLS = (
    SMALL_CALLS
    | VOTES
    | {
        "validate-20000": partial(validate, gaussians),
        "tune-20000": tune,
        "reused-index": reused_index,
        "one-of-gauss128": partial(one_of_many, "gauss128"),
        "one-of-glosses": partial(one_of_many, "glosses"),
    }
)
GROUPS = {
    "main": [*workloads.MAIN],
    "small": [*workloads.SMALL],
    "awkward": [*workloads.AWKWARD],
    "degenerate": [*workloads.DEGENERATE, "all-equal:numpy"],
    "held-out": [f"{kind}{name}" for kind in ("", "graph-") for name in workloads.HELD_OUT],
    "graphs": workloads.GRAPHS,
    "small-calls": [*SMALL_CALLS],
    "calls": [name for name in CALLS if name not in SMALL_CALLS | VOTES],
    "votes": [*VOTES],
    "narrow": [*workloads.NARROW],
    "metrics": ["glosses:cosine", "gauss30-k10:manhattan", "fashion:manhattan"],
    "avx2": ["gauss30-k1:avx2", "gauss128:avx2"],
}
DEFAULT = ["main", "small-calls"]


def parse(name):
    """A case's call or workload, its backend, and the arguments of its search."""
    base, *options = name.split(":")
    if base not in CALLS and base.removeprefix("graph-") not in workloads.SEARCHES:
        choices = ", ".join(["all", *GROUPS, *CALLS, *workloads.SEARCHES])
        raise ValueError(f"nothing is called {base!r}; choose from {choices}")
    backend, arguments = fastnn.available_backends()[0], {"threads": THREADS}
    for option in options:
        if option in fastnn.available_backends():
            backend = option
        elif base in CALLS:
            raise ValueError(f"{option!r} is no backend of this CPU, and {base} takes nothing else")
        elif option in METRICS:
            arguments["metric"] = option
        elif option in ALGORITHMS:
            arguments["algorithm"] = option
        elif option.isdigit():
            arguments["threads"] = int(option)
        else:
            raise ValueError(f"{option!r} is no metric, algorithm or backend of this CPU")
    return base, backend, arguments


def expand(names):
    """The cases that these names stand for, each once. A group passes its options on."""
    cases = []
    for name in names or DEFAULT:
        group, colon, options = name.partition(":")
        members = expand(GROUPS) if group == "all" else GROUPS.get(group, [group])
        cases += [member + colon + options for member in members]
    return list(dict.fromkeys(cases))


def prepare(name):
    """A case's backend, its call, and how many operations the call makes."""
    base, backend, arguments = parse(name)
    if base in CALLS:
        with fastnn.use_backend(backend):
            return backend, *CALLS[base]()
    return backend, partial(fastnn.search, *workloads.load(base), **arguments), 1
