import pytest

import anytime_mpe as mpe


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(1) as engine:
        yield engine
