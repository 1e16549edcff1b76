"""One query's solvers on one worker, run a slice at a time."""

import logging
import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from time import sleep

from anytime_mpe.actors.memory_pool import MemoryPool, PooledBudget
from anytime_mpe.actors.messages import Report, WorkOrder
from anytime_mpe.actors.worker.fallback_run import FallbackRun
from anytime_mpe.actors.worker.split_part import SplitPart
from anytime_mpe.inference.candidates import TopK, accept
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.inference.objectives import Incumbent, tolerance
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.shared_work import WAIT_SECONDS
from anytime_mpe.inference.task import Progress, Task, Workspace
from anytime_mpe.inference.traits import Traits, traits_of
from anytime_mpe.inference.work import WORK_PER_SECOND, take_count
from anytime_mpe.jit.clock import now
from anytime_mpe.model.plan import Restarts
from anytime_mpe.policies.planning.time_shares import SliceOutcome, TimeShares
from anytime_mpe.solvers.registry import adapted, solver_named
from anytime_mpe.solvers.split_proof import (
    BESIDE_A_SPLIT,
    SPLIT_PROOF,
    SPLIT_PROOF_SHARE,
    SplitProof,
)

QUIET_SECONDS = 0.005  # a solver without news reports its activity this often
_DEFAULT_RESTARTS, _NO_TRAITS = Restarts(), Traits()
_log = logging.getLogger("anytime_mpe")


