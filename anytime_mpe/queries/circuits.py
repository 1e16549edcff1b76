"""Answers the queries of compiled models in the caller's thread.

Findings whose probabilities span more than 300 orders of magnitude go to the solvers, and so do
those that leave too large a tree where there is no circuit.
"""

import math
from typing import Any

import numpy as np

from anytime_mpe.actors.messages import Clock, Estimate, Request
from anytime_mpe.actors.meta.inline import waiting_seconds
from anytime_mpe.actors.packed_models import PackedModels
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.exact.pruned import PrunedTree
from anytime_mpe.inference.objectives import (
    Incumbent,
    Information,
    MarginalMap,
    Marginals,
    Retraction,
    tolerance,
)
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.sums import by_circuit
from anytime_mpe.inference.work import WORK_PER_SECOND, take_count
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.jit.clock import now
from anytime_mpe.kernels.network import positions_of
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Status
from anytime_mpe.policies.planning.allocation import EXACT
from anytime_mpe.policies.teams import SEARCH, SUM_TREE
from anytime_mpe.queries.circuit_keys import SUMS_CIRCUIT, CircuitKey, circuit_for
from anytime_mpe.queries.compiled_answer import CompiledAnswer
from anytime_mpe.queries.kept_circuits import KeptCircuit, KeptCircuits

SUBMIT_SECONDS = 0.002  # the longest that `submit` may keep its caller
LANES_GAIN = 4  # a case among many takes this much less time
LATE_SECONDS = 0.0002  # giving up would take as long


def _most_cases(request: Request, kept: KeptCircuit) -> float:
    """How many passes through the circuit the caller's thread may make."""
    if request.work or request.memory_limit:
        return 0
    seconds = max(SUBMIT_SECONDS, waiting_seconds(request.clock))
    return min(seconds, request.clock.left() / 2) * LANES_GAIN / kept.seconds


class CompiledQueries:
    def __init__(self, models: PackedModels, workers: int) -> None:
        self._models, self._workers = models, workers
        self.circuits = KeptCircuits(models)

    def answer(
        self,
        kept: KeptCircuit,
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
        self, kept: KeptCircuit, findings: Findings, clock: Clock, memory: int, most_seconds: float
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
        kept = self.circuits.get(model, SUMS_CIRCUIT)
        if not kept or (cases := _most_cases(request, kept)) < 1:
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
        kept = self.circuits.wanted(model, key, request.memory_limit)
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
        kept = self.circuits.wanted(model, key, memory)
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
        kept: KeptCircuit,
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
