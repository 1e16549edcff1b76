"""A monitor on the example plant: how often it has an answer, how good, and in how much memory."""

import time
from pathlib import Path

import numpy as np
import psutil
from engine_setup import parser, percentiles, timed_solve

import anytime_mpe as mpe

EXAMPLES = Path(__file__).parent.parent / "examples"


def flips(model, evidence, rng):
    """Changes of one finding each, which are also made to ``evidence``."""
    names = list(evidence)
    while True:
        name = names[rng.integers(len(names))]
        others = [state for state in model.states(name) if state != evidence[name]]
        evidence[name] = others[rng.integers(len(others))]
        yield {name: evidence[name]}


def follow(engine, model, evidence, options):
    changes = flips(model, evidence, np.random.default_rng(options.seed))
    cases, scores, calls = [], np.empty((options.changes, options.ticks)), []
    with engine.monitor(model) as monitor:
        monitor.update(evidence)
        next_tick = time.perf_counter()
        for change, tick in np.ndindex(scores.shape):
            time.sleep(max(0.0, next_tick - time.perf_counter()))
            began = time.perf_counter()
            next_tick = began + 1 / options.hertz
            if not tick:
                monitor.update(next(changes))
                cases.append(dict(evidence))
            scores[change, tick] = timed_solve(monitor, options.deadline)[0].log10_prob
            calls.append(time.perf_counter() - began)
    print(f"{np.isfinite(scores).sum()} of {scores.size} ticks had an answer")
    print(f"a tick took: {percentiles(calls)}")
    best = [engine.solve(model, case, options.reference).log10_prob for case in cases]
    for tick, losses in enumerate((np.array(best)[:, None] - scores).T, 1):
        print(
            f"tick {tick} after a change: median loss {np.median(losses):.3f}, "
            f"mean {losses.mean():.3f}, under 0.1 in {(losses < 0.1).mean():.0%}"
        )


def watch_memory(engine, model, evidence, options):
    changes = flips(model, evidence, np.random.default_rng(options.seed))
    with engine.monitor(model) as monitor:
        monitor.update(evidence)
        for done in range(1, options.updates + 1):
            monitor.update(next(changes))
            if done % options.updates_per_query == 0:
                monitor.solve(options.deadline)
            if done % max(options.updates // 10, 1) == 0:
                print(f"{done:9,} updates: {psutil.Process().memory_info().rss / 2**20:.1f} MB")


def main():
    arguments = parser(__doc__, models=False)
    arguments.add_argument("--hertz", type=float, default=100)
    arguments.add_argument("--deadline", type=float, default=0.005)
    arguments.add_argument("--ticks", type=int, default=5, help="from one change to the next")
    arguments.add_argument("--changes", type=int, default=40)
    arguments.add_argument("--reference", type=float, default=1.0, help="seconds for each case")
    arguments.add_argument("--updates", type=int, default=1_000_000, help="for the memory")
    arguments.add_argument("--updates-per-query", type=int, default=200)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    model = mpe.load(EXAMPLES / "plant.bif.gz")
    evidence = mpe.load_evidence(EXAMPLES / "plant.evid", model)
    with mpe.Engine(options.workers, ray=options.ray) as engine:
        follow(engine, model, dict(evidence), options)
        watch_memory(engine, model, dict(evidence), options)


if __name__ == "__main__":
    main()
