"""Drives the kernels that follow a policy, and that search for the best one."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.policy import LeastCost
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.repairs import exhaustive, following
from anytime_mpe.kernels.repairs.exhaustive import PolicyStack, SolvedNodes
from anytime_mpe.kernels.repairs.following import Course
from anytime_mpe.kernels.repairs.greedy import MOST_OUTCOMES, QuickRule
from anytime_mpe.kernels.repairs.worlds import ANY, CHECK, GIVE_UP, Worlds

MOST_NODES = 20_000
LEAST_DRAWN_NODE = 0.002  # the chance of a node in a tree from drawn worlds
WORK_PER_UNIT, WORK_PER_VISIT = 12, 20
SLICE_UNITS, SLICE_VISITS = 80_000, 50_000
FIRST_SLOTS, SLOT_GROWTH, SLOT_BYTES = 2**15, 8, 24
_NOTHING = np.empty(0, np.int64)


def place_of(step: int) -> int:
    """Its place in `Policy.costs`."""
    return {GIVE_UP: -2, CHECK: -1}.get(step, step)


class Follower:
    """Follows policies on some worlds."""

    def __init__(self, asked: LeastCost, worlds: Worlds, doubt: float = 0.0) -> None:
        self._asked, self._worlds, self._doubt = asked, worlds, doubt
        total, repairs = worlds.works.shape
        self._changed = worlds._replace(states=worlds.states.copy(), held=worlds.held.copy())
        self._unsolved = SolvedNodes(
            _NOTHING, np.zeros(repairs, np.int64), _NOTHING, np.empty(0), _NOTHING
        )
        self._stack = (
            np.recarray(total + 1, following.BRANCH),
            np.empty((total + 1, repairs), np.bool_),
            np.empty((total + 1, repairs)),
        )
        self._nodes, by_rank = np.recarray(MOST_NODES, following.NODE), (MOST_OUTCOMES, repairs + 1)
        self._rule = QuickRule(
            tests=_NOTHING,
            values=np.empty(len(asked.steps.costs)),
            members=np.empty(total, np.int64),
            outcomes=np.empty(total, np.int64),
            needs=np.empty_like(worlds.needs),
            portions=np.empty(total),
            wanted=np.empty(repairs, np.int64),
            shares=np.empty(by_rank),
            ranks=np.empty(by_rank, np.int32),
            order=np.empty(by_rank, np.int32),
            ends=np.empty(by_rank),
            later_ends=np.empty(by_rank),
            weights=np.empty(MOST_OUTCOMES),
            counts=np.empty(MOST_OUTCOMES, np.int64),
        )

    def appraise(self, tests: Ints) -> Floats:
        """What the rule expects of doing each of these tests first; inf if it sees no use."""
        self._rule.values.fill(math.inf)
        course, rule = self._start(math.inf), self._rule._replace(tests=tests)
        self._advance(rule, self._unsolved, course, ANY, 1)
        return self._rule.values[tests]

    def follow(
        self, first: int, tests: Ints = _NOTHING, solved: SolvedNodes | None = None
    ) -> Sliced[tuple[Floats, NDArray[Any]]]:
        """Each world's cost and the tree, by the rule with these ``tests``, or as ``solved``."""
        course = self._start(0.0 if solved else LEAST_DRAWN_NODE)
        rule = self._rule._replace(tests=tests)
        while self._advance(rule, solved or self._unsolved, course, first, SLICE_UNITS):
            yield
        noted = course.nodes[: course.counters[following.NOTED]]
        return course.spent, np.array(noted.view(following.NODE, np.ndarray))

    def _start(self, least_weight: float) -> Course:
        np.copyto(self._changed.states, self._worlds.states)
        np.copyto(self._changed.held, self._worlds.held)
        count(30_000 + self._worlds.states.size)
        total, (branches, done, shares) = len(self._worlds.weights), self._stack
        branches[0], done[0], shares[0] = (0, total, -1, 0, 0), False, 1e-9
        members, spent, counters = np.arange(total), np.zeros(total), np.array([1, 0])
        return Course(
            *self._stack, members, spent, self._nodes, least_weight, self._doubt, counters
        )

    def _advance(
        self, rule: QuickRule, solved: SolvedNodes, course: Course, first: int, units: int
    ) -> bool:
        common = self._asked.device, self._asked.steps, self._changed
        left = following.follow_policy(*common, rule, solved, course, first, units)
        count(WORK_PER_UNIT * (units - left))
        return bool(course.counters[following.OPEN])


def best_policies(
    asked: LeastCost, worlds: Worlds, firsts: list[int], memory: MemoryBudget
) -> Sliced[tuple[list[float], SolvedNodes]]:
    """The least expected cost after each of these first steps, and the choices that give it."""
    steps, (total, repairs) = asked.steps, worlds.works.shape
    keys = np.random.default_rng(0).integers(2**63, size=total + repairs)
    depth = 3 + repairs + min(total, (repairs + 1) * len(steps.costs))
    slots = FIRST_SLOTS
    while True:
        table = memory.zeros(slots, np.int64, extra=(SLOT_BYTES - 8) * slots)
        solved = SolvedNodes(
            keys[:total], keys[total:], table, np.empty(slots), np.empty_like(table)
        )
        changed = worlds._replace(states=worlds.states.copy(), held=worlds.held.copy())
        done = np.zeros(len(steps.costs), np.bool_)
        search = PolicyStack(
            np.zeros(depth, exhaustive.FRAME).view(np.recarray),
            np.arange(total),
            done,
            np.array([-1, 0]),
        )
        costs: list[float] = []
        status = exhaustive.PAUSED
        while status != exhaustive.FULL:
            if len(costs) == len(firsts):
                return costs, solved
            status, left = exhaustive.search_policies(
                asked.device, steps, changed, solved, search, firsts[len(costs)], SLICE_VISITS
            )
            count(WORK_PER_VISIT * (SLICE_VISITS - left))
            if status == exhaustive.FINISHED:
                costs.append(float(search.frames["best"][0]))
            yield
        slots *= SLOT_GROWTH
