"""Worlds that fit a history: all of them where they are few, or else drawn ones."""

import math

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.policy import Chances, LeastCost
from anytime_mpe.inference.repairs import devices
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import UNCOUNTED_SLICE, count
from anytime_mpe.jit import Flags, Floats
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.repairs.drawing import (
    LARGEST_FLOOR,
    Draft,
    DrawnWorlds,
    draw_worlds,
    sweep_worlds,
)
from anytime_mpe.kernels.repairs.worlds import Worlds, survey

# A draw aims about so many variables at any state, so that rare and dear faults are seen too.
AIMED_VARIABLES, MOST_EVENNESS = 0.5, 0.2
TRIES_PER_WORLD, LEAST_TRIES = 20, 20_000
# If weighted draws are worth less than this part of their number, a Markov chain takes over.
LEAST_WORTH = 0.03
BURN_IN = 60
MOST_NEEDS = 32
DRAWN_CURE_TRIES, LISTED_CURE_TRIES = 48, 10_000
_NOT_GIVEN = np.empty((0, 0))


def worth(weights: Floats) -> float:
    """How many independent draws the weighted ones are worth."""
    if not weights.any():
        return 0.0
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))


def world_bytes(asked: LeastCost) -> int:
    """For each world, with the copies and working arrays of a search."""
    return 48 * len(asked.device.sizes) + 32 * len(asked.steps.success) + 16 * MOST_NEEDS


