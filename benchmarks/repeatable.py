"""Queries that are limited by work: whether they repeat, their slow-down, and their unit."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import numpy as np
from engine_setup import instances, ising_grid, parser, timed_solve

import anytime_mpe as mpe
from anytime_mpe.inference.driver import step_through
from anytime_mpe.inference.objectives import MarginalMap, Marginals, Mpe
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.solvers.registry import solver_named

ENTRANTS = {"default plan": None, "sgs-fs": ["sgs-fs"]}
SPINNER = "import time\nend = time.time() + 300\nwhile time.time() < end: pass"


def courses(engine, case, solvers, runs, work):
    """The different answers and traces of so many runs, beside busy processes and a query."""
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", SPINNER]))
            stack.callback(spinner.kill)
        found = set()
        for run in range(runs):
            beside = engine.submit(*case, 0.02 * (1 + run % 5), seed=run)
            result = engine.solve(*case, work=work, seed=1, solvers=solvers)
            beside.cancel()
            found.add((str(result.assignment), result.trace, result.work, result.repeatable))
        return found


def slow_down(engine, case, solvers, seconds, seeds):
    """The time for the work of a free-running query, or for its proof, over that query's time."""
    ratios = []
    for seed in range(seeds):
        free, free_seconds = timed_solve(engine, *case, seconds, seed=seed, solvers=solvers)
        is_proved = free.status == "optimal"
        work = 1e9 * seconds * engine.workers if is_proved else free.work
        ratios.append(
            timed_solve(engine, *case, work=work, seed=seed, solvers=solvers)[1] / free_seconds
        )
    what = "proof" if is_proved else "same work"
    return f"{statistics.median(ratios):.2f} ({what}, {1e3 * free_seconds:.0f} ms)"


def unit(name, case, question, seconds):
    """Nanoseconds of the thread for each counted operation; None for a run of a few slices."""
    model, evidence = case
    has_sums = isinstance(question, MarginalMap)
    problem = Problem(PackedModel(model), resolve_evidence(model, evidence), has_sums)
    began, spent, work = time.thread_time(), 0.0, 0
    try:
        with closing(step_through(solver_named(name), problem, question=question)) as steps:
            for step in steps:
                spent, work = time.thread_time() - began, step.work
                if spent > seconds:
                    break
    except MemoryError:
        pass
    return 1e9 * spent / work if spent > seconds / 10 else None


def print_units(cases, seconds):
    questions = {
        "mpe": lambda count: Mpe(),
        "marginal-map": lambda count: MarginalMap(np.arange(0, count, 4)),
        "posteriors": lambda count: Marginals(targets=np.arange(count)),
    }
    kinds = {name: kind for kind in reversed(questions) for name in mpe.solver_names(kind)}
    for name, kind in kinds.items():
        units = [unit(name, case, questions[kind](len(case[0].sizes)), seconds) for case in cases]
        print(f"{name:22}", *("    -" if own is None else f"{own:5.2f}" for own in units))


def main():
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=20)
    options.add_argument("--work", type=float, default=2e8)
    options.add_argument("--seconds", type=float, default=0.5)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--units", action="store_true", help="only time each solver's count")
    args = options.parse_args()
    cases = instances(args.models) + [(ising_grid(20, 20), {})] * (not args.models)
    if args.units:
        print_units(cases, 0.1)
        return
    found = {name: set() for name in ENTRANTS}
    for ray in (None, args.ray or "local"):
        with mpe.Engine(args.workers, ray=ray) as engine:
            print("On Ray" if ray else "On threads")
            for name, solvers in ENTRANTS.items():
                own = courses(engine, cases[0], solvers, args.runs, args.work)
                found[name] |= own
                print(f"  {name}: {args.runs} runs beside load gave {len(own)} answer and trace")
                ratios = (
                    slow_down(engine, one, solvers, args.seconds, args.seeds) for one in cases
                )
                print(f"  {name}: slow-down", ", ".join(ratios))
    for name, own in found.items():
        print(f"Both hosts together, {name}: {len(own)} answer and trace")


if __name__ == "__main__":
    main()
