"""Sends each request to a circuit or to the workers, and keeps both ready."""

import itertools
import weakref
from collections.abc import Callable
from functools import partial
from importlib import import_module
from os import PathLike
from typing import Any, Self, TypeVar

from anytime_mpe.actors.cores import worker_count
from anytime_mpe.actors.forks import this_process
from anytime_mpe.actors.hosts.host import Host, Route
from anytime_mpe.actors.hosts.on_ray.runtime.process_state import prepare_for_ray
from anytime_mpe.actors.hosts.thread_host import ThreadHost
from anytime_mpe.actors.messages import Clock, Request
from anytime_mpe.actors.warm_up import sample_model, warm_up_solvers
from anytime_mpe.engine.keeper import Keeper
from anytime_mpe.jit.clock import now, slowed
from anytime_mpe.jit.kernels import expect_job
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.policies.planning.compiling import is_tiny
from anytime_mpe.policies.planning.planner import Planner
from anytime_mpe.policies.planning.portfolio import Portfolio
from anytime_mpe.policies.planning.profile import Profile
from anytime_mpe.queries.circuit_keys import CircuitKey
from anytime_mpe.queries.circuits import CompiledQueries
from anytime_mpe.queries.follow_ups import LaterQueries
from anytime_mpe.queries.options import checked_deadline
from anytime_mpe.queries.query import Query, wait_for
from anytime_mpe.queries.solver_query import Runner, Snapshot, SolverQuery
from anytime_mpe.questions.diagnosis.question import DiagnosisQuestion
from anytime_mpe.questions.explanation.question import ExplanationQuestion
from anytime_mpe.questions.posteriors.question import PosteriorsQuestion
from anytime_mpe.questions.question import Evidence, Question

REHEARSAL_SECONDS = 5.0
SHORT_SECONDS = 0.25

_Answer = TypeVar("_Answer")


class Dispatcher:
    """The inside of an `Engine`, whose arguments it takes once they are checked."""

    def __init__(
        self,
        workers: int | None,
        ray: str | None = None,
        memory_limit: int | None = None,
        max_queries: int = 1,
        selectors: str | PathLike[str] | None = None,
    ) -> None:
        threads = worker_count(workers)
        self.is_ready = False
        if ray is not None:  # whose actors go by clocks of their own
            warm_up_solvers()
        planner = Planner(selectors)
        self.host: Host
        if ray is None:
            self.host = ThreadHost(threads, planner, memory_limit)
        else:
            prepare_for_ray(ray)
            from anytime_mpe.actors.hosts.on_ray.ray_host import RayHost

            self.host = RayHost(ray, workers, planner, memory_limit)
        self.compiled = CompiledQueries(self.host.packed, self.host.workers)
        self.process, self.numbers = this_process(), itertools.count()
        self.portfolio: Portfolio | None = None
        self.profile: Profile | None = None
        self._memory_limit, reference = memory_limit, weakref.ref(self)
        self._later = partial(LaterQueries, reference, Dispatcher)
        self.keeper = Keeper(reference, self.host, self.compiled.circuits.close, max_queries)

    def ask(
        self,
        question: Question[Any],
        evidence: Evidence,
        began: float | None = None,
        runner: Runner | None = None,
    ) -> Query[Any]:
        """The deadline runs from the time ``began``, or else from now."""
        options = question.options
        if not self.is_ready:
            self._prepare(question)
        clock = Clock(options.deadline, 0.0 if began is None else now() - began)
        self.process.check()
        query = question.start(
            runner or self, clock, resolve_evidence(question.given_model, evidence)
        )
        if options.on_estimate or options.on_result:
            try:
                self.keeper.call_back(query, options.on_estimate, options.on_result)
            except BaseException:
                query.cancel()
                raise
        return query

    def start(
        self,
        request: Request,
        model: Model,
        read: Callable[[Snapshot], _Answer],
        route: Route | None = None,
    ) -> SolverQuery[_Answer]:
        """See `Runner`. A ``route`` takes the place of the circuits and the workers."""
        request.query, request.workers = next(self.numbers), self.host.workers
        memory, running = request.memory_limit or self._memory_limit, self.keeper.running
        if request.work:
            request.memory_limit = memory  # which, unlike the default, is the same everywhere
        follow_up, host = partial(self._later, model, request.findings, memory), route or self.host
        query = SolverQuery(request, model, read, host, self._release, follow_up)
        try:
            self.keeper.admit(request.query, query)
            if route is None and (estimate := self.compiled.estimate(request, model)):
                query.receive(estimate)
            else:
                host.submit(request, model, query.receive)
            if request.query not in running:  # it may have ended before the host knew of it
                host.stop(request.query)
        except BaseException:
            query.cancel()
            raise
        return query

    def at_once(
        self,
        model: Model,
        evidence: Evidence,
        deadline: float | None,
        key: CircuitKey,
        read: Callable[..., _Answer],
    ) -> _Answer | None:
        """The answer to a question without options, if the model is compiled. It needs no query."""
        clock = Clock(checked_deadline(deadline))
        self.process.check()
        if not (kept := self.compiled.circuits.get(model, key)) or not self.keeper.has_room():
            return None
        findings = resolve_evidence(model, evidence)
        if not (answer := self.compiled.answer(kept, findings, clock, key.solver)):
            return None
        follow_up = self._later(model, findings, self._memory_limit, clock.seconds - answer.elapsed)
        return read(answer, model, answer.elapsed, follow_up)

    def get_ready(self) -> None:
        """Load every kernel, and send a query down each path, since each first call is slow."""
        for readers in ("loading", "evidence.loading"):  # so that the first file is quick as well
            import_module(f"anytime_mpe.formats.{readers}")
        warm_up_solvers()
        self.is_ready = True
        model, seconds = sample_model(), REHEARSAL_SECONDS
        defaults, self.portfolio, self.profile = (self.portfolio, self.profile), None, None
        local = ExplanationQuestion(model, seconds, solvers=["sgs-fs"], target=-1e9)
        diagnosis = DiagnosisQuestion(model, seconds, model.variables[:2])
        compiled = ExplanationQuestion(model, seconds), PosteriorsQuestion(model, seconds)
        for question in (local, local, diagnosis, *compiled, *compiled):
            wait_for(partial(self.ask, question, {"5": "yes"})).to_dict(brief=True)
        self.portfolio, self.profile = defaults

    def is_compiled(self, question: Question[Any]) -> bool:
        """Whether a circuit is ready to answer it, without the workers."""
        key = question.circuit(self)
        return bool(key and self.compiled.circuits.get(question.model, key))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.keeper.close()

    def _prepare(self, question: Question[Any]) -> None:
        """First calls would spoil a short deadline."""
        if question.options.deadline < SHORT_SECONDS:
            with slowed(0.0):
                self.get_ready()
        expect_job(is_tiny(question.model), bool(question.options.work))

    def _release(self, query: int) -> None:
        self.keeper.running.pop(query, None)
