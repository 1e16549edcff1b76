"""Runs toulbar2 (the ``pytoulbar2`` package) on a model, for the benchmarks that compare with it."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

import anytime_mpe as mpe

CONFIGURATIONS = ("default", "vac", "vns", "pils")


def save_for_peer(model: mpe.Model, path: Path) -> None:
    """As a Markov network, because toulbar2 renormalises the tables of a Bayesian one."""
    flat = (model.sizes, model.scope_start, model.scope_variables, model.probabilities)
    mpe.save(mpe.Model(*flat), path, overwrite=True)


def save_evidence_for_peer(model: mpe.Model, evidence: dict, path: Path) -> None:
    pairs = (f"{model.index(name)} {model.states(name).index(evidence[name])}" for name in evidence)
    path.write_text(f"{len(evidence)} {' '.join(pairs)}\n")


def follow_peer(
    model: Path, evidence: Path, configuration: str, seconds: float
) -> tuple[list[tuple[float, str]], float | None]:
    """The solution lines with their times, counted from before the file is read; and the proof's."""
    command = ["stdbuf", "-oL", sys.executable, __file__, model, evidence, configuration]
    solutions, proof = [], None
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=model.parent) as peer:
        peer.stdout.readline()
        start, stopper = time.perf_counter(), threading.Timer(seconds, peer.kill)
        stopper.start()
        for line in peer.stdout:
            elapsed = time.perf_counter() - start
            if line.startswith("Optimum"):
                proof = elapsed
            elif line.startswith(" ") and line.endswith("\n") and "".join(line.split()).isdigit():
                solutions.append((elapsed, line))
        stopper.cancel()
    return solutions, proof


def time_solves(model: Path, cases: list[Path]) -> list[float]:
    """The seconds that each solve takes, reading left out. Each needs a process of its own."""
    command = [sys.executable, __file__, "--time", model, *cases]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [float(line.split()[1]) for line in lines if line.startswith("seconds ")]


def states_of(line: str) -> np.ndarray:
    return np.array(line.split(), np.int64)


def _new_problem(evidence: str, configuration: str):
    import pytoulbar2

    extra = {"vac": {"vac": 1}, "vns": {"vns": -4}}.get(configuration, {})
    problem = pytoulbar2.CFN(resolution=7, verbose=0, **extra)
    # The settings of toulbar2's entries in the UAI 2022 competition.
    settings = {
        "vac": {
            "FullEAC": True,
            "useRASPS": 1,
            "RASPSreset": True,
            "costThreshold": 1000,
            "costThresholdPre": 1000,
            "incop_cmd": "0 1 3 idwa 100000 cv v 0 200 1 0 0",
        },
        "vns": {"boostingBTD": 0.7},
        "pils": {"pils_cmd": "3 0 0.333 100 500 10000 0.1 0.5 0.1 0.1"},
    }.get(configuration, {})
    for name, value in {"evidence_file": evidence, **settings}.items():
        setattr(problem.Option, name, value)
    if configuration == "vns":
        problem.Option.setVarOrder("-3")
    return problem


def _time_one_solve(model: str, evidence: str) -> None:
    problem = _new_problem(evidence, "default")
    problem.Option.verbose = -1
    problem.Read(model)
    start = time.perf_counter()
    problem.Solve()
    print("\nseconds", time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--time":
        import pytoulbar2  # noqa: F401  (once, before the forks)

        for case in sys.argv[3:]:
            if not (child := os.fork()):
                _time_one_solve(sys.argv[2], case)
                os._exit(0)
            os.waitpid(child, 0)
    else:
        peer_problem = _new_problem(sys.argv[2], sys.argv[3])
        print("ready", flush=True)
        peer_problem.Read(sys.argv[1])
        peer_problem.Solve(showSolutions=1)
