"""Warm queries on networks with case tables, beside toulbar2's time to solve the same cases.

The folder holds ``NAME.bif.gz`` and ``NAME.cases.csv`` for each network, and may hold
``expected.json`` with each case's log10 probability.
"""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

import toulbar2_peer

import anytime_mpe as mpe


def time_cases(engine: mpe.Engine, model: mpe.Model, cases: list[dict], deadline: float):
    seconds, results = [], []
    for case in cases:
        start = time.perf_counter()
        results.append(engine.submit(model, case, deadline=deadline).result())
        seconds.append(time.perf_counter() - start)
    return seconds, results


def time_peer(model: mpe.Model, cases: list[dict]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        toulbar2_peer.save_for_peer(model, path := Path(folder, "model.uai"))
        evidence = [Path(folder, f"{number}.evid") for number in range(len(cases))]
        for case, evidence_path in zip(cases, evidence, strict=True):
            toulbar2_peer.save_evidence_for_peer(model, case, evidence_path)
        return toulbar2_peer.time_solves(path, evidence)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regular expression on the names")
    parser.add_argument("--deadline", type=float, default=1.0)
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    known = args.folder / "expected.json"
    expected = json.loads(known.read_text()) if known.exists() else {}

    print("| Network | Proved and right | Median, ms | Slowest, ms | toulbar2, ms | Ratio |")
    print("|---|---:|---:|---:|---:|---:|")
    ratios = []
    with mpe.Engine(workers=2) as engine:
        for table in sorted(args.folder.glob("*.cases.csv")):
            if not re.search(args.only, name := table.name.removesuffix(".cases.csv")):
                continue
            model = mpe.load(args.folder / f"{name}.bif.gz")
            cases = mpe.load_cases(table, model)
            cold, results = time_cases(engine, model, cases, args.deadline)
            warm, _ = time_cases(engine, model, cases, args.deadline)
            values = expected.get(name, {}).get("cases") or [each.log10_prob for each in results]
            right = sum(
                result.status == "optimal" and abs(result.log10_prob - value) < 1e-5
                for result, value in zip(results, values, strict=True)
            )
            peer = float("nan") if args.no_peer else median(time_peer(model, cases))
            ratios.append(peer / median(warm))
            print(
                f"| {name} | {right}/{len(cases)} | {1e3 * median(warm):.2f} "
                f"| {1e3 * max(cold + warm):.1f} | {1e3 * peer:.1f} | {ratios[-1]:.1f} |",
                flush=True,
            )
    if not args.no_peer:
        print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    main()
