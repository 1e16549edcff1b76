"""The solvers of troubleshooting: what to do next, at the least expected cost."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.inference.policy import (
    HISTORY_SUMS,
    POLICY_SEARCH,
    ROLLOUTS,
    Chances,
    LeastCost,
    Policy,
)
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.repairs.history import contradicted, history_network
from anytime_mpe.inference.repairs.policies import Follower, best_policies, place_of
from anytime_mpe.inference.repairs.sampling import world_bytes, worth
from anytime_mpe.inference.repairs.worlds import WorldSource
from anytime_mpe.inference.sums.repeated import Part
from anytime_mpe.inference.task import Progress, Solver, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.repairs.worlds import ANY, CHECK, GIVE_UP, Worlds

FIRST_WORLDS, LEAST_FOR_ROLLOUTS, MOST_WORLDS, GROWTH = 256, 1024, 2**17, 2
MANY_VARIABLES = 256
NEAR_WORTH = 1e-6  # of worlds that contradict a finding, so that any that fit outweigh them
MOST_TESTS = 24  # that the rule considers after the first step
STEPS_PER_ROUND, RETRIED_STEPS = 8, 4
# In standard errors: how far a step must beat the rule's, and how far off it is still tried again.
CAUTION, HOPE = 1.0, 2.0
FIRST_LISTED, MOST_LISTED, LISTED_GROWTH = 2**12, 2**21, 8
SMALL_SEARCH, SMALL_SEARCH_PROMISE = 2**15, 4.0  # so few worlds are soon searched
DOUBT = 0.5  # the best of n useless tests seems to save this times log n, over the worlds
BATCHES = 32
MOST_SUM_WORK, WORK_PER_COPY = 1e9, 40_000


@dataclass(frozen=True, slots=True)
class PolicyRollouts:
    """Tries first steps on drawn worlds, with a quick rule for all later steps (Bertsekas, 1997).

    Each round has more worlds than the last, and tries some new steps and those that may still be
    the best. A cost is measured on the worlds that guide the rule, which is optimistic where they
    are few. On fresh worlds it would be far too high, since a user asks again at each step.
    """

    traits = Traits(answers=(LeastCost,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        asked = task.workspace.question
        assert isinstance(asked, LeastCost)
        source, tally = WorldSource(asked, task.memory, task.seed), _Tally(asked)
        most = max(min(MOST_WORLDS, task.memory.available // (5 * world_bytes(asked))), 2)
        wanted = min(FIRST_WORLDS // (4 if len(asked.device.sizes) > MANY_VARIABLES else 1), most)
        while True:
            worlds, chances = yield from source.drawn(wanted)
            yield None
            if tally.worlds >= 1 and not chances.worlds:
                continue
            if len(worlds.weights) > 1 and not asked.is_over:
                has_enough = wanted >= min(LEAST_FOR_ROLLOUTS, most) and not asked.must_check
                yield from _round(asked, worlds, chances, tally, has_enough and chances.worlds > 0)
            elif not tally.worlds:
                yield Progress(policy=Policy(chances))
            task.promise = min(LEAST_FOR_ROLLOUTS / wanted, 1.0)  # a proof gains more from the time
            wanted = min(max(GROWTH * wanted, min(4 * wanted, LEAST_FOR_ROLLOUTS)), most)


class _Tally:
    """The rule's cost, and by first step how much dearer that is on the same worlds."""

    def __init__(self, asked: LeastCost) -> None:
        self._gaps, self._squares, self._weights = np.zeros((3, len(asked.steps.costs) + 2))
        self._trees: dict[int, NDArray[Any]] = {}
        self._costs: list[tuple[float, float, float]] = []  # mean, error and worlds of each round
        self._chosen = 0
        self.worlds = 0.0

    def add_rule(self, cost: tuple[float, float, float], tree: NDArray[Any]) -> None:
        chosen = int(tree["step"][0])
        if chosen != self._chosen:
            self._measure_from(place_of(chosen))
        # The rule is better with more worlds, so much smaller rounds no longer count.
        self._costs = [old for old in self._costs if old[2] > 0.7 * cost[2]] + [cost]
        self._chosen = chosen
        self.worlds = sum(worlds for _, _, worlds in self._costs)
        self.add(self._chosen, (0.0, 0.0, cost[2]), tree)

    def add(self, step: int, gap: tuple[float, float, float], tree: NDArray[Any]) -> None:
        (mean, error, worlds), at = gap, place_of(step)
        self._gaps[at] += worlds * mean
        self._squares[at] += (worlds * error) ** 2
        self._weights[at] += worlds
        self._trees[at % len(self._gaps)] = tree

    def worth_trying(self, steps: Ints) -> list[int]:
        """Some of ``steps`` that may be the best, and the first ones that were never tried."""
        steps = steps[steps != self._chosen]
        hopes = self._shifted(-HOPE)[steps]
        tried = steps[hopes.argsort()[: min(RETRIED_STEPS, int((hopes < 0).sum()))]]
        return [*tried.tolist(), *steps[np.isinf(hopes)][: STEPS_PER_ROUND - len(tried)].tolist()]

    def policy(self, chances: Chances) -> Policy:
        means, errors, worlds = np.array(self._costs).T
        gaps = self._shifted(CAUTION)
        gaps[place_of(self._chosen)] = 0.0
        costs = means @ worlds / self.worlds + gaps
        error = math.hypot(*errors * worlds) / self.worlds
        return Policy(chances, costs, self._trees[int(costs.argmin())], self.worlds, error)

    def _measure_from(self, at: int) -> None:
        """Take the gaps from another step. If it was never tried, nothing old compares."""
        if not self._weights[at]:
            self._gaps[:] = self._squares[:] = self._weights[:] = 0.0
            self._costs = []
            return
        gap, variance = (
            self._gaps[at] / self._weights[at],
            self._squares[at] / self._weights[at] ** 2,
        )
        self._gaps -= gap * self._weights
        self._squares += variance * self._weights**2
        self._squares[at] = 0.0
        self._costs = [(mean + gap, error, worlds) for mean, error, worlds in self._costs]

    def _shifted(self, errors: float) -> Floats:
        totals, unknown = (
            self._gaps + errors * np.sqrt(self._squares),
            np.full(len(self._gaps), np.inf),
        )
        return np.divide(totals, self._weights, unknown, where=self._weights > 0)


