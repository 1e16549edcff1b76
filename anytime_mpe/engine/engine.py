"""The front door: a warm pool of workers that answers queries by their deadlines."""

import atexit
import math
import os
import weakref
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, Unpack

from anytime_mpe.actors.forks import this_process
from anytime_mpe.engine.dispatcher import Dispatcher
from anytime_mpe.engine.monitor import Monitor
from anytime_mpe.jit.clock import now
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result
from anytime_mpe.model.validation import check_count
from anytime_mpe.queries.circuit_keys import MPE_CIRCUIT, SUMS_CIRCUIT
from anytime_mpe.queries.options import (
    GivenPortfolio,
    GivenProfile,
    byte_count,
    checked_portfolio,
    checked_profile,
    path,
)
from anytime_mpe.queries.query import Query, wait_for
from anytime_mpe.questions.diagnosis.question import TOP_K, DiagnosisKeywords, DiagnosisQuestion
from anytime_mpe.questions.diagnosis.result import Diagnosis
from anytime_mpe.questions.explanation.answers import compiled_result
from anytime_mpe.questions.explanation.question import ExplanationKeywords, ExplanationQuestion
from anytime_mpe.questions.posteriors.answers import compiled_posteriors
from anytime_mpe.questions.posteriors.question import PosteriorsKeywords, PosteriorsQuestion
from anytime_mpe.questions.question import Evidence, Names, Question
from anytime_mpe.questions.troubleshooting.advice import Advice
from anytime_mpe.questions.troubleshooting.history import History
from anytime_mpe.questions.troubleshooting.keywords import TroubleshootingKeywords

if TYPE_CHECKING:
    from anytime_mpe.filtering.filter import Filter

# Not a WeakSet, in whose callbacks a Ctrl-C would be lost.
_open_engines: "set[weakref.ref[Dispatcher]]" = set()


