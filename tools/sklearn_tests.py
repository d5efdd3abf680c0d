"""Run scikit-learn's own installed tests on fastnn's search.

    python tools/sklearn_tests.py [--estimators] [MODULE ...]

They run under `patch_sklearn`, or with `--estimators`, with fastnn's classes in the place of
scikit-learn's. A failure that is not listed below with its reason makes the exit status 1.
"""

import argparse
import collections
import contextlib
import importlib
import logging
import os
import sys
import tempfile

import pytest

import fastnn
from fastnn import _estimators
from fastnn._estimators import costs

MODULES = [
    "sklearn.neighbors.tests.test_neighbors",
    "sklearn.neighbors.tests.test_neighbors_pipeline",
    "sklearn.neighbors.tests.test_graph",
    "sklearn.neighbors.tests.test_lof",
    "sklearn.cluster.tests.test_dbscan",
    "sklearn.cluster.tests.test_hdbscan",
    "sklearn.cluster.tests.test_hierarchical",
    "sklearn.cluster.tests.test_optics",
    "sklearn.cluster.tests.test_mean_shift",
    "sklearn.cluster.tests.test_birch",
    "sklearn.impute.tests.test_knn",
    "sklearn.semi_supervised.tests",
    "sklearn.metrics.tests.test_pairwise::test_pairwise_distances_argmin_min",
]
# By the start of a test's name.
FAIL_UNDER_THE_PATCH = {
    "test_k_and_radius_neighbors_duplicates": "a tie among three equal rows",
}
FAIL_WITH_THE_ESTIMATORS = FAIL_UNDER_THE_PATCH | {
    "test_k_and_radius_neighbors_train_is_not_query": "the rows in a radius come nearest first",
    "test_auto_algorithm": "it reads the private attribute _fit_method",
    "test_predict_sparse_ball_kd_tree": "sparse queries after a dense fit are not refused",
    "test_neighbors_validate_parameters": "haversine on 3 features is refused in fit, not later",
    "test_lof_error_n_neighbors_too_large": "the message is worded differently",
    "test_hdbscan_algorithms[haversine-ball_tree]": "a latitude beyond pi/2 is refused",
    "test_hdbscan_default_copy_warning": "it warns of `copy` only where that has an effect",
}


class Plugin(logging.Handler):
    """Marks the listed tests, and counts where the patched calls went."""

    def __init__(self, reasons):
        super().__init__()
        self.reasons, self.calls = reasons, collections.Counter()

    def emit(self, record):
        self.calls[record.getMessage().partition(": ")[2].partition(" (")[0]] += 1

    def pytest_collection_modifyitems(self, items):
        for item in items:
            for name, reason in self.reasons.items():
                if item.name.startswith(name):
                    item.add_marker(pytest.mark.xfail(reason=reason))


def substitute_estimators():
    modules = ("sklearn.neighbors", "sklearn.impute", "sklearn.cluster")
    for name in _estimators.__all__:
        for module in map(importlib.import_module, modules):
            if isinstance(getattr(module, name, None), type):
                setattr(module, name, getattr(fastnn, name))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("modules", nargs="*", default=MODULES, metavar="MODULE")
    parser.add_argument("--estimators", action="store_true", help="test the classes, not the patch")
    options = parser.parse_args()

    os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = "1"  # which it skips by default
    plugin = Plugin(FAIL_WITH_THE_ESTIMATORS if options.estimators else FAIL_UNDER_THE_PATCH)
    if options.estimators:
        substitute_estimators()
    else:
        fastnn.patch_sklearn()
        costs.check_spanning_tree = lambda shape: None  # or its tests' small data would be declined
        log = logging.getLogger("fastnn.sklearn")
        log.setLevel(logging.INFO)
        log.addHandler(plugin)
        log.propagate = False
    # In an empty folder, so that this project's settings for pytest do not apply.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        flags = ["-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider", "--pyargs"]
        status = pytest.main([*flags, *options.modules], plugins=[plugin])
    for library, count in plugin.calls.most_common():
        print(f"{count} calls were answered by {library}")
    return status


if __name__ == "__main__":
    sys.exit(main())
