"""The default plan's time to a proof, against that of another checkout, in turn and by seed.

It counts the models that the other takes from 0.3 s to the deadline to prove, on two workers.
"""

import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from engine_setup import instances, parser, timed_solve

import anytime_mpe as mpe

LEAST_SECONDS, DEADLINE = 0.3, 20.0


def serve():
    """For each line of a seed and a path, print the seconds to a proof on a new engine."""
    for line in sys.stdin:
        seed, path = line.strip().split(maxsplit=1)
        [(model, evidence)] = instances([Path(path)])
        with mpe.Engine(workers=2) as engine:
            result, seconds = timed_solve(engine, model, evidence, DEADLINE, seed=int(seed))
        print(seconds if result.status == "optimal" else DEADLINE, flush=True)


def server(stack, checkout):
    process = stack.enter_context(
        subprocess.Popen(
            [sys.executable, __file__, "--serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(checkout)},
        )
    )

    def seconds(path, seed):
        print(seed, path, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return seconds


def main():
    options = parser(__doc__)
    options.add_argument("--against", type=Path, required=True, help="the other checkout")
    options.add_argument("--seeds", type=int, default=3)
    args, rows = options.parse_args(), []
    with ExitStack() as stack:
        ours, theirs = server(stack, Path(__file__).parents[1]), server(stack, args.against)
        for path in args.models:
            if not LEAST_SECONDS / 3 <= (first := theirs(path, 0)) < DEADLINE:
                continue
            times = [(first, ours(path, 0))]
            times += [(theirs(path, seed), ours(path, seed)) for seed in range(1, args.seeds)]
            old, new = zip(*times, strict=True)
            if statistics.geometric_mean(old) >= LEAST_SECONDS:
                ratio = statistics.geometric_mean(old) / statistics.geometric_mean(new)
                rows.append((ratio, max(old) / min(old), max(new) / min(new)))
                cells = [" ".join(f"{seconds:6.2f}" for seconds in own) for own in (old, new)]
                print(f"{path.name:32} {cells[0]} | {cells[1]} | {ratio:5.1f}x", flush=True)
    ratios, old_spreads, new_spreads = zip(*rows, strict=True)
    print(f"{len(rows)} models: proofs {statistics.geometric_mean(ratios):.1f} times sooner")
    old, new = statistics.median(old_spreads), statistics.median(new_spreads)
    print(f"The slowest seed over the fastest, median: {new:.2f}, against the other's {old:.2f}")


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
