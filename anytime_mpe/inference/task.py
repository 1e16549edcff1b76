"""What a solver is given, and what it yields."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.objectives import Incumbent, Mpe, Objective
from anytime_mpe.inference.policy import Policy
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.shared_work import SharedWork, SharedWorkTable
from anytime_mpe.inference.subproblems import Allotment, Subproblem, SubproblemOutcome
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.plan import Restarts
from anytime_mpe.model.validation import check_number

_News = TypeVar("_News")
_Value = TypeVar("_Value")
Sliced = Generator[None, None, _Value]
"""A computation that pauses after each slice; get its value with ``yield from``."""


class Tries(NamedTuple):
    """Finished tries of a restarting solver, an entry each."""

    flips: Ints  # how long the try ran
    flips_to_best: Ints  # when it first reached its best score; 0 is the initialisation
    log10_best: Floats
    initialisation_cost: float  # the work of one initialisation, in flips


class TreeSize(NamedTuple):
    """A clique tree of the network that simplification leaves."""

    variables: int
    width: float  # log2 of the entries of the largest clique
    entries: float  # in all cliques


class Run(NamedTuple):
    """Marks beliefs as those of one independent run, whose estimate of P(e) has no bias."""

    effort: float  # it counts for the square of this
    variance: float  # of that estimate, over its square, as far as the run itself can tell
    draws: int  # behind the probabilities of the variables below all findings


class Beliefs(NamedTuple):
    """The posteriors that a query asked for, and log10 P(e) if the solver estimates it."""

    probabilities: Floats  # the targets' states, end to end
    log10_evidence: float | None
    doubt: float  # a rough guess at the largest error, to choose between estimates; 0 is exact
    bounds: Floats | None = None  # proved: a row for each probability, with its least and most
    run: Run | None = None
    # These two are 95% intervals, which pooling and the replicas give.
    ends: Floats | None = None
    log10_evidence_interval: tuple[float, float] = (-math.inf, math.inf)


class SubproblemSearch(Protocol):
    def advance(self, subproblem: Subproblem, wanted: int) -> "Progress | None":
        """Work on it for a slice, going on from the last if that was on the same.

        It has an outcome when it is solved, or sooner if about so many spare parts are ``wanted``.
        """


class Split(NamedTuple):
    """A proof that workers can share. Its subproblems hold every assignment above ``floor``."""

    key: int  # tells it from the query's other splits
    floor: float
    work: float  # predicted, for all of it
    prepare: Callable[["Task"], Sliced[SubproblemSearch]]  # each worker calls it once


@dataclass(frozen=True, slots=True)
class Progress:
    """What one slice of work found.

    Parameters
    ----------
    states
        A complete assignment in model order, which the engine checks and scores again, and which
        the solver won't change afterwards. For a
        question with sums, an `Incumbent` gives the sum with it.
    log10_upper_bound
        A bound that the solver has proved; ``-inf`` says that the evidence is impossible. The
        engine can catch a false one only when an answer refutes it.
    ranking
        For ``top_k``: the best assignments, proved and best first; all there are, if fewer. Those
        that are not ``within`` the question's distance of the best may be left out.
    runners_up, ranked_scores
        The same in parts, for a long list: some of its assignments, as they are found; and at the
        end the scores of all, best first.
    tree
        For the selectors, which plan the query again when they hear it.
    conflict
        Variables whose findings are proved to be impossible together.
    split, outcome
        A proof that the query's workers could share; what came of a subproblem of one.
    """

    states: Ints | Incumbent | None = None
    log10_upper_bound: float = math.inf
    tries: Tries | None = None
    ranking: tuple[Ints | Incumbent, ...] | None = None
    tree: TreeSize | None = None
    beliefs: Beliefs | None = None
    conflict: tuple[int, ...] | None = None
    split: Split | None = None
    outcome: SubproblemOutcome | None = None
    runners_up: tuple[Ints | Incumbent, ...] = ()
    ranked_scores: tuple[float, ...] | None = None
    policy: Policy | None = None


@dataclass(eq=False)
class Workspace:
    """What the solvers of one query share on one worker.

    The worker calls `close` when the query ends.

    Parameters
    ----------
    best, log10_upper_bound
        Between slices the worker puts in any better answer, and the query's bound at that time.
    samples
        None until a solver wants to cross the best answer with the others' work. Then it has the
        way to each one's latest assignment.
    workers, split, allotment
        How many workers could share a proof; the one that they do share, and this worker's part.
    """

    problem: Problem
    memory: MemoryBudget
    question: Objective = field(default_factory=Mpe)
    best: Incumbent = field(default_factory=Incumbent)
    shared_work: SharedWorkTable = field(default_factory=SharedWorkTable)
    log10_upper_bound: float = math.inf
    samples: dict["Task", Callable[[], Ints]] | None = None
    workers: int = 1
    split: Split | None = None
    allotment: Allotment | None = None
    work_left: float = math.inf  # for this worker, by the deadline or the limit on work
    split_is_on_time: bool = False  # it has not yet taken far more work than was predicted
    # Shared work that the last slice could not do, because another thread was at it.
    awaited: SharedWork[Any, Any] | None = field(default=None, init=False)
    # Where MPE solvers work when the question has sums.
    projected: "Workspace | None" = field(default=None, init=False)
    _shared: dict[str, SharedWork[Any, Any]] = field(default_factory=dict, init=False)

    @property
    def top_k(self) -> int:
        return self.question.top_k

    def once(
        self, name: str, work: Generator[_News | None, None, _Value]
    ) -> Generator[_News | None, None, _Value]:
        """The outcome of ``work``, done once for all of the query's workers in this process.

        Any of their threads may run ``work``, so it must not call `once` itself.
        """
        self._shared[name] = shared = self.shared_work.work(name, work)
        return shared.outcome(when_taken=partial(setattr, self, "awaited"))

    def close(self) -> None:
        """Let go of the shared work, which gives its memory back when no worker holds it."""
        self._shared.clear()
        if self.projected is not None:
            self.projected.close()
        self.samples = self.split = self.awaited = self.projected = None


@dataclass(eq=False)
class Task:
    """One solver's run on a query, which its ``search`` method is given.

    Attributes
    ----------
    seed
        The only source of randomness that a solver may use, if its runs are to be repeatable.
    restarts
        The `Restarts` policy to follow. The worker may replace it between slices.
    workspace
        What the query's solvers on one worker share. Its ``top_k`` is the query's.
    """

    workspace: Workspace
    seed: int = 0
    restarts: Restarts = field(default_factory=Restarts)
    can_prove: bool = True  # a prover clears it while its work can't settle the query
    promise: float = 1.0  # a factor on its share of the time, which it lowers while it is stuck
    is_idle: bool = False  # it waits to hear something, so the others may have its turn
    is_urgent: bool = False  # it sets this for a slice whose report another worker may wait for
    work: int = 0  # that it has done, which the worker counts

    def count(self, operations: float) -> None:
        """Add to this slice's work, in about nanoseconds. Without this, it counts as a million."""
        count(check_number("operations", operations, least=0))

    @property
    def problem(self) -> Problem:
        """The model and the evidence.

        ``net`` holds the log10 tables as flat arrays, ``observed`` has each variable's state or -1,
        and ``score(states)`` is log10 P(x, e).
        """
        return self.workspace.problem

    @property
    def best(self) -> Incumbent:
        """The best answer of any solver on any worker. Its ``states`` are None before the first."""
        return self.workspace.best

    @property
    def memory(self) -> MemoryBudget:
        """The solver's part of the memory limit.

        Put ``with task.memory.reserve(bytes):`` around a large allocation. Past the limit that
        raises, and the solver retires.
        """
        return self.workspace.memory


class Solver(Protocol):
    """Parameters and a generator. It may declare its `Traits` in an attribute ``traits``."""

    def search(self, task: Task) -> Iterator[Progress | None]:
        """Work for about a millisecond at a time, and yield what that found, or None.

        The caller owns the clock and may stop at any yield. Return when nothing is left to do.
        """
