"""The front door: a warm pool of workers that answers queries by their deadlines."""

import atexit
import itertools
import math
import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from os import PathLike
from typing import Any, Self, TypeVar

import numpy as np

from anytime_mpe import options
from anytime_mpe.actors.cores import worker_count
from anytime_mpe.actors.forks import this_process
from anytime_mpe.actors.hosts.host import Host, Route
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import prepare_for_ray
from anytime_mpe.actors.hosts.thread_host import ThreadHost
from anytime_mpe.actors.messages import Clock, Request
from anytime_mpe.actors.meta.compiled_queries import CompiledQueries
from anytime_mpe.actors.warm_up import sample_model, warm_up_solvers
from anytime_mpe.diagnosis.hypotheses import GivenHypothesis, picked_hypotheses
from anytime_mpe.diagnosis.parts import DiagnosisCase
from anytime_mpe.diagnosis.query import DiagnosisQuery
from anytime_mpe.diagnosis.repeatable import EXPLANATION_SHARE, RepeatableDiagnosisQuery
from anytime_mpe.diagnosis.result import Diagnosis
from anytime_mpe.diagnosis.roles import GivenRoles, roles_of
from anytime_mpe.inference.questions import Conflict, MarginalMap, Marginals, Mpe, Question
from anytime_mpe.keeper import Keeper, OverloadedError, check_callbacks
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result
from anytime_mpe.model.validation import check_count, check_number
from anytime_mpe.monitor import Monitor
from anytime_mpe.outcomes import compiled_outcome
from anytime_mpe.policies.planning.allocation import EXACT
from anytime_mpe.policies.planning.planner import Planner
from anytime_mpe.policies.planning.portfolio import Portfolio
from anytime_mpe.policies.planning.profile import Profile
from anytime_mpe.policies.planning.sums import SUM_TREE
from anytime_mpe.query import Query, wait_for
from anytime_mpe.solvers.registry import adapted
from anytime_mpe.starts import start_from

REHEARSAL_SECONDS = 5.0

_Outcome = TypeVar("_Outcome")
# Not a WeakSet, in whose callbacks a Ctrl-C would be lost.
_open_engines: "set[weakref.ref[Engine]]" = set()


