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


@pytest.fixture(params=fastnn.available_backends())
def backend(request):
    """Runs a test once on each backend."""
    with fastnn.use_backend(request.param):
        yield request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
