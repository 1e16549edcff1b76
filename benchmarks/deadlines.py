"""How late queries return on a warm engine, and how soon its workers are idle again (Linux)."""

import os
import time
from itertools import cycle, islice

import psutil
from engine_setup import instances, parser, percentiles

import anytime_mpe as mpe

WINDOW_SECONDS = 0.005
IDLE_CORES = 0.5


def worker_clocks(on_ray):
    """The CPU clocks of the processes that hold the workers."""
    actors = [p.pid for p in psutil.Process().children(True) if "RemoteSolver" in p.name()]
    return [(~pid << 3) | 2 for pid in (actors if on_ray else [os.getpid()])]


def seconds_until_idle(clocks):
    """Until the end of the last busy window of the next 100 ms."""
    start = busy_until = time.perf_counter()
    while (began := time.perf_counter()) < start + 0.1 or began - busy_until < WINDOW_SECONDS:
        used = sum(map(time.clock_gettime, clocks))
        time.sleep(WINDOW_SECONDS)
        used, ended = sum(map(time.clock_gettime, clocks)) - used, time.perf_counter()
        if used > IDLE_CORES * (ended - began):
            busy_until = ended
    return busy_until - start


def ask(engine, question, model, evidence, deadline, seed):
    """The answer by name, if there is one. Marginal MAP is over every tenth variable."""
    if question == "posteriors":
        return engine.posteriors(model, evidence, deadline, seed=seed).probabilities
    over = model.variables[::10] if question == "marginal-map" else None
    return engine.solve(model, evidence, deadline, over=over, seed=seed).assignment


def main():
    options = parser(__doc__)
    options.add_argument("--deadlines", type=float, nargs="+", default=[0.01, 0.03, 0.1, 0.3, 1])
    options.add_argument("--queries", type=int, default=100, help="for each deadline")
    options.add_argument("--question", choices=["mpe", "marginal-map", "posteriors"], default="mpe")
    args = options.parse_args()
    cases, allowed = instances(args.models), 0.025 if args.ray else 0.005
    everything = []
    with mpe.Engine(args.workers, ray=args.ray) as engine:
        clocks = worker_clocks(args.ray)
        for deadline in args.deadlines:
            late, idle, answered = [], [], 0
            for number, (model, evidence) in enumerate(islice(cycle(cases), args.queries)):
                start = time.perf_counter()
                answer = ask(engine, args.question, model, evidence, deadline, number)
                late.append(time.perf_counter() - start - deadline)
                answered += answer is not None
                if number % 3 == 0:  # the other queries follow each other without a pause
                    idle.append(seconds_until_idle(clocks))
            everything += late
            print(
                f"{deadline:g} s: {answered} of {len(late)} answered; late by {percentiles(late)}"
            )
            print(f"    idle again after {percentiles(idle)}")
    share = sum(late <= allowed for late in everything) / len(everything)
    print(
        f"{share:.1%} of {len(everything)} returned within the deadline plus {allowed * 1e3:g} ms"
    )


if __name__ == "__main__":
    main()
