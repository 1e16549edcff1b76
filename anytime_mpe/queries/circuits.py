"""Answers the queries of compiled models in the caller's thread, and decides what to compile.

A tiny model is compiled in its first query. A larger one is compiled in the background from its
third, if that is quicker than pruning by the evidence; for the MPE, a `PrunedTree` may go before
the circuit. Findings whose probabilities span more than 300 orders of magnitude go to the solvers,
and so do those that leave too large a tree where there is no circuit.
"""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from anytime_mpe.actors.background import Background
from anytime_mpe.actors.memory_pool import PooledBudget
from anytime_mpe.actors.messages import Clock, Estimate, Request
from anytime_mpe.actors.meta.inline import waiting_seconds
from anytime_mpe.actors.packed_models import PackedModels
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.exact.compiled import MOST_CIRCUITS, CompiledModel, compile_model
from anytime_mpe.inference.exact.pruned import PrunedTree, pruned_tree
from anytime_mpe.inference.memory import MemoryBudget, OverBudgetError
from anytime_mpe.inference.problem import CacheKey, PackedModel, Problem
from anytime_mpe.inference.questions import (
    Incumbent,
    Information,
    MarginalMap,
    Marginals,
    Mpe,
    Retraction,
    tolerance,
)
from anytime_mpe.inference.simplify.gate_form import pack
from anytime_mpe.inference.sums import by_circuit
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.inference.work import WORK_PER_SECOND, take_count
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.jit.clock import now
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
from anytime_mpe.policies.teams import SEARCH, SUM_TREE

_Outcome = TypeVar("_Outcome")
_OPTIMAL = Status.OPTIMAL
MEMORY_SHARE = 4  # compiling may take this part of the pool
SUBMIT_SECONDS = 0.002  # the longest that `submit` may keep its caller
LANES_GAIN = 4  # a case among many takes this much less time
LATE_SECONDS = 0.0002  # giving up would take as long


class CircuitKey(NamedTuple):
    """``solver`` is the one whose proof the circuit's answer is."""

    solver: str
    variables: bytes = b""  # of a marginal MAP

    def compile(
        self, packed: PackedModel, memory: MemoryBudget, most_entries: float, gain: float = 1
    ) -> list[CompiledModel | PrunedTree]:
        """Those that beat the solvers, the quicker first. A circuit is ``gain`` times as quick."""
        over = np.frombuffer(self.variables, np.int64).copy() if self.variables else None
        terms = gain * compiling.most_terms(packed.form(self.has_sums), self.has_sums)
        limits: dict[str, Any] = {"most_entries": most_entries, "most_terms": terms}
        circuit = compile_model(packed, over, sums=self.solver == SUM_TREE, memory=memory, **limits)
        is_awaited = most_entries <= compiling.TINY_PRODUCTS
        tree = None if self.has_sums or is_awaited else pruned_tree(packed, memory)
        if tree and circuit and circuit.terms <= compiling.most_terms_beside(tree, gain):
            tree = None
        return [own for own in (tree, circuit) if own]

    @property
    def has_sums(self) -> bool:
        return self.solver != EXACT

    def seconds(self, circuit: CompiledModel | PrunedTree) -> float:
        """What an answer is expected to take; for a pruned tree, at most."""
        return compiling.circuit_seconds(circuit.terms, self.solver == SUM_TREE)


MPE_CIRCUIT, SUMS_CIRCUIT = CircuitKey(EXACT), CircuitKey(SUM_TREE)


def circuit_for(request: Request) -> CircuitKey | None:
    """The circuit that would answer, if the model is small enough to have one."""
    objective, solvers = request.question, request.solvers
    if objective.top_k > 1 or request.work:
        return None
    if type(objective) is Marginals:
        # A result asks for P(e) by the solver's name, since only an exact one will do.
        is_follow_up = not len(objective.targets) and list(solvers) == [SUM_TREE]
        return SUMS_CIRCUIT if is_follow_up or not solvers else None
    if solvers:
        return None
    if type(objective) is MarginalMap:
        return CircuitKey(SEARCH, objective.variables.tobytes())
    return MPE_CIRCUIT if type(objective) is Mpe else None


