"""Cases drawn from the model itself, with enough of each rare fault."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.sums.marginals import forward_order
from anytime_mpe.inference.sums.repeated import Part, leaves_among
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.sums.sampling import draw_leaves
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.roles import Roles

ENOUGH = 100  # cases of each fault, which give its rate of detection to within 10 points
MOST_WORK, MOST_BYTES, MOST_TRIES = 1e9, 2**30, 100_000


class Drawn(NamedTuple):
    """Every variable's state. ``rare`` is the fault and state that it was drawn to have, if any."""

    states: Ints
    rare: tuple[int, int] | None = None


def drawn_cases(model: Model, roles: Roles, count: int, seed: int) -> Iterator[Drawn]:
    """``count`` cases as they come, and then more for each fault that has under `ENOUGH`."""
    packed, rng = PackedModel(model), random_state(seed % 2**63)
    variables, starts = (
        len(model.sizes),
        np.cumsum(model.sizes[roles.faults]) - model.sizes[roles.faults],
    )
    seen = np.zeros(len(roles.is_normal), np.int64)
    nothing = np.full(variables, UNOBSERVED)
    for states in itertools.islice(_draws(Problem(packed, Findings(nothing), True), rng), count):
        seen[starts + states[roles.faults]] += 1
        yield Drawn(states[:variables])
    for position in (~roles.is_normal & (seen < ENOUGH)).nonzero()[0].tolist():
        place = int(starts.searchsorted(position, "right")) - 1
        fault, state, given = (
            int(roles.faults[place]),
            int(position - starts[place]),
            nothing.copy(),
        )
        given[fault] = state
        draws = _draws(Problem(packed, Findings(given), True), rng)
        for states in itertools.islice(draws, ENOUGH - seen[position]):
            yield Drawn(states[:variables], (fault, state))


def _draws(problem: Problem, rng: Ints) -> Iterator[Ints]:
    """Independent and exact, given the findings. There are none if those are impossible."""
    net, nothing, row = problem.net, np.empty(0, np.int64), np.empty(problem.net.sizes.max())
    part = Part(problem, nothing, nothing, MemoryBudget(MOST_BYTES))
    states = np.maximum(part.fixed, 0)
    if found := finish(part.exact_order(MOST_WORK)):
        below = leaves_among(problem.packed.leaves, ~part.inner)
        is_possible = finish(part.sum(found[0], part.fixed)) > -math.inf
        while is_possible:
            part.draw(states, rng)
            draw_leaves(net, below, states, row, rng)
            yield states.copy()
    elif (order := forward_order(problem.packed)) is None:
        raise InputError(
            "This Markov network is too wide to draw cases from. Give a table of them."
        )
    else:
        is_given, tries = problem.observed >= 0, 0
        while tries < MOST_TRIES:
            draw_leaves(net, order, states, row, rng)
            if is_kept := np.array_equal(states[is_given], problem.observed[is_given]):
                yield states.copy()
            tries = 0 if is_kept else tries + 1
