"""The time of a warm query on a small model, and the part of it that is not the solver's."""

import statistics
import time
from pathlib import Path

from engine_setup import parser

import anytime_mpe as mpe


def main():
    options = parser(__doc__, models=False)
    options.add_argument("model", type=Path)
    options.add_argument("cases", type=Path)
    options.add_argument("--repeats", type=int, default=100)
    args = options.parse_args()
    model = mpe.load(args.model)
    totals, overheads = [], []
    with mpe.Engine(args.workers, ray=args.ray) as engine:
        for evidence in mpe.load_cases(args.cases, model) * args.repeats:
            start = time.perf_counter()
            result = engine.solve(model, evidence, 10)
            totals.append(time.perf_counter() - start)
            prover = next(
                work for work in result.activity if work.solver == result.trace[-1].solver
            )
            solving = sum(work.seconds for work in result.activity if work.worker == prover.worker)
            overheads.append(totals[-1] - solving)
    total, overhead = (statistics.median(times) * 1e3 for times in (totals, overheads))
    print(f"median query {total:.3f} ms, of which {overhead:.3f} ms outside the solvers")


if __name__ == "__main__":
    main()
