"""Time `load`, `load_evidence` and `resolve_evidence` on model files.

python benchmarks/loading.py FOLDER_OR_FILE...
python benchmarks/loading.py --scaling
"""

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from chain_files import write_chains

from anytime_mpe.formats.evidence.loading import evidence_beside, load_cases, load_evidence
from anytime_mpe.formats.loading import load
from anytime_mpe.formats.source import format_suffix, read_bytes
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.model import Model

SUFFIXES = {".bif", ".bifxml", ".dne", ".dnet", ".erg", ".net", ".uai", ".xdsl", ".xmlbif"}


def milliseconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return 1e3 * (time.perf_counter() - start)


def time_files(paths, repeats):
    """The first load pays for fresh memory, as a user's does; the best shows the reader alone."""
    print(f"{'file':36}{'MB':>7}{'first ms':>10}{'best ms':>10}{'evidence ms':>13}")
    for path in paths:
        times = [milliseconds(load, path) for _ in range(repeats)]
        row = f"{path.name:36}{len(read_bytes(path)) / 1e6:7.1f}{times[0]:10.1f}{min(times):10.1f}"
        if beside := evidence_beside(path):
            row += f"{milliseconds(read_and_resolve, beside, load(path)):13.2f}"
        print(row)


def read_and_resolve(path, model):
    resolve_evidence(model, load_evidence(path, model))


def chain(length):
    rng = np.random.default_rng(0)
    names = [f"x{at}" for at in range(length)]
    tables = {names[0]: ([], rng.dirichlet(np.ones(3)))}
    for at in range(1, length):
        tables[names[at]] = [names[at - 1]], rng.dirichlet(np.ones(3), 3)
    return Model.bayesian(dict.fromkeys(names, ("low", "normal", "high")), tables)


def report(label, function, *arguments):
    elapsed = milliseconds(function, *arguments)
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{label:28}{elapsed:10.1f} ms{peak / 1e6:10.1f} MB allocated at the peak")


def time_scaling(size, folder):
    for path in write_chains(10, folder):
        load(path)  # for the kernels
    for length in (size, 10 * size):
        for path in write_chains(length, folder):
            print(f"{length:,} variables, {path.suffix:8}{milliseconds(load, path):10.1f} ms")
    model = chain(37)
    for rows in (size, 10 * size):
        cells = np.random.default_rng(0).choice(["low", "normal", "high", ""], (rows, 37))
        path = folder / f"{rows}.csv"
        path.write_text("\n".join(map(",".join, [model.variables, *cells.tolist()])))
        report(f"{rows:,} cases of 37 cells", load_cases, path, model)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="model files, or folders of them")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--scaling", action="store_true", help="generated input, at two sizes")
    parser.add_argument("--size", type=int, default=10_000, help="the smaller of those sizes")
    options = parser.parse_args()
    if options.paths:
        files = [f for p in options.paths for f in (sorted(p.iterdir()) if p.is_dir() else [p])]
        time_files([file for file in files if format_suffix(file) in SUFFIXES], options.repeats)
    if options.scaling:
        with tempfile.TemporaryDirectory() as folder:
            time_scaling(options.size, Path(folder))


if __name__ == "__main__":
    main()
