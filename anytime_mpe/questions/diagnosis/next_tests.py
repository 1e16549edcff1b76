"""Ranks the tests by what they would tell about the faults."""

import math

import numpy as np

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.questions.diagnosis.items import NextTest, TestOutcome
from anytime_mpe.questions.diagnosis.parts import Answers, DiagnosisCase

NO_INFORMATION = 1e-12  # what rounding leaves of the difference of two equal entropies


def information_of(chances: Floats, starts: Ints, left: Floats) -> Floats:
    """I(F; T | e) = H(T | e) - H(T | F, e), for each test along the last axis."""
    terms = chances * np.log2(np.maximum(chances, 1e-300))
    gains = -np.add.reduceat(terms, starts[:-1], axis=-1) - left
    gains[gains < NO_INFORMATION] = 0.0
    return gains


def worth_of(gains: Floats, costs: Floats) -> Floats:
    """The information per cost. A cost of NaN counts as the median along the last axis."""
    known = (costs == costs).sum(axis=-1, keepdims=True)
    middle = np.concatenate(((known - 1) // 2, known // 2), axis=-1)
    usual = np.take_along_axis(np.sort(costs), middle, -1).mean(axis=-1, keepdims=True)
    costs = np.where(costs == costs, costs, np.where(known, usual, 1.0))
    return gains / np.maximum(costs, 1e-100)


def rank_tests(
    case: DiagnosisCase, answers: Answers, leader: float | None, limit: int | None = None
) -> tuple[NextTest, ...]:
    """``leader`` is the leading diagnosis's probability."""
    if answers.tests is None or not len(case.tests):
        return ()
    model, marks, tests = case.model, case.model.marks, case.tests.tolist()
    starts = starts_of(model.sizes[case.tests])
    chances, rest = (
        answers.tests.probabilities[: starts[-1]],
        answers.tests.probabilities[starts[-1] :],
    )
    left, is_estimated = rest[: len(tests)], rest[len(tests) :].tolist()
    worth = gains = information_of(chances, starts, left)
    costs = list(map(case.roles.costs.get, tests))
    if case.has_costs:
        worth = worth_of(gains, np.array(costs, float))

    factors = np.full(len(chances), math.nan)
    if answers.led is not None:
        led = answers.led.probabilities[: -len(case.seen) - len(tests)][-len(chances) :]
        np.divide(led, chances, factors, where=chances > 1e-300)
    rows = [
        (chance, None, None)
        if math.isnan(factor)
        else (chance, factor, None if leader is None else min(1.0, leader * factor))
        for chance, factor in zip(chances.tolist(), factors.tolist(), strict=True)
    ]
    ranked, information, first = [], gains.tolist(), starts.tolist()
    for at in np.argsort(-worth, kind="stable")[:limit].tolist():
        name, bits, cost = model.name_at(tests[at]), information[at], costs[at]
        outcomes = tuple(
            TestOutcome(state, marks.state_label(name, state), *rows[row])
            for row, state in enumerate(model.states_at(tests[at]), first[at])
        )
        per_cost = bits / cost if cost else None
        ranked.append(
            NextTest(name, marks.label(name), bits, cost, per_cost, outcomes, not is_estimated[at])
        )
    return tuple(ranked)
