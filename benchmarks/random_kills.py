"""Kills a random actor during each query on a private Ray, and checks the result.

A kill takes about 3 s, most of it waiting for the replacement.
"""

import math
import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil
from engine_setup import instances, parser, percentiles

import anytime_mpe as mpe

ALLOWED_SECONDS = 0.05


def actors():
    """This program's own actor processes: the workers, the meta-reasoner and its spare."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.name().startswith("ray::Remote") and process.status() != "zombie":
                found.append(process)
    return found


def wait_for_recovery(engine, model, evidence):
    """Until every actor is back and has finished loading."""
    while True:
        result = engine.solve(model, evidence, 0.1, solvers=["tabu"])
        processes = actors()
        before = sum(process.cpu_times().user for process in processes)
        time.sleep(0.2)
        loading = sum(process.cpu_times().user for process in processes) - before > 0.04
        if len(result.activity) == engine.workers == len(processes) - 2 and not loading:
            return


def main():
    options = parser(__doc__)
    options.add_argument("--kills", type=int, default=100)
    options.add_argument("--deadline", type=float, default=0.5)
    options.add_argument("--no-rest", action="store_true", help="don't wait for replacements")
    args = options.parse_args()
    cases, rng = instances(args.models), random.Random(0)
    late, victims, good, answered = [], Counter(), 0, 0
    with mpe.Engine(args.workers, ray="local") as engine:
        while len(late) < args.kills:
            model, evidence = rng.choice(cases)
            if not args.no_rest or not actors():
                wait_for_recovery(engine, model, evidence)
            victim = rng.choice(actors())
            victims[victim.name().removeprefix("ray::").split(".")[0]] += 1
            killer = threading.Timer(rng.uniform(0, args.deadline), victim.kill)
            killer.start()
            start = time.perf_counter()
            query = engine.submit(model, evidence, args.deadline)
            streamed = max((estimate.log10_prob for estimate in query), default=-math.inf)
            result = query.result()
            answered += result.assignment is not None
            late.append(time.perf_counter() - start - args.deadline)
            good += late[-1] <= ALLOWED_SECONDS and result.log10_prob >= streamed
            killer.join()
            if len(late) % 10 == 0:
                print(f"{good} good of {len(late)} so far", file=sys.stderr)
    print(f"{good} of {len(late)} were on time, with nothing worse than they had streamed")
    print(f"{answered} had an answer; late by {percentiles(late)}; killed: {dict(victims)}")


if __name__ == "__main__":
    main()
