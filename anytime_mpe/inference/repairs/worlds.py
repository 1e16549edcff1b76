"""Worlds that fit a history: all of them where they are few, or else drawn ones."""

import math

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.policy import Chances, LeastCost
from anytime_mpe.inference.repairs import devices
from anytime_mpe.inference.repairs.sampling import MOST_NEEDS, WorldSampler, world_bytes
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import UNCOUNTED_SLICE, count, pause
from anytime_mpe.jit import Flags, Floats
from anytime_mpe.kernels.repairs.drawing import (
    DrawnWorlds,
)
from anytime_mpe.kernels.repairs.worlds import Worlds, survey

DRAWN_CURE_TRIES, LISTED_CURE_TRIES = 48, 10_000


class WorldSource:
    """Makes worlds for one solver, and keeps only those that the policy is for."""

    def __init__(self, asked: LeastCost, memory: MemoryBudget, seed: int) -> None:
        self._asked, self._memory, self._rng = asked, memory, np.random.default_rng([seed, 1])
        self._sampler = WorldSampler(asked, memory, seed)

    def drawn(self, wanted: int) -> Sliced[tuple[Worlds, Chances]]:
        """Up to so many."""
        rows, success = (yield from self._sampler.drawn(wanted)), self._asked.steps.success
        fits = rows.weights > 0
        if is_near := not fits.any():  # advice on nearly the right worlds is better than none
            rows.weights[:] = 1.0
        elif not fits.all():
            rows = DrawnWorlds._make(part[fits] for part in rows)
        works = self._rng.random((len(rows.weights), len(success))) < success
        worlds, chances = yield from self._surveyed(rows, works, False)
        return worlds, chances._replace(worlds=0.0) if is_near else chances

    def fewest_worlds(self) -> float:
        """log2 of a number that `listed` can't stay under."""
        device = self._asked.device
        is_free = self._sampler.matters & ~self._asked.past.has_finding
        roots = (is_free & (np.diff(device.parent_start) == 0)).nonzero()[0]
        count(10_000 * len(roots[:32]))
        return sum(
            math.log2(len(devices.intervals_of(devices.rows_of(device, at)))) for at in roots[:32]
        )

    def listed(self, most: int) -> Sliced[tuple[Worlds, Chances] | None]:
        """Every world, with numbers that no step can tell apart as one; if there are so few."""
        asked, success = self._asked, self._asked.steps.success
        if (cells := (yield from _cells(asked, self._sampler.matters, most))) is None:
            return None
        volumes, corners = cells
        rows = yield from self._sampler.at_corners(corners)
        rows.weights[:] *= volumes
        fits = rows.weights > 0
        works = corners[fits, corners.shape[1] - len(success) :] < success
        rows = DrawnWorlds._make(part[fits] for part in rows)
        return (yield from self._surveyed(rows, works, True))

    def _surveyed(
        self, rows: DrawnWorlds, works: Flags, are_all: bool
    ) -> Sliced[tuple[Worlds, Chances]]:
        device, steps, (total, repairs) = self._asked.device, self._asked.steps, works.shape
        weights, stale = (
            rows.weights / (rows.weights.sum() or 1),
            np.zeros(len(device.sizes) // 64 + 1, np.int64),
        )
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
            yield from pause()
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
        is_broken = (needs[:, 0] >= 0) | ~mends[:, -1]
        kept &= is_broken | self._asked.must_check
        alone = np.einsum("w,wr->r", weights * is_broken, mends[:, :-1])
        alone /= (weights * is_broken).sum() or 1
        worlds = Worlds._make([*(part[kept] for part in worlds[:-1]), stale])
        worlds.weights[:] /= worlds.weights.sum() or 1
        self._memory.hold(worlds.weights, len(worlds.weights) * world_bytes(self._asked))
        count(total * world_bytes(self._asked) / 8)
        chances = Chances(
            math.inf if are_all else self._sampler.worth_of(weights),
            states.astype(float),
            np.append(alone, (weights * mends[:, -1]).sum()),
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
        yield from pause()
    table = np.zeros((len(volumes), len(matters) + len(success)))
    for at, column in corners.items():
        table[:, at] = column
    return volumes, table
