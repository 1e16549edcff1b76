"""The package's own functions, which ask one engine that starts on first use."""

import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from anytime_mpe.diagnosis.result import Diagnosis
from anytime_mpe.engine import Engine
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result

_default_engine: Engine | None = None
_default_engine_lock = threading.Lock()


def solve(
    model: Model,
    evidence: Mapping[Any, Any] | None = None,
    deadline: float | None = None,
    **query_options: Any,
) -> Result:
    """Answer one query on a shared engine. It takes the options of `Engine.submit`.

    The first call starts that engine, and its deadline runs from when the engine is ready.
    """
    return shared_engine().solve(model, evidence, deadline, **query_options)


def posteriors(
    model: Model,
    evidence: Mapping[Any, Any] | None = None,
    deadline: float | None = None,
    of: Iterable[str] | None = None,
    **query_options: Any,
) -> Posteriors:
    """As `solve`, for `Engine.submit_posteriors`."""
    return shared_engine().posteriors(model, evidence, deadline, of, **query_options)


def diagnose(
    model: Model,
    evidence: Mapping[Any, Any] | None = None,
    deadline: float | None = None,
    faults: Iterable[str] | None = None,
    top_k: int = 5,
    **query_options: Any,
) -> Diagnosis:
    """As `solve`, for `Engine.submit_diagnosis`."""
    return shared_engine().diagnose(model, evidence, deadline, faults, top_k, **query_options)


def shared_engine() -> Engine:
    global _default_engine
    with _default_engine_lock:
        if _default_engine is None:
            _default_engine = Engine()
        return _default_engine


def _forget_engine() -> None:
    """A forked child has none of its parent's threads."""
    global _default_engine, _default_engine_lock
    _default_engine, _default_engine_lock = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_engine)
