"""The default plan against single solvers, on families left out of both training and tuning.

The plan gets an engine, the wall clock, and a model that is new to it. A single solver gets one
core and its thread's CPU clock, and one trace serves all deadlines. Every solver runs in full up to
the last deadline but one, and the two best there run to the last. The oracle, which is the best
single solver for each query, also has a race of all solvers to the last deadline.
"""

import argparse
import copy
import math
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

import anytime_mpe as mpe
from anytime_mpe.actors.job_runner import JobRunner
from anytime_mpe.actors.warm_up import warm_up_solvers
from anytime_mpe.model.generators.families import HELD_OUT_FAMILIES
from anytime_mpe.policies.selectors import shipped_selectors
from anytime_mpe.policies.teams import members, traits_of_choice
from anytime_mpe.policies.training.regret import regrets
from anytime_mpe.policies.training.runs import Job, run_job
from anytime_mpe.policies.training.sources import generated, in_folder
from anytime_mpe.policies.training.traces import Trace, TracedRun

MEMORY, WARM_UP_SECONDS, FINALISTS = 2**30, 0.05, 2


class Singles:
    """Each instance's traces, by solver and length of run. They are kept in a file, if any."""

    def __init__(self, sources, path, workers):
        self.sources, self.path, self.workers, self.traces = sources, path, workers, {}
        if path and path.exists():
            self.traces = msgspec.json.decode(path.read_bytes(), type=dict[str, dict[str, Trace]])

    def race(self, solvers, seconds):
        def raced(source):
            return run_job(Job(source, solvers, (seconds,), MEMORY)).traces

        return self._each(f"race to {seconds:g}", raced)

    def in_full(self, solver, seconds, races):
        """Only a proved optimum ends it early, and only if it can't prove."""

        def run(source):
            race = races[self.sources.index(source)].values()
            proved = [own.answer(math.inf)[0] for own in race if own.proved_at]
            optimum = math.inf if traits_of_choice(solver).proves or not proved else proved[0]
            with closing(TracedRun(source.instance(), solver, MEMORY)) as own:
                own.advance(seconds, optimum)
            return {solver: own.trace}

        return [own[solver] for own in self._each(f"{solver} to {seconds:g}", run)]

    def _each(self, title, function):
        keys = [f"{source.key}: {title}" for source in self.sources]
        missing = [place for place, key in enumerate(keys) if key not in self.traces]
        with JobRunner(self.workers) as jobs:
            for done, traces in jobs.run(function, [self.sources[own] for own in missing]):
                self.traces[keys[missing[done]]] = traces
                if self.path:
                    self.path.write_bytes(msgspec.json.encode(self.traces))
        return [self.traces[key] for key in keys]


def outcome(trace, seconds):
    return trace.answer(seconds)[0], trace.proved_by(seconds)


def regret_table(full, races, seconds, plans):
    """By instance, the regrets of the plan, of the oracle, and of each solver in ``full``."""
    table = []
    for place, race in enumerate(races):
        traces = [*(own[place] for own in full.values()), *race.values()]
        values, proved = zip(plans[place], *(outcome(own, seconds) for own in traces), strict=True)
        plan, *singles = regrets(np.array(values), np.array(proved))
        table.append([plan, min(singles), *singles[: len(full)]])
    return np.array(table)


def planned(engine, deadline, source):
    instance = source.instance()
    model, observed = instance.model, instance.findings.observed
    seen = (observed >= 0).nonzero()[0]
    evidence = model.named_findings(seen.tolist(), observed[seen].tolist())
    engine.solve(copy.copy(model), evidence, WARM_UP_SECONDS)  # it pays for fresh memory
    result = engine.solve(copy.copy(model), evidence, deadline)
    return result.log10_prob, result.status in ("optimal", "impossible")


def print_row(deadline, seconds, names, table):
    plan, oracle, *singles = table.mean(axis=0)
    best = min(singles)
    closed = f"{(best - plan) / (best - oracle):.0%}" if best > oracle else "-"
    print(
        f"{deadline:8g}{seconds:10g}{plan:8.3f}{oracle:8.3f}{best:8.3f} "
        f"{names[np.argmin(singles)]:20}{closed:>6}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="of models, in place of the families")
    parser.add_argument("--instances", type=int, default=3, help="of each family")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--deadlines", type=float, nargs="+", default=[0.1, 1.0, 10.0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--selectors", help="by default those shipped")
    parser.add_argument("--traces", type=Path, help="a file that keeps the single solvers' runs")
    parser.add_argument("--verbose", action="store_true", help="name where the plan is beaten")
    arguments = parser.parse_args()

    sources = [own for folder in arguments.folders for own in in_folder(folder)] or [
        generated(family, arguments.seed, number, 1.0)
        for family in HELD_OUT_FAMILIES
        for number in range(arguments.instances)
    ]
    choices = (own for _, part in shipped_selectors().shares.parts for own in part.choices)
    solvers = tuple(dict.fromkeys(name for choice in choices for name in members(choice)))
    deadlines = sorted(arguments.deadlines)
    middle, last = deadlines[-2:][0], deadlines[-1]

    warm_up_solvers()
    singles = Singles(sources, arguments.traces, arguments.workers)
    races = singles.race(solvers, last)
    full = {name: singles.in_full(name, middle, races) for name in solvers}
    means = regret_table(full, races, middle, [(-math.inf, False)] * len(races))[:, 2:].mean(axis=0)
    best = [solvers[own] for own in means.argsort()[:FINALISTS]]
    longest = {name: singles.in_full(name, last, races) for name in best}

    print(f"Mean regret on {len(sources)} instances")
    print(f"Deadline  Singles'    Plan  Oracle  Best single solver{'Closed':>15}")
    with mpe.Engine(arguments.workers, memory_limit="2GB", selectors=arguments.selectors) as engine:
        for deadline in deadlines:
            plans = list(map(partial(planned, engine, deadline), sources))
            # The second row gives a single solver as much CPU time as all the plan's workers have.
            for seconds in sorted({deadline, min(arguments.workers * deadline, last)}):
                runs = full if seconds <= middle else longest
                table = regret_table(runs, races, seconds, plans)
                print_row(deadline, seconds, list(runs), table)
                for source, (plan, oracle, *_) in zip(sources, table, strict=True):
                    if arguments.verbose and plan > oracle and seconds == deadline:
                        print(f"    {source.network}: {plan:.3f} against {oracle:.3f}")


if __name__ == "__main__":
    main()
