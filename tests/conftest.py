import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastnn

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


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="leave out the tests marked slow, and the compiled backends but for the best",
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--quick"):
        return
    lesser = set(fastnn.available_backends()[1:]) - {"numpy"}

    def is_quick(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return not item.get_closest_marker("slow") and parameters.get("backend") not in lesser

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
