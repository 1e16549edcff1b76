"""The solver ``retraction``: each variable's posterior without its own finding."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.questions import Retraction
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.sums import scaling
from anytime_mpe.inference.sums.relevance import beliefs_of
from anytime_mpe.inference.sums.repeated import (
    MOST_EXACT_WORK,
    QUICK_WORK,
    Part,
    cases_at_once,
    small_circuit,
)
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.network import positions_of
from anytime_mpe.solvers.sum_product import CONVERGED_DOUBT, sweeps

MOST_SWEEPS = 16


@dataclass(frozen=True, slots=True)
class FindingRetraction:
    """Takes an exact sum for each finding. If that is slow, belief propagation answers first."""

    traits = Traits(one_copy=True, answers=(Retraction,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        problem, question = task.problem, task.workspace.question
        assert isinstance(question, Retraction)
        targets = question.targets
        has_finding = problem.observed >= 0
        has_finding[list(problem.findings.likelihoods)] = True
        has_finding[question.kept] = False
        retracted = targets[(has_finding & (problem.net.sizes > 1))[targets]]
        circuit = small_circuit(problem, task.memory)
        if circuit and (exact := (yield from _by_circuit(circuit, problem, retracted))) is not None:
            yield Progress(beliefs=beliefs_of(problem.net, targets, exact, None, 0.0))
            return
        part = Part(problem, targets[:0], targets, task.memory)
        found = yield from part.exact_order(MOST_EXACT_WORK / (1 + len(retracted)))
        if found is None or found[1] * (1 + len(retracted)) > QUICK_WORK:
            estimate = yield from _propagated(part, retracted, task.memory)
            yield Progress(beliefs=beliefs_of(part.net, targets, estimate, None, CONVERGED_DOUBT))
        if found is None:
            return
        if (exact := (yield from _summed(part, found[0], retracted))) is None:
            yield IMPOSSIBLE
        else:
            yield Progress(beliefs=beliefs_of(part.net, targets, exact, None, 0.0))


def _by_circuit(circuit: CompiledModel, problem: Problem, retracted: Ints) -> Sliced[Floats | None]:
    """None if the findings are impossible, or too extreme for the circuit."""
    net, findings, step = problem.net, problem.findings, cases_at_once(circuit)
    marginals, score = circuit.posteriors(findings)
    for first in range(0, len(retracted), step):
        if first:
            yield
        own = retracted[first : first + step]
        cases, weights = np.arange(len(own)), None
        entries = cases.repeat(net.sizes[own]), positions_of(net, own)
        observed = findings.observed[None].repeat(len(own), axis=0)
        observed[cases, own] = -1
        if findings.likelihoods:
            weights = circuit.weights_of(findings)[None].repeat(len(own), axis=0)
            weights[entries] = 0.0
        values, scores = circuit.posteriors_of_many(observed, weights)
        count(len(own) * circuit.terms)
        marginals[entries[1]], score = values[entries], score + scores.sum()
    return marginals if math.isfinite(score) else None


def _summed(part: Part, order: Ints, retracted: Ints) -> Sliced[Floats | None]:
    net, states = part.net, part.fixed
    if (yield from part.sum(order, states)) == -math.inf:
        return None
    marginals = yield from part.marginals(states)
    part.add_hanging(marginals, states)
    for variable in retracted.tolist():
        own, unary = slice(*net.state_start[variable : variable + 2]), net.unary.copy()
        unary[own] = 0.0
        part.eliminator.net = net._replace(unary=read_only(unary))
        if states[variable] < 0:
            wider = order
        else:  # a variable in one table widens nothing if it goes first
            is_leaf = net.link_start[variable + 1] - net.link_start[variable] == 1
            wider = np.append(variable, order) if is_leaf else np.append(order, variable)
        yield from part.send_messages(wider, states)
        marginals[own] = (yield from part.eliminator.marginals())[own]
        yield
    return marginals


def _propagated(part: Part, retracted: Ints, memory: MemoryBudget) -> Sliced[Floats]:
    """What the tables tell a variable leaves its own finding out."""
    net = part.net
    sent = yield from sweeps(net, memory, MOST_SWEEPS)
    told = np.bincount(positions_of(net, net.slot_variable), sent, len(net.unary)).astype(float)
    marginals = part.normalised(10 ** scaling.below_peaks(net, told + net.unary))
    alone = part.normalised(10 ** scaling.below_peaks(net, told))
    part.add_hanging(marginals, part.fixed)
    own = positions_of(net, retracted)
    marginals[own] = alone[own]
    return marginals
