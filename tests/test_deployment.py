"""Follows docs/guides/deployment.md. Only a small package is compiled afresh, to save the time."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from anytime_mpe.jit.cache import cache_folder

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "guides" / "deployment.md").read_text()
SETTINGS = dict(re.findall(r"^ENV (\w+)=(\S+)", PAGE, re.MULTILINE))
(COMMAND,) = re.findall(r"^RUN anytime-mpe (.*)", PAGE, re.MULTILINE)
KERNEL = "from anytime_mpe.jit import kernel\n\n\n@kernel\ndef one(x: int) -> int:\n    return x\n"
# Starts on another kind of processor.
ELSEWHERE = """
import llvmlite.binding, os
llvmlite.binding.get_host_cpu_name, os.cpu_count = lambda: "another", lambda: 1
from anytime_mpe.one import one
print("loaded" if one.load_cached() else "compiled")
"""

pytestmark = pytest.mark.skipif("NUMBA_DISABLE_JIT" in os.environ, reason="Nothing is compiled.")


def python(home, cache, *arguments, **settings):
    settings |= {"PYTHONPATH": str(home), "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=home, env=os.environ | settings, capture_output=True, text=True
    )


@pytest.fixture
def small(tmp_path):
    """The command and our way of compiling, with one kernel."""
    shutil.copytree(ROOT / "anytime_mpe/jit", tmp_path / "anytime_mpe/jit")
    for name in ("child_process", "cli/precompile", "model/errors"):
        copy = tmp_path / "anytime_mpe" / f"{name}.py"
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / "anytime_mpe" / f"{name}.py", copy)
    for name, text in {
        "__init__": "",
        "__main__": f"from anytime_mpe.cli.{COMMAND} import {COMMAND}\n{COMMAND}()",
        "cli/terminal": "write = print",
        "one": KERNEL,
    }.items():
        (tmp_path / "anytime_mpe" / f"{name}.py").write_text(text)
    return tmp_path


def test_after_precompile_a_start_compiles_nothing():
    filled = python(ROOT, cache_folder(), "-m", "anytime_mpe", COMMAND)
    job = "batch", "examples/pump.bif", "examples/pump.cases.csv"
    started = python(ROOT, cache_folder(), "-m", "anytime_mpe", *job)

    assert (filled.returncode, started.returncode) == (0, 0)
    assert "kernels are ready" in filled.stdout and "Compiling" not in started.stderr


def test_a_generic_cache_is_only_read_on_another_processor(small):
    assert "NUMBA_CACHE_DIR" in SETTINGS
    assert python(small, small / "built", "-m", "anytime_mpe", **SETTINGS).returncode == 0
    cache = (small / "built").rename(small / "moved")
    before = {path: path.stat().st_mtime_ns for path in [cache, *cache.rglob("*")]}

    started = python(small, cache, "-c", ELSEWHERE, **SETTINGS)

    assert (started.stdout, started.stderr) == ("loaded\n", "")
    assert {path: path.stat().st_mtime_ns for path in [cache, *cache.rglob("*")]} == before


def test_a_cache_that_cannot_be_written_is_explained(small):
    (small / "file").touch()  # unlike a read-only folder, this stops root too
    cache = small / "file" / "cache"

    started = python(small, cache, "-c", "from anytime_mpe.one import one; one(1)")
    refused = python(ROOT, cache, "-m", "anytime_mpe", COMMAND)

    assert started.returncode == 0 and "`anytime-mpe precompile`" in started.stderr
    assert refused.returncode == 2 and "can't be written" in refused.stderr
