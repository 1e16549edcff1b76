"""How often the 95% intervals of estimated posteriors hold the truth, and how wide they are.

A variable's error, width and miss are the largest among its states. Each figure is a mean over the
queries. Coverage and misses count estimated variables, and errors and widths all unobserved ones.
Each model is warm. To compare with another version, run this with --save under that version, and
then with --against under this one. Make the truths with this version first.
"""

import argparse
import json
import re
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from known_posteriors import Known, Truths, from_folder, from_traps, generated

import anytime_mpe as mpe

FAR = 0.1


class Scores(NamedTuple):
    error: float
    width: float = np.nan
    coverage: float = np.nan
    far_misses: float = np.nan


def scores_of(known: Known, found: mpe.Posteriors) -> Scores:
    sizes = known.model.sizes[found.variables]
    is_hidden = found.findings.observed[found.variables] < 0

    def by_variable(values):
        return np.maximum.reduceat(values, np.cumsum(sizes) - sizes)[is_hidden]

    error = by_variable(abs(found.values - known.truth)).mean()
    if not hasattr(found, "interval_ends"):
        return Scores(error)
    low, high = found.interval_ends.T
    widths = by_variable(high - low)
    misses = by_variable(np.maximum(low - known.truth, known.truth - high)) - known.tolerance
    assert (misses[widths == 0] < 1e-5).all(), f"An exact probability of {known.name} is wrong."
    if not len(misses := misses[widths > 0]):
        return Scores(error, 0.0)
    return Scores(error, widths.mean(), (misses <= 0).mean(), (misses > FAR).mean())


def summary(deadline: float, runs: dict[str, dict], earlier: dict[str, dict]) -> str:
    scored = {key: Scores(*run["scores"]) for key, run in runs.items() if run["scores"]}
    mean = Scores(*np.nanmean(list(scored.values()), axis=0))
    coverages = defaultdict(list)
    for key, own in scored.items():
        if np.isfinite(own.coverage):
            coverages[runs[key]["family"]].append(own.coverage)
    worst = min(coverages, key=lambda family: np.mean(coverages[family]), default=None)
    both = [(own.error, *earlier[k]["scores"][:1]) for k, own in scored.items() if k in earlier]
    both = [pair for pair in both if len(pair) == 2]
    ratio = np.divide(*np.mean(both, axis=0)) if both else np.nan
    return (
        f"| {deadline:g} | {len(scored)}/{len(runs)} | {sum(r['mpe'] for r in runs.values())} "
        f"| {sum(own.width == 0 for own in scored.values())} | {mean.coverage:.1%} "
        f"| {np.mean(coverages.get(worst, np.nan)):.1%} {worst} | {1000 * mean.far_misses:.2f} "
        f"| {mean.error:.4f} | {mean.width / mean.error:.1f} | {ratio:.2f} |"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--truths", type=Path, required=True, help="a folder for exact sums")
    parser.add_argument("--folder", type=Path, help="of UAI instances with their .MAR files")
    parser.add_argument("--distrust", nargs="*", default=[], help="those to sum again")
    parser.add_argument("--traps", type=Path, help="a script that makes hard networks")
    parser.add_argument("--deadlines", type=float, nargs="+", default=[0.01, 0.1, 1.0])
    parser.add_argument("--by-work", action="store_true", help="2e9 operations for each second")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", default="", help="a regular expression for the names")
    parser.add_argument("--each", action="store_true", help="print every query")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--against", type=Path)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    truths, runs = Truths(args.truths), defaultdict(dict)
    cases = chain(
        from_folder(args.folder, truths, args.distrust) if args.folder else (),
        from_traps(args.traps, truths) if args.traps else (),
        generated(truths),
    )
    with mpe.Engine(workers=2) as engine:
        for known in filter(lambda known: re.search(args.only, known.name), cases):
            case = known.model, known.evidence
            engine.solve(*case, 0.02)
            engine.posteriors(*case, 0.02, known.of)
            for deadline, seed in ((d, s) for d in args.deadlines for s in range(args.seeds)):
                limit = {"work": 2e9 * deadline} if args.by_work else {"deadline": deadline}
                found = engine.posteriors(*case, of=known.of, seed=seed, **limit)
                scores = () if found.values is None else scores_of(known, found)
                has_mpe = engine.solve(*case, target=-1e299, **limit).states is not None
                run = {"family": known.family, "scores": scores, "mpe": has_mpe}
                runs[str(deadline)][f"{known.name} {seed}"] = run
                if args.each:
                    print(f"{known.name:24}{deadline:5g}", *(f"{own:7.4f}" for own in scores))
    if args.save:
        args.save.write_text(json.dumps(runs))
    earlier = json.loads(args.against.read_text()) if args.against else {}
    print(
        "| Seconds | Answers | Of the MPE | Exact | Coverage | In the worst family "
        "| Misses over 0.1, in 1,000 | Error | Width / error | Error / earlier |"
    )
    print("|--:" * 10 + "|")
    for deadline in args.deadlines:
        print(summary(deadline, runs[str(deadline)], earlier.get(str(deadline), {})))


if __name__ == "__main__":
    main()
