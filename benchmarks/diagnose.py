"""How long a warm `diagnose` takes with every test ranked, and when large models give each part.

    python benchmarks/diagnose.py FOLDER [--noisy-or FOLDER]

FOLDER has NAME.bif.gz, NAME.cases.csv, and questions.json with each network's ``faults``. The
times include reading the ranked faults, diagnoses, tests, findings and reasons.
"""

import argparse
import json
from pathlib import Path
from time import perf_counter, process_time

import numpy as np

import anytime_mpe as mpe

EXAMPLES = Path(__file__).parents[1] / "examples"
LARGE_CASES, REFERENCE_SECONDS = 3, 8.0


def read_all(report):
    return report.faults, report.diagnoses, report.next_tests, report.findings, report.why


def time_exact(engine, name, model, cases, faults, deadline):
    engine.diagnose(model, cases[0], deadline, faults)
    wall, cpu, exact = [], [], 0
    for case in cases:
        began = perf_counter(), process_time()
        read_all(report := engine.diagnose(model, case, deadline, faults))
        wall.append(perf_counter() - began[0])
        cpu.append(process_time() - began[1])
        exact += report.exact
    print(
        f"{name:11} median {1e3 * np.median(wall):7.2f} ms, CPU {1e3 * np.median(cpu):7.2f} ms, "
        f"most CPU {1e3 * max(cpu):7.2f} ms; {exact} of {len(cases)} exact",
        *report.errors,
    )


def time_estimates(engine, name, model, cases, faults, deadline, reference):
    """With ``reference``, the best test's information in a longer run, over the best there."""
    for case in cases[:LARGE_CASES]:
        first, began, start = {}, process_time(), perf_counter()
        for report in engine.submit_diagnosis(model, case, deadline, faults):
            read_all(report)
            for part, quality in report.quality.items():
                if quality != "missing":
                    first.setdefault(part, perf_counter() - start)
        line = ", ".join(f"{part} {seconds:.2f} s" for part, seconds in first.items())
        line += f"; CPU {process_time() - began:.2f} s"
        if reference and report.next_tests:
            longer = engine.diagnose(model, case, REFERENCE_SECONDS, faults, seed=1).next_tests
            gains = {test.variable: test.information for test in longer}
            line += f"; first test {gains[report.next_tests[0].variable]:.2f}"
            line += f" of {longer[0].information:.2f} bits"
        print(f"{name:11} {line}", *report.errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--names", nargs="*", default=["alarm", "hepar2", "pathfinder", "plant"])
    parser.add_argument("--noisy-or", type=Path, help="has noisy-or.xdsl and noisy-or.cases.csv")
    parser.add_argument("--deadline", type=float, default=1.0)
    parser.add_argument("--cases", type=int, default=50)
    parser.add_argument("--reference", action="store_true", help="compare with a longer run")
    arguments = parser.parse_args()
    folder, deadline = arguments.folder, arguments.deadline
    questions = json.loads((folder / "questions.json").read_text())
    large = [(EXAMPLES, "plant", "bif.gz", "*_fault")] * ("plant" in arguments.names)
    large += [(arguments.noisy_or, "noisy-or", "xdsl", "d*")] * bool(arguments.noisy_or)

    def load(folder, name, suffix):
        model = mpe.load(folder / f"{name}.{suffix}")
        cases = mpe.load_cases(folder / f"{name}.cases.csv", model)
        return name, model, list(cases)[: arguments.cases]

    with mpe.Engine() as engine:
        for name in filter(questions.__contains__, arguments.names):
            time_exact(engine, *load(folder, name, "bif.gz"), questions[name]["faults"], deadline)
        for *files, faults in large:
            time_estimates(engine, *load(*files), faults, deadline, arguments.reference)


if __name__ == "__main__":
    main()
