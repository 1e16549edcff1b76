"""The MPE and all posteriors of a warm query, beside the circuits of compiled-knowledge.

The folder is as for diagnosis.py. Both sides go from findings by name to an answer by name, and
neither's compilation counts. The peer has its default compilers, and needs Python 3.12.
"""

import json
import math
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from diagnosis import argument_parser, networks, time_cases

import anytime_mpe as mpe

PROCESS = Path(__file__).resolve().with_name("compiled_knowledge_process.py")
# The others' circuits have millions of terms, each of which the peer makes as a Python object.
WITHIN_REACH = "alarm|andes|hailfinder|hepar2|insurance|mildew|pathfinder|pigs|water|win95pts"


def time_peer(model: mpe.Model, cases: list[dict], args) -> list[dict]:
    """Its times and scores for the MPE and then the posteriors, as far as it got."""
    tables = [
        (np.roll(scope, 1).tolist(), np.moveaxis(table, -1, 0).ravel().tolist())  # the child first
        for scope, table in map(model.table, range(model.table_count))
    ]
    states = dict(zip(model.variables, model.all_states, strict=True))
    job = {"clock": args.clock.__name__, "states": states, "tables": tables, "cases": cases}
    run = partial(subprocess.run, input=json.dumps(job).encode(), stdout=subprocess.PIPE)
    try:
        lines = run([args.python, PROCESS], timeout=args.patience).stdout
    except subprocess.TimeoutExpired as late:
        lines = late.stdout or b""
    return list(map(json.loads, lines.splitlines()))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--python", default=sys.executable, help="one that has the peer")
    parser.add_argument("--patience", type=float, default=60.0, help="its seconds for a network")
    parser.set_defaults(only=WITHIN_REACH)
    args = parser.parse_args()

    print("| Network | Question | Scores agree | Median, µs | compiled-knowledge, µs | Ratio |")
    print("|---|---|---:|---:|---:|---:|")
    ratios: dict[str, list[float]] = {"MPE": [], "Posteriors": []}
    with mpe.Engine(workers=2) as engine:
        questions = (
            ("MPE", engine.solve, "assignment", "log10_prob"),
            ("Posteriors", engine.posteriors, "probabilities", "log10_evidence"),
        )
        for name, load, cases in networks(args.folder, args.only):
            peers = [] if args.no_peer else time_peer(load(), cases, args)
            peers += [{"seconds": [math.nan], "scores": math.nan}] * 2
            for (label, method, field, score), peer in zip(questions, peers, strict=False):
                ask = partial(method, deadline=args.deadline)
                seconds, results = time_cases(ask, field, load(), cases, args.clock)
                scores = [getattr(result, score) for result in results]
                agree = np.isclose(scores, peer["scores"], rtol=0, atol=1e-5).sum()
                ours, theirs = 1e6 * median(seconds), 1e6 * median(peer["seconds"])
                ratios[label] += [] if math.isnan(theirs) else [theirs / ours]
                print(
                    f"| {name} | {label} | {agree}/{len(cases)} | {ours:.1f} | {theirs:.1f} "
                    f"| {theirs / ours:.1f} |",
                    flush=True,
                )
    for label, known in ratios.items():
        if known:
            print(f"\n{label}: geometric mean {geometric_mean(known):.1f}, least {min(known):.1f}")


if __name__ == "__main__":
    main()
