"""All three questions on a large noisy-OR network, whose diseases are named d0, d1, and so on."""

import argparse
from pathlib import Path
from time import perf_counter

import numpy as np
import psutil
from engine_setup import timed_solve

import anytime_mpe as mpe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has noisy-or.xdsl and noisy-or.cases.csv")
    parser.add_argument("--slow-cases", type=int, default=5, help="for the queries of 1 s")
    args = parser.parse_args()
    with mpe.Engine(workers=2) as engine:
        began, before = perf_counter(), psutil.Process().memory_info().rss
        model = mpe.load(args.folder / "noisy-or.xdsl")
        grown = (psutil.Process().memory_info().rss - before) / 2**20
        print(f"Loaded in {perf_counter() - began:.2f} s and {grown:.0f} MB.")
        cases = mpe.load_cases(args.folder / "noisy-or.cases.csv", model)
        diseases = [name for name in model.variables if name.startswith("d")]
        timed = [timed_solve(engine, model, case, 0.02, over=diseases) for case in cases]
        results, seconds = zip(*timed, strict=True)
        times = 1e3 * np.array(seconds)
        print(
            f"Marginal MAP at 20 ms: {sum(own.states is not None for own in results)} of "
            f"{len(cases)} answered, {sum(own.status == 'optimal' for own in results)} proved; "
            f"the first in {times[0]:.1f} ms, and the median in {np.median(times):.1f} ms."
        )
        for case in cases[: args.slow_cases]:
            posteriors, best = (
                engine.posteriors(model, case, of=diseases),
                engine.solve(model, case),
            )
            print(
                f"At 1 s: posteriors {posteriors.status}, MPE {best.status} {best.log10_prob:.2f}"
            )


if __name__ == "__main__":
    main()
