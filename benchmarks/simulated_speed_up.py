"""The speed-up of tuned SGS on up to 1,024 workers: simulated, and measured on one and two.

Workers restart independently, so the first success among n of them has the fitted survival function
to the power n. The folder holds NAME.bif.gz, NAME.cases.csv and the optima in expected.json.
"""

import argparse
import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from engine_setup import timed_solve

import anytime_mpe as mpe
from anytime_mpe.actors.job_runner import JobRunner
from anytime_mpe.policies.restarts.cutoffs import cutoff_index, expected_work
from anytime_mpe.policies.restarts.mixtures import Mixture
from anytime_mpe.policies.tuning.tune import tune

WORKERS = (1, 2, 8, 32, 128, 1024)


class FirstOf(NamedTuple):
    """Tries that several workers start together, and that end at the first success."""

    mixture: Mixture
    workers: int

    def survival(self, flips):
        return self.mixture.survival(flips) ** self.workers


def query_times(engine, model, evidence, profile, target, seconds):
    """Seconds to the target, for as many seeds as fit in ``seconds``."""
    times, end = [], time.monotonic() + seconds
    while len(times) < 2 or time.monotonic() < end:
        options = {"solvers": [profile.solver], "profile": profile, "seed": len(times)}
        times.append(timed_solve(engine, model, evidence, 5, target=target, **options)[1])
    return np.array(times)


def compare(folder, name, number, seconds):
    model = mpe.load(folder / f"{name}.bif.gz")
    evidence = mpe.load_cases(folder / f"{name}.cases.csv", model)[number - 1]
    optimum = json.loads((folder / "expected.json").read_text())[name]["cases"][number - 1]
    with mpe.Engine(workers=1) as engine, JobRunner(workers=1) as jobs:
        tuning = tune(model, [evidence], engine.solve, jobs, seconds=1.5 * seconds)
        query = (model, evidence, tuning.profile)
        latency = np.median(query_times(engine, *query, -1e200, 0.1))
    (case,) = tuning.cases
    target = case.sample.case.target - 1e-6
    pace = case.sample.work / case.sample.seconds
    index = cutoff_index(tuning.profile.restarts)
    search = {
        workers: expected_work(FirstOf(case.mixture, workers), tuning.initialisation_cost)[index]
        for workers in WORKERS
    }
    print(
        f"\n{name}, case {number}: {tuning.profile.solver}, MAX-FLIPS {tuning.profile.max_flips}, "
        f"to {'the optimum' if target > optimum - 1e-5 else 'a lower target'}; "
        f"a query's first answer takes {1000 * latency:.1f} ms\n"
    )
    print(
        "| Workers | Simulated speed-up, search | Simulated, query | Simulated ms | Measured ms |"
    )
    print("|--:|--:|--:|--:|--:|")
    simulated = {workers: latency + work / pace for workers, work in search.items()}
    for workers in WORKERS:
        measured = "-"
        if workers <= 2:
            with mpe.Engine(workers=workers) as engine:
                times = 1000 * query_times(engine, *query, target, seconds)
            measured = f"{times.mean():.1f} ± {times.std(ddof=1) / len(times) ** 0.5:.1f}"
        print(
            f"| {workers:,} | {search[1] / search[workers]:.1f} "
            f"| {simulated[1] / simulated[workers]:.1f} | {1000 * simulated[workers]:.1f} "
            f"| {measured} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--cases", nargs="+", default=["hailfinder:2", "mildew:3"], metavar="NETWORK:NUMBER"
    )
    parser.add_argument("--seconds", type=float, default=6, help="for each measured figure")
    options = parser.parse_args()
    for case in options.cases:
        name, _, number = case.partition(":")
        compare(options.folder, name, int(number), options.seconds)


if __name__ == "__main__":
    main()
