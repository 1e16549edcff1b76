"""Lists all the best diagnoses of circuits, side by side with PySAT's RC2.

    python benchmarks/tied_diagnoses.py FOLDER

The folder has NAME.bif.gz and NAME.cases.csv for each circuit, and the digests of the diagnoses in
expected.json. A gate is a variable with the states ok and faulty. RC2 needs `pip install
python-sat`. Both sides are timed from a model in memory to the whole list, and each time is the
median of some turns. RC2 gets each gate's prime implicates, which are made before its clock starts.
"""

import csv
import hashlib
import json
import statistics
import sys
import time
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from engine_setup import parser
from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

import anytime_mpe as mpe


def digest(diagnoses):
    lines = sorted(" ".join(sorted(gates)) for gates in diagnoses)
    return hashlib.sha1("\n".join(lines).encode()).hexdigest()


@cache
def zero_boxes(zeros, arity):
    """The largest boxes of zeros, each with a state or None for each variable."""
    boxes = {box for box, zero in zip(product((0, 1), repeat=arity), zeros, strict=True) if zero}
    largest = set()
    while boxes:
        merged, wider = set(), set()
        for box, at in product(boxes, range(arity)):
            if box[at] is not None and (*box[:at], 1 - box[at], *box[at + 1 :]) in boxes:
                merged.add(box)
                wider.add((*box[:at], None, *box[at + 1 :]))
        largest |= boxes - merged
        boxes = wider
    return sorted(largest, key=str)


def literal(variable, state):
    return (variable + 1) * (1 if state else -1)


def formula_of(model, gates, case):
    formula = WCNF()
    for number in range(model.table_count):
        scope, table = model.table(number)
        for box in zero_boxes(tuple((table == 0).ravel().tolist()), len(scope)):
            pairs = zip(map(int, scope), box, strict=True)
            formula.append([-literal(at, state) for at, state in pairs if state is not None])
    for name, state in case.items():
        formula.append([literal(at := model.index(name), model.states_at(at).index(state))])
    for gate in gates:
        formula.append([literal(gate, 0)], weight=1)
    return formula


def by_rc2(formula):
    """The cost rises only once all the best are blocked, so that is when the list is proved."""
    models, fewest = [], None
    with RC2(formula) as solver:
        for found in solver.enumerate(block=-1):
            if models and solver.cost > fewest:
                break
            models.append(found)
            fewest = solver.cost
    return models


def timed(function, *arguments, **keywords):
    wall, cpu = time.perf_counter(), time.process_time()
    value = function(*arguments, **keywords)
    return value, (time.perf_counter() - wall, time.process_time() - cpu)


def race(engine, model, case, options):
    """For each side, its diagnoses and its median seconds on the clock and the processor."""
    gates = np.array([at for at in range(len(model.sizes)) if "faulty" in model.states_at(at)])
    names = np.array([model.name_at(gate) for gate in gates])
    formula, ours, theirs = formula_of(model, gates.tolist(), case), [], []
    for _ in range(options.turns):
        asked = {"over": names.tolist(), "within": 0}
        result, seconds = timed(engine.solve, model, case, options.deadline, **asked)
        ours.append(seconds)
        models, seconds = timed(by_rc2, formula)
        theirs.append(seconds)
    answers = (result, *result.alternatives) if result.alternatives_proved else ()
    return (
        ([names[answer.states[gates] == 1] for answer in answers], np.median(ours, axis=0)),
        ([names[np.array(found)[gates] > 0] for found in models], np.median(theirs, axis=0)),
    )


def main():
    arguments = parser(__doc__, models=False)
    arguments.add_argument("folder", type=Path)
    arguments.add_argument("--only", default="", help="cases whose names have this")
    arguments.add_argument("--deadline", type=float, default=1.0)
    arguments.add_argument("--turns", type=int, default=3)
    options = arguments.parse_args()
    ratios, failures = [], 0
    print(f"{'case':10} {'ties':>5}  {'ms':>7} {'CPU':>7}  {'RC2 ms':>7} {'CPU':>7}  digests")
    with mpe.Engine(workers=options.workers, ray=options.ray) as engine:
        for name, expected in json.loads((options.folder / "expected.json").read_text()).items():
            if not any(options.only in key for key in expected):
                continue
            model = mpe.load(options.folder / f"{name}.bif.gz")
            for case in csv.DictReader((options.folder / f"{name}.cases.csv").open()):
                if options.only not in (key := case.pop("id")):
                    continue
                sides = race(engine, model, case, options)
                right = [digest(found).startswith(expected[key]["sha1"]) for found, _ in sides]
                times = "  ".join(f"{1e3 * wall:7.1f} {1e3 * cpu:7.1f}" for _, (wall, cpu) in sides)
                verdicts = " ".join("right" if own else "WRONG" for own in right)
                print(f"{key:10} {len(sides[0][0]):5}  {times}  {verdicts}", flush=True)
                ratios.append(sides[1][1] / sides[0][1])
                failures += not all(right)
    wall, cpu = map(statistics.geometric_mean, np.transpose(ratios))
    print(f"RC2 takes {wall:.2f} times as long in the geometric mean, and {cpu:.2f} times the CPU.")
    sys.exit(f"{failures} cases are unproved or wrong." if failures else 0)


if __name__ == "__main__":
    main()