def _round(
    asked: LeastCost, worlds: Worlds, chances: Chances, tally: _Tally, with_rollouts: bool
) -> Iterator[Progress | None]:
    steps, weights, repairs = asked.steps, worlds.weights, len(asked.steps.success)
    tests = np.arange(repairs, len(steps.costs))
    follower = Follower(asked, worlds, DOUBT * math.log1p(len(tests)) / max(chances.worlds, 16))
    values = follower.appraise(tests)
    tests = tests[np.lexsort((steps.costs[tests], values))[:MOST_TESTS]]
    yield None
    spent, tree = yield from follower.follow(CHECK if asked.must_check else ANY, tests)
    mean, error, known = _mean(spent, weights)
    tally.add_rule((mean, error, known if chances.worlds else NEAR_WORTH * known), tree)
    yield Progress(policy=tally.policy(chances))
    if not with_rollouts:
        return
    promise = (chances.mends[:-1] + chances.needed) / np.maximum(steps.costs[:repairs], 1e-300)
    ranked = np.argsort(-promise)[: np.count_nonzero(promise)]
    tests_to_try = tests[np.ptp(worlds.states[:, steps.variables[tests]], axis=0) > 0]
    places = np.append(2 * np.arange(len(ranked)), np.arange(len(tests_to_try)))
    for step in tally.worth_trying(np.append(ranked, tests_to_try)[places.argsort()]):
        other, tree = yield from follower.follow(step, tests)
        tally.add(step, _mean(other - spent, weights), tree)
        yield Progress(policy=tally.policy(chances))


