"""Traces of the solvers of posteriors, whose values are their errors over time.

An error is the mean, over the unobserved targets, of the largest among their states. It is measured
against the exact answer, or else against the samplers' estimates pooled at the end. A trace has
it in percentage points below zero, which the simulation takes as it does an MPE's log10.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from operator import attrgetter
from time import thread_time
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.inference.objectives import Marginals
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.simplify.gate_form import pack
from anytime_mpe.inference.sums.pooling import PosteriorPool
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.jit import Floats
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.model.generators.building import Instance
from anytime_mpe.policies.training.race import AFTER_A_PROOF
from anytime_mpe.policies.training.traces import Trace
from anytime_mpe.solvers.registry import solver_named


class _TimedBeliefs(NamedTuple):
    seconds: float
    beliefs: Beliefs


def cold_sum(instance: Instance) -> Problem:
    return Problem(pack(instance.model), instance.findings, has_sums=True)


def posterior_traces(
    instance: Instance, question: Marginals, solvers: Sequence[str], seconds: float, memory: int
) -> dict[str, Trace]:
    """Each solver runs alone, in turn."""
    pool = PosteriorPool(cold_sum(instance), question.targets)
    runs: dict[str, list[_TimedBeliefs]] = {}
    for name in solvers:
        estimates = _estimates(cold_sum(instance), question, name, seconds, memory, pool)
        runs[name] = run = list(estimates)
        if run and not run[-1].beliefs.doubt:
            seconds = min(seconds, AFTER_A_PROOF * run[-1].seconds)
    last = [run[-1].beliefs for run in runs.values() if run]
    if not last:
        return {name: Trace() for name in solvers}
    truth = min(last, key=attrgetter("doubt"))
    if truth.doubt and pool.has_samples:
        truth = pool.estimate(None, _tightest(last))
    return {
        name: _trace(run, truth.probabilities, instance, question) for name, run in runs.items()
    }


def _estimates(
    problem: Problem,
    question: Marginals,
    name: str,
    seconds: float,
    memory: int,
    common: PosteriorPool,
) -> Iterator[_TimedBeliefs]:
    """The ``common`` pool gains them too."""
    began, pool = thread_time(), PosteriorPool(problem, question.targets)
    steps = step_through(solver_named(name), problem, 0, memory, question)
    with closing(steps), suppress(OverBudgetError):
        for step in steps:
            if beliefs := step.progress and step.progress.beliefs:
                common.add(beliefs)
                if beliefs.doubt and beliefs.run:
                    pool.add(beliefs)
                    beliefs = pool.estimate(None, (step.best.log10_prob, step.log10_upper_bound))
                yield _TimedBeliefs(thread_time() - began, beliefs)
            if thread_time() - began >= seconds:
                return


def _tightest(estimates: Sequence[Beliefs]) -> tuple[float, float]:
    """An interval for log10 P(e), from those of estimates that are more often too low than high."""
    return max(own.log10_evidence_interval for own in estimates)


def _trace(
    run: Sequence[_TimedBeliefs], truth: Floats, instance: Instance, question: Marginals
) -> Trace:
    """An estimate counts only as far as no later one is worse, which leaves out its luck."""
    if not run:
        return Trace()
    starts = starts_of(instance.model.sizes[question.targets])[:-1]
    errors = [
        np.maximum.reduceat(abs(own.beliefs.probabilities - truth), starts).mean() for own in run
    ]
    values = -100 * np.maximum.accumulate(errors[::-1])[::-1]
    proved_at = None if run[-1].beliefs.doubt else run[-1].seconds
    return Trace([own.seconds for own in run], values.tolist(), proved_at)
