"""Tables of sampled cases.

Given a model: the batch command's time and peak memory, at two sizes. Start-up is measured with a
table of one row, and taken off. Given a folder: the time for each case of each of its networks,
in a table from CSV to CSV and as single queries. There the cells are empty where those of the
network's own ``.cases.csv`` are.

Given a folder and ``--ray``: such a table on threads and on Ray, for each question. The caller's
CPU for each case is the least time that any number of nodes could reach. Only rows that go to
the solvers may differ, since those break ties as they come.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from graphlib import TopologicalSorter
from pathlib import Path
from time import perf_counter, process_time

import numpy as np

import anytime_mpe as mpe

AT_ONCE = 5_000  # a child's peak memory starts from this process's own
QUESTIONS = ("mpe", "posteriors", "diagnosis")


def sample(model, rows, rng):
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
    return states.T


def write_cases(model, path, rows, empty):
    """Forward samples. ``empty`` has rows of each cell's chance to be empty, used in turn."""
    rng = np.random.default_rng(0)
    labels = [(*model.states(name), "") for name in model.variables]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", *model.variables])
        for first in range(0, rows, AT_ONCE):
            states = sample(model, min(AT_ONCE, rows - first), rng)
            states[rng.random(states.shape) < np.resize(empty, states.shape)] = -1
            for number, row in enumerate(states.tolist(), first):
                writer.writerow([number, *map(tuple.__getitem__, labels, row)])


def timed(count, function, *arguments, **options):
    """Wall and CPU microseconds for each of ``count`` cases."""
    started = np.array([perf_counter(), process_time()])
    function(*arguments, **options)
    return ([perf_counter(), process_time()] - started) * 1e6 / count


def solve_each(engine, model, cases):
    for evidence in cases:
        _ = engine.solve(model, evidence).assignment


def compare(path, seconds, folder):
    """The table has as many rows as single queries would answer in ``seconds``."""
    model, cases, answers = mpe.load(path), folder / "cases.csv", folder / "answers.csv"
    name = path.name.split(".")[0]
    own = mpe.load_cases(path.with_name(f"{name}.cases.csv"), model)
    with mpe.Engine() as engine:
        for _ in range(3):  # by the last, a model that will be compiled is
            each = timed(len(own), solve_each, engine, model, own)[0]
        rows = int(np.clip(seconds * 1e6 / each, 64, 50_000))
        write_cases(model, cases, rows, [[v not in case for v in model.variables] for case in own])
        single = timed(rows, solve_each, engine, model, mpe.load_cases(cases, model))
        answers.unlink(missing_ok=True)
        table = timed(rows, mpe.write_answers, model, cases, answers, engine=engine)
    print(
        f"{name:<11}{rows:>7,} cases: {table[0]:9,.1f} µs in a table ({table[1]:,.1f} of CPU), "
        f"{single[0]:,.1f} µs alone ({single[1]:,.1f} of CPU), {single[0] / table[0]:.2f} times",
        flush=True,
    )


def digests(path):
    """Of each row without its time."""
    with path.open(newline="") as file:
        rows = csv.reader(file)
        at = next(rows).index("elapsed")
        return np.array([hash((*row[:at], *row[at + 1 :])) for row in rows])


def compare_hosts(path, seconds, folder, engines, asked):
    """The table has as many rows as threads answer in ``seconds``."""
    model, cases, answers = mpe.load(path), folder / "cases.csv", folder / "answers.csv"
    name = path.name.split(".")[0]
    own = mpe.load_cases(path.with_name(f"{name}.cases.csv"), model)
    empty = [[v not in case for v in model.variables] for case in own]
    unseen = [v for v in model.variables if not any(v in case for case in own)]
    questions = {"mpe": {}, "posteriors": {"of": "*"}, "diagnosis": {"faults": unseen[:3]}}

    def table(engine, rows, options):
        options = options | {"engine": engine, "overwrite": True}
        return timed(rows, mpe.write_answers, model, cases, answers, **options)

    for question in asked:
        write_cases(model, cases, rows := 64, empty)
        for engine in engines[::-1] + engines[:1]:  # each compiles the model
            each = table(engine, rows, questions[question])[0]
        for part in (0.1, 1):
            write_cases(model, cases, rows := int(max(64, part * seconds * 1e6 / each)), empty)
            each, threads_cpu = table(engines[0], rows, questions[question])
        expected, (on_ray, ray_cpu) = digests(answers), table(engines[1], rows, questions[question])
        others = np.count_nonzero(digests(answers) != expected)
        print(
            f"{name:<11}{question:<11}{rows:>8,} cases: {each:8,.1f} µs on threads "
            f"({threads_cpu:,.1f} of CPU), {on_ray:,.1f} µs on Ray ({ray_cpu:,.1f} of the caller's "
            f"CPU), {each / on_ray:.2f} times, {others} rows differ",
            flush=True,
        )


def compare_all(arguments, folder):
    paths = sorted(Path(arguments.model).glob("*.bif*"))
    if arguments.networks:
        paths = [path for path in paths if path.name.split(".")[0] in arguments.networks]
    if not arguments.ray:
        for path in paths:
            compare(path, arguments.seconds, folder)
        return
    with mpe.Engine() as threads, mpe.Engine(ray=arguments.ray) as on_ray:
        for path in paths:
            compare_hosts(path, arguments.seconds, folder, [threads, on_ray], arguments.questions)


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
    parser.add_argument("model", help="a Bayesian network, such as alarm.bif.gz; or a folder")
    parser.add_argument("--seconds", type=float, default=2, help="for each network of a folder")
    parser.add_argument("--networks", nargs="+", help="of a folder; by default all")
    parser.add_argument("--ray", help="'local' or an address")
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=QUESTIONS)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--empty", type=float, default=0.3, help="the part of the cells left empty")
    arguments, passed_on = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        if Path(arguments.model).is_dir():
            compare_all(arguments, Path(folder))
            return
        model = mpe.load(arguments.model)
        cases, answers = Path(folder, "cases.csv"), Path(folder, "answers.csv")
        command = [sys.executable, "-m", "anytime_mpe", "batch", arguments.model, cases]
        command += ["-o", answers, "--overwrite", "--quiet", *passed_on]
        command += ["--ray", arguments.ray] if arguments.ray else []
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
                f"{1e6 * wall / rows:.1f} µs each, peak {figures[2]:.0f} MB, {optimal:,} optimal"
            )


if __name__ == "__main__":
    main()
