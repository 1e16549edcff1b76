"""The levels of a filter, from one that is always on time to the best that it can afford."""

import weakref
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from anytime_mpe.actors.background import Background
from anytime_mpe.actors.messages import Clock
from anytime_mpe.actors.model_cache import RecentModels
from anytime_mpe.filtering.clusters import Clustering, ClusterPlanner
from anytime_mpe.filtering.level import Level, TimeStep
from anytime_mpe.filtering.program import StepArena
from anytime_mpe.filtering.slices import TwoSlices
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model

USUAL_SECONDS = 0.005  # what an estimate is made to fit, unless the filter has a deadline
TERMS_PER_SECOND = 4e8  # which leaves half of the time spare
MOST_TERMS = 10**8
BYTES_PER_STATE = 128  # of a cluster, in the arena and the kernel's states
LONGEST_BACKLOG = 1000
KEPT_PLANS = 4


@dataclass
class ModelPlans:
    """What all the filters of a model share."""

    arena: StepArena
    kept: dict[Hashable, list[Clustering]] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        plans = list(self.kept.values())
        return 8 * self.arena.end + sum(level.nbytes for plan in plans for level in plan)

    def clusterings(
        self, wanted: Sequence[int], seconds: float | None, memory: int, most_states: float
    ) -> list[Clustering]:
        """The cheapest comes first."""
        if (found := self.kept.get(key := (*wanted, seconds, memory, most_states))) is None:
            if len(self.kept) >= KEPT_PLANS:
                self.kept.clear()
            found = self.kept[key] = self._planned(wanted, seconds, memory, most_states)
        return found

    def _planned(
        self, wanted: Sequence[int], seconds: float | None, memory: int, most_states: float
    ) -> list[Clustering]:
        planner = ClusterPlanner(self.arena, wanted)
        terms = min(TERMS_PER_SECOND * (seconds or USUAL_SECONDS), MOST_TERMS / 2)
        fitting = min(most_states, memory / BYTES_PER_STATE)
        exact = planner.exact(MOST_TERMS if seconds is None else 2 * terms, fitting)
        best = [exact] if exact and exact.nbytes <= memory + 24 * self.arena.end else []
        if best and best[0].terms <= terms / 2:
            return best
        coarse = planner.within(0, 1)
        if best and best[0].terms <= 2 * terms:
            return [coarse, *best]
        # A step touches every state several times, so the terms bound the memory too.
        return [coarse, planner.within(min(terms, memory / 4), fitting), *best]


_plans = RecentModels[ModelPlans]()


def plans_of(model: Model) -> ModelPlans:
    return _plans.get(model) or _plans.keep(model, ModelPlans(StepArena(TwoSlices(model))))


def step_model(model: Model) -> Model:
    """The first step of a dynamic network, in whose names a filter's findings and roles are."""
    return plans_of(model).arena.slices.model


class Ladder:
    """The first level takes every step at once. Another that lacks the time catches up later.

    It does so on another thread between steps, and in the time that later steps have spare.
    """

    def __init__(self, levels: list[Level]) -> None:
        self.levels, self.steps = levels, 0
        self._background = Background(len(levels) - 1, "filter")
        # Not `close`, which waits for the threads, and so must not run on one of them.
        weakref.finalize(self, self._background.stop)

    def take(self, step: TimeStep, clock: Clock) -> tuple[Level, tuple[int, ...] | None]:
        """The best level that took the step, and the variables of a conflict, if there was one.

        Impossible findings are left out. If the step is impossible even so, it is not taken.
        """
        if len(self.levels) == 1 and (only := self.levels[0]).attempt(step):
            only.commit()
            self.steps += 1
            return only, None
        ready: list[Level] = []
        conflict = None
        for level in self.levels:
            if ready and not (level.catch_up(self.steps, clock) and level.has_time(clock)):
                continue
            ready.append(level)
            if not level.attempt(step):
                conflict, step = _conflict(level, step, clock), step.without_findings()
                if not all(taker.attempt(step) for taker in ready):
                    return level, ()
        self.steps += 1
        for level in self.levels:
            if level in ready:
                level.commit()
                continue
            if len(level.backlog) < LONGEST_BACKLOG:
                level.backlog.append(step)
            else:
                level.backlog.clear()
                level.backlog.append(ready[-1].checkpoint(has_maxima=False))
            if not level.is_called:
                level.is_called = True
                self._background.run(level.work_off)
        return ready[-1], conflict

    def best(self, clock: Clock, steps: int = 0) -> Level:
        """The best level that catches up in half the time, and has time for more ``steps``."""
        half = Clock(clock.left() / 2)
        for level in self.levels[:0:-1]:
            if level.catch_up(self.steps, half) and (not steps or level.has_time(clock, steps)):
                return level
        return self.levels[0]

    def close(self) -> None:
        for level in self.levels:
            level.backlog.clear()
        self._background.close()


def _conflict(level: Level, step: TimeStep, clock: Clock) -> tuple[int, ...]:
    """Findings that the others don't need are left out, in runs that halve, while there is time."""
    observed, soft = step.findings.observed, step.findings.likelihoods
    conflict = step.findings.variables()
    run = max(1, len(conflict) // 2)
    while run:
        start = 0
        while start < len(conflict) and level.has_time(clock):
            rest = conflict[:start] + conflict[start + run :]
            fewer = np.full_like(observed, UNOBSERVED)
            fewer[rest] = observed[rest]
            findings = Findings(fewer, {at: soft[at] for at in soft.keys() & rest})
            if level.attempt(step._replace(findings=findings)):
                start += run
            else:
                conflict = rest
        run //= 2
    return tuple(conflict)