class _Grounds(NamedTuple):
    """Why no solver is asked."""

    features: ModelFeatures
    tree: TreeEstimate
    reason: str

    def plan(self, findings: Findings, budget: Budget, solver: str) -> Plan:
        features, tree, reason = self
        return compiling.compiled_plan(features, findings.observed, budget, tree, solver, reason)


class _Kept(NamedTuple):
    """A circuit that is quicker than the solvers, with what its results need."""

    circuit: Any  # a `CompiledModel`; or a `PrunedTree`, for `MPE_CIRCUIT` alone
    seconds: float  # expected; for a pruned tree, at least
    grounds: _Grounds
    variables: Ints  # all of the model's
    unpruned: "_Kept | None"  # a circuit, for the cases that pruning leaves too large


@dataclass(slots=True)
class _Circuits:
    """A model's. Which to make depends on no evidence."""

    kept: dict[CircuitKey, _Kept] = field(default_factory=dict)
    misses: Counter[CircuitKey] = field(default_factory=Counter)


_CIRCUITS = CacheKey[_Circuits]()


class CompiledAnswer(NamedTuple):
    """A proved answer. Its plan, trace and activity are made when they are read."""

    found: Any  # read-only states, or posteriors
    score: float
    solver: str
    elapsed: float
    findings: Findings
    variables: Ints  # of the posteriors
    grounds: _Grounds
    budget: tuple[float, int, int]
    finder: str  # the solver, unless the caller's start was as good
    seconds: float  # expected
    runners_up: tuple[Incumbent, ...] | None = None  # if any were asked for

    def work(self) -> int:
        return math.ceil(self.seconds * WORK_PER_SECOND)

    def workers(self) -> int:
        return self.budget[1]

    def plan(self) -> Plan:
        return self.grounds.plan(self.findings, Budget(*self.budget), self.solver)

    def trace(self) -> tuple[Improvement, ...]:
        return (Improvement(self.elapsed, self.score, self.score, self.finder, self.work()),)

    def activity(self) -> tuple[Activity, ...]:
        return (Activity(self.solver, 0, 0.0, self.elapsed, self.elapsed),)

    def outcome(self, kind: type[_Outcome], **fields: Any) -> _Outcome:
        """Made without the dataclass's constructor, which takes as long as a small query."""
        outcome = object.__new__(kind)
        fields["findings"], fields["made_from"] = self.findings, self
        if self.score > -math.inf:
            fields["status"], fields["solver"] = _OPTIMAL, self.finder
        else:
            fields["status"] = Status.IMPOSSIBLE
        object.__setattr__(outcome, "__dict__", fields)
        return outcome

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
        return known._replace(
            status=Status.OPTIMAL,
            best=Incumbent(self.found, score),
            alternatives=self.runners_up or (),
            alternatives_proved=self.runners_up is not None,
        )


def _most_cases(request: Request, kept: _Kept) -> float:
    """How many passes through the circuit the caller's thread may make."""
    if request.work or request.memory_limit:
        return 0
    seconds = max(SUBMIT_SECONDS, waiting_seconds(request.clock))
    return min(seconds, request.clock.left() / 2) * LANES_GAIN / kept.seconds


def worth_keeping(
    packed: PackedModel, key: CircuitKey, most_entries: float, memory: MemoryBudget
) -> _Kept | None:
    """The circuit, if it is quicker than the solvers."""
    form = packed.form(key.has_sums)
    circuits, features = key.compile(packed, memory, most_entries), model_features(form)
    if not circuits or not (tree := known_tree(form) or features.tree):
        return None
    variables, kept = read_only(np.arange(len(packed.net.sizes))), None
    for circuit in reversed(circuits):
        if isinstance(circuit, PrunedTree):
            seconds, reason = circuit.setup_work / WORK_PER_SECOND, compiling.PRUNED
        else:
            seconds, reason = key.seconds(circuit), compiling.COMPILED
        kept = _Kept(circuit, seconds, _Grounds(features, tree, reason), variables, kept)
    return kept


