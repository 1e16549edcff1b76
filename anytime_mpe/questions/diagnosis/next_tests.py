"""Ranks the tests by what they would tell about the faults."""

import math
import statistics

import numpy as np

from anytime_mpe.kernels.network import starts_of
from anytime_mpe.questions.diagnosis.items import NextTest, TestOutcome
from anytime_mpe.questions.diagnosis.parts import Answers, DiagnosisCase

NO_INFORMATION = 1e-12  # what rounding leaves of the difference of two equal entropies


def rank_tests(
    case: DiagnosisCase, answers: Answers, leader: float | None, limit: int | None = None
) -> tuple[NextTest, ...]:
    """I(F; T | e) = H(T | e) - H(T | F, e). ``leader`` is the leading diagnosis's probability."""
    if answers.tests is None or not len(case.tests):
        return ()
    model, marks, tests = case.model, case.model.marks, case.tests.tolist()
    starts = starts_of(model.sizes[case.tests])
    chances, left, is_estimated = np.split(
        answers.tests.probabilities, [starts[-1], starts[-1] + len(tests)]
    )
    gains = -np.add.reduceat(chances * np.log2(np.maximum(chances, 1e-300)), starts[:-1]) - left
    gains[gains < NO_INFORMATION] = 0.0
    costs, worth = list(map(case.roles.costs.get, tests)), gains
    if case.has_costs:
        usual = statistics.median([cost for cost in costs if cost is not None])
        worth = gains / np.maximum([usual if cost is None else cost for cost in costs], 1e-100)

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
