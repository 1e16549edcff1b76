"""The jobs of `tune`: runs of one solver toward one target."""

import math
import time
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Restarts
from anytime_mpe.solvers.experiments import RunLengths, run_lengths
from anytime_mpe.solvers.registry import solver_named

_REPEATS = 3


@dataclass(frozen=True, slots=True)
class TuningCase:
    """Evidence, and the log10 probability that counts as success on it.

    Parameters
    ----------
    number
        Its position among the cases that the user gave.
    has_chains
        Whether ``target`` is a score with a compact model's chains maximised, and not summed.
    best_known, proved
        The best answer that the engine found, and whether that is optimal.
    """

    number: int
    findings: Findings
    target: float
    best_known: float
    proved: bool
    has_chains: bool = False


class Batch(NamedTuple):
    restarts: Restarts
    runs: int
    max_operations: int


class RunLengthJob(NamedTuple):
    model: Model
    case: TuningCase
    solver: str
    batches: list[Batch]
    seed: int


def measure_run_lengths(job: RunLengthJob) -> tuple[list[RunLengths], float]:
    """The runs of each batch, and the seconds that they took together."""
    problem = Problem(PackedModel(job.model), job.case.findings)
    started = time.perf_counter()
    outcomes = [
        run_lengths(
            solver_named(job.solver),
            problem,
            target=job.case.target,
            seed=job.seed + number,
            **batch._asdict(),
        )
        for number, batch in enumerate(job.batches)
    ]
    return outcomes, time.perf_counter() - started


class QualityJob(NamedTuple):
    model: Model
    case: TuningCase
    solver: str
    work: float


def reachable_quality(job: QualityJob) -> float:
    """The highest log10 probability that a few tries reach in ``job.work``, under Luby."""
    problem = Problem(PackedModel(job.model), job.case.findings)
    best, work = [-math.inf] * _REPEATS, 0.0
    with closing(step_through(solver_named(job.solver), problem, memory_limit=2**62)) as steps:
        for step in steps:
            if step.progress and (tries := step.progress.tries):
                best = sorted(best + tries.log10_best.tolist())[-_REPEATS:]
                work += tries.flips.sum() + len(tries.flips) * tries.initialisation_cost
                if work >= job.work:
                    break
    return best[0]
