"""The options and the instances that the engine's benchmarks share."""

import argparse
import time
from pathlib import Path

import numpy as np

import anytime_mpe as mpe


def parser(description, models=True):
    parser = argparse.ArgumentParser(description=description)
    if models:
        parser.add_argument("models", nargs="*", type=Path, help="default: generated Ising grids")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--ray", help="'local' or an address; default: threads")
    return parser


def instances(paths):
    """Each model, with the evidence in the .evid file beside it, if there is one."""
    if not paths:
        return [(ising_grid(side, side), {}) for side in (40, 60)]
    loaded = []
    for path in paths:
        model = mpe.load(path)
        beside = path.with_suffix(".evid")
        loaded.append((model, mpe.load_evidence(beside, model) if beside.exists() else {}))
    return loaded


def ising_grid(side, seed):
    """A spin glass, too wide to solve exactly from a side of about 30."""
    cells = np.arange(side * side).reshape(side, side)
    across = np.column_stack([cells[:, :-1].ravel(), cells[:, 1:].ravel()])
    down = np.column_stack([cells[:-1].ravel(), cells[1:].ravel()])
    edges = np.concatenate([across, down])
    rng = np.random.default_rng(seed)
    energies = rng.normal(size=(len(edges), 1)) * [1, -1, -1, 1] + rng.normal(
        0, 0.1, (len(edges), 4)
    )
    starts = np.arange(len(edges) + 1) * 2
    return mpe.Model(np.full(side * side, 2), starts, edges.ravel(), np.exp(energies).ravel())


def timed_solve(engine, *arguments, **options):
    """The result, and the seconds until its assignment has been read, which makes the names."""
    start = time.perf_counter()
    result = engine.solve(*arguments, **options)
    _ = result.assignment
    return result, time.perf_counter() - start


def percentiles(seconds):
    median, high, most = np.percentile(np.array(seconds) * 1e3, [50, 99, 100])
    return f"median {median:.2f} ms, 99% {high:.2f} ms, max {most:.2f} ms"
