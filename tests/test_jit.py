"""The kernel cache, in fresh processes, on a small package that has only our way of compiling."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from anytime_mpe.actors.messages import Clock
from anytime_mpe.jit import clock
from anytime_mpe.jit import digest as source_digest

ROOT = Path(__file__).parents[1]
KERNEL = """from anytime_mpe.jit import kernel


@kernel
def answer(start: int) -> int:
    return start + {}
"""
# Prints each kernel's answer, and whether it came from the cache.
ASK = """
import importlib, sys
sys.frozen = True  # which leaves the compiling to this process
for name in sys.argv[1:]:
    answer = importlib.import_module(f"anytime_mpe.kernels.{name}").answer
    was_cached = answer.is_cached()
    answer.load()
    print(answer(0), "loaded" if was_cached else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "anytime_mpe"
    write(folder, {"__init__.py": "", "kernels/one.py": KERNEL.format(1)})
    shutil.copytree(ROOT / "anytime_mpe/jit", folder / "jit")
    shutil.copy(ROOT / "anytime_mpe/child_process.py", folder)
    return folder


def write(package, files):
    for name, text in files.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text)


def python(home, *arguments, **settings):
    environment = os.environ | {"PYTHONPATH": str(home), **settings}
    command = [sys.executable, "-B", *arguments]
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def ask(package, *names, script=ASK, **settings):
    cache = str(package.parent / "cache")
    return python(package.parent, "-c", script, *names, NUMBA_CACHE_DIR=cache, **settings)


