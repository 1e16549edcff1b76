"""Digests of the code that makes a run, so that no other code's run is taken for it."""

import hashlib
import inspect
import os
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from anytime_mpe.inference.task import Solver
from anytime_mpe.jobs.imports import source_files
from anytime_mpe.jobs.journal import key_of
from anytime_mpe.solvers.registry import is_built_in, solver_named


@cache
def package_digest() -> str:
    """Of the code and the selectors that decide a run, which a version number would not follow."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in [*sorted(root.rglob("*.py")), root / "policies" / "selectors.json"]:
        if path.relative_to(root).parts[0] not in ("cli", "report", "service"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:32]


def single_solver_digest(name: str) -> str:
    """Of all that decides a run of this registered solver alone."""
    return key_of(package_digest(), solver_digest(name, solver_named(name)))


def solver_digest(name: str, solver: Solver) -> str:
    """Of its parameters, and for a user's solver, of its source and methods too."""
    if is_built_in(solver):
        return key_of(name, solver)
    kind, state = type(solver), repr(solver).encode()
    try:
        files = source_files(Path(inspect.getfile(kind)), kind.__module__.partition(".")[0])
        source = [file.read_bytes() for file in files]
    except (OSError, TypeError):  # a notebook's class has no file, and any cell may have changed
        source = [os.urandom(16)]
    with suppress(Exception):
        state = pickle.dumps(solver.__getstate__())
    methods = inspect.getmembers(kind, inspect.isfunction)
    return key_of(name, kind.__qualname__, source, state, [_body(m.__code__) for _, m in methods])


def _body(code: Any) -> Any:
    if not inspect.iscode(code):
        return sorted(map(repr, code)) if isinstance(code, frozenset) else code
    return code.co_code, code.co_names, list(map(_body, code.co_consts))