def circuit_plans(
    model: Model, request: Request, budget: Budget, memory: MemoryBudget
) -> tuple[Plan | None, bool]:
    """The plan of the circuit that an engine would keep, and whether its first query has that."""
    if not (key := circuit_for(request)) or len(model.sizes) > compiling.MOST_VARIABLES:
        return None, False
    packed = pack(model)
    is_tiny = compiling.is_tiny(model) and bool(compiling.tiny_tree(packed.form(key.has_sums)))
    if not (kept := worth_keeping(packed, key, compiling.MOST_PRODUCTS, memory)):
        return None, False
    return kept.grounds.plan(request.findings, budget, key.solver), is_tiny


class CompiledQueries:
    """A tiny model is compiled in its first query, and a larger one beside a later query."""

    def __init__(self, models: PackedModels, workers: int) -> None:
        self._models = models
        self._workers = workers
        self._compiler = Background(1, "anytime-mpe-compiler")
        self.close = self._compiler.close

    def kept(self, model: Model, key: CircuitKey) -> _Kept | None:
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
        most_seconds: float = math.inf,
    ) -> CompiledAnswer | None:
        """What ``solver`` would prove, or None if that is left to the solvers.

        That includes a case that needs over ``most_seconds``.
        """
        memory = memory or self._models.pool.capacity
        if type(kept.circuit) is PrunedTree:
            return self._prune(kept, findings, clock, memory, most_seconds)
        if kept.seconds > most_seconds:
            return None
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
        return self._found(kept, found, score, findings, clock, solver, memory, variables)

    def estimate(self, request: Request, model: Model) -> Estimate | None:
        """The final one, or None if the request is left to the solvers."""
        question = request.question
        if isinstance(question, Information | Retraction):
            return self._vary(request, model, question)
        if type(question) is MarginalMap and question.top_k > 1:
            answer = self._rank(request, model, question)
        else:
            answer = self._answer_request(request, model)
        return answer.estimate() if answer else None

    def _prune(
        self, kept: _Kept, findings: Findings, clock: Clock, memory: int, most_seconds: float
    ) -> CompiledAnswer | None:
        """Half of the time is left for whatever takes over a case that stays too large."""
        seconds, unpruned = min(most_seconds, clock.left() / 2), kept.unpruned
        if unpruned:
            seconds = min(seconds, kept.seconds + unpruned.seconds)
        if kept.seconds < seconds and kept.circuit.buffer_bytes <= memory:
            states, score = kept.circuit.best(findings, seconds * WORK_PER_SECOND)
            spent = kept._replace(seconds=take_count() / WORK_PER_SECOND)
            if not math.isnan(score):
                found = read_only(states), score, findings
                return self._found(spent, *found, clock, EXACT, memory, kept.variables)
        seconds = min(most_seconds, clock.left() + LATE_SECONDS)
        return unpruned and self.answer(unpruned, findings, clock, EXACT, None, memory, seconds)

    def _vary(
        self, request: Request, model: Model, question: Information | Retraction
    ) -> Estimate | None:
        if (
            not (kept := self.kept(model, SUMS_CIRCUIT))
            or (cases := _most_cases(request, kept)) < 1
        ):
            return None
        circuit, findings = kept.circuit, request.findings
        if isinstance(question, Information):
            beliefs = by_circuit.information_by_circuit(circuit, findings, question, cases)
        elif np.count_nonzero(findings.observed >= 0) + len(findings.likelihoods) < cases:
            beliefs = finish(by_circuit.retract_by_circuit(circuit, findings, question))
        else:
            return None
        work = take_count()
        return beliefs and Estimate(Status.OPTIMAL, final=True, beliefs=beliefs, work=work)

    def _rank(self, request: Request, model: Model, question: MarginalMap) -> CompiledAnswer | None:
        over, top_k, findings = question.variables, question.top_k, request.findings
        is_plain = not (request.solvers or request.work or question.within < math.inf)
        if not is_plain or not by_circuit.can_rank(over, top_k):
            return None
        key = CircuitKey(SEARCH, over.tobytes())
        kept = self.kept(model, key) or self._miss(model, key, request.memory_limit)
        if not kept or top_k * len(over) > _most_cases(request, kept):
            return None
        cases = findings.observed[None]
        states, scores = by_circuit.rank_by_circuit(kept.circuit, cases, over, top_k, findings)
        best, *others = map(Incumbent, read_only(states)[0], scores[0].tolist())
        if math.isnan(best.log10_prob):
            return None
        memory = self._models.pool.capacity
        answer = self._found(
            kept, best.states, best.log10_prob, findings, request.clock, SEARCH, memory, over
        )
        possible = tuple(other for other in others if other.log10_prob > -math.inf)
        return answer._replace(runners_up=possible) if best.log10_prob > -math.inf else answer

    def _answer_request(self, request: Request, model: Model) -> CompiledAnswer | None:
        if not (key := circuit_for(request)):
            return None
        question, solver, memory = request.question, key.solver, request.memory_limit
        of = question.targets if isinstance(question, Marginals) else None
        kept = self.kept(model, key) or self._miss(model, key, memory)
        if not kept or kept.seconds > SUBMIT_SECONDS:
            return None
        clock, seconds = request.clock, max(SUBMIT_SECONDS, waiting_seconds(request.clock))
        answer = self.answer(kept, request.findings, clock, solver, of, memory, seconds)
        if answer and request.start and solver == EXACT and (packed := self._models.get(model)):
            # Among equals the start stays, so that a monitor's answer changes only for a reason.
            for states, score, _ in request.start.answers(
                question, Problem(packed, answer.findings)
            ):
                if score > answer.score - tolerance(score):
                    return answer._replace(found=states, finder="start")
        return answer

    def _found(
        self,
        kept: _Kept,
        found: Any,
        score: float,
        findings: Findings,
        clock: Clock,
        solver: str,
        memory: int,
        variables: Ints,
    ) -> CompiledAnswer:
        elapsed, budget = now() - clock.origin, (clock.seconds, self._workers, memory)
        about = findings, variables, kept.grounds, budget
        return CompiledAnswer(found, score, solver, elapsed, *about, solver, kept.seconds)

    def _all_kept(self, model: Model) -> dict[CircuitKey, _Kept]:
        packed = self._models.get(model)
        circuits = packed.cached(_CIRCUITS) if packed else None
        return circuits.kept if circuits else {}

    def _miss(self, model: Model, key: CircuitKey, memory: int | None) -> _Kept | None:
        packed, has_sums = self._models.get(model), key.has_sums
        if compiling.is_tiny(model):
            with suppress(OverBudgetError):
                packed = packed or self._models.pack(model, self._budget(memory))
                model_features(packed.form(has_sums))
        if (
            not packed
            or not packed.has_form(has_sums)
            or len(model.sizes) > compiling.MOST_VARIABLES
        ):
            return None
        circuits = packed.cached(_CIRCUITS) or packed.keep(_CIRCUITS, _Circuits())
        if len(circuits.misses) > 8 * MOST_CIRCUITS:
            circuits.misses.clear()
        circuits.misses[key] = misses = circuits.misses[key] + 1
        form, kept = packed.form(has_sums), None
        if misses == 1 and has_model_features(form) and compiling.tiny_tree(form):
            kept = self._compile(packed, circuits, key, compiling.TINY_PRODUCTS, memory)
        elif misses == 2:
            most = compiling.MOST_PRODUCTS
            self._compiler.run(self._compile, packed, circuits, key, most, None)
        return kept

    def _compile(
        self,
        packed: PackedModel,
        circuits: _Circuits,
        key: CircuitKey,
        most_entries: float,
        memory: int | None,
    ) -> _Kept | None:
        if not (kept := worth_keeping(packed, key, most_entries, self._budget(memory))):
            return None
        sets = [other for other in circuits.kept.copy() if other.variables]
        for oldest in sets[: 1 - MOST_CIRCUITS]:
            circuits.kept.pop(oldest, None)
        circuits.kept[key] = kept
        circuits.misses.pop(key, None)
        return kept

    def _budget(self, memory: int | None) -> PooledBudget:
        pool = self._models.pool
        return PooledBudget(min(memory or pool.capacity, pool.capacity // MEMORY_SHARE), pool, 1)
