"""Draws worlds that fit a history, in the way that suits it.

The random numbers are independent beforehand, so importance sampling draws each from a proposal of
its own, which is fitted to the worlds so far (the cross-entropy method; Rubinstein, 1999). That
suits a problem with one of many causes. With many findings, a Markov chain takes over.
"""

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.policy import LeastCost
from anytime_mpe.inference.repairs import devices
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import UNCOUNTED_SLICE, count, pause
from anytime_mpe.jit import Floats
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.repairs.drawing import (
    LARGEST_FLOOR,
    Draft,
    DrawnWorlds,
    draw_worlds,
    sweep_worlds,
)

# About so many of a draw's numbers are aimed at any bin, so that rare faults are seen too.
AIMED_VARIABLES, MOST_EVENNESS, CHAIN_EVENNESS = 0.5, 0.2, 0.5
SIGNIFICANT, LEAST_OF_PRIOR = 2.5, 0.2  # in standard errors; and as a part of a bin's width
TRIAL_TRIES, FITTINGS, BURN_IN, CHAIN_WORTH = 300, 3, 40, 20.0
# The independent draws that a try is worth: enough to need no fitting, and too few to go on with.
GOOD_YIELD, LEAST_YIELD = 0.15, 0.01
SWEEPS_PER_DRAW = 7  # a rough figure: so many of the chain's worlds are worth one independent draw
MOST_NEEDS = 32
_NOT_GIVEN = np.empty((0, 0))


def worth(weights: Floats) -> float:
    """How many independent draws the weighted ones are worth."""
    if not weights.any():
        return 0.0
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / np.square(scaled).sum())


def world_bytes(asked: LeastCost) -> int:
    """For each world, with the copies and working arrays of a search."""
    return 48 * len(asked.device.sizes) + 32 * len(asked.steps.success) + 16 * MOST_NEEDS


