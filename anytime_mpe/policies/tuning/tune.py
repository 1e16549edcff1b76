"""Chooses SGS's initialiser and cutoff for one model, and checks the choice on fresh seeds."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from anytime_mpe.inference.local.restarting import TARGET_TOLERANCE
from anytime_mpe.jobs.protocol import Jobs
from anytime_mpe.model.chains import chained
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Restarts
from anytime_mpe.model.result import Result, Status
from anytime_mpe.policies.planning.profile import Profile
from anytime_mpe.policies.restarts.cutoffs import (
    CUTOFFS,
    UpToHorizon,
    cutoff_index,
    expected_work,
    fastest_restarts,
    likeliest_restarts,
    log_failure,
)
from anytime_mpe.policies.restarts.histogram import Histogram
from anytime_mpe.policies.restarts.mixtures import Family, Mixture, fit_mixture, select_mixture
from anytime_mpe.policies.tuning.race import Race, Sample
from anytime_mpe.policies.tuning.runs import (
    Batch,
    QualityJob,
    RunLengthJob,
    TuningCase,
    measure_run_lengths,
    reachable_quality,
)

SOLVERS = ("sgs-un", "sgs-fs", "sgs-fdp", "sgs-bdp")
MOST_CASES = 32
_LEAST_SUCCESSES = 8
_LEAST_EARLY_SUCCESSES = 3  # the leader goes on to get several times as long
_FLEXIBLE_MIXTURE: tuple[Family, ...] = ("log-normal", "log-normal", "exponential")
_CHECK_RUNS = 1000
_CHECK_ROUNDS = 8

Solve = Callable[[Model, Mapping[Any, Any] | Findings, float], Result]
"""An engine's ``solve``."""


class TuningError(RuntimeError):
    """There was nothing to tune on: the evidence is ``impossible``, or time ran out."""

    def __init__(self, message: str, impossible: bool = False) -> None:
        super().__init__(message)
        self.impossible = impossible


