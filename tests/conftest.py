import gc
import os
import secrets
import sys
from importlib import import_module

import pytest
from hypothesis import settings

from anytime_mpe.jit.kernels import load_kernels

# Or Ray would save a token in the home folder of whoever runs the tests.
os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(16))

# Many containers turn bytecode off. Each process that a test starts would compile the package.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.register_profile("thorough", max_examples=3000, deadline=None, database=None)
settings.load_profile("quick")

MARKERS_OF_FIXTURES = {"browser": ["browser"], "guest_run": ["ray", "namespaces"]}


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The imports leave a million objects, which each full garbage collection would walk."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """Mark tests by their fixtures, and by a parameter "local", which is for ``ray=``."""
    for item in items:
        for fixture in item.fixturenames:
            for marker in MARKERS_OF_FIXTURES.get(fixture, ()):
                item.add_marker(marker)
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(isinstance(value, str) and value == "local" for value in parameters):
            item.add_marker("ray")


def pytest_sessionstart():
    """Otherwise a test might run as Python a kernel that is not yet compiled."""
    load_kernels()


def pytest_xdist_setupnodes():
    """Fill the kernel cache once, or each of the test processes would."""
    import_module("anytime_mpe.engine.engine")
    import_module("anytime_mpe.solvers.built_in")
    load_kernels()