def test_a_damaged_file_is_a_miss_and_is_replaced(package):
    def zeroed(data):
        start = data.index(b"\x7fELF") + 64 if b"\x7fELF" in data else len(data) // 2
        return data[:start] + bytes(64) + data[start + 64 :]

    damages = {
        "empty_index": ("nbi", lambda data: b""),
        "short_index": ("nbi", lambda data: data[: len(data) // 2]),
        "empty_code": ("nbc", lambda data: b""),
        "short_code": ("nbc", lambda data: data[: len(data) // 2]),
        "zeroed_code": ("nbc", zeroed),
    }
    write(package, {f"kernels/{name}.py": KERNEL.format(1) for name in damages})
    ask(package, *damages)
    for name, (suffix, damage) in damages.items():
        (path,) = package.parent.rglob(f"{name}.*.{suffix}")
        path.write_bytes(damage(path.read_bytes()))

    assert ask(package, *damages) == ["1 compiled"] * len(damages)
    assert ask(package, *damages) == ["1 loaded"] * len(damages)


def test_two_processors_share_no_file(package):
    ask(package, "one")
    ask(package, "one", NUMBA_CPU_NAME="generic")

    assert len(list(package.parent.rglob("*.nbi"))) == 2


def test_an_edit_to_a_callee_recompiles_its_caller(package):
    callee = "from anytime_mpe.jit import subroutine\nstep = subroutine(lambda: {})"
    caller = "from . import callee\n" + KERNEL.format("callee.step()")
    for step in (1, 2):
        write(package, {"kernels/caller.py": caller, "kernels/callee.py": callee.format(step)})

        assert ask(package, "caller") == [f"{step} compiled"]


def test_kernels_in_subfolders_are_precompiled_and_kept_apart(package):
    """The files are alike, so only their place tells them apart."""
    files = ["a/rows.py", "b/rows.py", "b/c/__init__.py"]
    write(package, {f"kernels/{name}": KERNEL.format(2) for name in files})
    finish = "from anytime_mpe.jit import kernels; kernels.load_kernels()"
    ask(package, "one", script=ASK.replace("True", "False") + finish)

    assert len(list(package.parent.rglob("*.nbi"))) == 4
    assert ask(package, "a.rows", "b.rows", "b.c") == ["2 loaded"] * 3


@pytest.mark.parametrize(
    "statement",
    [
        "from anytime_mpe.kernels.exact.buckets import step",
        "from anytime_mpe.kernels.exact import buckets",
        "from anytime_mpe.kernels.exact import (\n    other,\n    buckets as b,\n)",
        "import os, anytime_mpe.kernels.exact.buckets as b",
        "from ..exact import buckets",
        "from ..exact.buckets import *",
        "from anytime_mpe.kernels.shared import step",
        "from .. import shared",
        "from . import neighbour",
        "def first(): ...\n\n\ndef late():\n    from . import neighbour\n\n\ndef last(): ...",
    ],
)
def test_the_digest_follows_every_form_of_import(package, monkeypatch, statement):
    def digest(**files):
        write(package, {f"kernels/exact/{name}.py": text for name, text in files.items()})
        for function in vars(source_digest).values():
            getattr(function, "cache_clear", bool)()
        return source_digest.source_digest(package / "kernels/search/caller.py")

    monkeypatch.setattr(source_digest, "_PACKAGE_ROOT", package)
    files = {
        "kernels/search/caller.py": statement,
        "kernels/search/neighbour.py": "from . import caller\nfrom ..shared import step",
        "kernels/shared/__init__.py": "from ..exact.buckets import step",
    }
    write(package, files)

    assert digest(buckets="step = 1") == digest(unrelated="step = 3") != digest(buckets="step = 2")


def test_with_an_empty_cache_a_small_model_is_answered_by_kernels_that_run_as_python(tmp_path):
    script = """
import json, psutil, anytime_mpe as mpe
from anytime_mpe.jit import kernels
model, evidence = mpe.load("examples/pump.bif"), {"Noise": "grinding", "Flow": ["low", "none"]}
report = mpe.diagnose(model, evidence, 60, roles="examples/pump.roles.yaml")
best = mpe.solve(model, evidence, 60, top_k=3)
found = [report.exact, best.ties, best.log10_posterior, *report.posteriors.values]
found += [*(t.information for t in report.next_tests), *(d.probability for d in report.diagnoses)]
found += [*(f.impact for f in report.findings), *(a.log10_prob for a in best.alternatives)]
seen = {"Flow": "low", "Puddle": "no", "Lamp": "lit", "Noise": "hum", "Temperature": "high"}
advice = mpe.troubleshoot(model, [seen], 60, roles="examples/pump.roles.yaml")
found += [advice.expected_cost, len(advice.errors)]
json.dumps([report.to_dict(), best.to_dict(), advice.to_dict()])
children = [child.pid for child in psutil.Process().children()]
"""
    tell = "print(json.dumps([found, children, kernels.are_all_cached()]))"
    (line,) = python(ROOT, "-c", script + tell, NUMBA_CACHE_DIR=str(tmp_path))
    exec(script.replace("examples", str(ROOT / "examples")), compiled := {})

    found, children, are_all_cached = json.loads(line)
    assert found == pytest.approx(compiled["found"], rel=1e-9) and not are_all_cached
    assert list(tmp_path.rglob("*.nbc"))
    assert children and not any(map(psutil.pid_exists, children))


def test_a_small_command_imports_neither_the_solvers_nor_the_readers_of_tables():
    script = """
import sys
from anytime_mpe.cli import main
try:
    main("diagnose examples/pump.bif -e Flow=low --faults Filter,Seal --json".split())
finally:
    print([name for name in sys.modules if name.endswith((".built_in", ".workbook"))])
"""
    assert python(ROOT, "-c", script)[-1] == "[]"


def test_a_deadline_stands_still_while_a_kernel_is_awaited():
    deadline = Clock(1.0)
    with clock.slowed(0.0):
        left = deadline.left()
        time.sleep(0.01)
        assert deadline.left() == left
    time.sleep(0.01)
    assert deadline.left() < left


def test_a_loaded_kernel_imports_nothing_and_can_be_compiled_into_another(package):
    search = KERNEL.format("np.searchsorted(SORTED, 2.5)")
    search = f"import numpy as np\nSORTED = np.arange(5.0)\n{search}"
    caller = "from . import search\n" + KERNEL.format("search.answer(1)")
    write(package, {"kernels/search.py": search, "kernels/caller.py": caller})
    script = ASK + "print('scipy.linalg' in sys.modules)"

    assert ask(package, "search") == ["3 compiled"]
    assert ask(package, "search", script=script) == ["3 loaded", "False"]
    assert ask(package, "search", "caller") == ["3 loaded", "4 compiled"]