def _mean(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """With its standard error, by batches since a chain's worlds are alike; and their worth."""
    mean = float((weights * values).sum())
    batches = np.bincount(
        np.arange(len(values)) * BATCHES // len(values), weights * (values - mean)
    )
    return mean, math.hypot(*batches), worth(weights)


@dataclass(frozen=True, slots=True)
class PolicySearch:
    """Lists every world, if they are few enough, and searches all policies on them."""

    traits = Traits(one_copy=True, answers=(LeastCost,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        asked = task.workspace.question
        assert isinstance(asked, LeastCost)
        source, most, listed = WorldSource(asked, task.memory, task.seed), FIRST_LISTED, None
        limit = min(MOST_LISTED, task.memory.available // (3 * world_bytes(asked)))
        if asked.is_over or source.fewest_worlds() > math.log2(max(limit, 1)):
            return
        task.promise = SMALL_SEARCH_PROMISE
        while not (listed := (yield from source.listed(min(most, limit)))):
            if most >= limit:
                return
            most *= LISTED_GROWTH
            task.promise = SMALL_SEARCH_PROMISE if most <= SMALL_SEARCH else 1.0
        worlds, chances = listed
        if not chances.states.any():
            return  # `HistorySums` says that the history is impossible
        known = Policy(chances, exact_states=chances.states)
        yield Progress(policy=known if len(worlds.weights) else known._replace(worlds=math.inf))
        if not len(worlds.weights):
            return
        steps, repairs = asked.steps, len(asked.steps.success)
        states = worlds.states[:, steps.variables]
        changes = worlds.works & (states[:, :repairs] != steps.normal[steps.variables[:repairs]])
        is_useful = np.append(changes.any(axis=0), np.ptp(states[:, repairs:], axis=0) > 0)
        firsts = [CHECK] if asked.must_check else is_useful.nonzero()[0].tolist()
        found, solved = yield from best_policies(asked, worlds, firsts, task.memory)
        costs = np.full(len(steps.costs) + 2, math.inf)
        costs[list(map(place_of, firsts))] = found
        if not asked.must_check:
            costs[place_of(GIVE_UP)] = steps.give_up
        first = min([GIVE_UP, *firsts], key=lambda step: costs[place_of(step)])
        follower = Follower(asked, worlds)
        _, tree = yield from follower.follow(first, solved=solved)
        yield Progress(policy=known._replace(costs=costs, tree=tree, worlds=math.inf))


@dataclass(frozen=True, slots=True)
class HistorySums:
    """The faults' exact probabilities after the history, or a proof that it is impossible."""

    traits = Traits(one_copy=True, answers=(LeastCost,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        asked = task.workspace.question
        assert isinstance(asked, LeastCost)
        if len(contradicted(asked.device, asked.past)):
            yield Progress(log10_upper_bound=-math.inf)
            return
        if not (network := (yield from history_network(asked.device, asked.past, asked.faults))):
            return
        problem = Problem(PackedModel(network.model), network.findings)
        count(WORK_PER_COPY * len(network.model.sizes))
        yield None
        part = Part(problem, network.present[:0], network.present, task.memory)
        if not (found := (yield from part.exact_order(MOST_SUM_WORK))):
            return
        if (yield from part.sum(found[0], part.fixed)) == -math.inf:
            yield Progress(log10_upper_bound=-math.inf)
            return
        marginals = yield from part.marginals(part.fixed)
        part.add_hanging(marginals, part.fixed)
        starts = problem.net.state_start
        states = [marginals[starts[at] : starts[at + 1]] for at in network.present.tolist()]
        yield Progress(policy=Policy(exact_states=np.concatenate(states)))


SOLVERS: dict[str, Solver] = {
    ROLLOUTS: PolicyRollouts(),
    HISTORY_SUMS: HistorySums(),
    POLICY_SEARCH: PolicySearch(),
}
