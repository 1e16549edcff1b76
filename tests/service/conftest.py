from contextlib import ExitStack

import pytest

from anytime_mpe import Engine
from tests.service.serving import serving


@pytest.fixture(scope="module")
def engine():
    with Engine(workers=1) as engine:
        yield engine


@pytest.fixture(scope="module")
def client(engine):
    with serving(engine) as client:
        yield client


@pytest.fixture
def start(engine):
    """Starts a service of the test's own, with a token or other limits."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(serving(engine, **settings))
