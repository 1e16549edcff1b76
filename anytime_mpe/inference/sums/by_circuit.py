"""The parts of a diagnosis that a compiled model gives.

``cases`` has a row of observed states for each case, and ``soft`` the findings whose likelihoods
they share. A case that is too extreme for the circuit gets None, or a score of NaN.
"""

import math

import numpy as np

from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.inference.objectives import Information, Retraction
from anytime_mpe.inference.sums.information import BorderGroup, Entropies
from anytime_mpe.inference.sums.repeated import cases_at_once
from anytime_mpe.inference.task import Beliefs, Sliced
from anytime_mpe.inference.work import count, pause
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.exact.entropies import Borders, add_entropies, find_entropies
from anytime_mpe.kernels.exact.runners_up import Subspaces, rank_answers
from anytime_mpe.kernels.exact.variants import retract_findings
from anytime_mpe.kernels.network import Network, positions_of
from anytime_mpe.model.evidence import Findings

MOST_RANKED, MOST_RANKED_VARIABLES = 16, 64  # past these, a search finds the runners-up sooner
_NO_WEIGHTS = np.empty(0)


def can_rank(over: Ints, top_k: int) -> bool:
    return top_k <= MOST_RANKED and len(over) <= MOST_RANKED_VARIABLES


def rank_by_circuit(
    circuit: CompiledModel, cases: Ints, over: Ints, top_k: int, soft: Findings | None = None
) -> tuple[Ints, Floats]:
    """By case and rank, the answers to a marginal MAP and their scores. Missing ones have -inf."""
    variables, room = len(circuit.net.sizes), 1 + top_k * len(over)
    parents, places = np.empty((2, room), np.int64)
    spaces = Subspaces(parents, places, np.empty(room), np.empty(room * variables, np.int64))
    states = np.zeros((len(cases), top_k, variables), np.int64)
    scores = np.full((len(cases), top_k), -np.inf)
    arguments = over, spaces, top_k, states.ravel(), scores.ravel()
    circuit.vary(rank_answers, cases, _weights(circuit, soft), len(over), *arguments, weighs=True)
    return states, scores


def entropies_by_circuit(
    circuit: CompiledModel,
    cases: Ints,
    question: Information,
    most_passes: float,
    soft: Findings | None = None,
) -> tuple[Floats, Floats, Floats]:
    """By case: all posteriors, log10 P(e), and by variable the tests' entropies given the faults.

    A case that takes over ``most_passes`` gets a score of NaN too.
    """
    weights, faults, tests = _weights(circuit, soft), question.faults, question.targets
    rows = weights[None].repeat(len(cases), axis=0) if len(weights) else None
    (posteriors, scores), bits = circuit.posteriors_of_many(cases, rows), np.zeros(cases.shape)
    if not len(tests) or not len(cases):
        return posteriors, scores, bits
    variables, is_soft = len(circuit.net.sizes), np.zeros(cases.shape[1], np.bool_)
    if soft and soft.likelihoods:
        is_soft[list(soft.likelihoods)] = True
    room = Borders(
        np.empty(len(tests) * len(faults), np.bool_),
        np.empty(len(tests)),
        np.empty(len(tests), np.int64),
        np.empty(len(tests) + len(faults) + 1, np.int64),
        np.zeros(4 * variables, np.bool_),
        np.empty(2 * variables, np.int64),
    )
    asked = is_soft, circuit.net, circuit.leaves, faults, tests, float(most_passes), room
    found = posteriors.ravel(), scores, bits.ravel()
    circuit.vary(find_entropies, cases, weights, most_passes, *asked, *found)
    return posteriors, scores, bits


def information_by_circuit(
    circuit: CompiledModel, findings: Findings, question: Information, most_passes: float
) -> Beliefs | None:
    """It is None for impossible findings too."""
    cases, tests = findings.observed[None], question.targets
    posteriors, scores, bits = entropies_by_circuit(circuit, cases, question, most_passes, findings)
    if not math.isfinite(scores[0]):
        return None
    parts = posteriors[0, positions_of(circuit.net, tests)], bits[0, tests], np.zeros(len(tests))
    return Beliefs(np.concatenate(parts), None, 0.0)


