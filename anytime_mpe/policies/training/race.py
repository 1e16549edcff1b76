"""Runs solvers on one instance in turn, for doubling times, and stops those that are beaten.

Each solver runs alone, on a model that is new to it, timed by its thread's CPU clock. Its whole
trace and peak memory are kept, so it labels every shorter deadline and memory limit. Only a sample
of the instances goes on to the long deadlines. All candidates run in a pilot, and only the
finalists after it. An instance's solvers take turns, for doubling times, and one stops:

- at a proof, or at three times the time of another's proof;
- at an optimum that another has proved, unless it can prove;
- when it is beaten: it has found nothing in the last seven eighths of its time, or another was
  further in an eighth of it. A prover goes on while its bound falls fast enough to end in time.
  None is judged before 0.12 x √deadline seconds.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.policies.teams import traits_of_choice
from anytime_mpe.policies.training.traces import Trace, TracedRun

FIRST_ROUND_SECONDS = 0.004
AFTER_A_PROOF = 3  # times its time, the others stop
# A run is beaten if it has long found nothing, or if another was further so many times sooner.
LONG = 8
# A prover's bound is taken to go on falling as in its last rounds, and so many times as fast.
ROUNDS_OF_FALL, HOPE, HOPE_OF_TIGHTEST = 3, 2, 8


class SolverRace(NamedTuple):
    """Runs that last up to ``seconds``. None is judged to be beaten before ``patience``."""

    runs: Mapping[str, TracedRun]
    earlier: Sequence[Trace]
    seconds: float
    patience: float

    @property
    def traces(self) -> list[Trace]:
        return [*self.earlier, *(run.trace for run in self.runs.values())]

    def finish(self) -> None:
        provers = {name for name in self.runs if traits_of_choice(name).proves}
        bounds: dict[str, list[float]] = {name: [] for name in self.runs}
        rounds = max(math.ceil(math.log2(self.seconds / FIRST_ROUND_SECONDS)), 0)
        for left in range(rounds, -1, -1):
            now = self.seconds / 2**left
            for name in sorted(self.runs, key=lambda name: name not in provers):
                proved_at, optimum = self._first_proof()
                run = self.runs[name]
                run.advance(
                    min(now, AFTER_A_PROOF * proved_at), math.inf if name in provers else optimum
                )
                bounds[name].append(run.bound)
            for name, run in self.runs.items() if now >= self.patience else ():
                may_prove = name in provers and self._may_prove(bounds[name], left)
                if not may_prove and self._is_beaten(run, now):
                    run.close()

    def _first_proof(self) -> tuple[float, float]:
        proofs = [(own.proved_at, own.answer(math.inf)[0]) for own in self.traces if own.proved_at]
        return min(proofs, default=(math.inf, math.inf))

    def _best_by(self, seconds: float) -> float:
        return max(trace.answer(seconds)[0] for trace in self.traces)

    def _is_beaten(self, run: TracedRun, now: float) -> bool:
        is_stalled = run.trace.answer(now / LONG)[0] + tolerance(run.best) >= run.best > -math.inf
        return is_stalled or self._best_by(now / LONG) > run.best + tolerance(run.best)

    def _may_prove(self, bounds: Sequence[float], rounds_left: int) -> bool:
        if (best := self._best_by(math.inf)) == -math.inf:
            return True
        is_tightest = bounds[-1] <= min(run.bound for run in self.runs.values())
        fall = (bounds[-1 - ROUNDS_OF_FALL :][0] - bounds[-1]) / ROUNDS_OF_FALL
        return bounds[-1] - best <= fall * rounds_left * (HOPE_OF_TIGHTEST if is_tightest else HOPE)