class Engine:
    """Workers that are ready when the constructor returns. Safe from many threads and asyncio.

    Parameters
    ----------
    workers
        By default one for each core, up to eight; on a cluster, one for each free CPU.
    ray
        None for threads; ``"local"`` for a private Ray; ``"auto"`` or an address for a cluster.
    memory_limit
        For all running queries together, on each machine: bytes, or text such as ``"2GB"``. By
        default a quarter of the memory available, and at most 4 GB.
    max_queries
        How many queries may run at once. One more raises `OverloadedError`.
    portfolio, profile
        The defaults for `submit`.
    selectors
        A file from ``anytime-mpe train``, in place of the shipped selectors.
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        ray: str | None = None,
        memory_limit: int | str | None = None,
        max_queries: int = 256,
        portfolio: str | PathLike[str] | Portfolio | None = None,
        profile: str | PathLike[str] | Profile | None = None,
        selectors: str | PathLike[str] | None = None,
    ) -> None:
        self._max_queries = check_count("max_queries", max_queries, most=math.inf)
        memory = self._memory = None if memory_limit is None else options.byte_count(memory_limit)
        threads = worker_count(workers)
        defaults = options.portfolio(portfolio), options.profile(profile)
        for readers in ("loading", "evidence.loading"):  # so that the first file is quick as well
            import_module(f"anytime_mpe.formats.{readers}")
        warm_up_solvers()
        planner = Planner(None if selectors is None else options.path("selectors", selectors))
        self._host: Host
        if ray is None:
            self._host = ThreadHost(threads, planner, memory)
        else:
            prepare_for_ray(ray)
            from anytime_mpe.actors.hosts.on_ray.ray_host import RayHost

            self._host = RayHost(ray, workers, planner, memory)
        self._compiled = CompiledQueries(self._host.packed, self._host.workers)
        self._process, self._reference = this_process(), weakref.ref(self)
        self._numbers = itertools.count()
        self._keeper = Keeper(self._reference, self._host, self._compiled.close, self._max_queries)
        self._running, self._closing = self._keeper.running, self._keeper.closing
        _open_engines.add(weakref.ref(self, _open_engines.discard))
        # Registered anew, so as to run before Ray's own handler.
        atexit.unregister(_close_open_engines)
        atexit.register(_close_open_engines)
        self._portfolio: Portfolio | None = None
        self._profile: Profile | None = None
        self._rehearse()
        self._portfolio, self._profile = defaults

    @property
    def workers(self) -> int:
        return self._host.workers

    def has_compiled(self, model: Model) -> bool:
        """Whether some question on ``model`` is by now answered without the workers."""
        return self._compiled.has_any(model)

    def submit(
        self,
        model: Model,
        evidence: Mapping[Any, Any] | Findings | None = None,
        deadline: float | None = None,
        *,
        over: Iterable[str] | None = None,
        solvers: Iterable[str] | None = None,
        work: float | None = None,
        seed: int | None = None,
        top_k: int = 1,
        gap: float | None = None,
        target: float | None = None,
        memory_limit: int | str | None = None,
        start: Result | Mapping[Any, Any] | None = None,
        portfolio: str | PathLike[str] | Portfolio | None = None,
        profile: str | PathLike[str] | Profile | None = None,
        on_estimate: Callable[[Result], object] | None = None,
        on_result: Callable[[Result], object] | None = None,
    ) -> Query[Result]:
        """Start a query for the most probable explanation, and return at once.

        Parameters
        ----------
        deadline
            Seconds from now: 1 by default, or with ``work`` 10 and 20 for each 1e9 of it.
        work
            Stop after so many operations of all workers together, about a nanosecond each. The
            same seed and number of workers then give the same result, if it is ``repeatable``.
        over
            Names or patterns. Find the best states of these, with all other variables summed out.
        solvers
            Run these, in place of the planner's choice.
        seed
            From which every solver's own seed is derived; 0 by default.
        top_k
            How many explanations to find. The runners-up are the result's ``alternatives``.
        gap, target
            Stop when the bound is within ``gap`` of the answer, or the answer reaches ``target``.
            Both are in log10.
        memory_limit
            For this query; by default the engine's.
        start
            An earlier result, also of another model, or an assignment: the first candidate.
        portfolio
            A YAML file of solvers, parameters, shares and restarts, in place of ``solvers``.
        profile
            A file from ``anytime-mpe tune``, whose solver and cutoff join the plan.
        on_estimate, on_result
            Called with each estimate and with the final result, on a thread of the query's own.
        """
        clock = self._start_clock(model, deadline, work)
        findings = resolve_evidence(model, evidence)
        top_k = check_count("top_k", top_k, 1, options.MOST_EXPLANATIONS)
        asked = None if over is None else options.variables("over", over, model)
        question: Question = Mpe(top_k)
        if asked is not None or model.is_compact:  # whose chains have to be summed out
            question = MarginalMap(np.arange(len(model.sizes)) if asked is None else asked, top_k)
        if solvers is None and portfolio is None:
            portfolio = self._portfolio
        request = self._request(
            clock, findings, question, solvers, portfolio, seed, memory_limit, work
        )
        request.over = asked
        request.gap = None if gap is None else check_number("gap", gap, least=0)
        request.target = None if target is None else check_number("target", target)
        request.start = None if start is None else start_from(start, model, findings, asked)
        if tuned := options.profile(profile) or self._profile:
            tuned.check(model)
            request.profile = tuned
        return self._start(request, model, on_estimate, on_result)

    def submit_posteriors(
        self,
        model: Model,
        evidence: Mapping[Any, Any] | Findings | None = None,
        deadline: float | None = None,
        of: Iterable[str] | None = None,
        *,
        solvers: Iterable[str] | None = None,
        work: float | None = None,
        seed: int | None = None,
        memory_limit: int | str | None = None,
        portfolio: str | PathLike[str] | Portfolio | None = None,
        on_estimate: Callable[[Posteriors], object] | None = None,
        on_result: Callable[[Posteriors], object] | None = None,
    ) -> Query[Posteriors]:
        """Start a query for posteriors and P(e), and return at once.

        ``of`` has names or patterns: by default all variables, and ``[]`` for P(e) alone. The other
        options are as for `submit`.
        """
        clock = self._start_clock(model, deadline, work)
        findings = resolve_evidence(model, evidence)
        if of is None:
            question = Marginals(targets=np.arange(len(model.sizes)))
        else:
            question = Marginals(targets=options.variables("of", of, model, may_be_empty=True))
        request = self._request(
            clock, findings, question, solvers, portfolio, seed, memory_limit, work
        )
        return self._start(request, model, on_estimate, on_result)

    def submit_diagnosis(
        self,
        model: Model,
        evidence: Mapping[Any, Any] | None = None,
        deadline: float | None = None,
        faults: Iterable[str] | None = None,
        top_k: int = 5,
        *,
        normal: Mapping[str, Any] | None = None,
        observable: Iterable[str] | None = None,
        costs: Mapping[str, float] | None = None,
        roles: GivenRoles | None = None,
        why: GivenHypothesis | None = None,
        versus: GivenHypothesis | None = None,
        work: float | None = None,
        seed: int | None = None,
        memory_limit: int | str | None = None,
        start: Result | None = None,
        on_estimate: Callable[[Diagnosis], object] | None = None,
        on_result: Callable[[Diagnosis], object] | None = None,
    ) -> Query[Diagnosis]:
        """Start a diagnosis, and return at once. The other options are as for `submit`.

        Parameters
        ----------
        faults, observable
            Names or patterns. By default those that the model marks; if it marks none as
            observable, all but the faults are.
        normal, costs
            By name or pattern: a fault's normal state or states, and what a test costs.
        roles
            A YAML file with any of those four, a dict, or what `roles_of` returned.
        why, versus
            What to explain in place of the leading fault, and what to compare it with.
        start
            An earlier diagnosis's ``explanation``, to go on from.
        """
        clock = self._start_clock(model, deadline, work)
        check_callbacks(on_estimate, on_result)
        chosen = roles_of(model, faults, normal, observable, costs, roles)
        top_k = check_count("top_k", top_k, 1, options.MOST_EXPLANATIONS)
        picked = picked_hypotheses(model, chosen, why, versus)
        case = DiagnosisCase(model, chosen, resolve_evidence(model, evidence), top_k, picked)
        earlier = None if start is None else start_from(start, model, case.findings, chosen.faults)

        def begin(clock: Clock, findings: Findings, question: Question, work: int | None) -> Any:
            request = self._request(clock, findings, question, None, None, seed, memory_limit, work)
            request.over = chosen.faults
            request.start = earlier if type(question) is MarginalMap else None
            return self._start(request, model)

        def ask(*part: Any) -> Query[Any] | None:
            with suppress(OverloadedError):
                return begin(*part)
            return None

        first = (
            Clock(clock.seconds, clock.elapsed()),
            case.findings,
            MarginalMap(chosen.faults, top_k),
        )
        if (work := options.work(work)) is None:
            query = DiagnosisQuery(case, clock, begin(*first, None), ask)
        else:
            explanation = begin(*first, math.ceil(EXPLANATION_SHARE * work))
            query = RepeatableDiagnosisQuery(case, clock, explanation, ask, work)
        try:
            query.start()
            if on_estimate or on_result:
                self._keeper.call_back(query, on_estimate, on_result)
        except BaseException:
            query.cancel()
            raise
        return query

    def solve(
        self,
        model: Model,
        evidence: Mapping[Any, Any] | None = None,
        deadline: float | None = None,
        **query_options: Any,
    ) -> Result:
        """`submit` a query and wait for its result."""
        is_plain = not (query_options or self._portfolio or self._profile)
        if is_plain and (result := self._at_once(model, evidence, deadline, EXACT)):
            return result
        return wait_for(partial(self.submit, model, evidence, deadline, **query_options))

    def posteriors(
        self,
        model: Model,
        evidence: Mapping[Any, Any] | None = None,
        deadline: float | None = None,
        of: Iterable[str] | None = None,
        **query_options: Any,
    ) -> Posteriors:
        """`submit_posteriors`, and wait for them."""
        is_plain = of is None and not query_options
        if is_plain and (result := self._at_once(model, evidence, deadline, SUM_TREE)):
            return result
        return wait_for(
            partial(self.submit_posteriors, model, evidence, deadline, of, **query_options)
        )

    def diagnose(
        self,
        model: Model,
        evidence: Mapping[Any, Any] | None = None,
        deadline: float | None = None,
        faults: Iterable[str] | None = None,
        top_k: int = 5,
        **query_options: Any,
    ) -> Diagnosis:
        """`submit_diagnosis`, and wait for it."""
        submit = partial(self.submit_diagnosis, model, evidence, deadline, faults, top_k)
        return wait_for(partial(submit, **query_options))

    def monitor(
        self,
        model: Model,
        *,
        over: Iterable[str] | None = None,
        top_k: int = 1,
        solvers: Iterable[str] | None = None,
        memory_limit: int | str | None = None,
        idle: float = 2.0,
    ) -> Monitor:
        """Follow findings that change. It returns when the model has a first answer, or in 2 s.

        Its search goes on for ``idle`` seconds after each query. The other options are as for
        `submit`.
        """
        return Monitor(
            self, model, idle, over=over, top_k=top_k, solvers=solvers, memory_limit=memory_limit
        )

    def close(self) -> None:
        """End the running queries with what they have, and stop all that the engine started.

        In a forked child it does nothing, since all of that is the parent's.
        """
        if self._process is not this_process():
            return
        self._keeper.close()
        _open_engines.discard(weakref.ref(self))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start_clock(
        self, model: Model, deadline: float | None, work: float | None = None
    ) -> Clock:
        clock = Clock(options.deadline(deadline, work))
        self._process.check()
        if not isinstance(model, Model):
            raise InputError(f"model must be a Model, as from load(), not {type(model).__name__}.")
        return clock

    def _at_once(self, model: Model, evidence: Any, deadline: float | None, solver: str) -> Any:
        """The result of a query without options, if the model is compiled. It needs no `Query`."""
        clock = self._start_clock(model, deadline)
        kept = self._compiled.kept(model, solver)
        if not kept or self._closing.is_set() or len(self._running) >= self._max_queries:
            return None
        findings = resolve_evidence(model, evidence)
        if not (answer := self._compiled.answer(kept, findings, clock, solver)):
            return None
        left = clock.seconds - answer.elapsed
        follow_up = LaterQueries(self._reference, model, findings, self._memory, left)
        return compiled_outcome(answer, model, None, answer.elapsed, follow_up)

    def _request(
        self,
        clock: Clock,
        findings: Findings,
        question: Question,
        solvers: Iterable[str] | None = None,
        portfolio: str | PathLike[str] | Portfolio | None = None,
        seed: int | None = None,
        memory_limit: int | str | None = None,
        work: float | None = None,
    ) -> Request:
        if solvers is None:
            members, named = options.portfolio(portfolio) or ((), {})
        elif portfolio is None:
            members, named = (), options.named_solvers(solvers)
        else:
            raise InputError("Give either solvers or a portfolio, not both.")
        for name, solver in named.items():
            adapted(name, solver, question)
        seed = 0 if seed is None else check_count("seed", seed, -math.inf, math.inf)
        memory = None if memory_limit is None else options.byte_count(memory_limit)
        if limit := options.work(work):
            memory = memory or self._memory  # which, unlike the default, is the same everywhere
        asked = clock, findings, question, named, members, seed, memory
        return Request(next(self._numbers), *asked, work=limit, workers=self._host.workers)

    def _start(
        self,
        request: Request,
        model: Model,
        on_estimate: Callable[[Any], object] | None = None,
        on_result: Callable[[Any], object] | None = None,
        *,
        host: Route | None = None,
    ) -> Query[Any]:
        check_callbacks(on_estimate, on_result)
        host = host or self._host
        memory = request.memory_limit or self._memory
        follow_up = partial(LaterQueries, self._reference, model, request.findings, memory)
        query: Query[Any] = Query(request, model, host, self._release, follow_up)
        try:
            self._keeper.admit(request.query, query)
            if host is self._host and (answer := self._compiled.answer_request(request, model)):
                query._receive(answer.estimate())
            else:
                host.submit(request, model, query._receive)
            if request.query not in self._running:  # it may have ended before the host knew of it
                host.stop(request.query)
            if on_estimate or on_result:
                self._keeper.call_back(query, on_estimate, on_result)
        except BaseException:
            query.cancel()
            raise
        return query

    def _rehearse(self) -> None:
        """Send a query down the whole path, since each first call and connection is slow."""
        model = sample_model()
        for _ in range(2):
            self.solve(model, {}, REHEARSAL_SECONDS, solvers=["sgs-fs"], target=-1e9)
        self.diagnose(model, {"5": "yes"}, REHEARSAL_SECONDS, model.variables[:2]).to_dict()
        for _ in range(2):
            self.solve(model, {}, REHEARSAL_SECONDS)
            self.posteriors(model, {}, REHEARSAL_SECONDS)

    def _release(self, query: int) -> None:
        self._running.pop(query, None)


@dataclass(frozen=True, slots=True)
class LaterQueries:
    """What a result asks on first use, as queries within the time and work that its own left."""

    engine: "weakref.ref[Engine] | None"
    model: Model
    findings: Findings
    memory_limit: int | None
    seconds_left: float
    work_left: int | None = None

    @property
    def is_spent(self) -> bool:
        return self.seconds_left <= 0 or (self.work_left is not None and self.work_left <= 0)

    def submit_evidence(self, engine: Engine) -> Query[Posteriors]:
        """Only an exact P(e) will do, so a hopeless one is given up at once."""
        return self._submit(engine, Marginals(targets=np.empty(0, np.int64)), [SUM_TREE])

    def submit_conflict(self, engine: Engine) -> Query[tuple[int, ...] | None]:
        """Its result is None if no finding could be spared."""
        return self._submit(engine, Conflict(), None)

    def log10_evidence(self) -> float | None:
        posteriors = self._ask(self.submit_evidence)
        return posteriors.log10_evidence if posteriors and posteriors.exact else None

    def conflict(self) -> list[int]:
        conflict = self._ask(self.submit_conflict)
        return self.findings.variables() if conflict is None else list(conflict)

    def _submit(self, engine: Engine, question: Question, solvers: list[str] | None) -> Query[Any]:
        clock = engine._start_clock(self.model, self.seconds_left)
        request = engine._request(
            clock,
            self.findings,
            question,
            solvers,
            memory_limit=self.memory_limit,
            work=self.work_left,
        )
        return engine._start(request, self.model)

    def _ask(self, submit: Callable[[Engine], Query[_Outcome]]) -> _Outcome | None:
        if self.is_spent:
            return None
        if engine := self.engine and self.engine():
            with suppress(RuntimeError):  # it is closed, overloaded, or a parent process's
                return wait_for(partial(submit, engine))
        with Engine(workers=1, memory_limit=self.memory_limit) as engine:
            return wait_for(partial(submit, engine))

    def __reduce__(self) -> tuple[Any, ...]:
        left = self.seconds_left, self.work_left
        return LaterQueries, (None, self.model, self.findings, self.memory_limit, *left)


def _close_open_engines() -> None:
    for reference in _open_engines.copy():
        if engine := reference():
            engine.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open_engines.clear)  # their threads are the parent's
