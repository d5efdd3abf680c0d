"""Check that this build of fastnn answers random searches with the same bits as another.

    python tools/same_bits.py FOLDER [--searches N] [--seed S] [--backend NAME]

FOLDER holds the other build's `fastnn` package, as `pip install --target FOLDER` leaves it. Only
calls that every release has are made. A search that raises must raise the same type in both.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from hostile import KINDS

METRICS = (
    ["euclidean"] * 3 + ["cosine"] * 2 + ["sqeuclidean", "manhattan", "chebyshev", "minkowski"]
)
TYPES = ["f8", "f8", "f4", "f2", "u1", "i1", "i8", "?"]
MOST_WORK = 3e8  # queries x rows x features


def points(rng: np.random.Generator, kind: str, shape: tuple[int, int]) -> Any:
    if kind in KINDS:
        return KINDS[kind](rng, shape)
    if kind == "low rank":
        return rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    if kind == "mostly zero":
        values = rng.choice([np.ones(shape), rng.normal(size=shape)])
        return values * (rng.random(shape) < rng.choice([0.01, 0.05, 0.3]))
    return np.abs(rng.normal(0, 20, shape)).clip(0, 127).astype(kind)


def outcome(seed: int, number: int) -> str:
    """One line that describes a search and ends in a digest of its answer."""
    import fastnn

    rng = np.random.default_rng([seed, number])
    count = int(rng.choice([2, 17, 65, 400, 1100, 2500, 9000]))
    width = int(rng.choice([1, 2, 3, 5, 8, 16, 33, 70, 300]))
    asked = int(rng.choice([1, 2, 7, 33, 130, 900]))
    metric, algorithm = (
        str(rng.choice(METRICS)),
        str(rng.choice(["auto", "auto", "brute", "kd_tree"])),
    )
    affordable = MOST_WORK / (count * width) / (30 if metric == "minkowski" else 1)
    asked = max(1, min(asked, int(affordable)))
    kind = str(rng.choice([*KINDS, *TYPES, *["low rank", "mostly zero"] * 3]))
    data, queries = np.split(points(rng, kind, (count + asked, width)), [count])
    is_own = rng.random() < 0.25 and count < affordable
    is_sparse = rng.random() < 0.3 and metric in ("euclidean", "sqeuclidean", "cosine")
    is_sparse &= kind != "f2" and count * width < 10**5 * (30 if kind == "mostly zero" else 1)
    if is_sparse:
        from scipy.sparse import csr_array

        data, queries, algorithm = csr_array(data), csr_array(queries), "auto"
    k = min(count - 1, int(rng.choice([1, 1, 2, 5, 17, 49, 300])))
    p = float(rng.choice([1.5, 3, 40])) if metric == "minkowski" else 2
    options = {"metric": metric, "p": p, "algorithm": algorithm, "threads": int(rng.integers(1, 4))}
    call = rng.choice(["search", "search", "Index.search", "Index.within"])
    queries = None if is_own else queries

    try:
        if call == "search":
            found = [fastnn.search(data, queries, k, **options)]
        else:
            index = fastnn.Index(data, **options)
            found = [index.search(queries, k)]
            if call == "Index.within":  # on some row's very distance
                found = index.within(queries, float(np.sort(found[0].distances[:, -1])[0]))
    except ValueError:
        answer = "ValueError"
    else:
        digest = hashlib.sha256()
        for distances, indices in found:
            digest.update(repr(indices.shape).encode() + distances.tobytes() + indices.tobytes())
        answer = digest.hexdigest()[:16]
    form = f"{'sparse ' * is_sparse}{kind} {count} x {width}"
    return (
        f"{number}: {call}, {form}, {'own' if is_own else asked} queries, {k=}, {options}: {answer}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the other build is installed")
    parser.add_argument("--searches", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", help="for this build; the other uses its fastest")
    parser.add_argument("--print", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()

    import fastnn

    warnings.simplefilter("ignore")
    if (Path(fastnn.__file__).resolve().parents[1] == given.folder.resolve()) != given.print:
        sys.exit(f"both sides import {fastnn.__file__}; name the folder of another build")
    if given.print:
        for number in range(given.searches):
            print(outcome(given.seed, number), flush=True)
        return 0

    command = [sys.executable, __file__, *sys.argv[1:], "--print"]
    environment = os.environ | {"PYTHONPATH": str(given.folder.resolve())}
    same = refused = 0
    with (
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as other,
        fastnn.use_backend(given.backend or fastnn.available_backends()[0]),
    ):
        assert other.stdout is not None
        for number, theirs in enumerate(map(str.rstrip, other.stdout)):
            ours = outcome(given.seed, number)
            if ours != theirs:
                print(f"this  {ours}\nother {theirs}", flush=True)
            same += ours == theirs
            refused += ours == theirs and ours.endswith("Error")
    print(
        f"{same} of {given.searches} searches gave the same bits; both refused {refused} of those"
    )
    return int(same != given.searches)


if __name__ == "__main__":
    sys.exit(main())
