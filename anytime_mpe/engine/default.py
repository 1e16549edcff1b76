"""The package's own functions, which ask one engine that starts on first use."""

import os
import threading
from typing import Unpack

from anytime_mpe.engine.engine import Engine
from anytime_mpe.jit.kernels import are_all_cached
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result
from anytime_mpe.questions.diagnosis.question import TOP_K, DiagnosisKeywords
from anytime_mpe.questions.diagnosis.result import Diagnosis
from anytime_mpe.questions.explanation.question import ExplanationKeywords
from anytime_mpe.questions.posteriors.question import PosteriorsKeywords
from anytime_mpe.questions.question import Evidence, Names
from anytime_mpe.questions.troubleshooting.advice import Advice
from anytime_mpe.questions.troubleshooting.history import History
from anytime_mpe.questions.troubleshooting.keywords import TroubleshootingKeywords
from anytime_mpe.solvers.registry import built_in_solvers

_default_engine: Engine | None = None
_default_engine_lock = threading.Lock()


def solve(
    model: Model,
    evidence: Evidence = None,
    deadline: float | None = None,
    *,
    engine: Engine | None = None,
    **options: Unpack[ExplanationKeywords],
) -> Result:
    """The most probable explanation of the evidence. It takes the options of `Engine.submit`.

    Parameters
    ----------
    engine
        By default one that the package shares. The first call starts it, and that call's deadline
        runs from when it is ready.

    Examples
    --------
    >>> pump = mpe.load("examples/pump.bif")
    >>> result = mpe.solve(pump, {"Flow": "low"}, over=["Filter", "Seal"])
    >>> result.assignment, result.status.value
    ({'Filter': 'clogged', 'Seal': 'tight'}, 'optimal')
    """
    return (engine or shared_engine()).solve(model, evidence, deadline, **options)


def posteriors(
    model: Model,
    evidence: Evidence = None,
    deadline: float | None = None,
    of: Names | None = None,
    *,
    engine: Engine | None = None,
    **options: Unpack[PosteriorsKeywords],
) -> Posteriors:
    """Each variable's probabilities, with the options of `Engine.submit_posteriors`.

    ``engine`` is as for `solve`.

    Examples
    --------
    >>> pump = mpe.load("examples/pump.bif")
    >>> answer = mpe.posteriors(pump, {"Flow": "low"}, of=["Filter"])
    >>> round(answer.probabilities["Filter"]["clogged"], 3), answer.exact
    (0.623, True)
    """
    return (engine or shared_engine()).posteriors(model, evidence, deadline, of, **options)


def diagnose(
    model: Model,
    evidence: Evidence = None,
    deadline: float | None = None,
    faults: Names | None = None,
    top_k: int = TOP_K,
    *,
    engine: Engine | None = None,
    **options: Unpack[DiagnosisKeywords],
) -> Diagnosis:
    """Rank the faults and the next tests, with the options of `Engine.submit_diagnosis`.

    Parameters
    ----------
    evidence
        The findings, as ``{variable: state}``. `Engine.submit` has the other forms.
    deadline
        Seconds, 1 by default.
    faults
        Names or patterns. They may also come from ``roles``, or from the model's marks.
    top_k
        How many joint diagnoses to find.
    engine
        As for `solve`.

    Examples
    --------
    >>> pump = mpe.load("examples/pump.bif")
    >>> findings = {"Temperature": "high", "Puddle": "no"}
    >>> report = mpe.diagnose(pump, findings, roles="examples/pump.roles.yaml")
    >>> report.faults[0].variable, report.next_tests[0].variable
    ('Filter', 'Lamp')
    """
    return (engine or shared_engine()).diagnose(model, evidence, deadline, faults, top_k, **options)


def troubleshoot(
    model: Model,
    history: History = (),
    deadline: float | None = None,
    *,
    engine: Engine | None = None,
    **options: Unpack[TroubleshootingKeywords],
) -> Advice:
    """What to test or repair next, with the options of `Engine.submit_troubleshooting`.

    ``engine`` is as for `solve`.

    Examples
    --------
    >>> pump = mpe.load("examples/pump.bif")
    >>> history = [{"Flow": "low"}, mpe.Repair("Filter"), {"Flow": "low"}]
    >>> advice = mpe.troubleshoot(pump, history, roles="examples/pump.roles.yaml")
    >>> advice.next_step.action, advice.next_step.variable
    ('repair', 'Seal')
    """
    return (engine or shared_engine()).troubleshoot(model, history, deadline, **options)


def shared_engine() -> Engine:
    global _default_engine
    with _default_engine_lock:
        if _default_engine is None:
            built_in_solvers()  # whose kernels count too
            _default_engine = Engine(ready=are_all_cached())
        return _default_engine


def _forget_engine() -> None:
    """A forked child has none of its parent's threads."""
    global _default_engine, _default_engine_lock
    _default_engine, _default_engine_lock = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_engine)
