"""The batch command on sampled cases: time and peak memory, and both at ten times the rows.

Start-up is measured with a table of one row, and taken off.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from graphlib import TopologicalSorter
from pathlib import Path
from time import perf_counter

import numpy as np

import anytime_mpe as mpe


def write_cases(model, path, rows, empty):
    """Forward samples, with a part of the cells left empty."""
    rng = np.random.default_rng(0)
    tables = {
        scope[-1]: (scope[:-1], table)
        for scope, table in map(model.table, range(model.table_count))
    }
    states = np.zeros((len(model.sizes), rows), np.int64)
    parents_of = {child: parents for child, (parents, _) in tables.items()}
    for child in TopologicalSorter(parents_of).static_order():
        parents, table = tables[child]
        sums = np.atleast_2d(table[tuple(states[parents])]).cumsum(axis=1)
        states[child] = (rng.random((rows, 1)) * sums[:, -1:] >= sums).sum(axis=1)
    states[rng.random(states.shape) < empty] = -1
    labels = [(*model.states(name), "") for name in model.variables]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", *model.variables])
        for number, row in enumerate(states.T):
            writer.writerow([number, *map(tuple.__getitem__, labels, row.tolist())])


def run(command):
    """Wall seconds, CPU seconds and peak megabytes."""
    started = perf_counter()
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The batch failed.")
    return np.array(
        [perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to the command.", allow_abbrev=False
    )
    parser.add_argument("model", help="a Bayesian network, such as alarm.bif.gz")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--empty", type=float, default=0.3, help="the part of the cells left empty")
    arguments, passed_on = parser.parse_known_args()
    model = mpe.load(arguments.model)
    with tempfile.TemporaryDirectory() as folder:
        cases, answers = Path(folder, "cases.csv"), Path(folder, "answers.csv")
        command = [sys.executable, "-m", "anytime_mpe", "batch", arguments.model, cases]
        command += ["-o", answers, "--overwrite", "--quiet", *passed_on]
        write_cases(model, cases, 1, arguments.empty)
        start_up = np.min([run(command) for _ in range(3)], axis=0)
        print(f"start-up: {start_up[0]:.2f} s, {start_up[2]:.0f} MB")
        for rows in arguments.rows:
            write_cases(model, cases, rows, arguments.empty)
            figures = run(command)
            wall, cpu, _ = figures - start_up
            with answers.open() as written:
                optimal = sum("optimal" in line for line in written)
            print(
                f"{rows:,} cases: {wall:.2f} s after start-up ({cpu:.2f} s of CPU), "
                f"{1000 * wall / rows:.3f} ms each, peak {figures[2]:.0f} MB, {optimal:,} optimal"
            )


if __name__ == "__main__":
    main()
