from importlib.util import find_spec

import numpy as np
import pytest

import fastnn

if find_spec("hypothesis"):  # `pytest --benchmark-only` loads this file too, and must not need it
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "quick",
        max_examples=40,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    settings.register_profile("brief", settings.get_profile("quick"), max_examples=10)
    settings.register_profile("thorough", settings.get_profile("quick"), max_examples=600)
    settings.load_profile("quick")

# Beside those marked slow, `--quick` leaves out the tests that start interpreters or fill memory.
SLOW = [
    "test_survival.py",
    "test_any_sequence_of_changes[numpy",
    "test_examples_draw_into_the_current_folder",
    "test_model_selection_in_worker_processes",
    "test_more_than_2_31_elements",
    "test_on_a_cluster",
    "test_what_joblibs_workers_get",
]
NEED_OTHER_LIBRARIES = [
    "test_another_librarys_patch_does_not_reach_the_classes",
    "test_beside_another_openmp_library[torch",
]


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="leave out the slow tests, and the compiled backends but for the best",
    )


def pytest_ignore_collect(config):
    """The benchmarks are all in bench/, and do not need the packages that these tests import."""
    return config.getoption("--benchmark-only", default=False) or None


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        if any(name in item.nodeid for name in NEED_OTHER_LIBRARIES):
            item.add_marker("other_libraries")
    if not config.getoption("--quick"):
        return
    lesser = set(fastnn.available_backends()[1:]) - {"numpy"}

    def is_quick(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        is_slow = item.get_closest_marker("slow") or any(name in item.nodeid for name in SLOW)
        return not is_slow and parameters.get("backend") not in lesser

    config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
    items[:] = filter(is_quick, items)


@pytest.fixture(params=fastnn.available_backends())
def backend(request):
    """Runs a test once on each backend."""
    with fastnn.use_backend(request.param):
        yield request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
