"""Warm queries on networks with case tables, beside toulbar2's time to solve the same cases.

The folder holds ``NAME.bif.gz`` and ``NAME.cases.csv`` for each network, and may hold
``expected.json`` with each case's log10 probability. No timed case has been asked before. They are
timed back to back, and again with a pause in which the processor's caches cool.
"""

import argparse
import json
import math
import re
import tempfile
import time
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import geometric_mean, median

import toulbar2_peer

import anytime_mpe as mpe

PAUSE_SECONDS, WARM_UP_SECONDS = 0.01, 1.0


def networks(folder: Path, only: str):
    """Each network's name, a function that loads a new copy of it, and its cases."""
    for table in sorted(folder.glob("*.cases.csv")):
        if re.search(only, name := table.name.removesuffix(".cases.csv")):
            load = partial(mpe.load, folder / f"{name}.bif.gz")
            yield name, load, mpe.load_cases(table, load())


def time_cases(ask, field: str, model: mpe.Model, cases: list[dict], clock, pause: float = 0.0):
    """Warm up on the cases less their first findings. Then time each, until ``field`` is read."""
    until = time.perf_counter() + WARM_UP_SECONDS
    for number, case in enumerate(cycle(cases)):
        getattr(ask(model, dict(list(case.items())[1:])), field)
        if number >= 3 and time.perf_counter() > until:
            break
    seconds, results = [], []
    for case in cases:
        if pause:
            time.sleep(pause)
        start = clock()
        results.append(ask(model, case))
        getattr(results[-1], field)
        seconds.append(clock() - start)
        vars(results[-1]).pop(field)  # the peers drop theirs too, and so need no fresh pages
    return seconds, results


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regular expression on the names")
    parser.add_argument("--deadline", type=float, default=1.0)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument(
        "--cpu",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        dest="clock",
        help="count processor time, for a busy machine",
    )
    return parser


def time_peer(model: mpe.Model, cases: list[dict], clock) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        toulbar2_peer.save_for_peer(model, path := Path(folder, "model.uai"))
        evidence = [Path(folder, f"{number}.evid") for number in range(len(cases))]
        for case, evidence_path in zip(cases, evidence, strict=True):
            toulbar2_peer.save_evidence_for_peer(model, case, evidence_path)
        return toulbar2_peer.time_solves(path, evidence, clock)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    known = args.folder / "expected.json"
    expected = json.loads(known.read_text()) if known.exists() else {}

    print("| Network | Proved and right | Back to back, ms | Paused, ms | toulbar2, ms | Ratios |")
    print("|---|---:|---:|---:|---:|---:|")
    ratios = []
    with mpe.Engine(workers=2) as engine:
        ask = partial(engine.solve, deadline=args.deadline)
        for name, load, cases in networks(args.folder, args.only):
            warm, results = time_cases(ask, "assignment", load(), cases, args.clock)
            paused, _ = time_cases(ask, "assignment", load(), cases, args.clock, PAUSE_SECONDS)
            values = expected.get(name, {}).get("cases") or [each.log10_prob for each in results]
            right = sum(
                result.status == "optimal" and abs(result.log10_prob - value) < 1e-5
                for result, value in zip(results, values, strict=True)
            )
            peer = math.nan if args.no_peer else median(time_peer(load(), cases, args.clock))
            ratios.append((peer / median(warm), peer / median(paused)))
            print(
                f"| {name} | {right}/{len(cases)} | {1e3 * median(warm):.3f} "
                f"| {1e3 * median(paused):.3f} | {1e3 * peer:.1f} "
                f"| {ratios[-1][0]:.1f}, {ratios[-1][1]:.1f} |",
                flush=True,
            )
    if not args.no_peer:
        for label, own in zip(("Back to back", "Paused"), zip(*ratios, strict=True), strict=True):
            print(f"\n{label}: geometric mean {geometric_mean(own):.1f}, least {min(own):.1f}")


if __name__ == "__main__":
    main()
