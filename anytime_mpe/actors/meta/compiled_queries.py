"""Answers the queries of compiled models in the caller's thread, and decides what to compile."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.actors.background import Background
from anytime_mpe.actors.memory_pool import PooledBudget
from anytime_mpe.actors.messages import Clock, Estimate, Request
from anytime_mpe.actors.packed_models import PackedModels
from anytime_mpe.inference.exact.compiled import MOST_CIRCUITS, CompiledModel, compile_model
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.inference.problem import CacheKey, PackedModel, Problem
from anytime_mpe.inference.questions import Incumbent, MarginalMap, Marginals, Mpe, tolerance
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.inference.work import WORK_PER_SECOND
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.network import positions_of
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Plan
from anytime_mpe.model.result import Activity, Improvement, Status
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.features.model import ModelFeatures, has_model_features, model_features
from anytime_mpe.policies.features.tree_estimate import TreeEstimate, known_tree
from anytime_mpe.policies.planning import compiling
from anytime_mpe.policies.planning.allocation import EXACT
from anytime_mpe.policies.planning.sums import SUM_TREE
from anytime_mpe.policies.teams import SEARCH

MEMORY_SHARE = 4  # compiling may take this part of the pool
SUBMIT_SECONDS = 0.002  # the longest that `submit` may keep its caller
LATE_SECONDS = 0.0002  # giving up would take as long


class _Kept(NamedTuple):
    """A circuit that is quicker than the solvers, with what its results need."""

    circuit: CompiledModel
    seconds: float  # expected
    features: ModelFeatures
    tree: TreeEstimate
    variables: Ints  # all of the model's


@dataclass(slots=True)
class _Circuits:
    """A model's, by solver or by set of query variables. Which to make depends on no evidence."""

    kept: dict[str | bytes, _Kept] = field(default_factory=dict)
    misses: Counter[str | bytes] = field(default_factory=Counter)


_CIRCUITS = CacheKey[_Circuits]()


class CompiledAnswer(NamedTuple):
    """A proved answer. Its plan, trace and activity are made when they are read."""

    found: Any  # read-only states, or posteriors
    score: float
    solver: str
    elapsed: float
    findings: Findings
    variables: Ints  # of the posteriors
    features: ModelFeatures
    tree: TreeEstimate
    budget: tuple[float, int, int]
    finder: str  # the solver, unless the caller's start was as good
    seconds: float  # expected

    def work(self) -> int:
        return math.ceil(self.seconds * WORK_PER_SECOND)

    def workers(self) -> int:
        return self.budget[1]

    def plan(self) -> Plan:
        budget, observed = Budget(*self.budget), self.findings.observed
        return compiling.compiled_plan(self.features, observed, budget, self.tree, self.solver)

    def trace(self) -> tuple[Improvement, ...]:
        return (Improvement(self.elapsed, self.score, self.score, self.finder, self.work()),)

    def activity(self) -> tuple[Activity, ...]:
        return (Activity(self.solver, 0, 0.0, self.elapsed, self.elapsed),)

    def estimate(self) -> Estimate:
        score, trace = self.score, self.trace()
        known = Estimate(
            Status.IMPOSSIBLE,
            Incumbent(),
            score,
            None,
            trace,
            final=True,
            compiled=self,
            work=trace[0].work,
        )
        if score == -math.inf:
            return known
        if self.solver == SUM_TREE:
            return known._replace(status=Status.OPTIMAL, beliefs=Beliefs(self.found, score, 0.0))
        return known._replace(status=Status.OPTIMAL, best=Incumbent(self.found, score))


