"""A filter's belief under one clustering."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from functools import partial, reduce
from time import perf_counter
from typing import NamedTuple

import numpy as np

from anytime_mpe.actors.messages import Clock
from anytime_mpe.filtering.clusters import Clustering
from anytime_mpe.filtering.program import StepArena
from anytime_mpe.jit import Floats
from anytime_mpe.kernels.filtering.contraction import SCRATCH
from anytime_mpe.kernels.filtering.step import FLOOR, advance
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.likelihoods import Likelihoods

TIME_FACTOR, SPARE_SECONDS = 1.3, 0.0005  # a step may be slower than the last, and has to be read
CHECKPOINT_STEPS, CHECKPOINT_SHARE = 16, 4  # the least spacing, and a quarter of the memory
_NO_WEIGHTS = np.empty(0)


class TimeStep(NamedTuple):
    """What was found at one time step, and what was set."""

    number: int
    findings: Findings
    do: dict[int, int] | None = None

    def without_findings(self) -> "TimeStep":
        return self._replace(findings=Findings(np.full_like(self.findings.observed, UNOBSERVED)))


class Checkpoint(NamedTuple):
    """Where an explanation can begin: after so many ``steps``.

    With ``has_maxima``, the state has the score of the best course to each joint state, less
    ``log10_scale``. Otherwise it has only the posteriors, and the scale is P(e).
    """

    steps: int
    state: Floats
    log10_scale: float
    has_maxima: bool = False


class Level:
    """It takes each step in two parts, so that impossible findings change nothing.

    Attributes
    ----------
    before, now
        The kernel's states after the last step but one, and after the last.
    best
        As a state, the best course to each joint state. Only an exact level with a history has it.
    is_whole, is_exact
        Whether it has taken every finding itself; and whether its clustering loses nothing, too.
    backlog, is_called
        The steps that it has still to take, or a checkpoint to go on from; and whether a thread
        has been asked to `work_off` those.
    seconds
        What a step is expected to take.
    """

    def __init__(self, arena: StepArena, clustering: Clustering, history: int, memory: int) -> None:
        self.arena, self.clustering = arena, clustering
        self.steps, self.log10_evidence, self.log10_best, self.score = 0, 0.0, 0.0, 0.0
        self.is_whole, self.is_exact = True, bool((clustering.doubts.members < 0).all())
        self.before, self.now, self._next, best, self._next_best = np.zeros(
            (5, clustering.state_length)
        )
        self.best = best if self.is_exact and history else None
        size = 8 * (len(best) if self.is_exact else arena.width)
        self.spacing = max(
            CHECKPOINT_STEPS, min(history, CHECKPOINT_SHARE * history * size // memory)
        )
        self.checkpoints = deque[Checkpoint](maxlen=history and history // self.spacing + 2)
        self.backlog, self._lock = deque[TimeStep | Checkpoint](), threading.Lock()
        self.is_called = False
        self._rows = arena.allocate(clustering.arena_length)
        buffers = self._rows.ravel(), np.zeros(SCRATCH, np.uint64)
        advance.load()  # type: ignore[attr-defined]
        self._kernels = [partial(advance, *program, *buffers) for program in clustering.programs]
        self._nothing = Findings(np.full(len(arena.sizes), UNOBSERVED))
        # The first step reads no state, so these can hold what it takes to time a later one.
        self._run(TimeStep(0, self._nothing), self.before, self.now)
        self._run(TimeStep(0, self._nothing), self.before, best, self.best is not None)
        self.seconds = math.inf
        self.attempt(TimeStep(1, self._nothing))

    def has_time(self, clock: Clock, steps: int = 1) -> bool:
        return self._time_to_spare(clock, steps) > 0

    def _time_to_spare(self, clock: Clock, steps: int) -> float:
        return clock.left() - TIME_FACTOR * steps * self.seconds - SPARE_SECONDS

    def _run(self, step: TimeStep, before: Floats, after: Floats, maximises: bool = False) -> float:
        """Write the state after ``step``, and return the log10 probability of its findings."""
        number, findings, do = step
        weights, kernel = _NO_WEIGHTS, self._kernels[number > 0]
        if findings.likelihoods:
            weights = np.zeros(self.arena.width)
            Likelihoods.of(findings.likelihoods).add_to(weights, self.arena.first)
        if not do:
            return kernel(before, after, findings.observed, weights, maximises)
        try:
            self.arena.write_tables(self._rows, number, {**do})
            return kernel(before, after, findings.observed, weights, maximises)
        finally:
            self.arena.write_tables(self._rows, number, dict.fromkeys(do))

    def attempt(self, step: TimeStep) -> bool:
        """False if the findings are impossible."""
        began = perf_counter()
        self.score = self._run(step, self.now, self._next)
        if self.best is not None:
            past = as_past(step, self.arena) if self.arena.slices.terminal else step
            self._best_score = self._run(past, self.best, self._next_best, True)
        seconds, most = perf_counter() - began, 1.1 * self.seconds  # a stall says little
        self.seconds = seconds if seconds < most else most
        return self.score > -math.inf

    def commit(self) -> None:
        """Keep the last attempt."""
        self.before, self.now, self._next = self.now, self._next, self.before
        self.log10_evidence += self.score
        if self.best is not None:
            self.best, self._next_best = self._next_best, self.best
            self.log10_best += self._best_score
        if (self.steps + 1) % self.spacing == 0:
            self.checkpoints.append(self.checkpoint()._replace(steps=self.steps + 1))
        self.steps += 1  # last, since it tells another thread that all is done

    def checkpoint(self, has_maxima: bool = True) -> Checkpoint:
        if has_maxima and self.best is not None:
            return Checkpoint(self.steps, self.best.copy(), self.log10_best, True)
        return Checkpoint(self.steps, self.now[: self.arena.width].copy(), self.log10_evidence)

    def predicted(self, steps: int, clock: Clock) -> Floats | None:
        """The state after so many steps without findings, or None if the time ran out."""
        before, after = self.now.copy(), self.now.copy()
        for number in range(self.steps, self.steps + steps):
            step = TimeStep(number, self._nothing)
            if clock.left() <= 0 or self._run(step, before, after) == -math.inf:
                return None
            before, after = after, before
        return before

    def catch_up(self, steps: int, clock: Clock) -> bool:
        """Work on the backlog while there is time. Return whether it has taken so many steps."""
        while self.steps < steps and (spare := self._time_to_spare(clock, 1)) > 0:
            if self._lock.acquire(timeout=min(spare, 1.0)):
                try:
                    if not (self.has_time(clock) and self._take_waiting()):
                        break
                finally:
                    self._lock.release()
        return self.steps == steps

    def work_off(self) -> None:
        """Take every step of the backlog."""
        self.is_called = False
        while self.backlog:
            with self._lock:
                self._take_waiting()

    def _take_waiting(self) -> bool:
        try:
            waiting = self.backlog.popleft()
        except IndexError:  # another thread was first
            return False
        if isinstance(waiting, Checkpoint):
            self.restart(waiting)
        elif self.attempt(waiting):
            self.commit()
        else:  # the level that answered could not see that, so neither is right from here on
            self.restart(self.checkpoint(has_maxima=False)._replace(steps=self.steps + 1))
        return True

    def restart(self, checkpoint: Checkpoint) -> None:
        """Go on from the posteriors of another level, as if the variables were independent."""
        steps, posteriors, self.log10_evidence, _ = checkpoint
        self.is_whole, self.is_exact, self.best = False, False, None
        self.now[: len(posteriors)] = posteriors
        for cluster, at in self.clustering.clusters.items():
            logs = [self.log_posterior(posteriors, variable) for variable in cluster]
            joint = reduce(np.add.outer, logs).ravel()
            self.now[at - 1], self.now[at : at + len(joint)] = 0.0, joint
        self.before[:] = self.now
        self.checkpoints.append(checkpoint)
        self.steps = steps

    def log_posterior(self, state: Floats, variable: int) -> Floats:
        """Nothing is ruled out, since a posterior may have been rounded to zero."""
        at = self.arena.first[variable]
        return np.log(np.maximum(state[at : at + self.arena.sizes[variable]], FLOOR))

    def log_factors(self, state: Floats, is_joint: bool) -> Iterator[tuple[list[int], Floats]]:
        """Tables over the interface, in natural logarithms, whose product is the belief."""
        if not is_joint:
            yield from (([at], self.log_posterior(state, at)) for at in self.arena.slices.interface)
            return
        for cluster, at in self.clustering.clusters.items():
            shape = [self.arena.sizes[variable] for variable in cluster]
            table = state[at : at + math.prod(shape)].reshape(shape)
            with np.errstate(divide="ignore"):
                logs = np.log(table) if state[at - 1] else table.copy()
            yield list(cluster), logs


def as_past(step: TimeStep, arena: StepArena) -> TimeStep:
    """Once a step is past, its terminal variables count only if something is known of them."""
    terminal = arena.slices.terminal
    if terminal.isdisjoint((*step.findings.variables(), *(step.do or ()))):
        return step._replace(do=dict.fromkeys(terminal, 0) | (step.do or {}))
    return step
