"""Run the benchmarks, or those named, and write their tables into the docs."""

import argparse
import os
import sys
import time
import traceback

from bench import ON_REQUEST, SECTIONS


def run_sections(names):
    from bench import pages
    from bench.timing import in_own_process

    failed = []
    for name in names:
        start = time.perf_counter()
        try:
            in_own_process(pages.run_section, name)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"== {name} took {time.perf_counter() - start:.0f} s\n", flush=True)
    if failed:
        sys.exit(f"These failed, so some of their tables are as they were: {' '.join(failed)}")


def run_against(commit, names, budget):
    from bench import against, cases

    names = cases.expand(names)
    try:
        for name in names:
            cases.parse(name)
    except ValueError as error:
        sys.exit(str(error))
    if different := against.compare(commit, names, budget):
        sys.exit(f"The answers differ from those of {commit}: {' '.join(different)}")


def name_the_cpu_for_openblas():
    """faiss bundles an old OpenBLAS, which uses its slowest kernels on a CPU that it does not know.

    NumPy's copy is recent, so every copy is told to use the kernels that it chose.
    """
    import numpy  # noqa: F401
    from threadpoolctl import threadpool_info

    for library in threadpool_info():
        if library.get("architecture") in ("Haswell", "Zen"):
            os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])
        elif library.get("architecture") in ("SkylakeX", "Cooperlake", "SapphireRapids"):
            os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")  # the newest that both know


def main():
    known = SECTIONS + ON_REQUEST
    parser = argparse.ArgumentParser("run.py bench", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"{', '.join(known)}; with --against, the names in bench/cases.py, or all",
    )
    parser.add_argument(
        "--against",
        metavar="COMMIT",
        help="time the working tree beside this commit, and write no doc",
    )
    parser.add_argument(
        "--seconds", type=float, default=2.0, help="with --against, the least time for each case"
    )
    parser.add_argument("--toy", action="store_true", help="run on tiny data, and write no doc")
    options = parser.parse_intermixed_args()

    # Modules and child processes read these settings on import, hence the late imports.
    if options.toy:
        os.environ["FASTNN_BENCH_TOY"] = "1"
    from bench.timing import THREADS

    for library in ("OMP", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(THREADS)

    name_the_cpu_for_openblas()

    if options.against:
        run_against(options.against, options.names, options.seconds)
    elif unknown := set(options.names) - set(known):
        parser.error(f"nothing is called {', '.join(unknown)}; choose from {', '.join(known)}")
    else:
        run_sections(options.names or SECTIONS)


if __name__ == "__main__":
    main()
