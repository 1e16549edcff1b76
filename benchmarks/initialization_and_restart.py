"""Tables 1, 4 and 5 of Mengshoel, Wilkins and Roth, with no evidence.

The folder holds NAME.bif.gz and the optima in expected.json. Only Table 5 depends on the clock.
"""

import argparse
import json
import time
from functools import cache
from pathlib import Path

import numpy as np
from engine_setup import timed_solve

import anytime_mpe as mpe
from anytime_mpe.actors.job_runner import JobRunner
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.plan import Restarts
from anytime_mpe.policies.restarts.cutoffs import cutoff_index, expected_work, fastest_restarts
from anytime_mpe.policies.restarts.histogram import Histogram
from anytime_mpe.policies.restarts.mixtures import select_mixture
from anytime_mpe.policies.tuning.tune import TuningError, tune
from anytime_mpe.solvers.experiments import run_lengths
from anytime_mpe.solvers.registry import solver_named

NEVER = Restarts("never")
DETAILED = {"munin1": 200, "water": 2000}  # runs without restart; most on munin1 go to the limit
COMPARED = ("mildew", "munin1", "munin2", "munin3", "munin4", "pigs", "water")


class Network:
    def __init__(self, name, options):
        self.name = name
        self.model = mpe.load(options.folder / f"{name}.bif.gz")
        self.problem = Problem(PackedModel(self.model), resolve_evidence(self.model, None))
        optima = json.loads((options.folder / "expected.json").read_text())
        self.optimum = optima[name]["no_evidence"]
        self.limit = options.limit
        self.unrestarted = cache(lambda solver: self.runs(solver, NEVER, DETAILED[name], seed=1))

    def runs(self, solver, restarts, count, seed):
        return run_lengths(
            solver_named(solver),
            self.problem,
            target=self.optimum,
            restarts=restarts,
            runs=count,
            max_operations=self.limit,
            seed=seed,
        )


def histogram(runs):
    return Histogram.of(runs.flips[runs.reached], runs.flips[~runs.reached])


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def table_1(networks):
    heading(
        "Table 1: mixtures of the flips without restart; components are weight, mean, deviation",
        *("Network", "Solver", "Censored", "At start", "Ln", "Components", "First", "Second"),
        "Log-likelihood per run",
    )
    for network in networks:
        for solver in ("sgs-un", "sgs-fs", "sgs-bdp"):
            runs = network.unrestarted(solver)
            lengths = histogram(runs)
            for family in ("normal", "log-normal"):
                mixture = select_mixture(lengths, [(family, family)])
                parts = sorted(mixture.components, key=lambda part: part.location)
                shown = [f"{p.weight:.2f}, {p.location:.2f}, {p.scale:.2f}" for p in parts]
                if mixture.at_start == 1 or not runs.reached.any():
                    shown = []
                row(
                    *(network.name, solver, f"{1 - runs.reached.mean():.0%}"),
                    *(f"{mixture.at_start:.0%}", "n" if family == "normal" else "y", len(shown)),
                    *[*shown, "-", "-"][:2],
                    f"{mixture.log_likelihood(lengths) / len(runs.flips):z.2f}",
                )


def table_4(networks, engine, jobs):
    heading(
        "Table 4: against sgs-un without restart; '>' where stopped runs count only what they ran",
        *("Network", "Baseline flips", "Least", "Solver", "MAX-FLIPS", "Flips", "Operations"),
        *("Predicted", "Ratio in flips", "Ratio in operations"),
    )
    for network in networks:
        baseline = network.unrestarted("sgs-un")
        sign, mean = "" if baseline.reached.all() else "> ", baseline.flips.mean()
        # With this much time tuning stops when its samples are large enough, on any machine.
        tuning = tune(network.model, [{}], exactly(engine, network), jobs, seconds=600)
        choices = [(tuning.profile.solver, tuning.profile.restarts, tuning.predicted_operations)]
        # As the paper does: forward simulation, and the cutoff with the fewest flips.
        mixture = select_mixture(histogram(network.unrestarted("sgs-fs")))
        restarts = fastest_restarts([mixture], initialisation_cost=0)
        choices.append(("sgs-fs", restarts, expected_work(mixture, 1)[cutoff_index(restarts)]))
        for aim, (solver, restarts, predicted) in zip(("work", "flips"), choices, strict=True):
            runs = network.runs(solver, restarts, 10_000, seed=2)
            flips, operations = runs.flips.mean(), (runs.flips + runs.initialisations).mean()
            row(
                *(network.name, f"{sign}{mean:,.0f}", aim, solver, restarts.flips or "none"),
                *(f"{flips:.1f}", f"{operations:.1f}", f"{predicted:.1f}"),
                f"{sign}{mean / flips:,.0f}" if flips else "no flips",
                f"{sign}{(mean + 1) / operations:,.0f}",
            )


def table_5(networks, engine, jobs, seconds):
    heading(
        "Table 5: tuned SGS against the clique tree, on one worker",
        *("Network", "Solver", "MAX-FLIPS", "Operations", "Predicted", "SGS, ms"),
        "Clique tree, ms",
    )
    for network in networks:
        exact, taken = timed_solve(engine, network.model, None, 5, solvers=["clique-tree"])
        exact_time = f"{1000 * taken:.1f}" if exact.status == "optimal" else "unfinished"
        try:
            tuning = tune(network.model, [{}], exactly(engine, network), jobs, seconds=seconds)
        except TuningError:
            tuning = None
        if tuning is None or tuning.cases[0].sample.case.target < network.optimum - 1e-5:
            row(network.name, "-", "-", "-", "-", "optimum not reached", exact_time)
            continue
        profile = tuning.profile
        count = int(np.clip(tuning.cases[0].runs // 4, 10, 1000))
        started = time.perf_counter()
        runs = network.runs(profile.solver, profile.restarts, count, seed=2)
        each = 1000 * (time.perf_counter() - started) / max(runs.reached.sum(), 1)
        row(
            *(network.name, profile.solver, profile.max_flips or "none"),
            *(f"{tuning.measured_operations:,.1f}", f"{tuning.predicted_operations:,.1f}"),
            *(f"{each:.3g}", exact_time),
        )


def exactly(engine, network):
    """The engine's ``solve``, which need not go on to prove an optimum that is known."""

    return lambda model, evidence, _: engine.solve(model, None, 30, target=network.optimum - 1e-6)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", type=int, nargs="+", choices=[1, 4, 5], default=[1, 4, 5])
    parser.add_argument("--limit", type=int, default=200_000, help="operations of one run")
    parser.add_argument("--seconds", type=float, default=4, help="to tune a network for Table 5")
    options = parser.parse_args()
    network = cache(lambda name: Network(name, options))
    with mpe.Engine(workers=1) as engine, JobRunner(workers=1) as jobs:
        if 1 in options.tables:
            table_1(map(network, DETAILED))
        if 4 in options.tables:
            table_4(map(network, DETAILED), engine, jobs)
        if 5 in options.tables:
            table_5(map(network, COMPARED), engine, jobs, options.seconds)


if __name__ == "__main__":
    main()
