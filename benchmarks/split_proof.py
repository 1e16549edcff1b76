"""One proof on one worker and on several, with the order, the mini-buckets and the answer fixed.

One thread searches the problem whole, in turns with the several workers. With --simulate, their
slices are run and timed here one by one, on clocks of their own, with the real frontier and Ray's
limit on messages.
"""

import heapq
import itertools
import time
from dataclasses import dataclass

import numpy as np
from engine_setup import instances, parser, timed_solve

import anytime_mpe as mpe
from anytime_mpe.actors.hosts.on_ray.remote_meta import MESSAGES_PER_SECOND
from anytime_mpe.actors.meta.frontier import Frontier
from anytime_mpe.actors.worker.lineup_run import QUIET_SECONDS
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
from anytime_mpe.inference.shared_work import WAIT_SECONDS
from anytime_mpe.inference.simplify.pipeline import simplified
from anytime_mpe.inference.subproblems import Allotment
from anytime_mpe.inference.task import Progress, Task, Workspace
from anytime_mpe.inference.traits import Traits
from anytime_mpe.policies.planning.portfolio import Member, Portfolio
from anytime_mpe.solvers.split_proof import SplitProof

WORK = 3e9  # sizes the caches
ORDERING_WORK = 3e7
ROUND_TRIP_SECONDS = 0.005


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


def simulated_seconds(problem, solver, count, delay):
    """The search's time on so many workers if all news takes ``delay``, and all their CPU time."""
    best = Incumbent(solver.answer, problem.score(solver.answer))
    memory = MemoryBudget(2**33)
    tasks = [Task(Workspace(problem, memory, best=best, workers=count)) for _ in range(count)]
    reduction, eliminator, order = finish(solver.set_up(tasks[0]))
    split = split_search(tasks[0], reduction, AndOrSearch(eliminator, order, memory, 0), WORK)
    frontier, slices = Frontier(split, 0), [SplitProof().search(task) for task in tasks]
    for task in tasks:
        task.workspace.split = split
    tasks[0].workspace.allotment = frontier.allotment(0)
    turns, busy, due = itertools.count(), 0.0, [0.0] * count
    events = [(0.0, next(turns), worker, None) for worker in range(count)]
    while frontier.log10_upper_bound == np.inf:
        now, _, worker, news = heapq.heappop(events)
        later = []
        if isinstance(news, Allotment):
            tasks[worker].workspace.allotment = news
        elif news is not None:
            told = frontier.take(worker, news)
            later = [(now + delay, own, frontier.allotment(own)) for own in told]
        else:
            began = time.thread_time()
            progress = next(slices[worker])
            seconds = time.thread_time() - began
            busy += seconds * (not tasks[worker].is_idle)
            now += max(seconds, max(delay, WAIT_SECONDS) * tasks[worker].is_idle)
            later = [(now, worker, None)]
            if (outcome := progress and progress.outcome) or now >= due[worker]:
                later.append((now + delay, worker, [outcome] if outcome else []))
                due[worker] = now + max(2 * delay, QUIET_SECONDS)
        for when, whom, what in later:
            heapq.heappush(events, (when, next(turns), whom, what))
    return now, busy


def simulate(problem, solver, counts):
    whole, _ = simulated_seconds(problem, solver, 1, 0.0)
    print(f"The search takes {whole:.1f} s on one worker.")
    print("| Workers | Simulated speed-up | CPU time, over one worker's |\n|--:|--:|--:|")
    for count in counts:
        delay = (ROUND_TRIP_SECONDS + count / MESSAGES_PER_SECOND) / 2
        seconds, busy = simulated_seconds(problem, solver, count, delay)
        print(f"| {count} | {whole / seconds:.1f} | {busy / whole:.2f} |", flush=True)


def main():
    options = parser(__doc__)
    options.add_argument("--effort", type=float, default=1e7, help="for the mini-buckets")
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--simulate", type=int, nargs="+", metavar="WORKERS")
    args = options.parse_args()
    if not args.models:
        options.error("name models whose proofs take some seconds at that effort")
    cases = []
    with mpe.Engine() as engine:
        for model, evidence in instances(args.models):
            best = engine.solve(model, evidence, 5)
            cases.append((model, evidence, FixedSearch(args.effort, best.states), best.findings))
    if args.simulate:
        for model, _, solver, findings in cases:
            simulate(Problem(PackedModel(model), findings), solver, args.simulate)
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