class CompiledQueries:
    """A tiny model is compiled in its first query, and a larger one beside a later query."""

    def __init__(self, models: PackedModels, workers: int) -> None:
        self._models = models
        self._workers = workers
        self._compiler = Background(1, "anytime-mpe-compiler")
        self.close = self._compiler.close

    def kept(self, model: Model, key: str | bytes) -> _Kept | None:
        return self._all_kept(model).get(key)

    def has_any(self, model: Model) -> bool:
        return bool(self._all_kept(model))

    def answer(
        self,
        kept: _Kept,
        findings: Findings,
        clock: Clock,
        solver: str,
        of: Ints | None = None,
        memory: int | None = None,
    ) -> CompiledAnswer | None:
        """What ``solver`` would prove, or None if that is left to the solvers."""
        memory = memory or self._models.pool.capacity
        if kept.seconds > clock.seconds + LATE_SECONDS or kept.circuit.buffer_bytes > memory:
            return None
        circuit, variables = kept.circuit, kept.variables
        found: Ints | Floats
        if solver != SUM_TREE:
            found, score = circuit.best(findings)
        elif of is None:
            found, score = circuit.posteriors(findings)
        elif len(variables := of):
            values, score = circuit.posteriors(findings)
            found = values[positions_of(circuit.net, of)]
        else:
            found, score = np.empty(0), circuit.log10_evidence(findings)
        if score != score:
            return None
        found.setflags(write=False)
        elapsed, budget = perf_counter() - clock.origin, (clock.seconds, self._workers, memory)
        return CompiledAnswer(
            found,
            score,
            solver,
            elapsed,
            findings,
            variables,
            kept.features,
            kept.tree,
            budget,
            solver,
            kept.seconds,
        )

    def answer_request(self, request: Request, model: Model) -> CompiledAnswer | None:
        question, over, of = request.question, None, None
        if type(question) is Marginals:
            solver, of = SUM_TREE, question.targets
        elif type(question) is MarginalMap:
            solver, over = SEARCH, question.variables
        elif type(question) is Mpe:
            solver = EXACT
        else:
            return None
        # A result asks for P(e) by the solver's name, since only an exact one will do.
        is_follow_up = of is not None and not len(of) and list(request.solvers) == [SUM_TREE]
        if question.top_k > 1 or request.work or (request.solvers and not is_follow_up):
            return None
        key, memory = solver if over is None else over.tobytes(), request.memory_limit
        kept = self.kept(model, key) or self._miss(model, key, over, memory)
        if not kept or kept.seconds > SUBMIT_SECONDS:
            return None
        answer = self.answer(kept, request.findings, request.clock, solver, of, memory)
        if answer and request.start and solver == EXACT and (packed := self._models.get(model)):
            # Among equals the start stays, so that a monitor's answer changes only for a reason.
            for states, score, _ in request.start.answers(
                question, Problem(packed, answer.findings)
            ):
                if score > answer.score - tolerance(score):
                    return answer._replace(found=states, finder="start")
        return answer

    def _all_kept(self, model: Model) -> dict[str | bytes, _Kept]:
        packed = self._models.get(model)
        circuits = packed.cached(_CIRCUITS) if packed else None
        return circuits.kept if circuits else {}

    def _miss(
        self, model: Model, key: str | bytes, over: Ints | None, memory: int | None
    ) -> _Kept | None:
        packed, has_sums = self._models.get(model), key != EXACT
        if compiling.is_tiny(model):
            with suppress(OverBudgetError):
                packed = packed or self._models.pack(model, self._budget(memory))
                model_features(packed.form(has_sums))
        if not packed or len(model.sizes) > compiling.MOST_VARIABLES:
            return None
        circuits = packed.cached(_CIRCUITS) or packed.keep(_CIRCUITS, _Circuits())
        if len(circuits.misses) > 8 * MOST_CIRCUITS:
            circuits.misses.clear()
        circuits.misses[key] = misses = circuits.misses[key] + 1
        form, kept = packed.form(has_sums), None
        if misses == 1 and has_model_features(form) and compiling.tiny_tree(form):
            kept = self._compile(packed, circuits, key, over, compiling.TINY_PRODUCTS, memory)
        elif misses == 2:
            most = compiling.MOST_PRODUCTS
            self._compiler.run(self._compile, packed, circuits, key, over, most, None)
        return kept

    def _compile(
        self,
        packed: PackedModel,
        circuits: _Circuits,
        key: str | bytes,
        over: Ints | None,
        most_entries: float,
        memory: int | None,
    ) -> _Kept | None:
        solver = key if isinstance(key, str) else SEARCH
        form, sums = packed.form(solver != EXACT), solver == SUM_TREE
        circuit = compile_model(
            packed,
            over,
            sums=sums,
            memory=self._budget(memory),
            most_entries=most_entries,
            most_terms=compiling.most_terms(form, solver != EXACT),
        )
        features = model_features(form)
        if not circuit or not (tree := known_tree(form) or features.tree):
            return None
        seconds = compiling.circuit_seconds(circuit.terms, sums)
        variables = read_only(np.arange(len(packed.net.sizes)))
        sets = [own for own in circuits.kept.copy() if isinstance(own, bytes)]
        for oldest in sets[: 1 - MOST_CIRCUITS]:
            circuits.kept.pop(oldest, None)
        circuits.kept[key] = kept = _Kept(circuit, seconds, features, tree, variables)
        circuits.misses.pop(key, None)
        return kept

    def _budget(self, memory: int | None) -> PooledBudget:
        pool = self._models.pool
        return PooledBudget(min(memory or pool.capacity, pool.capacity // MEMORY_SHARE), pool, 1)