@lru_cache(1024)
def derived_seed(seed: int, worker: int, solver: str) -> int:
    digest = blake2b(f"{seed} {worker} {solver}".encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little")


@dataclass(slots=True)
class _SolverRun:
    """A solver that has begun."""

    task: Task
    start: float
    slices: Iterator[Progress | None] | None = None
    traits: Traits = _NO_TRAITS
    seconds: float = 0.0
    reported: float = -math.inf


class LineupRun:
    """Runs an order. One thread at a time steps it.

    Any may call `hear`, or replace ``lineup`` or ``restarts``, for the next slice.
    """

    def __init__(
        self,
        order: WorkOrder,
        problem: Problem,
        pool: MemoryPool,
        memory: PooledBudget | None = None,
    ) -> None:
        self.order = order
        self.lineup, self.restarts = order.lineup, order.restarts
        self.memory = memory or PooledBudget(order.memory, pool, order.overdraft)
        self.work = 0
        self.solver = ""  # the one that has, or last had, the slice
        self._workspace = Workspace(
            problem, self.memory, order.question, order.best, order.shared_work
        )
        self._workspace.workers = order.proof_workers
        self.split_part = SplitPart()
        self._solvers = {**order.solvers, SPLIT_PROOF: SplitProof()}
        self._shares = TimeShares(order.lineup, order.weights)
        self._allocated = order.lineup
        self._fallback = order.fallback and FallbackRun(
            order.fallback, self._shares, order.question
        )
        self._runners: dict[str, _SolverRun] = {}
        self._top = TopK(order.question) if order.question.top_k > 1 else None
        self._heard: tuple[Incumbent, str | None] = order.best, None

    @property
    def has_others_waiting(self) -> bool:
        return len(self._shares) > 1

    def wait(self) -> float:
        """The seconds until it may have a slice."""
        return self.order.starts_at - self.order.clock.elapsed()

    def hear(self, best: Incumbent, log10_upper_bound: float, solver: str | None) -> None:
        """Take note of the query's answer and bound, for the next slice."""
        self._heard, self._workspace.log10_upper_bound = (best, solver), log10_upper_bound

    def step(self, preferred: str | None = None) -> Report | None:
        """Give one solver one slice, and say what came of it if that is worth a message."""
        order, workspace = self.order, self._workspace
        heard, finder = self._heard
        if heard.beats(workspace.best):
            workspace.best = heard
            self._shares.note_answer(finder, heard.log10_prob)
        if self.lineup is not self._allocated:
            self._allocated = self.lineup
            for dropped in self._shares.reallocate(self._allocated):
                if runner := self._runners.get(dropped):
                    _close(runner.slices)
        self._follow_split()
        if self._fallback:
            preferred = self._fallback.next_solver(workspace.best) or preferred
        name = self.solver = self._shares.next_solver(preferred)
        began = now() - order.clock.origin
        in_time = (order.clock.seconds - began) * WORK_PER_SECOND
        workspace.work_left = max(order.work_limit - self.work if order.rounds else in_time, 0.0)
        if (runner := self._runners.get(name)) is None:
            stream = order.place if order.rounds else order.worker
            task = Task(workspace, derived_seed(order.seed, stream, name), _DEFAULT_RESTARTS)
            runner = self._runners[name] = _SolverRun(task, began)
        runner.task.restarts = self.restarts.get(name, _DEFAULT_RESTARTS)

        report = Report(order.query, order.worker, name, (began, began, 0.0), workspace.top_k)
        progress, answered, finished = None, False, True
        take_count()
        try:
            if runner.slices is None:
                solver = self._solvers[name] if name in self._solvers else solver_named(name)
                runner.traits = traits_of(solver)
                runner.slices = iter(adapted(name, solver, order.question).search(runner.task))
            if (progress := next(runner.slices)) is not None:
                answered = self._take(progress, report)
            finished = False
        except StopIteration:
            pass
        except OverBudgetError as error:
            report.fault, report.over_budget = f"{name} stopped: it {error}.", True
        except (Exception, SystemExit) as error:
            report.fault = f"{name} failed on worker {order.worker}: {error!r}"
            _log.debug("%s", report.fault, exc_info=True)

        ended = now() - order.clock.origin
        runner.seconds += ended - began
        work = take_count() * (workspace.awaited is None)
        report.work = self.work = self.work + work
        runner.task.work += work
        seconds, time = ended - began, ended
        if order.rounds:  # no clock may sway a repeatable query
            seconds, time = work / WORK_PER_SECOND, self.work / WORK_PER_SECOND
        awaited, workspace.awaited = workspace.awaited, None
        is_urgent, runner.task.is_urgent = runner.task.is_urgent, False
        if self._fallback:
            self._fallback.note_slice(report, seconds)
        if finished:
            if self._fallback and name in self.lineup:
                self._fallback.note_end(has_failed=bool(report.fault))
            self._shares.retire(name)
            report.last = not self._shares
            if report.fault:
                _close(runner.slices)
        elif progress is None and awaited is not None:
            if not self._shares.stand_back(name):
                awaited.wait()
            return None
        else:
            traits = runner.traits if runner.task.can_prove else _NO_TRAITS
            if traits.splits and workspace.split_is_on_time:
                seconds /= BESIDE_A_SPLIT
            if not runner.task.is_idle:
                found = answered, workspace.best.log10_prob, report.log10_upper_bound
                left = workspace.work_left / WORK_PER_SECOND
                outcome = SliceOutcome(seconds / runner.task.promise, *found, left)
                self._shares.charge(name, traits, outcome)
            elif not self._shares.stand_back(name) and not order.rounds:
                sleep(WAIT_SECONDS)
            if not (progress or is_urgent) and time - runner.reported < QUIET_SECONDS:
                return None
        runner.reported = time
        report.busy, report.is_idle = (runner.start, ended, runner.seconds), runner.task.is_idle
        report.is_urgent = is_urgent or finished or _is_awaited(report, workspace.best.log10_prob)
        return report

    def close(self) -> None:
        """End the solvers and free their memory."""
        for runner in self._runners.values():
            _close(runner.slices)
        _close(self._workspace)

    def _take(self, progress: Progress, report: Report) -> bool:
        """Copy the news into ``report``. Returns whether the answer improved."""
        candidate = accept(progress, self._workspace)
        improved = candidate is self._workspace.best
        if candidate and (improved if self._top is None else self._top.admit(candidate)):
            report.candidates = (candidate,)
        report.log10_upper_bound = float(progress.log10_upper_bound)
        if progress.tries is not None:
            report.tries = (progress.tries,)
        question, problem = self.order.question, self._workspace.problem
        if progress.runners_up and self._top is not None:
            others = (question.checked(problem, own) for own in progress.runners_up)
            report.candidates += tuple(filter(self._top.admit, others))
        report.ranked_scores = progress.ranked_scores
        if progress.ranking is not None:
            report.ranking = tuple([question.checked(problem, own) for own in progress.ranking])
        report.tree, report.conflict = progress.tree, progress.conflict
        report.beliefs, report.policy = progress.beliefs, progress.policy
        if progress.outcome is not None:
            report.outcomes = (progress.outcome,)
        if (split := progress.split) is not None:
            report.split = split
            if self.order.rounds:  # threads may share no more than processes do
                report.split = split._replace(prepare=copy(split.prepare))
            self.split_part.offer(split)
            self._follow_split()
        return improved

    def _follow_split(self) -> None:
        if self.split_part.update(self._workspace):
            self._shares.admit(SPLIT_PROOF, SPLIT_PROOF_SHARE)


def _is_awaited(report: Report, answer: float) -> bool:
    is_proof = report.log10_upper_bound <= answer + tolerance(answer) or report.ranked_scores
    return bool(is_proof or report.candidates or report.ranking or report.tree or report.split)


def _close(work: object) -> None:
    try:
        if close := getattr(work, "close", None):
            close()
    except (Exception, SystemExit):
        _log.debug("A solver failed while closing.", exc_info=True)