class Engine:
    """Workers that are ready when the constructor returns. Safe from many threads and asyncio.

    Keep one for the life of the program, and keep using the same `Model` objects with it. The work
    on a model that does not depend on the evidence is kept for the last 32 models, up to about 256
    MB, and is freed with its model.

    Parameters
    ----------
    workers
        By default one for each core, up to eight; on a cluster, one for each free CPU.
    ray
        None for threads; ``"local"`` for a private Ray; ``"auto"`` or an address for a cluster.
    memory_limit
        For all running queries together, on each machine: bytes, or text such as ``"2GB"``, where
        a GB is 1024 MB. By default a quarter of the memory available, and at most 4 GB. It covers
        the engine's index of each model, each query's own state and the solvers, but not your
        models, evidence and results. Large queries leave a sixteenth of it to small ones.
    max_queries
        How many queries may run at once. One more raises `OverloadedError`.
    portfolio, profile
        The defaults for `submit`.
    selectors
        A file from ``anytime-mpe train``, in place of the shipped selectors.
    ready
        Whether to load every kernel now, which on a new machine means compiling them. If False,
        each is loaded when a query first needs it, and deadlines stand still meanwhile. A small
        model is then answered at once, by kernels that run as Python until they are compiled.

    Examples
    --------
    >>> pump = mpe.load("examples/pump.bif")
    >>> with mpe.Engine(workers=1) as engine:
    ...     engine.solve(pump, {"Noise": "grinding"}).assignment["Bearing"]
    'worn'
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        ray: str | None = None,
        memory_limit: int | str | None = None,
        max_queries: int = 256,
        portfolio: GivenPortfolio | None = None,
        profile: GivenProfile | None = None,
        selectors: str | PathLike[str] | None = None,
        ready: bool = True,
    ) -> None:
        max_queries = check_count("max_queries", max_queries, most=math.inf)
        memory = None if memory_limit is None else byte_count(memory_limit)
        defaults = checked_portfolio(portfolio), checked_profile(profile)
        selectors = None if selectors is None else path("selectors", selectors)
        self.dispatcher = Dispatcher(workers, ray, memory, max_queries, selectors)
        _open_engines.add(weakref.ref(self.dispatcher, _open_engines.discard))
        # Registered anew, so as to run before Ray's own handler.
        atexit.unregister(_close_open_engines)
        atexit.register(_close_open_engines)
        self.dispatcher.portfolio, self.dispatcher.profile = defaults
        if ready or ray is not None:
            self.dispatcher.get_ready()

    @property
    def workers(self) -> int:
        """How many solvers run at the same time."""
        return self.dispatcher.host.workers

    def ask(self, question: Question[Any], evidence: Evidence = None) -> Query[Any]:
        """Start a query for a question that is checked already. The package's interfaces use it."""
        return self.dispatcher.ask(question, evidence)

    def submit(
        self,
        model: Model,
        evidence: Evidence = None,
        deadline: float | None = None,
        **options: Unpack[ExplanationKeywords],
    ) -> Query[Result]:
        """Start a query for the most probable explanation, and return at once.

        The query ends at its deadline or its ``work``, with a proof, at its ``gap`` or ``target``,
        when it is cancelled, or when all its solvers have ended.

        Some work is quicker than waking a worker, and is done before this returns: up to about 2 ms
        on a small model, and with a deadline of up to 50 ms, about 5 ms for a first answer.

        Parameters
        ----------
        evidence
            ``{variable: finding}``. A finding is a state, a measured value, a list of states, or
            ``{state: likelihood}``.
        deadline
            Seconds from now, planning included. The default is 1 s. With ``work`` it is 10 s, plus
            20 s for each 1e9 operations.

        Other Parameters
        ----------------
        over
            Names or patterns. Find the best states of these, with all other variables summed out.
        top_k
            How many explanations to find, up to 10,000. The runners-up are ``alternatives``. Each
            takes 8 bytes a variable, on each worker and once more.
        within
            Find every explanation within this of the best, in log10, so 0 gives the ties. There are
            at most ``top_k``, or 10,000. ``alternatives_proved`` says that none is missing.
        do
            Interventions, as in ``{"Power": "on"}``. Each variable is set to that state, which
            says nothing of its causes.
        gap, target
            Stop when the bound is within ``gap`` of the answer, or the answer reaches ``target``.
            Both are in log10.
        start
            An earlier result or an assignment, which becomes the first candidate. On the
            same `Model` with the same ``over``, a result's bound carries over too, unless a state
            that was ruled out is allowed again. From another model, variables and states are
            matched by name.
        work
            Stop after so many operations of all workers together, about a nanosecond each. The
            same seed and number of workers then give the same result, if it is ``repeatable``.
        seed
            Every solver derives its own seed from this. It is 0 by default.
        memory_limit
            The memory for this query. By default it is the engine's limit, but it may be more.
        solvers
            Names from `solver_names`. They run in place of the planner's choice.
        portfolio
            A YAML file of solvers, parameters, shares and restarts, in place of ``solvers``.
        profile
            A file from ``anytime-mpe tune``. Its solver gets half of each worker that would run a
            local search. With ``solvers`` or ``portfolio``, only its cutoff applies.
        on_estimate, on_result
            Called with each estimate and with the final result, on a thread of the query's own. A
            slow callback holds up nothing else, so it may run after `Query.result` has returned.
            Its exceptions are logged.
        """
        began = now()
        return self.dispatcher.ask(ExplanationQuestion(model, deadline, **options), evidence, began)

    def submit_posteriors(
        self,
        model: Model,
        evidence: Evidence = None,
        deadline: float | None = None,
        of: Names | None = None,
        **options: Unpack[PosteriorsKeywords],
    ) -> Query[Posteriors]:
        """Start a query for posteriors and P(e), and return at once.

        It takes ``do``, ``work``, ``seed``, ``memory_limit``, ``solvers``, ``portfolio`` and the
        callbacks, as `submit` does.

        Parameters
        ----------
        of
            Names or patterns. By default it is all variables, and ``[]`` asks for P(e) alone.

        Other Parameters
        ----------------
        width
            Stop when no probability's 95% interval is wider than this, such as 0.02.
        """
        began = now()
        question = PosteriorsQuestion(model, deadline, of, **options)
        return self.dispatcher.ask(question, evidence, began)

    def submit_diagnosis(
        self,
        model: Model,
        evidence: Evidence = None,
        deadline: float | None = None,
        faults: Names | None = None,
        top_k: int = TOP_K,
        **options: Unpack[DiagnosisKeywords],
    ) -> Query[Diagnosis]:
        """Start a diagnosis, and return at once.

        It takes ``do``, ``work``, ``seed``, ``memory_limit`` and the callbacks, as `submit` does.

        A diagnosis is several queries, which count against ``max_queries``. In a full engine the
        later ones wait. A ``memory_limit`` holds for each of them. With ``work`` they run in turn,
        and the joint diagnoses get 40% of it.

        Parameters
        ----------
        faults
            Names or patterns. By default they are those that the model marks.
        top_k
            How many joint diagnoses to find.

        Other Parameters
        ----------------
        normal, observable, costs, roles
            As for `roles_of`.
        why, versus
            What to explain in place of the leading fault, and what to compare it with. Each is
            ``{fault: state}``, or ``{"only": {fault: state}}`` for the diagnosis that has no
            other fault, or an entry of an earlier diagnosis's ``faults`` or ``diagnoses``.
        start
            An earlier diagnosis's ``explanation``, to go on from.
        width
            Stop when no fault's 95% interval is wider than this, and every other part has a first
            answer. With ``work``, only the faults' part stops, and leaves its work to the others.
        """
        began = now()
        question = DiagnosisQuestion(model, deadline, faults, top_k, **options)
        return self.dispatcher.ask(question, evidence, began)

    def submit_troubleshooting(
        self,
        model: Model,
        history: History = (),
        deadline: float | None = None,
        **options: Unpack[TroubleshootingKeywords],
    ) -> Query[Advice]:
        """Start a query for the test or repair to do next, and return at once.

        It takes ``do``, ``work``, ``seed``, ``memory_limit`` and the callbacks, as `submit` does.
        The first call in a process loads further kernels, and its deadline runs from then.

        Parameters
        ----------
        history
            What has happened, oldest first: findings as dicts, and each `Repair` and `Skip`.

        Other Parameters
        ----------------
        goal, repairs, faults, normal, observable, costs, roles
            As for `roles_of`. A test without a cost is never advised.
        give_up
            What it costs to stop with the problem unsolved, such as the price of a new device.
        """
        from anytime_mpe.questions.troubleshooting.question import TroubleshootingQuestion

        began = now()
        question = TroubleshootingQuestion(model, deadline, history, **options)
        return self.dispatcher.ask(question, None, began)

    def solve(
        self,
        model: Model,
        evidence: Evidence = None,
        deadline: float | None = None,
        **options: Unpack[ExplanationKeywords],
    ) -> Result:
        """`submit` a query, and wait for its result."""
        inside, began = self.dispatcher, now()
        is_plain = not (options or inside.portfolio or inside.profile)
        if is_plain and (
            result := inside.at_once(model, evidence, deadline, MPE_CIRCUIT, compiled_result)
        ):
            return result
        question = ExplanationQuestion(model, deadline, **options)
        return wait_for(partial(inside.ask, question, evidence, began))

    def posteriors(
        self,
        model: Model,
        evidence: Evidence = None,
        deadline: float | None = None,
        of: Names | None = None,
        **options: Unpack[PosteriorsKeywords],
    ) -> Posteriors:
        """`submit_posteriors`, and wait for them."""
        inside, is_plain = self.dispatcher, of is None and not options
        if is_plain and (
            result := inside.at_once(model, evidence, deadline, SUMS_CIRCUIT, compiled_posteriors)
        ):
            return result
        return wait_for(partial(self.submit_posteriors, model, evidence, deadline, of, **options))

    def diagnose(
        self,
        model: Model,
        evidence: Evidence = None,
        deadline: float | None = None,
        faults: Names | None = None,
        top_k: int = TOP_K,
        **options: Unpack[DiagnosisKeywords],
    ) -> Diagnosis:
        """`submit_diagnosis`, and wait for it."""
        asked = model, evidence, deadline, faults, top_k
        return wait_for(partial(self.submit_diagnosis, *asked, **options))

    def troubleshoot(
        self,
        model: Model,
        history: History = (),
        deadline: float | None = None,
        **options: Unpack[TroubleshootingKeywords],
    ) -> Advice:
        """`submit_troubleshooting`, and wait for the advice."""
        return wait_for(partial(self.submit_troubleshooting, model, history, deadline, **options))

    def monitor(
        self, model: Model, *, idle: float = 2.0, **options: Unpack[ExplanationKeywords]
    ) -> Monitor:
        """Follow findings that change. It returns when the model has a first answer, or in 2 s.

        The options of `submit` become the defaults of the monitor's explanations. Those that every
        question takes, such as ``do`` and ``memory_limit``, hold for its other questions too.

        Parameters
        ----------
        idle
            For how many seconds a search goes on after the last query that followed it.
        """
        return Monitor(self.dispatcher, model, idle, **options)

    def filter(
        self,
        model: Model,
        of: Names | None = None,
        deadline: float | None = None,
        *,
        resume: str | PathLike[str] | None = None,
        history: int = 1000,
        cluster_size: int | None = None,
        memory_limit: int | str | None = None,
    ) -> "Filter":
        """Follow a dynamic network through a stream of findings, at a fixed cost for each step.

        The `Filter` is exact where the belief fits, and otherwise gives estimates with intervals.

        Parameters
        ----------
        model
            A dynamic network as `load` gives it, or two slices as `unroll` takes them.
        of
            Names or patterns, without step numbers: whose posteriors each step gives. By default
            it is all variables.
        deadline
            The seconds that a step has, unless it is given its own. The filter is planned to fit
            them. By default a step has 1 s, and estimates are planned to fit 5 ms.
        resume
            A file from `Filter.save`, to go on from. It must be for the same model. With other
            options than it had, the filter may have to go on from its posteriors, as an estimate.
        history
            How many of the last steps `Filter.explanation` can show. With 0, steps are quicker.
        cluster_size
            The most joint states that are kept together. A larger belief is estimated.
        memory_limit
            For the belief and the work on it; 256 MB by default.
        """
        from anytime_mpe.filtering.filter import Filter  # with kernels that few engines need

        limits: dict[str, Any] = {"cluster_size": cluster_size, "memory_limit": memory_limit}
        return Filter(self.dispatcher.ask, model, of, deadline, resume, history, **limits)

    def close(self) -> None:
        """End the running queries with what they have, and stop all that the engine started.

        It waits up to 2 s for each callback. In a forked child it does nothing, since all of that
        is the parent's.
        """
        if self.dispatcher.process is this_process():
            self.dispatcher.keeper.close()
            _open_engines.discard(weakref.ref(self.dispatcher))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _close_open_engines() -> None:
    for reference in _open_engines.copy():
        if dispatcher := reference():
            dispatcher.keeper.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open_engines.clear)  # their threads are the parent's
