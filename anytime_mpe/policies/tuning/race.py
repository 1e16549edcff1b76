"""Samples the run lengths of several solvers, spending most on those that may be the fastest."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from anytime_mpe.jit import Floats
from anytime_mpe.jobs.protocol import Jobs
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Restarts
from anytime_mpe.policies.restarts.cutoffs import CUTOFFS, expected_work
from anytime_mpe.policies.restarts.histogram import Histogram
from anytime_mpe.policies.tuning.runs import Batch, RunLengthJob, TuningCase, measure_run_lengths
from anytime_mpe.solvers.experiments import RunLengths

_ENOUGH_SUCCESSES = 1000  # over all cases
_LEAST_SUCCESSES = 150  # for each case
_LEAST_TRIES = 100  # before a solver can lose
_LONGEST_JOB_SECONDS = 1.0


@dataclass(eq=False)
class Sample:
    """Single tries of one solver on one case. Work is counted in flips."""

    solver: str
    case: TuningCase
    initialisation_cost: float
    lengths: Histogram = field(default_factory=Histogram.of)
    work: float = 0.0
    seconds: float = 0.0
    shared_cutoff: float = 0.0

    @property
    def successes(self) -> int:
        return int(self.lengths.successes.sum())

    def add(self, outcomes: Sequence[RunLengths], seconds: float) -> None:
        for runs in outcomes:
            self.lengths += Histogram.of(runs.flips[runs.reached], runs.flips[~runs.reached])
        flips = [int(runs.flips.sum()) for runs in outcomes]
        self.initialisation_cost = outcomes[flips.index(max(flips))].initialisation_cost
        self.work += sum(flips) + self.initialisation_cost * sum(len(r.flips) for r in outcomes)
        self.seconds += seconds

    def work_bounds(self) -> tuple[Floats, Floats]:
        """Limits on the expected work with each cutoff, about two standard errors either side."""
        work = expected_work(self.lengths, self.initialisation_cost)
        margin = 1 + 2 / np.sqrt(np.maximum(self.lengths.effective_successes(CUTOFFS), 1))
        return work / margin, work * margin

    def likely_cutoff(self) -> float:
        """The best for this case alone, or a longer one that the other cases call for."""
        own = CUTOFFS[self.work_bounds()[1].argmin()]
        return float(max(own, self.shared_cutoff))

    def next_batches(self, allowance: float) -> list[Batch]:
        """Tries of every order of length, and as many again that end just past the likely cutoff.

        A try that is stopped early costs little and still shows that it had not yet succeeded.
        """
        cost = self.initialisation_cost
        shortest = max(1, int(math.log(cost + 1, 4)))
        rungs = range(shortest, max(shortest + 1, int(math.log(allowance + 1, 4))))
        shares = [(4**rung, 1 / len(rungs)) for rung in rungs]
        if self.successes:
            shares.append((2 ** math.ceil(math.log2(1.5 * self.likely_cutoff())), 1.0))
        part = allowance / sum(share for _, share in shares)
        return [
            Batch(Restarts("never"), math.ceil(part * share / (cap + cost)), cap + 1)
            for cap, share in shares
        ]


class Race:
    """Doubles each sample in rounds, until it is large enough or its solver is clearly behind."""

    def __init__(
        self, model: Model, solvers: Sequence[str], jobs: Jobs, rng: np.random.Generator
    ) -> None:
        self.samples: dict[str, dict[int, Sample]] = {solver: {} for solver in solvers}
        self._running = list(solvers)
        self._abandoned: set[Sample] = set()
        self._model = model
        self._jobs = jobs
        self._rng = rng

    def enter(self, case: TuningCase) -> None:
        """Start a case, or start it afresh with a new target."""
        for solver, samples in self.samples.items():
            samples[case.number] = Sample(solver, case, float(len(self._model.sizes)))
        self._running = list(self.samples)

    def keep_leader(self) -> str:
        """Go on with the fastest solver alone, on the cases where it has had any success."""
        leader = min(self._running, key=lambda solver: self._bounds(solver)[1].min())
        samples = self.samples[leader].values()
        if any(sample.successes for sample in samples):
            self._abandoned = {sample for sample in samples if not sample.successes}
        self._running = [leader]
        return leader

    def run_until(self, end: float) -> None:
        """Sample until ``end`` on the monotonic clock, or until no more is needed."""
        while time.monotonic() < end:
            wanted = [
                sample
                for solver in self._running
                for sample in self.samples[solver].values()
                if not (sample in self._abandoned or self._is_large_enough(sample))
            ]
            if not wanted:
                return
            wanted.sort(key=lambda sample: (sample.work > 0, sample.case.number))
            jobs = self._run_length_jobs(wanted, end)
            for index, outcome in self._jobs.run(measure_run_lengths, jobs):
                wanted[index].add(*outcome)
            bounds = {solver: self._bounds(solver) for solver in self._running}
            to_beat = min(upper.min() for _, upper in bounds.values())
            self._running = [name for name, (lower, _) in bounds.items() if lower.min() <= to_beat]
            for solver in self._running:
                for sample in self.samples[solver].values():
                    sample.shared_cutoff = CUTOFFS[bounds[solver][1].argmin()]

    def _run_length_jobs(self, samples: Sequence[Sample], end: float) -> Iterator[RunLengthJob]:
        share = min(self._jobs.workers / len(samples), 1) * (end - time.monotonic())
        seconds = min(max(share, 0.005), _LONGEST_JOB_SECONDS)
        for sample in samples:
            if time.monotonic() >= end:
                return
            allowance = 16 * sample.initialisation_cost
            if sample.seconds:
                allowance = min(2 * sample.work, seconds * sample.work / sample.seconds)
            seed = int(self._rng.integers(2**62))
            batches = sample.next_batches(max(allowance, 1.0))
            yield RunLengthJob(self._model, sample.case, sample.solver, batches, seed)

    def _is_large_enough(self, sample: Sample) -> bool:
        needed = max(_ENOUGH_SUCCESSES / len(self.samples[sample.solver]), _LEAST_SUCCESSES)
        if sample.successes < needed:
            return False
        lengths, cutoff = sample.lengths, np.array([sample.likely_cutoff()])
        covered = lengths.horizon >= sample.shared_cutoff or lengths.survival(cutoff)[0] < 0.01
        return covered and lengths.effective_successes(cutoff)[0] >= needed

    def _bounds(self, solver: str) -> tuple[Floats, Floats]:
        """Limits on the work for all cases together, with each cutoff.

        A case that the solver has not solved counts by what was spent in vain, so that it
        can't hide the differences on all the others.
        """
        lower, upper = np.zeros((2, len(CUTOFFS)))
        for number, sample in self.samples[solver].items():
            most_spent = max(samples[number].work for samples in self.samples.values())
            least, most = sample.work_bounds()
            lower += np.minimum(least, sample.work / 8) * (
                sample.lengths.at_risk[0] >= _LEAST_TRIES
            )
            upper += np.minimum(most, 10 * most_spent)
        return lower, upper
