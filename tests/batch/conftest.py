from pathlib import Path

import pytest

import anytime_mpe as mpe


@pytest.fixture(scope="session")
def pump():
    return mpe.load(Path(__file__).parents[2] / "examples" / "pump.bif")


@pytest.fixture(scope="module")
def engine():
    with mpe.Engine(2) as engine:
        yield engine
