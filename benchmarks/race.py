"""Quality against time on a folder of models, beside the best of four toulbar2 configurations.

Evidence is taken from the file beside each model. Both clocks start before the model is read. One
run to the last deadline gives the whole curve, so the plan is the one made for that deadline.
"""

import argparse
import math
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import toulbar2_peer

import anytime_mpe as mpe
from anytime_mpe.formats.evidence.loading import evidence_beside
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.model.evidence import resolve_evidence

TIE = 1e-4
MODEL_NAME = re.compile(r"\.(uai|bif|erg|net|xdsl|dne|xmlbif)(\.gz)?$")


class Run(NamedTuple):
    answers: list[tuple[float, float]]  # seconds and log10 probability
    proof: float | None

    def best_at(self, seconds: float) -> float:
        return max((value for when, value in self.answers if when <= seconds), default=-math.inf)

    def is_proved_at(self, seconds: float) -> bool:
        return self.proof is not None and self.proof <= seconds


def read(path: Path) -> tuple[mpe.Model, dict]:
    model, beside = mpe.load(path), evidence_beside(path)
    return model, mpe.load_evidence(beside, model) if beside else {}


def run_ours(path: Path, seconds: float) -> Run:
    with mpe.Engine(workers=2) as engine:
        start = time.perf_counter()
        model, evidence = read(path)
        reading = time.perf_counter() - start
        if reading >= seconds:
            return Run([], None)
        result = engine.submit(model, evidence, deadline=seconds - reading).result()
        _ = result.assignment
        # Every answer is charged for reading the files, and for delivering the last one by name.
        around = time.perf_counter() - start - result.elapsed
    answers = [(around + step.elapsed, step.log10_prob) for step in result.trace]
    return Run(answers, around + result.elapsed if result.status == "optimal" else None)


def run_peer(path: Path, seconds: float) -> Run:
    model, evidence = read(path)
    problem = Problem(PackedModel(model), resolve_evidence(model, evidence))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        files = Path(folder, "model.uai.gz"), Path(folder, "findings.evid")
        toulbar2_peer.save_for_peer(model, files[0])
        toulbar2_peer.save_evidence_for_peer(model, evidence, files[1])
        runs = list(
            pool.map(
                lambda name: toulbar2_peer.follow_peer(*files, name, seconds),
                toulbar2_peer.CONFIGURATIONS,
            )
        )
    found = ((when, toulbar2_peer.states_of(line)) for lines, _ in runs for when, line in lines)
    answers = [
        (when, problem.score(states)) for when, states in found if len(states) == len(model.sizes)
    ]
    return Run(answers, min((proof for _, proof in runs if proof is not None), default=None))


def summarise(races: dict[str, tuple[Run, Run]], deadlines: list[float]) -> None:
    for deadline in deadlines:
        scores = {name: [run.best_at(deadline) for run in race] for name, race in races.items()}
        wins = sum(ours > peer + TIE for ours, peer in scores.values())
        losses = [name for name, (ours, peer) in scores.items() if peer > ours + TIE]
        proofs = [
            sum(race[side].is_proved_at(deadline) for race in races.values()) for side in (0, 1)
        ]
        print(
            f"{deadline:g} s: {wins} wins, {len(losses)} losses {losses}, "
            f"proofs {proofs[0]} to {proofs[1]}"
        )


def plot(races: dict[str, tuple[Run, Run]], seconds: float, path: Path) -> None:
    from matplotlib.figure import Figure

    times = np.geomspace(0.003, seconds, 120)
    best = [max(run.best_at(seconds) for run in race) for race in races.values()]
    measures = {
        "has an answer": lambda run, top, at: run.best_at(at) > -math.inf,
        "has the best answer of either": lambda run, top, at: run.best_at(at) > top - TIE,
        "has a proof": lambda run, top, at: run.is_proved_at(at),
    }
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, (title, holds) in zip(
        figure.subplots(1, 3, sharey=True), measures.items(), strict=True
    ):
        for side, label in enumerate(("anytime-mpe", "toulbar2, best of four")):
            runs = [race[side] for race in races.values()]
            counts = [sum(map(holds, runs, best, [at] * len(runs))) for at in times]
            axes.step(times, counts, where="post", label=label)
        axes.set(
            xscale="log", xlabel="seconds, reading included", title=title, ylim=(0, len(races) + 1)
        )
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("instances")
    figure.axes[0].legend(loc="lower right")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regular expression on the file names")
    parser.add_argument("--deadlines", type=float, nargs="+", default=[0.1, 1, 10])
    parser.add_argument("--plot", type=Path, help="write a plot of quality against time here")
    args = parser.parse_args()
    seconds, races = max(args.deadlines), {}
    for path in sorted(args.folder.iterdir()):
        if MODEL_NAME.search(path.name) and re.search(args.only, path.name):
            ours, peer = races[path.name] = run_ours(path, seconds), run_peer(path, seconds)
            cells = (f"{ours.best_at(at):11.3f} /{peer.best_at(at):11.3f}" for at in args.deadlines)
            print(f"{path.name:34}", *cells, flush=True)
    summarise(races, args.deadlines)
    if args.plot:
        plot(races, seconds, args.plot)


if __name__ == "__main__":
    main()
