"""One proof on one worker and on several, with the order, the mini-buckets and the answer fixed.

One thread searches the problem whole, in turns with the several workers. With --simulate, the
workers are those of simulated_cluster.py. With --slowed too, a real Ray runs the same proof: each
worker sleeps for most of each slice, so that a few cores can stand for many.
"""

import json
import time
from copy import copy
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
from engine_setup import instances, parser, timed_solve
from simulated_cluster import MessageCosts, SimulatedCluster, timed

import anytime_mpe as mpe
from anytime_mpe.inference.bounds.mini_buckets import fit_mini_buckets
from anytime_mpe.inference.bounds.root_bound import root_bound
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Incumbent
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.search.and_or import AndOrSearch
from anytime_mpe.inference.search.and_or_split import split_search
from anytime_mpe.inference.search.probing import ProbedSearch
from anytime_mpe.inference.simplify.pipeline import simplified
from anytime_mpe.inference.task import Progress, Task, Workspace
from anytime_mpe.inference.traits import Traits
from anytime_mpe.policies.planning.portfolio import Member, Portfolio

WORK = 3e9  # sizes the caches
ORDERING_WORK = 3e7
# As message_costs.py printed them.
COSTS = MessageCosts(sending=281e-6, receiving=268e-6, latency=445e-6, report=8e-6, local=98e-6)


@dataclass(frozen=True)
class FixedSearch:
    """Branch and bound's last search, the same whatever the seed."""

    effort: float
    answer: np.ndarray
    traits = Traits(proves=True, splits=True)

    def set_up(self, task):
        yield Progress(self.answer)
        reduction = (yield from root_bound(task, (yield from simplified(task)))).reduction
        order = yield from OrderSearch(reduction.net, task.memory).improve(ORDERING_WORK)
        eliminator = Eliminator(reduction.net, task.memory)
        yield from fit_mini_buckets(eliminator, order, self.effort, task.memory.available / 2)
        yield from eliminator.send_messages()
        return reduction, eliminator, order

    def search(self, task):
        reduction, eliminator, order = yield from self.set_up(task)
        search = AndOrSearch(eliminator, order, task.memory, WORK)
        if task.workspace.workers > 1:
            yield Progress(split=split_search(task, reduction, search, WORK))
        else:
            yield from search.clear_cache()
            yield from ProbedSearch(task, reduction, search).finish(np.inf)


def seconds_to_prove(engine, model, evidence, solver):
    portfolio = Portfolio((Member("fixed", 1.0, None),), {"fixed": solver})
    result, seconds = timed_solve(engine, model, evidence, 600, portfolio=portfolio)
    assert result.status == "optimal" and not result.faults, result.faults
    return seconds


@dataclass(frozen=True)
class Slowed:
    """A split's search, each slice of which lasts ``factor`` times its CPU time."""

    prepare: object
    factor: float

    def __call__(self, task):
        slices = self.prepare(task)
        try:
            while True:
                yield self.run(next, slices)
        except StopIteration as stop:
            return SimpleNamespace(advance=partial(self.run, stop.value.advance))

    def run(self, function, *arguments):
        outcome, seconds = timed(function, *arguments)
        time.sleep((self.factor - 1) * seconds)
        return outcome


@dataclass(frozen=True)
class Offer:
    """A solver that only offers a split."""

    answer: np.ndarray
    split: object
    traits = Traits(proves=True, splits=True)

    def search(self, task):
        yield Progress(self.answer, split=self.split)


def prepared(problem, solver, workers):
    """The answer, and the split of the proof that it is the best."""
    best, memory = Incumbent(solver.answer, problem.score(solver.answer)), MemoryBudget(2**33)
    task = Task(Workspace(problem, memory, best=best, workers=workers))
    reduction, eliminator, order = finish(solver.set_up(task))
    return best, split_search(task, reduction, AndOrSearch(eliminator, order, memory, 0), WORK)


def simulate(problem, solver, args):
    def simulated(size):
        best, split = prepared(problem, solver, size)
        return SimulatedCluster(problem, best, split, size, args.node_size, args.costs).prove()

    whole = simulated(1)[1]
    print(f"The search takes {whole:.1f} s on one worker.")
    print("| Workers | Simulated speed-up | CPU time, over one worker's |\n|--:|--:|--:|")
    for size in args.simulate:
        seconds, busy = simulated(size)
        print(f"| {size} | {whole / seconds:.1f} | {busy / whole:.2f} |", flush=True)


def check(case, problem, args):
    """All the workers make their own mini-buckets, in both."""
    print("| Workers | Real seconds | Simulated seconds |\n|--:|--:|--:|")
    for size in args.simulate:
        best, split = prepared(problem, case[2], size)
        split = split._replace(prepare=copy(split.prepare))
        offer = Offer(best.states, split._replace(prepare=Slowed(split.prepare, args.slowed)))
        with mpe.Engine(size, ray=args.ray or "local") as engine:
            real = [seconds_to_prove(engine, *case[:2], offer) for _ in range(1 + args.repeats)]
        simulated = [
            SimulatedCluster(problem, best, split, size, size, args.costs, args.slowed).prove()[0]
            for _ in range(args.repeats)
        ]
        print(f"| {size} | {np.median(real[1:]):.2f} | {np.median(simulated):.2f} |", flush=True)


def main():
    options = parser(__doc__)
    options.add_argument("--effort", type=float, default=1e7, help="for the mini-buckets")
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--simulate", type=int, nargs="+", metavar="WORKERS")
    options.add_argument("--node-size", type=int, default=16, help="simulated workers on a node")
    options.add_argument(
        "--costs", type=lambda text: MessageCosts(**json.loads(text)), default=COSTS
    )
    options.add_argument("--slowed", type=float, metavar="FACTOR")
    args = options.parse_args()
    if not args.models:
        options.error("name models whose proofs take some seconds at that effort")
    cases = []
    with mpe.Engine() as engine:
        for model, evidence in instances(args.models):
            best = engine.solve(model, evidence, 5)
            cases.append((model, evidence, FixedSearch(args.effort, best.states), best.findings))
    if args.simulate:
        for case in cases:
            problem = Problem(PackedModel(case[0]), case[3])
            check(case, problem, args) if args.slowed else simulate(problem, case[2], args)
        return
    with mpe.Engine(1) as alone, mpe.Engine(args.workers, ray=args.ray) as together:
        for path, case in zip(args.models, cases, strict=True):
            pairs = [
                [seconds_to_prove(engine, *case[:3]) for engine in (alone, together)]
                for _ in range(args.repeats)
            ]
            one, many = np.median(pairs, axis=0)
            print(f"{path.name}: {one:.2f} s, and {many:.2f} s: {one / many:.2f}x", flush=True)


if __name__ == "__main__":
    main()
