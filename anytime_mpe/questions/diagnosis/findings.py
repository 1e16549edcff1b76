"""What each finding does to a diagnosis or a fault, and how well it fits the others."""

import math
from collections.abc import Sized
from typing import Any

import numpy as np

from anytime_mpe.inference.task import Beliefs
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.questions.diagnosis.items import Finding, Reason
from anytime_mpe.questions.diagnosis.parts import Answers, DiagnosisCase

SURPRISING_PROBABILITY = 0.05
CONFLICTING_BITS = 2.0


def weigh_findings(
    case: DiagnosisCase, answers: Answers, leader: float | None
) -> tuple[Finding, ...]:
    """By Bayes' rule, P(d | e) / P(d | others) = P(finding | d, others) / P(finding | others)."""
    if not len(case.seen):
        return ()
    model, marks, starts = case.model, case.model.marks, starts_of(case.model.sizes[case.seen])
    others = answers.others and _log2_chances(case, answers.others, case.seen[:0]).tolist()
    alone = answers.alone and _log2_chances(case, answers.alone, case.seen).tolist()
    led = answers.led and _log2_chances(case, answers.led, case.roles.faults, case.tests).tolist()
    findings = []
    for at, variable in enumerate(case.seen.tolist()):
        name, numbers = model.name_at(variable), dict[str, Any]()
        if others and answers.others:
            bits, belief = others[at], answers.others.probabilities[starts[at] : starts[at + 1]]
            expected = model.state_name(variable, int(belief.argmax()))
            numbers.update(probability=2**bits, surprise=abs(bits), expected=expected)
            numbers.update(surprising=2**bits < SURPRISING_PROBABILITY)
            numbers.update(expected_label=marks.state_label(name, expected))
            if alone and math.isfinite(conflict := alone[at] - bits):
                numbers.update(conflict=conflict, conflicting=conflict >= CONFLICTING_BITS)
            if led and math.isfinite(impact := led[at] - bits):
                without = None if leader is None else min(1.0, leader and leader * _factor(-impact))
                numbers.update(impact=impact, factor=_factor(impact), leader_without=without)
        state, text = _described(case, variable)
        is_default = bool(case.is_default[variable])
        findings.append(
            Finding(name, state, marks.label(name), text, **numbers, default=is_default)
        )
    return tuple(sorted(findings, key=lambda finding: -abs(finding.impact or 0.0)))


def find_reasons(case: DiagnosisCase, answers: Answers) -> tuple[Reason, ...]:
    """As the impacts of `weigh_findings`, on the hypothesis that is explained."""
    why, versus = answers.why, answers.versus
    against = versus.beliefs if versus else answers.others
    if not (len(case.seen) and why and why.beliefs and against):
        return ()
    allowed = [side.hypothesis.allowed(case.roles) if side else {} for side in (why, versus)]
    kept, other_kept = (np.fromiter(side, np.int64) for side in allowed)
    impacts = _log2_chances(case, why.beliefs, kept) - _log2_chances(case, against, other_kept)
    reasons = []
    for variable, impact in zip(case.seen.tolist(), impacts.tolist(), strict=True):
        # A finding can't be retracted from a fault that the hypothesis leaves several states.
        if math.isfinite(impact) and all(len(side.get(variable, ())) < 2 for side in allowed):
            name, text = case.model.name_at(variable), _described(case, variable)[1]
            reasons.append(
                Reason(name, case.model.marks.label(name), text, impact, _factor(impact))
            )
    return tuple(sorted(reasons, key=lambda reason: -abs(reason.impact)))


def _factor(bits: float) -> float:
    return 2**bits if bits < 1024 else math.inf


def _log2_chances(case: DiagnosisCase, beliefs: Beliefs, kept: Ints, more: Sized = ()) -> Floats:
    """Of each finding, from a `Retraction` that ``kept`` some, and had ``more`` targets after."""
    seen, values = case.seen, beliefs.probabilities
    bits = values[-len(seen) - len(more) :][: len(seen)] * math.log2(10)
    is_kept = np.zeros(len(case.model.sizes), np.bool_)
    is_kept[kept] = True
    if not (is_kept := is_kept[seen]).any():
        return bits
    starts, observed = starts_of(case.model.sizes[seen]), case.findings.observed[seen]
    weights = np.zeros(starts[-1])
    weights[(starts[:-1] + observed)[observed >= 0]] = 1.0
    for at in (observed < 0).nonzero()[0].tolist():
        soft = case.findings.likelihoods[int(seen[at])]
        weights[starts[at] : starts[at + 1]] = 10.0 ** (soft - soft.max())
    chances = np.minimum(1.0, np.add.reduceat(values[: starts[-1]] * weights, starts[:-1]))
    with np.errstate(divide="ignore"):
        return np.where(is_kept, np.log2(chances), bits)


def _described(
    case: DiagnosisCase, variable: int
) -> tuple[str | list[str] | dict[str, float], str]:
    """The finding as evidence, and as text."""
    model = case.model
    name, label = model.name_at(variable), model.marks.state_label
    if (observed := case.findings.observed[variable]) >= 0:
        state = model.state_name(variable, observed)
        return state, label(name, state)
    given = (10.0 ** case.findings.likelihoods[variable]).tolist()
    weights = dict(zip(model.states_at(variable), given, strict=True))
    if set(given) <= {0.0, 1.0}:
        allowed = [state for state, weight in weights.items() if weight]
        return allowed, " or ".join(label(name, state) for state in allowed)
    return weights, ", ".join(f"{label(name, s)}: {weight:.3g}" for s, weight in weights.items())