class WorldSampler:
    def __init__(self, asked: LeastCost, memory: MemoryBudget, seed: int) -> None:
        device, past, steps = asked.device, asked.past, asked.steps
        self._asked, self._memory = asked, memory
        explains = devices.above(device, past.has_finding)
        self.matters = explains | steps.matters | devices.above(device, asked.faults)
        self._widths = np.diff(device.bins, prepend=0.0)
        self._even = (self._widths > 0) / np.count_nonzero(self._widths, axis=1)[:, None]
        is_aimed = (explains | steps.above_goal) & ~past.has_finding & (device.bins[:, 0] < 1)
        self._evenness = min(MOST_EVENNESS, AIMED_VARIABLES / max(is_aimed.sum(), 1))
        variables = len(explains)
        self._draft = Draft(
            order=np.append(explains.nonzero(), (self.matters & ~explains).nonzero()),
            matters=self.matters,
            is_aimed=is_aimed,
            proposal=device.bins.copy(),
            masses=np.zeros_like(device.bins),
            uniforms=np.random.default_rng(seed).random(variables + len(past.repaired)),
            numbers=np.zeros(variables),
            states=np.zeros(len(past.periods), np.int64),
            held=np.zeros(variables, np.bool_),
            fits=np.ones(variables),
            stale=np.zeros(variables // 64 + 1, np.int64),
            floor=np.array([LARGEST_FLOOR]),
            rng=random_state(seed),
        )
        self._work_per_try = 20 * int(np.diff(past.copy_start)[self.matters].sum())
        self._has_begun = self._has_chain = False
        count(100_000 + 10 * device.bins.size)

    def drawn(self, wanted: int) -> Sliced[DrawnWorlds]:
        """Up to so many. Those of weight 0 are the chain's, and contradict some finding."""
        if not self._has_begun:
            self._has_begun = True
            yield from self._begin()
        if not self._has_chain:
            rows, tries = yield from self._tried(wanted, int(wanted / LEAST_YIELD))
            if (found := worth(rows.weights)) >= LEAST_YIELD * max(tries, TRIAL_TRIES):
                self._fit(found)
                return rows
            self._has_chain = True
            yield from self._swept(0, BURN_IN)
        return (yield from self._swept(wanted, wanted))

    def worth_of(self, weights: Floats) -> float:
        """Of worlds that were drawn last."""
        return worth(weights) / (SWEEPS_PER_DRAW if self._has_chain else 1)

    def at_corners(self, corners: Floats) -> Sliced[DrawnWorlds]:
        """The worlds with these random numbers, each weighted by whether it fits."""
        asked, rows = self._asked, self._rows(len(corners))
        unscaled = devices.locked(asked.past._replace(has_finding=np.zeros_like(self.matters)))
        at_once = UNCOUNTED_SLICE // self._work_per_try + 1
        for first in range(0, len(corners), at_once):
            given = corners[first : first + at_once]
            draw_worlds(asked.device, unscaled, self._draft, rows, first, len(given), given)
            count(len(given) * self._work_per_try)
            yield from pause()
        return rows

    def _begin(self) -> Sliced[None]:
        """Fit the proposal. If that has too little to go by, the chain gives it a start."""
        self._propose(self._widths, self._evenness)
        for fitting in range(FITTINGS + 1):
            rows, _ = yield from self._tried(TRIAL_TRIES, TRIAL_TRIES)
            if (found := worth(rows.weights)) >= GOOD_YIELD * TRIAL_TRIES:
                return
            is_final = fitting == FITTINGS or len(rows.weights) > GOOD_YIELD * TRIAL_TRIES
            if not fitting and found < CHAIN_WORTH:
                yield from self._swept(0, BURN_IN)
                yield from self._swept(BURN_IN, BURN_IN)
                found = CHAIN_WORTH
            elif found < LEAST_YIELD * TRIAL_TRIES and is_final:
                self._has_chain = True
                return
            self._fit(found)

    def _fit(self, found: float) -> None:
        """Only a bin that is clearly not at its prior moves, or noise would spread the weights."""
        masses, widths = self._draft.masses, self._widths
        seen = masses / np.maximum(masses.sum(axis=1, keepdims=True), 1e-320)
        known = max(found, CHAIN_WORTH)
        is_clear = np.square(seen - widths) * known > SIGNIFICANT**2 * widths * (1 - widths)
        chances = np.where(
            is_clear & bool(found), np.maximum(seen, LEAST_OF_PRIOR * widths), widths
        )
        self._propose(chances, self._evenness)

    def _propose(self, chances: Floats, evenness: float) -> None:
        mixed = (1 - evenness) * chances / chances.sum(axis=1, keepdims=True)
        ends = (mixed + evenness * self._even).cumsum(axis=1)
        np.divide(ends, ends[:, -1:], self._draft.proposal)
        count(50_000 + 20 * ends.size)

    def _rows(self, worlds: int) -> DrawnWorlds:
        shape = worlds, len(self.matters)
        weights = self._memory.zeros(worlds, extra=worlds * world_bytes(self._asked))
        self._draft.masses.fill(0.0)
        return DrawnWorlds(
            weights, np.empty(shape), np.empty(shape, np.int32), np.empty(shape, np.int32)
        )

    def _tried(self, wanted: int, most_tries: int) -> Sliced[tuple[DrawnWorlds, int]]:
        rows, filled, tries = self._rows(wanted), 0, 0
        common = self._asked.device, self._asked.past, self._draft, rows
        while filled < wanted and tries < most_tries:
            at_once = min(UNCOUNTED_SLICE // self._work_per_try + 1, most_tries - tries)
            filled, tried = draw_worlds(*common, filled, at_once, _NOT_GIVEN)
            tries += tried
            count(tried * self._work_per_try)
            yield from pause()
        return DrawnWorlds._make(part[:filled] for part in rows), tries

    def _swept(self, wanted: int, sweeps: int) -> Sliced[DrawnWorlds]:
        asked, rows, filled, work = self._asked, self._rows(wanted), 0, 6 * self._work_per_try
        self._propose(self._widths, CHAIN_EVENNESS)
        at_once = UNCOUNTED_SLICE // work + 1
        for first in range(0, sweeps, at_once):
            some = min(at_once, sweeps - first)
            filled = sweep_worlds(asked.device, asked.past, self._draft, rows, filled, some)
            count(some * work)
            yield from pause()
        return DrawnWorlds._make(part[:filled] for part in rows)