class WorldSource:
    """Makes worlds for one solver."""

    def __init__(self, asked: LeastCost, memory: MemoryBudget, seed: int) -> None:
        device, past, steps = asked.device, asked.past, asked.steps
        self._asked, self._memory, self._rng = asked, memory, np.random.default_rng(seed)
        explains = devices.above(device, past.has_finding)
        matters = explains | steps.matters | devices.above(device, asked.faults)
        is_aimed = (explains | steps.above_goal) & ~past.has_finding
        variables, periods = len(matters), len(past.repaired)
        self._draft = Draft(
            order=np.append(explains.nonzero(), (matters & ~explains).nonzero()),
            matters=matters,
            evenness=np.where(
                is_aimed, min(MOST_EVENNESS, AIMED_VARIABLES / max(is_aimed.sum(), 1)), 0.0
            ),
            uniforms=self._rng.random(variables + periods),
            numbers=np.zeros(variables),
            states=np.zeros((periods, variables), np.int32),
            held=np.zeros(variables, np.bool_),
            fits=np.ones(variables),
            stale=np.zeros(variables // 64 + 1, np.int64),
            floor=np.array([LARGEST_FLOOR]),
            rng=random_state(seed),
        )
        self._work_per_try = len(self._draft.order) * (16 + 2 * periods)
        self._has_chain = False

    def drawn(self, wanted: int) -> Sliced[tuple[Worlds, Chances]]:
        """Up to so many, and only those that the policy is for."""
        asked, rows, filled = self._asked, self._rows(wanted), 0
        common = asked.device, asked.past, self._draft, rows
        at_once, tries = UNCOUNTED_SLICE // self._work_per_try + 1, 0
        while not self._has_chain and filled < wanted:
            filled, tried = draw_worlds(*common, filled, at_once, _NOT_GIVEN)
            count(tried * self._work_per_try)
            yield
            if (tries := tries + tried) > max(TRIES_PER_WORLD * wanted, LEAST_TRIES):
                break
        if not self._has_chain and worth(rows.weights[:filled]) < LEAST_WORTH * min(wanted, 512):
            self._has_chain = True
            yield from self._sweep(self._rows(0), BURN_IN)
        if self._has_chain:
            filled = yield from self._sweep(rows, wanted)
        works = self._rng.random((filled, len(asked.steps.success))) < asked.steps.success
        return (
            yield from self._surveyed(
                DrawnWorlds._make(part[:filled] for part in rows), works, False
            )
        )

    def fewest_worlds(self) -> float:
        """log2 of a number that `listed` can't stay under."""
        device = self._asked.device
        is_free = self._draft.matters & ~self._asked.past.has_finding
        roots = (is_free & (np.diff(device.parent_start) == 0)).nonzero()[0]
        count(10_000 * len(roots[:32]))
        return sum(
            math.log2(len(devices.intervals_of(devices.rows_of(device, at)))) for at in roots[:32]
        )

    def listed(self, most: int) -> Sliced[tuple[Worlds, Chances] | None]:
        """Every world, with numbers that no step can tell apart as one; if there are so few."""
        asked, variables = self._asked, len(self._draft.numbers)
        if (cells := (yield from _cells(asked, self._draft.matters, most))) is None:
            return None
        volumes, corners = cells
        unscaled = asked.past._replace(has_finding=np.zeros(variables, np.bool_))
        rows, at_once = self._rows(len(volumes)), UNCOUNTED_SLICE // self._work_per_try + 1
        for first in range(0, len(volumes), at_once):
            given = corners[first : first + at_once]
            draw_worlds(asked.device, unscaled, self._draft, rows, first, len(given), given)
            count(len(given) * self._work_per_try)
            yield
        rows.weights[:] *= volumes
        fits = rows.weights > 0
        works = corners[fits, len(self._draft.uniforms) :] < asked.steps.success
        return (
            yield from self._surveyed(DrawnWorlds._make(part[fits] for part in rows), works, True)
        )

    def _rows(self, worlds: int) -> DrawnWorlds:
        shape = worlds, len(self._draft.numbers)
        weights = self._memory.zeros(worlds, extra=worlds * world_bytes(self._asked))
        return DrawnWorlds(
            weights, np.empty(shape), np.empty(shape, np.int32), np.empty(shape, np.int32)
        )

    def _sweep(self, rows: DrawnWorlds, sweeps: int) -> Sliced[int]:
        asked, filled, work = self._asked, 0, 6 * self._work_per_try
        at_once = min(UNCOUNTED_SLICE // work + 1, sweeps)
        for _ in range(0, sweeps, at_once):
            filled = sweep_worlds(asked.device, asked.past, self._draft, rows, filled, at_once)
            count(at_once * work)
            yield
        return filled

    def _surveyed(
        self, rows: DrawnWorlds, works: Flags, are_all: bool
    ) -> Sliced[tuple[Worlds, Chances]]:
        device, steps, (total, repairs) = self._asked.device, self._asked.steps, works.shape
        weights, stale = rows.weights / (rows.weights.sum() or 1), np.zeros_like(self._draft.stale)
        needs = np.full((total, min(repairs, MOST_NEEDS) + 1), -1, np.int32)
        worlds = Worlds(weights, *rows[1:], works, needs, np.zeros(total), stale)
        mends, chosen = np.empty((total, repairs + 1), np.bool_), np.empty(repairs, np.int64)
        tries, work = LISTED_CURE_TRIES if are_all else DRAWN_CURE_TRIES, 500 + 40 * repairs
        at_once = UNCOUNTED_SLICE // work + 1
        for first in range(0, total, at_once):
            end = min(first + at_once, total)
            survey(
                device,
                steps,
                worlds,
                first,
                end,
                tries,
                are_all,
                mends,
                chosen,
                np.empty(repairs, np.bool_),
            )
            count((end - first) * work)
            yield
        faults = self._asked.faults
        starts, size = np.cumsum([0, *device.sizes[faults]]), len(faults)
        states = np.bincount(
            (rows.states[:, faults] + starts[:-1]).ravel(), weights.repeat(size), starts[-1]
        )
        is_need = np.logical_and.accumulate(needs >= 0, axis=1)
        needed = np.bincount(needs[is_need], weights.repeat(is_need.sum(axis=1)), repairs).astype(
            float
        )
        if are_all and not worlds.least[~mends[:, -1]].all():  # the search for a cure was cut short
            needed += np.finfo(float).tiny
        kept = mends[:, -1] | (steps.give_up < math.inf)
        worlds = Worlds._make([*(part[kept] for part in worlds[:-1]), stale])
        worlds.weights[:] /= worlds.weights.sum() or 1
        self._memory.hold(worlds.weights, len(worlds.weights) * world_bytes(self._asked))
        count(total * world_bytes(self._asked) / 8)
        chances = Chances(
            math.inf if are_all else worth(weights),
            states.astype(float),
            np.einsum("w,wr->r", weights, mends),
            needed,
            float((worlds.weights * worlds.least).sum()),
        )
        return worlds, chances


def _cells(asked: LeastCost, matters: Flags, most: int) -> Sliced[tuple[Floats, Floats] | None]:
    """The volumes and the lowest corners of boxes that divide all the random numbers.

    A number is cut only by the rows that the box's parents can select under some repairs.
    """
    device, past, steps = asked.device, asked.past, asked.steps
    success = np.append(past.success, steps.success)
    repairable = {*past.repaired.tolist(), *steps.variables[: len(steps.success)].tolist()}
    volumes = np.ones(1)
    corners: dict[int, Floats] = {}
    possible: dict[int, Flags] = {}  # by variable: each box's states
    lucky = len(matters) + ((success > 0) & (success < 1)).nonzero()[0]
    for at in np.append(matters.nonzero(), lucky).tolist():
        selects = np.ones((len(volumes), 1), np.bool_)
        if at < len(matters):
            rows, parents = devices.rows_of(device, at), devices.parents_of(device, at).tolist()
        else:
            rows, parents = np.array([[success[at - len(matters)], 1.0]]), []
        lows = devices.intervals_of(rows)
        if (work := len(rows) * len(lows) * rows.shape[1] + len(volumes) * rows.size) > 64 * most:
            return None
        for parent in parents:
            selects = (selects[:, :, None] & possible[parent][:, None]).reshape(len(volumes), -1)
        states = devices.states_by_interval(rows, lows)
        cuts = np.ones((len(rows), len(lows)), np.bool_)
        cuts[:, 1:] = (states[:, 1:] != states[:, :-1]).any(axis=2)
        boxes, intervals = (selects @ cuts).nonzero()
        if len(boxes) > most:
            return None
        highs = np.append(lows[intervals[1:]], 0.0)
        widths = np.where(highs > 0, highs, 1.0) - lows[intervals]
        taken = np.einsum("br,rbs->bs", selects[boxes], states[:, intervals])
        if at < len(matters) and not parents:  # the findings before any repair leave fewer boxes
            fits = taken @ (past.likelihoods[0, devices.states_of(device, at)] > 0)
            boxes, intervals, widths, taken = (x[fits] for x in (boxes, intervals, widths, taken))
        if at in repairable:
            taken[:, past.normal[at]] = True
        volumes = volumes[boxes] * widths
        corners = {key: column[boxes] for key, column in corners.items()} | {at: lows[intervals]}
        possible = {key: column[boxes] for key, column in possible.items()} | {at: taken}
        count(100_000 + 10 * work + 10 * len(boxes) * len(corners))
        yield
    table = np.zeros((len(volumes), len(matters) + len(success)))
    for at, column in corners.items():
        table[:, at] = column
    return volumes, table
