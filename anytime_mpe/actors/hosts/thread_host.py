"""The default host: actors in the caller's process, whose messages are method calls.

If a solver does not yield for 1 s while others wait, or for 0.1 s when its query is over, a new
thread takes over its worker. The old one keeps its core and memory until the solver yields.
"""

import logging
from time import monotonic

from anytime_mpe.actors.hosts.host import HangWatch, SharedFunction, hang_notice
from anytime_mpe.actors.memory_pool import MemoryPool, default_memory_limit
from anytime_mpe.actors.meta.meta_reasoner import MetaReasoner
from anytime_mpe.actors.worker.solver_actor import SolverActor
from anytime_mpe.jit import clock
from anytime_mpe.policies.planning.planner import Planner

INLINE_SECONDS = 0.002
CLOSE_SECONDS = 2.0

_log = logging.getLogger("anytime_mpe")


class ThreadHost:
    def __init__(self, workers: int, planner: Planner, memory_limit: int | None) -> None:
        self.workers = workers
        self._pool = MemoryPool(memory_limit or default_memory_limit())
        self._meta = MetaReasoner(planner, self._pool, self._pool.capacity, INLINE_SECONDS)
        self.packed = self._meta.packed
        self.submit = self._meta.submit
        self.set_deadline = self._meta.set_deadline
        self.stop = self._meta.stop
        self._watched = [self._new_worker() for _ in range(workers)]
        self._meta.workers.update(enumerate(actor for actor, _ in self._watched))
        self._abandoned: list[SolverActor] = []

    def spread(self, shared: SharedFunction) -> None:
        return None

    def check(self) -> None:
        if clock.is_slowed():  # a worker that waits for a kernel does not hang
            return
        self._abandoned = [actor for actor in self._abandoned if not actor.join(0)]
        for number, (actor, watch) in enumerate(self._watched):
            if watch.is_hung(culprit := actor.current_slice()) and culprit is not None:
                # A thread can't be killed. This one ends by itself if its solver ever yields.
                actor.close()
                self._abandoned.append(actor)
                self._watched[number] = self._new_worker()
                notice = hang_notice(number, culprit)
                self._meta.replace_worker(number, self._watched[number][0], notice, culprit)

    def close(self) -> None:
        self._meta.close()
        actors = [actor for actor, _ in self._watched] + self._abandoned
        for actor in actors:
            actor.close()
        until = monotonic() + CLOSE_SECONDS
        if [actor for actor in actors if not actor.join(until - monotonic())]:
            _log.warning("A solver has not yielded; its thread will end when it does.")

    def _new_worker(self) -> tuple[SolverActor, HangWatch]:
        actor = SolverActor(self._meta.report, self._pool)
        return actor, HangWatch(when_unwanted=0.1, when_blocking=1.0)
