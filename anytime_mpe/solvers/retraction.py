"""The solver ``retraction``: each variable's posterior without its own finding."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Retraction
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.sums import scaling
from anytime_mpe.inference.sums.by_circuit import retract_by_circuit, with_findings
from anytime_mpe.inference.sums.marginals import MarginalPart
from anytime_mpe.inference.sums.relevance import beliefs_of
from anytime_mpe.inference.sums.repeated import (
    MOST_EXACT_WORK,
    QUICK_WORK,
    Part,
    small_circuit,
)
from anytime_mpe.inference.task import Beliefs, Progress, Sliced, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.kernels.network import positions_of
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.solvers.sum_product import CONVERGED_DOUBT, sweeps

MOST_SWEEPS = 16
MANY_FINDINGS, LEAST_GAIN = 8, 4
SLIGHT, ROUNDING = -270.0, -20.0  # in log10; a posterior of their product is still a float


class _Retracted(NamedTuple):
    marginals: Floats  # by state of the model
    variables: Ints
    log10_ratios: Floats  # of P(e) to P(e without the variable's finding)


@dataclass(frozen=True, slots=True)
class FindingRetraction:
    """Takes one exact sum for all findings, or one for each. A slow one follows an estimate."""

    traits = Traits(one_copy=True, answers=(Retraction,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        problem, question = task.problem, task.workspace.question
        assert isinstance(question, Retraction)
        circuit = small_circuit(problem, task.memory)
        findings = problem.findings
        if circuit and (beliefs := (yield from retract_by_circuit(circuit, findings, question))):
            yield Progress(beliefs=beliefs)
            return
        targets, retracted = question.targets, with_findings(problem.net, findings, question)
        part = MarginalPart(problem, targets, task.memory)
        found = yield from part.exact_order(MOST_EXACT_WORK / (1 + len(retracted)))
        work, together = math.inf if found is None else found[1] * (1 + len(retracted)), None
        if found is not None and len(retracted) >= MANY_FINDINGS:
            softened = Part(_softened(problem, retracted), targets[:0], targets[:0], task.memory)
            if wider := (yield from softened.exact_order(work / LEAST_GAIN)):
                work, together = 2 * wider[1], _together(softened, wider[0], retracted)
        if work > QUICK_WORK:
            estimate = yield from _propagated(part, retracted, task.memory)
            yield Progress(beliefs=_beliefs(problem, targets, estimate, CONVERGED_DOUBT))
        if found is not None:
            exact = yield from _summed(part, found[0], retracted, together)
            yield Progress(beliefs=_beliefs(problem, targets, exact, 0.0)) if exact else IMPOSSIBLE


def _beliefs(problem: Problem, targets: Ints, found: _Retracted, doubt: float) -> Beliefs:
    peaks = scaling.peaks(problem.net, problem.net.unary)
    chances = np.zeros(len(peaks))
    chances[found.variables] = np.minimum(0.0, found.log10_ratios - peaks[found.variables])
    posteriors = beliefs_of(problem.net, targets, found.marginals, None, doubt).probabilities
    return Beliefs(np.concatenate((posteriors, chances[targets])), None, doubt)


def _summed(
    part: MarginalPart, order: Ints, retracted: Ints, together: Sliced[Floats | None] | None
) -> Sliced[_Retracted | None]:
    net, states, without = part.net, part.fixed, []
    score, marginals = yield from part.posteriors(order, net.unary)
    if score == -math.inf:
        return None
    part.add_hanging(marginals, states)
    if together and (odds := (yield from together)) is not None:
        positions, totals = positions_of(net, retracted), scaling.sums(net, odds)[retracted]
        marginals[positions] = odds[positions]
        ratios = scaling.peaks(net, net.unary)[retracted] - np.log10(totals)
        return _Retracted(marginals, retracted, ratios)
    for variable in retracted.tolist():
        entries, unary = slice(*net.state_start[variable : variable + 2]), net.unary.copy()
        unary[entries] = 0.0
        if states[variable] < 0:
            wider = order
        else:  # a variable in one table widens nothing if it goes first
            is_leaf = net.link_start[variable + 1] - net.link_start[variable] == 1
            wider = np.append(variable, order) if is_leaf else np.append(order, variable)
        total, others = yield from part.posteriors(wider, unary)
        without.append(total)
        marginals[entries] = others[entries]
        yield
    return _Retracted(marginals, retracted, score - np.array(without))


def _softened(problem: Problem, retracted: Ints) -> Problem:
    """These findings leave each state a weight of at least `SLIGHT`."""
    net, observed = problem.net, problem.observed.copy()
    weights = np.split(
        np.maximum(scaling.below_peaks(net, net.unary), SLIGHT)[positions_of(net, retracted)],
        net.sizes[retracted].cumsum()[:-1],
    )
    observed[retracted] = UNOBSERVED
    soft = {**problem.findings.likelihoods, **dict(zip(retracted.tolist(), weights, strict=True))}
    return Problem(problem.packed, Findings(observed, soft))


def _together(softened: Part, order: Ints, retracted: Ints) -> Sliced[Floats | None]:
    """By state x of a retracted variable, P(x, the other findings) over P(e).

    That is its posterior over its weight. Cases that go against a second finding add an error. It
    is None unless the sum without any of the findings proves that error to be below rounding.
    """
    net, unary = softened.net, softened.net.unary.copy()
    positions = positions_of(net, retracted)
    unary[positions] = 0.0
    softened.eliminator.net = net._replace(unary=read_only(unary))
    ceiling = yield from softened.sum(order, softened.fixed)
    softened.eliminator.net = net
    if ceiling - (yield from softened.sum(order, softened.fixed)) + SLIGHT > ROUNDING:
        return None
    odds = yield from softened.marginals(softened.fixed)
    odds[positions] *= 10 ** -net.unary[positions]
    return odds


def _propagated(part: Part, retracted: Ints, memory: MemoryBudget) -> Sliced[_Retracted]:
    """What the tables tell a variable leaves its own finding out."""
    net = part.net
    sent = yield from sweeps(net, memory, MOST_SWEEPS)
    told = np.bincount(positions_of(net, net.slot_variable), sent, len(net.unary)).astype(float)
    marginals = part.normalised(10 ** scaling.below_peaks(net, told + net.unary))
    alone = part.normalised(10 ** scaling.below_peaks(net, told))
    part.add_hanging(marginals, part.fixed)
    entries = positions_of(net, retracted)
    marginals[entries] = alone[entries]
    with np.errstate(all="ignore"):
        ratios = scaling.log10_sums(net, told + net.unary) - scaling.log10_sums(net, told)
    return _Retracted(marginals, retracted, ratios[retracted])