def enumerate_by_circuit(
    circuit: CompiledModel,
    findings: Findings,
    marginals: Floats,
    evidence: float,
    group: BorderGroup,
) -> Sliced[Entropies | None]:
    """The entropies of one group's tests, in slices."""
    border, tests, states, _ = group
    if len(border) == 1 and circuit.net.sizes[tests].sum() < states:
        return (yield from _enumerate_outcomes(circuit, findings, evidence, group))
    bits, step = np.zeros(len(findings.observed)), cases_at_once(circuit)
    cases, weights = findings.observed[None], _weights(circuit, findings)
    for first in range(0, states, step):
        yield from pause()
        stop = min(first + step, states)
        count((stop - first) * circuit.terms + 10_000)
        arguments = marginals, evidence, border, first, stop, tests, bits
        if not circuit.vary(add_entropies, cases, weights, stop - first, *arguments):
            return None
    return Entropies(None, bits[tests])


def _enumerate_outcomes(
    circuit: CompiledModel, findings: Findings, evidence: float, group: BorderGroup
) -> Sliced[Entropies | None]:
    """For one fault with more states than its tests have: a pass for each outcome of each test."""
    net, bits = circuit.net, []
    fault_states = positions_of(net, group.border)
    for test in group.tests.tolist():
        yield from pause()
        observed = findings.observed[None].repeat(net.sizes[test], axis=0)
        observed[:, test] = np.arange(net.sizes[test])
        soft = circuit.weights_of(findings)[None].repeat(len(observed), axis=0)
        count(len(observed) * circuit.terms + 50_000)
        values, scores = circuit.posteriors_of_many(observed, soft)
        if np.isnan(scores).any():
            return None
        weights = 10 ** (scores[:, None] - evidence)
        joint = np.where(weights > 0, values[:, fault_states] * weights, 0.0)
        shares = np.divide(joint, joint.sum(axis=0), np.ones_like(joint), where=joint > 0)
        bits.append(-(joint * np.log2(shares)).sum())
    return Entropies(None, np.array(bits))


def with_findings(net: Network, findings: Findings, question: Retraction) -> Ints:
    """The targets whose findings are to be retracted."""
    has_finding, targets = findings.observed >= 0, question.targets
    if findings.likelihoods:
        has_finding[list(findings.likelihoods)] = True
    has_finding[question.kept] = False
    return targets[has_finding[targets] & (net.sizes[targets] > 1)]


def retract_by_circuit(
    circuit: CompiledModel, findings: Findings, question: Retraction
) -> Sliced[Beliefs | None]:
    """It is None for impossible findings too."""
    marginals, score = circuit.posteriors(findings)
    if not math.isfinite(score):
        return None
    net, targets, step = circuit.net, question.targets, cases_at_once(circuit)
    retracted, without = with_findings(net, findings, question), np.full(len(net.sizes), score)
    cases, weights = findings.observed[None], _weights(circuit, findings)
    for first in range(0, len(retracted), step):
        yield from pause()
        block = retracted[first : first + step]
        count(len(block) * circuit.terms)
        arguments = block, marginals, without
        if not circuit.vary(retract_findings, cases, weights, len(block), *arguments):
            return None
    for variable in findings.likelihoods.keys() & retracted.tolist():
        without[variable] += findings.likelihoods[variable].max()
    chances = np.minimum(0.0, score - without[targets])
    return Beliefs(np.concatenate((marginals[positions_of(net, targets)], chances)), None, 0.0)


def _weights(circuit: CompiledModel, soft: Findings | None) -> Floats:
    return circuit.weights_of(soft) if soft and soft.likelihoods else _NO_WEIGHTS
