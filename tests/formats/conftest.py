import pytest

from anytime_mpe import Model
from tests.formats.samples import FLOW, PUMP, STATES, VALVE


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Writes text or bytes to a file of the given name, and returns its path."""
    folder = tmp_path_factory.mktemp("input")

    def write(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return write


@pytest.fixture(scope="session")
def pump():
    tables = {"Pump": ([], PUMP), "Valve": ([], VALVE), "Flow": (["Pump", "Valve"], FLOW)}
    return Model.bayesian(STATES, tables)
