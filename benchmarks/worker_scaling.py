"""The work that several workers do in the time of one: each gets the same number of flips."""

import statistics
import tempfile
from pathlib import Path

from engine_setup import instances, parser, timed_solve

import anytime_mpe as mpe

FLIPS_PER_TRY = 10_000
PORTFOLIO = "solvers: [{{solver: sgs-fs, parameters: {{max_flips: {flips}, max_tries: {tries}}}}}]"


def main():
    options = parser(__doc__)
    options.add_argument("--tries", type=int, default=200)
    options.add_argument("--repeats", type=int, default=5)
    args = options.parse_args()
    model, evidence = instances(args.models)[0]
    rates = []
    with tempfile.TemporaryDirectory() as folder:
        portfolio = Path(folder, "portfolio.yaml")
        portfolio.write_text(PORTFOLIO.format(flips=FLIPS_PER_TRY, tries=args.tries))
        for workers in (1, args.workers):
            with mpe.Engine(workers, ray=args.ray, portfolio=portfolio) as engine:
                timed = [
                    timed_solve(engine, model, evidence, 600, seed=n) for n in range(args.repeats)
                ]
            if any(result.status == "optimal" or result.faults for result, _ in timed):
                raise SystemExit("A query ended before its flips were done: use a harder model.")
            seconds = statistics.median(taken for _, taken in timed)
            rates.append(workers * args.tries * FLIPS_PER_TRY / seconds)
            print(f"{workers} worker(s): {rates[-1]:,.0f} flips a second")
    print(f"{args.workers} workers do {rates[1] / rates[0]:.2f} times the work of one")


if __name__ == "__main__":
    main()
