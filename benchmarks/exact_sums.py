"""Exact sums from file to answer: fault trees beside SCRAM, and the probability of evidence.

    python benchmarks/exact_sums.py --trees FOLDER --evidence FOLDER

The trees are in Open-PSA XML, and ``index.json`` has each one's ``top`` event, and perhaps its
``probability`` and some ``posteriors``. The other folder has UAI files with their evidence. Every
run reads its file again in one warm engine, and asks for the posteriors of all variables.
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

import anytime_mpe as mpe

SCRAM = ["scram", "--bdd", "--probability", "true", "--importance", "true", "-l", "1", "-o"]
TOLERANCE = 2e-5  # the references have six digits


def timed(engine, path, evidence, arguments):
    """The last answer, and the median seconds and processor seconds."""
    times = []
    for _ in range(arguments.repeats):
        start, used = time.perf_counter(), time.process_time()
        model = mpe.load(path)
        given = mpe.load_evidence(evidence, model) if isinstance(evidence, Path) else evidence
        answer = engine.posteriors(model, given, deadline=arguments.deadline)
        assert answer.probabilities
        times.append((time.perf_counter() - start, time.process_time() - used))
        if times[-1][0] > 2:
            break
    return answer, *map(median, zip(*times, strict=True))


def scram_seconds(path, arguments):
    times = []
    while len(times) < arguments.repeats:
        start = time.perf_counter()
        # With `timeout=`, Python would look for the end only every 50 ms.
        if subprocess.run(
            ["timeout", str(arguments.deadline), *SCRAM, os.devnull, path]
        ).returncode:
            return None
        times.append(time.perf_counter() - start)
    return median(times)


def agrees(answer, known):
    pairs = [(10**answer.log10_evidence, known["probability"])]
    for event, probability in known.get("posteriors", {}).items():
        pairs.append((answer.probabilities[event]["failed"], probability))
    return all(abs(ours / theirs - 1) < TOLERANCE for ours, theirs in pairs)


def run_trees(engine, arguments):
    print("| Tree | P(top) | Exact | Agrees | Seconds | Processor | SCRAM | Times as fast |")
    print("|---|--:|---|---|--:|--:|--:|--:|")
    for name, known in json.loads((arguments.trees / "index.json").read_text()).items():
        if arguments.only and name not in arguments.only:
            continue
        path = arguments.trees / f"{name}.xml"
        answer, seconds, used = timed(engine, path, {known["top"]: "failed"}, arguments)
        has_peer = not arguments.no_peer and shutil.which("scram")
        peer = scram_seconds(path, arguments) if has_peer else None
        check = agrees(answer, known) if answer.exact and "probability" in known else ""
        top = "" if answer.log10_evidence is None else f"{10**answer.log10_evidence:.6g}"
        beside = f"{peer:.3f} | {peer / seconds:.1f}" if peer else " | "
        print(
            f"| {name} | {top} | {answer.exact} | {check} | {seconds:.3f} | {used:.3f} | {beside} |"
        )


def run_evidence(engine, arguments):
    print("| Instance | log10 P(e) | Its interval | All exact | Seconds | Processor |")
    print("|---|--:|--:|---|--:|--:|")
    for path in sorted(arguments.evidence.glob("*.uai.gz")):
        name = path.name.removesuffix(".uai.gz")
        if not arguments.only or name in arguments.only:
            answer, seconds, used = timed(engine, path, path.with_suffix(".evid"), arguments)
            total = "" if answer.log10_evidence is None else f"{answer.log10_evidence:.6f}"
            low, high = answer.log10_evidence_interval
            ends = "exact" if low == high else f"{low:.3f} to {high:.3f}"
            print(f"| {name} | {total} | {ends} | {answer.exact} | {seconds:.2f} | {used:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=Path)
    parser.add_argument("--evidence", type=Path)
    parser.add_argument("--only", nargs="+", help="Names of instances.")
    parser.add_argument("--deadline", type=float, default=10.0)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    with mpe.Engine(workers=arguments.workers) as engine:
        if arguments.trees:
            run_trees(engine, arguments)
        if arguments.evidence:
            run_evidence(engine, arguments)


if __name__ == "__main__":
    main()
