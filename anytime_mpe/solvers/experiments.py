"""Experiments that are counted in operations or samples, not in seconds.

A sample is an ant, a forward sample or a sweep of Gibbs sampling. For the searching solvers it is
an assignment visited, that is, a start or a flip. The neighbours that a step compares are not
counted.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.local.restarting import UNLIMITED, RestartingSolver, start_runner
from anytime_mpe.inference.local.sampling import SamplingSolver, sample
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.task import Solver
from anytime_mpe.jit import Flags, Ints
from anytime_mpe.kernels.local.ants import FOUND_AT
from anytime_mpe.kernels.local.restart_loop import REACHED, RESTARTED
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.plan import Restarts
from anytime_mpe.model.validation import check_count, check_number
from anytime_mpe.solvers.gibbs import GibbsSampling


class RunLengths(NamedTuple):
    """Independent runs, an entry each. An operation is a flip or an initialisation."""

    flips: Ints
    initialisations: Ints
    reached: Flags  # if not, the run is censored
    initialisation_cost: float  # the work of one initialisation, in flips


class BestSample(NamedTuple):
    """The best of some samples, and which it was, counting from 1; ``-inf`` and 0 if none is."""

    log10_prob: float
    found_at: int


def run_lengths(
    solver: Solver,
    problem: Problem,
    *,
    target: float,
    restarts: Restarts,
    runs: int,
    max_operations: int,
    seed: int = 0,
) -> RunLengths:
    """Run a restarting solver again and again, each time until it is within 1e-6 of ``target``.

    The arguments take the place of any target, cutoff or limit on tries that the solver has.
    """
    if not isinstance(solver, RestartingSolver):
        raise InputError(f"{type(solver).__name__} has no run lengths to measure.")
    check_number("target", target)
    check_count("runs", runs)
    check_count("max_operations", max_operations)
    params = replace(solver.restart_params(), target=target, max_tries=None)
    runner = finish(start_runner(problem, params, seed))
    runner.limit(runs, max_operations)
    flips, initialisations = np.zeros((2, runs), np.int64)
    reached = np.zeros(runs, np.bool_)
    finished = 0
    while not runner.finished:
        if tries := runner.advance(restarts):
            outcomes = runner.outcomes
            is_last = outcomes != RESTARTED
            run = finished + is_last.cumsum() - is_last
            np.add.at(flips, run, tries.flips)
            np.add.at(initialisations, run, 1)
            reached[run[outcomes == REACHED]] = True
            finished += is_last.sum()
    return RunLengths(flips, initialisations, reached, runner.initialisation_cost)


def best_after_samples(
    solver: Solver, problem: Problem, *, samples: int, seed: int = 0
) -> BestSample:
    """The best of a solver's first samples or search points.

    A sample is an ant, a forward sample or a sweep of Gibbs sampling. A search point is an
    assignment that the search visits: a start or a flip. Only hill climbing restarts.
    """
    check_count("samples", samples)
    if isinstance(solver, SamplingSolver):
        *_, colony = sample(problem, solver.colony_params(), seed, int(samples))
        assert colony is not None
        best = BestSample(problem.score(colony.best), int(colony.counts[FOUND_AT]))
    elif isinstance(solver, RestartingSolver):
        best = _best_point(solver, problem, int(samples), seed)
    else:
        raise InputError(f"{type(solver).__name__} does not count samples or search points.")
    return best if best.log10_prob > -np.inf else BestSample(-np.inf, 0)


def _best_point(solver: RestartingSolver, problem: Problem, samples: int, seed: int) -> BestSample:
    runner = finish(start_runner(problem, solver.restart_params(), seed))
    sweep = max(len(runner.land.free), 1) if isinstance(solver, GibbsSampling) else 1
    runner.limit(1, min(1 + (samples - 1) * sweep, UNLIMITED))
    highest, found_at, operations = -np.inf, 0, 0
    while not runner.finished:
        if tries := runner.advance(Restarts("never")):
            top = tries.log10_best.max()
            if top > highest + runner.land.slack:
                first = (tries.log10_best >= top - runner.land.slack).argmax()
                earlier = operations + first + tries.flips[:first].sum()
                highest, found_at = top, int(earlier + tries.flips_to_best[first])
            operations += len(tries.flips) + tries.flips.sum()
    return BestSample(problem.score(runner.walk.best), 1 + -(-found_at // sweep))
