"""A training job: the features of one instance, and a trace of each solver on it."""

import math
from contextlib import ExitStack, closing
from time import thread_time
from typing import NamedTuple

import msgspec

from anytime_mpe.inference.exact.tree_size import HOPELESS_ENTRIES, simplified_tree
from anytime_mpe.inference.objectives import MarginalMap, Marginals, Objective
from anytime_mpe.jobs import digests
from anytime_mpe.model.generators.building import Instance
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.features.query import (
    measured_features,
    query_features,
    query_share,
)
from anytime_mpe.policies.planning.allocation import EXACT
from anytime_mpe.policies.training.posterior_runs import cold_sum, posterior_traces
from anytime_mpe.policies.training.race import SolverRace
from anytime_mpe.policies.training.sources import Source
from anytime_mpe.policies.training.traces import Trace, TracedRun, cold_problem

SPIN_SOLVERS = ("renormalisation",)  # not run on a model without an Ising form
PATIENCE = 0.12  # seconds in a race of one second; it grows as the square root
SET_UPS = 3  # and is no less than so many times the set-up


class JobRecord(msgspec.Struct):
    """A job's outcome: features at each deadline, rough and measured, and each solver's trace.

    ``set_up`` is the seconds to simplify and order, which the solvers of a query spend only once.
    ``code`` is the `package_digest` of what made it.
    """

    features: list[dict[str, float]]
    traces: dict[str, Trace]
    set_up: float = 0.0
    code: str = ""


class Job(NamedTuple):
    """Some solvers' runs on one instance. Those that ``earlier`` records have are not repeated."""

    source: Source
    solvers: tuple[str, ...]
    deadlines: tuple[float, ...]
    memory: int
    earlier: tuple[JobRecord, ...] = ()
    compared: tuple[tuple[str, Trace], ...] = ()  # nor are these, from `compare`


def run_job(job: Job) -> JobRecord:
    instance, seconds = job.source.instance(), job.deadlines[-1]
    question = job.source.question(instance)
    if isinstance(question, Marginals):
        return _run_posteriors(job, instance, question)
    record = job.earlier[0] if job.earlier else _described(job, instance, question)
    known = {name: trace for own in job.earlier for name, trace in own.traces.items()}
    known |= job.compared
    with ExitStack() as stack:
        runs: dict[str, TracedRun] = {}
        for name in job.solvers:
            if name not in known and _is_futile(name, record.features[-1]):
                known[name] = Trace(ended_at=0.0)
            elif name not in known:
                run = TracedRun(instance, name, job.memory, question)
                runs[name] = stack.enter_context(closing(run))
        if EXACT in runs:  # the exact selector needs its whole run, whoever else proves first
            runs[EXACT].advance(seconds)
        patience = max(PATIENCE * math.sqrt(seconds), SET_UPS * record.set_up)
        SolverRace(runs, list(known.values()), seconds, patience).finish()
    known |= {name: run.trace for name, run in runs.items()}
    traces = {name: known[name] for name in job.solvers}
    return msgspec.structs.replace(record, traces=traces)


def _run_posteriors(job: Job, instance: Instance, question: Marginals) -> JobRecord:
    problem = cold_sum(instance)
    share = {"query_share": query_share(problem, question.targets)}
    features = [query_features(problem, Budget(own, 1, job.memory), 1) for own in job.deadlines]
    traces = {}
    if len(question.targets):
        traces = posterior_traces(instance, question, job.solvers, job.deadlines[-1], job.memory)
    return JobRecord([own | share for own in features], traces, code=digests.package_digest())


def _described(job: Job, instance: Instance, question: Objective) -> JobRecord:
    budgets = [Budget(own, 1, job.memory) for own in job.deadlines]
    features = [query_features(cold_problem(instance), budget, 1) for budget in budgets]
    began, problem = thread_time(), cold_problem(instance)
    tree, set_up = simplified_tree(problem, job.memory), thread_time() - began
    if tree:
        features += [measured_features(problem, budget, tree, 1) for budget in budgets]
    if isinstance(question, MarginalMap):
        share = query_share(problem, question.variables)
        features = [own | {"query_share": share} for own in features]
    return JobRecord(features, {}, set_up, digests.package_digest())


def _is_futile(name: str, features: dict[str, float]) -> bool:
    if name == EXACT:
        return features["measured"] > 0 and 10 ** features["log10_tree_size"] > HOPELESS_ENTRIES / 2
    return name in SPIN_SOLVERS and not features["ising"]
