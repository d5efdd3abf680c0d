"""Show that the tests fail when a bound loses a margin. Run by `run.py mutate [WORDS]`.

A copy of the sources is patched so that each margin can be taken away at run time, and is built
once, without optimisation. Each mutation whose name holds one of the WORDS, or else every one, then
gets a run of the tests that must catch it.

These allowances have no mutation of their own, because no input is known to need them. They are
there to complete a proof.
- 1e-300 for a key's underflow, in the compiled screens. Scales are under 1e135, so on the grid it
  is far below the allowances beside it. The same holds for 2^-120 a term in the product bound.
- A float cutoff's 2^-23, and the NumPy floor's `nextafter`: the slack is several times as much.
- The 1e-9 on Gershgorin's bound, which the head's own rounding error exceeds.
- The last factor of 4 in the guard against 32-bit overflow, for a scan: the lowest scores would
  wrap to high ones, which only keeps rows.
- The sparse screens' limit of 2^20 terms, and the worst case in any slack's count of terms.
  Rounding errors mostly cancel, so the tests show that a slack is needed, but not how much.
Where two allowances cover for each other, one mutation takes both.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "mutated"
TESTS = "tests/kernels/test_margins.py", "tests/kernels/test_votes.py"

BOUND, EUCLIDEAN = "csrc/screen/bound.hpp", "csrc/screen/euclidean_bound.hpp"
PRODUCT, MANHATTAN = "csrc/screen/product_bound.hpp", "csrc/screen/manhattan_bound.hpp"
PANELS, HEAD = "csrc/screen/panels.hpp", "csrc/screen/head.hpp"
CELLS, SYMMETRIC = "csrc/tree/cells.hpp", "csrc/engines/symmetric_scan.hpp"
INVERTED, METRICS = "csrc/screen/inverted.hpp", "csrc/metrics/metrics.hpp"
VOTES = "src/fastnn/_backends/native/votes.py"
BANDS, NUMPY = "src/fastnn/_backends/native/bands.py", "src/fastnn/_backends/numpy/screen.py"


class Mutation(NamedTuple):
    name: str
    tests: str
    """Words that the names of the tests all hold."""
    edits: list[tuple[str, str, str]]
    """Each is a file, text that it has once with an expression in «», and what replaces that."""
    backend: str | None = None
    """The only one that has the margin."""


def mutation(name: str, tests: str, *edits: tuple[str, str, str], on: str | None = None):
    return Mutation(name, tests, list(edits), on)


NO_FLOAT_MINIMUM = (BOUND, "0x1p-23 - «2.0 * FLT_MIN»", "0")
NO_FLOAT_SLACK = (EUCLIDEAN, "«(2.25 * double(terms) + 16)» * 0x1p-24", "0")
NO_FLOAT_UNDERFLOW = (EUCLIDEAN, "rows.scale) + «kUnderflow»", "0")

# fmt: off
MUTATIONS = [
    mutation("euclidean: the query's residual", "rounding_along int8",
             (EUCLIDEAN, "reach + «query.residual» + rows.residual", "0")),
    mutation("euclidean: the rows' residual", "rounding_along int8",
             (EUCLIDEAN, "reach + query.residual + «rows.residual»", "0")),
    mutation("euclidean: rounding in float64", "whole_numbers int8",
             (EUCLIDEAN, "radius = «distance * (1 + 1e-8) + 1e-6»", "distance"),
             (EUCLIDEAN, "«(1 + 2e-9)» * scale", "1")),
    mutation("whole scores: a cutoff below the lowest kept", "whole_numbers int8",
             (BOUND, "ceil(lowest) - «1»", "0")),
    mutation("whole scores: overflow of 32 bits", "opposite_corners int16",
             (BOUND, "(«2.0» * double(width))", "0.3")),
    mutation("whole scores: saturation of byte pairs", "opposite_corners int8",
             (BOUND, "lesser<double>(«of_tile»,", "greater(of_tile, 100)"), on="avx2"),
    mutation("16-bit sums: the safe norm", "overflow_16",
             (PANELS, "«32767 * 32767» / largest", "INT32_MAX"), on="avx2"),
    mutation("16-bit sums: a saturated norm", "overflow_16",
             (PANELS, "lesser<int64_t>(«65534»,", "65535"), on="avx2"),
    mutation("float: slack", "rounding_along float32", NO_FLOAT_SLACK),
    mutation("float: underflow", "squares_that_float32_loses -float32",
             NO_FLOAT_UNDERFLOW, NO_FLOAT_MINIMUM),
    mutation("float: clipping", "cannot_hold -float32",
             ("csrc/screen/grid.hpp", ": «-kMaxFloatCoordinate»;", "-1e300"),
             ("csrc/screen/grid.hpp", ": «kMaxFloatCoordinate»;", "1e300")),
    mutation("guesses: the final check", "wrong_guess",
             ("csrc/screen/screening.hpp", "«query.cutoff <= certain_cutoff(i)»", "true")),

    mutation("product: the query's residual", "rows_on_the_grid int8",
             (PRODUCT, "return «query.residual» * norm", "0")),
    mutation("product: the rows' residual", "products_along int8",
             (PRODUCT, "query.norm * «rows.residual» +", "0")),
    mutation("product: rounding in float64", "rows_on_the_grid int",
             (PRODUCT, "kWhole ? «1e-8» :", "0")),
    mutation("product: rounding in float32", "products_along float32",
             (PRODUCT, "«(1.25 * terms + 8)» * 0x1p-24", "0")),
    mutation("product: rounding of the offset", "far_from_the_origin",
             (PRODUCT, "- query.offset - «query.offset_error»", "0")),
    mutation("product: a grid that clips no row", "products_along int8",
             ("csrc/screen/screen.hpp", "«(1 - 1e-9)» / extent", "1.1")),
    mutation("bands: rounding of norms", "band_that_only", (BANDS, "* «(1 + 1e-8)»", "1")),
    mutation("bands: underflow of norms", "band_whose", (BANDS, "1e-8) + «1e-150»", "0")),

    mutation("manhattan: the query's residual", "rounding_along manhattan",
             (MANHATTAN, "rows.scale + «query.residual» + rows.residual", "0")),
    mutation("manhattan: the rows' residual", "rounding_along manhattan",
             (MANHATTAN, "rows.scale + query.residual + «rows.residual»", "0")),
    mutation("manhattan: rounding in float64", "rounding_along manhattan",
             (MANHATTAN, "«distance * (1 + 1e-8) + 1e-6»", "distance")),

    mutation("head: axes that overlap", "axes_that_overlap",
             (HEAD, "largest = greater(largest, «sum»)", "products[axis * stride + axis]")),
    mutation("head: axes that are too long", "axes_whose",
             (HEAD, "«squares > 32767.0 * 32767»", "false")),
    mutation("head: rounding of its coordinates", "heads_as_far",
             (HEAD, "head_error_ = «1e-6»", "0")),
    mutation("head: the rows' residual at full width", "rounding_along head",
             (HEAD, "greater(summary_.residual, «residuals_[task]»)", "0")),

    mutation("cells: rounding in float32", "edges_of_cells", (CELLS, "«(1 - kMargin)» /", "1")),
    mutation("cells: a separation, for a centre of odd norm", "edges_of_cells",
             (CELLS, "2.0 * scores[c] + «1»", "0")),
    mutation("cells: a plane that only touches", "edges_of_cells",
             (CELLS, "lesser(row[a], «best - scores[a]»)", "best - scores[a] + 1")),
    mutation("cells: the leads that other threads found", "edges_of_cells",
             (CELLS, "lesser(leads[i], «others[i]»)", "leads[i]")),
    mutation("cells: the reach, for a row of odd norm", "edges_of_cells",
             (EUCLIDEAN, "2.0 * cutoff - «1»", "2")),

    mutation("symmetric: a pair just above its row's cutoff", "both_ends",
             (SYMMETRIC, "+ «bias(block, i)», INT32_MIN", "bias(block, i) + 1")),
    mutation("symmetric: a cutoff below 32 bits", "both_ends",
             (SYMMETRIC, "bias(block, i), «INT32_MIN»", "INT64_MIN")),

    mutation("tree: a box that ties", "box_that_ties",
             ("csrc/engines/tree_search.hpp", "[child], «node.first_row[child]»", "INT32_MAX")),
    mutation("tree: a box that is only partly within a radius", "whole_boxes",
             ("csrc/engines/tree_search.hpp", "D::max(«step(low)», step(high))", "step(high)")),
    mutation("votes: a row that ties with a rival", "edge_of_a_majority",
             (VOTES, "«np.nextafter(rivals.keys[:, -1], -np.inf)»", "rivals.keys[:, -1].copy()")),
    mutation("votes: half is no majority", "edge_of_a_majority",
             (VOTES, "majority = «k // 2 + 1»", "max(1, k // 2)")),
    mutation("votes: one rival too many", "edge_of_a_majority",
             (VOTES, "Nearest(«k - majority + 1»)", "k - majority + 2")),
    mutation("minkowski: rounding", "minkowski_totals", (METRICS, "«(1 + 1e-6)»", "1")),
    mutation("minkowski: underflow", "minkowski_totals", (METRICS, ": widened) + «1e-300»", "0")),
    mutation("missing values: rounding", "missing_values", (METRICS, "«(1 + 1e-15)»", "1")),
    mutation("missing values: underflow", "missing_values", (METRICS, "1e-15) + «1e-300»", "0")),

    mutation("inverted: slack of distances", "rounding_along inverted", NO_FLOAT_SLACK),
    mutation("inverted: underflow of distances", "squares_that_float32_loses inverted",
             NO_FLOAT_UNDERFLOW, NO_FLOAT_MINIMUM),
    mutation("inverted: clipping", "cannot_hold inverted",
             ("csrc/engines/inverted_search.hpp",
              "«clamped(queries_.values[entry] * scale, -kMaxFloatCoordinate, "
              "kMaxFloatCoordinate)»", "queries_.values[entry] * scale")),
    mutation("inverted: slack of products", "products_along inverted",
             (INVERTED, "«(1.25 * double(terms) + 8)»", "0")),
    mutation("inverted: underflow of products", "products_that_float32_loses",
             (INVERTED, "row_scale - «0x1p-100»", "0"), NO_FLOAT_MINIMUM),

    mutation("numpy: slack of distances", "numpy_screen rounding sqeuclidean",
             (NUMPY, "squares * ((«self._slack» - 1) / 2)", "0"),
             (NUMPY, "squares * ((1 - «self._slack») / 2)", "0"), on="numpy"),
    mutation("numpy: slack of products", "numpy_screen rounding inner_product",
             (NUMPY, "«self._slack» * self._query_margins", "0"), on="numpy"),
    mutation("numpy: underflow", "numpy_screen underflow",
             (NUMPY, "* scales + «underflow»", "0"), on="numpy"),
    mutation("numpy: overflow", "numpy_screen overflow",
             (NUMPY, "<= «_LARGEST_SCALED_SQUARE»", "np.inf"), on="numpy"),
    mutation("numpy: slack of sparse distances", "numpy_sparse",
             ("src/fastnn/_backends/numpy/sparse.py", "«screen.slack(terms, terms, np.float64)»",
              "0"), on="numpy"),
    mutation("numpy: products of whole numbers", "numpy_products",
             ("src/fastnn/_backends/numpy/exact_products.py", "«2**52» / width", "2**58"),
             on="numpy"),
]
# fmt: on

# Not a global: code that ran at load time could use instructions that the CPU lacks.
CHOSEN_IN_CPP = """
#include <stdlib.h>
static inline int fnn_mutation() {
  static const int number = atoi(getenv("FASTNN_MUTATION"));
  return number;
}
"""


def place_of(text: str, file: str, marked: str) -> tuple[int, int]:
    """Where the marked expression lies. Any white space matches any other."""
    parts = [r"\s+".join(map(re.escape, part.split(" "))) for part in re.split("[«»]", marked)]
    matches = list(re.finditer("{}({}){}".format(*parts), text))
    if len(matches) != 1:
        sys.exit(f"{file} has `{marked}` {len(matches)} times, not once: update {__file__}")
    return matches[0].span(1)


def patched(file: str, edits: list[tuple[int, str, str]]) -> str:
    text = (ROOT / file).read_text(encoding="utf-8")
    choices = defaultdict(list)
    for number, marked, replacement in edits:
        choices[place_of(text, file, marked)].append((number, replacement))
    limit = len(text)
    for begin, end in sorted(choices, reverse=True):
        if end > limit:
            sys.exit(f"two mutations overlap at `{text[begin:limit]}` in {file}")
        expression, limit = text[begin:end], begin
        for number, replacement in choices[begin, end]:
            if file.endswith(".py"):
                is_chosen = f"__import__('os').environ['FASTNN_MUTATION'] == '{number}'"
                expression = f"(({replacement}) if {is_chosen} else ({expression}))"
            else:
                expression = f"(fnn_mutation() == {number} ? ({replacement}) : ({expression}))"
        text = text[:begin] + expression + text[end:]
    return text


def build() -> None:
    edits = defaultdict(list)
    for number, each in enumerate(MUTATIONS, 1):
        for file, marked, replacement in each.edits:
            edits[file].append((number, marked, replacement))
    texts = {file: patched(file, edits[file]) for file in edits}
    texts["csrc/base/support.hpp"] = (ROOT / "csrc/base/support.hpp").read_text() + CHOSEN_IN_CPP

    shutil.rmtree(WORK, ignore_errors=True)
    tree, unwanted = WORK / "tree", [".*", "build", "dist", "wheelhouse", "*.so", "__pycache__"]
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(*unwanted))
    for file, text in texts.items():
        (tree / file).write_text(text, encoding="utf-8")
    pip = "-m pip install -q --no-deps --no-build-isolation --config-settings=build-dir=build ."
    unoptimised = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"
    command = [sys.executable, *pip.split(), unoptimised, "--target", str(WORK / "installed")]
    subprocess.run(command, cwd=tree, env=os.environ | {"FASTNN_REQUIRE_CORE": "1"}, check=True)


def python(number: int, *arguments: str) -> subprocess.CompletedProcess[str]:
    variables = os.environ | {
        "FASTNN_MUTATION": str(number),
        "PYTHONPATH": str(WORK / "installed"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # they would take most of the time
    }
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def pytest(number: int, selection: str) -> subprocess.CompletedProcess[str]:
    options = "-m pytest -qx --tb=line --assert=plain -p no:cacheprovider -o addopts="
    return python(number, *options.split(), "-k", selection, *TESTS)


def main(words: list[str]) -> None:
    build()
    backends = python(0, "-c", "import fastnn; print(*fastnn.available_backends())").stdout.split()
    # Backends share their bounds, so one that nearly every x86 CPU has gives all the same verdict.
    usual = "avx2" if "avx2" in backends else backends[0]
    selections = {}
    for number, each in enumerate(MUTATIONS, 1):
        if words and not any(word in each.name for word in words):
            continue
        backend = each.backend or usual
        if backend not in backends or (backend == "portable" and not each.backend):
            print(f"skipped   {each.name}: this CPU lacks the backend", flush=True)
            continue
        selections[number] = " and ".join([*each.tests.split(), backend])
    if not selections:
        sys.exit("no mutation was chosen")

    unmutated = pytest(0, " or ".join(f"({selection})" for selection in selections.values()))
    if unmutated.returncode:
        sys.exit(f"{unmutated.stdout}{unmutated.stderr}The tests fail with no mutation.")
    missed = []
    for number, selection in selections.items():
        name, done = MUTATIONS[number - 1].name, pytest(number, selection)
        if done.returncode not in (0, 1):
            sys.exit(f"{done.stdout}{done.stderr}The tests for `{name}` did not run to their end.")
        print("caught   " if done.returncode else "MISSED   ", name, flush=True)
        missed += [] if done.returncode else [name]
    sys.exit(f"The tests passed without: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