@dataclass(eq=False)
class FittedCase:
    """The chosen solver on one case: its tries, their mixture, and totals of the fresh runs."""

    sample: Sample
    mixture: Mixture
    runs: int = 0
    reached: int = 0
    flips: int = 0
    initialisations: int = 0


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune` chose, and its evidence. Means are over ``cases``.

    Parameters
    ----------
    samples
        The tries of every solver in the race, on the same cases.
    success_chance
        Predicted for the deadline and the workers, if a deadline was given.
    """

    profile: Profile
    cases: Sequence[FittedCase]
    samples: Mapping[str, Sequence[Sample]]
    initialisation_cost: float
    success_chance: float | None

    @property
    def predicted_operations(self) -> float:
        """Flips and initialisations until the target is reached, by Theorem 4."""
        index = cutoff_index(self.profile.restarts)
        return float(np.mean([expected_work(case.mixture, 1.0)[index] for case in self.cases]))

    @property
    def measured_operations(self) -> float:
        return self._per_success([case.flips + case.initialisations for case in self.cases])

    @property
    def measured_flips(self) -> float:
        return self._per_success([case.flips for case in self.cases])

    def _per_success(self, totals: Sequence[int]) -> float:
        """A run that was stopped adds its cost and no success, so it can't flatter the mean."""
        successes = [case.reached for case in self.cases]
        return float(np.mean(np.divide(totals, successes))) if all(successes) else math.inf


def tune(
    model: Model,
    cases: Sequence[Mapping[Any, Any]],
    solve: Solve,
    jobs: Jobs,
    *,
    seconds: float,
    deadline: float | None = None,
    seed: int = 0,
    announce: Callable[[str], object] = lambda stage: None,
) -> Tuning:
    """Find the solver and cutoff that reach the best answers of ``cases`` with the least work.

    Parameters
    ----------
    seconds
        The time to spend at most. Tuning ends sooner once its samples are large enough.
    deadline
        Instead of the least work, seek the best chance within this time on ``jobs.workers``.
    announce
        Called with a few words as each stage starts.
    """
    # A cluster starts a process at its first job, which must not come out of the budget.
    list(jobs.run(select_mixture, [Histogram.of()] * jobs.workers))
    end = time.monotonic() + seconds

    def after(share: float) -> float:
        """When a stage that gets this share of the time left must end."""
        return end - (1 - share) * (end - time.monotonic())

    rng = np.random.default_rng(seed)
    race = Race(model, SOLVERS, jobs, rng)
    announce("Finding the best answers")
    numbers = sorted(rng.permutation(len(cases))[:MOST_CASES].tolist())
    for case in _solved_cases(model, {number: cases[number] for number in numbers}, solve, after):
        race.enter(case)

    announce("Comparing the initialisers")
    race.run_until(after(0.25))
    _lower_distant_targets(race, model, jobs)
    race.run_until(after(0.3))
    solver = race.keep_leader()
    announce(f"Sampling the run lengths of {solver}")
    race.run_until(after(0.55))

    announce("Fitting mixtures")
    fitted = _fit(list(race.samples[solver].values()), jobs, after(0.5))
    cost = float(np.mean([case.sample.initialisation_cost for case in fitted]))
    restarts, chance = _choose_restarts(fitted, cost, deadline, jobs.workers)
    announce("Measuring on fresh seeds")
    _measure(model, fitted, restarts, jobs, rng, end)
    return Tuning(
        Profile(model.digest, solver, restarts.flips or None),
        fitted,
        {name: [own[c.sample.case.number] for c in fitted] for name, own in race.samples.items()},
        cost,
        chance,
    )


def _solved_cases(
    model: Model,
    cases: Mapping[int, Mapping[Any, Any]],
    solve: Solve,
    after: Callable[[float], float],
) -> list[TuningCase]:
    seconds = max((after(0.2) - time.monotonic()) / len(cases) / (1 + model.is_compact), 0.01)
    results = {number: solve(model, evidence, seconds) for number, evidence in cases.items()}
    if all(result.status is Status.IMPOSSIBLE for result in results.values()):
        raise TuningError("The evidence of every case has probability zero.", impossible=True)
    solved = [
        TuningCase(
            number, found.findings, found.log10_prob, found.log10_prob, found.status == "optimal"
        )
        for number, found in results.items()
        if found.states is not None
    ]
    return list(_aimed_at_chains(model, solved, solve, seconds)) if model.is_compact else solved


def _aimed_at_chains(
    model: Model, cases: Sequence[TuningCase], solve: Solve, seconds: float
) -> Iterator[TuningCase]:
    """On a compact model a local search maximises the chains too, and the engine then sums them."""
    tables = chained(model)
    searched = Model(tables.sizes, tables.scope_start, tables.scope_variables, tables.probabilities)
    hidden = np.full(len(tables.sizes) - len(model.sizes), UNOBSERVED)
    for case in cases:
        findings = Findings(np.append(case.findings.observed, hidden), case.findings.likelihoods)
        if (found := solve(searched, findings, seconds)).states is not None:
            yield replace(case, target=found.log10_prob, has_chains=True)


def _lower_distant_targets(race: Race, model: Model, jobs: Jobs) -> None:
    """Where every solver rarely reaches the best answer, aim for what shorter runs do reach."""
    quality_jobs = [
        QualityJob(model, sample.case, sample.solver, sample.work / 4)
        for samples in zip(*(own.values() for own in race.samples.values()), strict=True)
        if max(sample.successes for sample in samples) < _LEAST_EARLY_SUCCESSES
        for sample in samples
        if sample.work
    ]
    qualities = dict(jobs.run(reachable_quality, quality_jobs))
    for _, group in groupby(enumerate(quality_jobs), lambda pair: pair[1].case.number):
        index, job = max(group, key=lambda pair: qualities[pair[0]])
        if -math.inf < qualities[index] < job.case.target - TARGET_TOLERANCE:
            race.enter(replace(job.case, target=qualities[index]))


def _fit(samples: Sequence[Sample], jobs: Jobs, end: float) -> list[FittedCase]:
    """The hardest cases go first, since they weigh most. After ``end`` one shape must do."""
    usable = [sample for sample in samples if sample.successes >= _LEAST_SUCCESSES]
    if not usable:
        raise TuningError("Too few tries reached a good answer in the time given.")
    usable.sort(key=lambda sample: sample.successes / sample.work)
    fits = ((sample.lengths, time.monotonic() < end) for sample in usable)
    fitted = [FittedCase(usable[index], mixture) for index, mixture in jobs.run(_fit_one, fits)]
    return sorted(fitted, key=lambda case: case.sample.case.number)


def _fit_one(job: tuple[Histogram, bool]) -> Mixture:
    lengths, has_time = job
    return select_mixture(lengths) if has_time else fit_mixture(lengths, _FLEXIBLE_MIXTURE)


def _choose_restarts(
    cases: Sequence[FittedCase], cost: float, deadline: float | None, workers: int
) -> tuple[Restarts, float | None]:
    mixtures = [case.mixture for case in cases]
    trusted = [UpToHorizon(case.mixture, case.sample.lengths.horizon) for case in cases]
    pace = sum(case.sample.work for case in cases) / sum(case.sample.seconds for case in cases)
    if all(mixture.at_start == 1 for mixture in mixtures):
        # No try needed a flip, so all policies tie. On other evidence, flipping for as long as an
        # initialisation takes is safer than never restarting.
        restarts = Restarts("fixed", int(CUTOFFS[CUTOFFS.searchsorted(cost)]))
    elif deadline is None:
        restarts = fastest_restarts(trusted, cost)
    else:
        restarts = likeliest_restarts(trusted, cost, pace * deadline, workers)
    if deadline is None:
        return restarts, None
    failures = np.array([log_failure(mixture, cost, pace * deadline) for mixture in mixtures])
    return restarts, 1 - float(np.exp(workers * failures[:, cutoff_index(restarts)]).mean())


def _measure(
    model: Model,
    cases: Sequence[FittedCase],
    restarts: Restarts,
    jobs: Jobs,
    rng: np.random.Generator,
    end: float,
) -> None:
    """Add whole runs to each case, in rounds that are sized by the predicted time of a run."""
    index = cutoff_index(restarts)
    work = [expected_work(case.mixture, case.sample.initialisation_cost)[index] for case in cases]
    run_seconds = np.dot(work, [case.sample.seconds / case.sample.work for case in cases])
    affordable = (end - time.monotonic()) * jobs.workers / _CHECK_ROUNDS / run_seconds
    runs = math.ceil(np.clip(affordable, 2, _CHECK_RUNS / _CHECK_ROUNDS))
    batches = []
    for case, run_work in zip(cases, work, strict=True):
        # A cutoff for a deadline may give up on a hard case, whose runs would then never end.
        means = min(30, 4 * runs, case.sample.work / run_work)
        most = math.ceil(means * expected_work(case.mixture, 1.0)[index])
        batches.append(Batch(restarts, runs, max(most, restarts.flips + 1)))

    def run_length_jobs() -> Iterator[RunLengthJob]:
        for round_number in range(_CHECK_ROUNDS):
            for case, batch in zip(cases, batches, strict=True):
                if round_number and time.monotonic() >= end:
                    return
                seed = int(rng.integers(2**62))
                yield RunLengthJob(model, case.sample.case, case.sample.solver, [batch], seed)

    for position, ((outcome,), _) in jobs.run(measure_run_lengths, run_length_jobs()):
        case = cases[position % len(cases)]
        case.runs += len(outcome.reached)
        case.reached += int(outcome.reached.sum())
        case.flips += int(outcome.flips.sum())
        case.initialisations += int(outcome.initialisations.sum())
