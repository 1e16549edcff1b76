"""What an engine needs from the place where its actors live."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from anytime_mpe.actors.messages import Estimate, Request, Slice
from anytime_mpe.actors.packed_models import PackedModels
from anytime_mpe.model.model import Model

CHECK_SECONDS = 0.05
CALLS_AT_ONCE = 2  # for one worker, so that its next call is there when it ends one


class Route(Protocol):
    """Carries the caller's messages to whoever answers a query. No method waits."""

    def submit(
        self, request: Request, model: Model, publish: Callable[[Estimate], None]
    ) -> None: ...

    def set_deadline(self, query: int, seconds: float) -> None: ...

    def stop(self, query: int) -> None: ...


class SharedFunction(NamedTuple):
    """A function of one argument, for workers to keep. Pickle must be able to carry it."""

    function: Callable[[Any], Any]
    sample: Any  # an argument for the first call, which is slow
    nbytes: int  # that it takes in a worker
    memory_share: float  # the part of a worker's memory that it may take
    is_for_near: bool  # whether the workers on the caller's node get it too


class Caller(Protocol):
    """Calls a shared function in one worker."""

    is_ready: bool
    is_near: bool

    def start(self, argument: Any, done: Callable[[Any], object]) -> None:
        """Another thread gives ``done`` the outcome, or None if the call failed."""


class Spread(Protocol):
    """A shared function on the workers, which keep it until this is closed."""

    def callers(self) -> Sequence[Caller]:
        """One for each live worker with room. Any that are new begin to get ready."""

    def close(self) -> None: ...


class Host(Route, Protocol):
    """The route to a meta-reasoner, and the keeper of its actors."""

    packed: PackedModels  # in the caller's process

    @property
    def workers(self) -> int: ...

    def spread(self, shared: SharedFunction) -> Spread | None:
        """None if the workers are not processes of their own."""

    def check(self) -> None:
        """Replace actors that hang or have died. The engine calls this every `CHECK_SECONDS`."""

    def close(self) -> None: ...


class HangWatch:
    """Tells when a worker has been in one slice for too long.

    It counts checks and not seconds, so that a process that was suspended blames no solver.

    Parameters
    ----------
    when_unwanted
        Seconds allowed to a slice whose query is over.
    when_blocking
        Seconds allowed to a slice that keeps other solvers waiting.
    """

    def __init__(self, when_unwanted: float, when_blocking: float) -> None:
        self._when_unwanted = when_unwanted
        self._when_blocking = when_blocking
        self._number = -1
        self._checks = 0

    def is_hung(self, current: Slice | None) -> bool:
        if current is None:
            return False
        self._checks = self._checks + 1 if current.number == self._number else 0
        self._number = current.number
        seconds = self._checks * CHECK_SECONDS
        if not current.wanted:
            return seconds >= self._when_unwanted
        return current.blocking and seconds >= self._when_blocking


def hang_notice(worker: int, culprit: Slice) -> str:
    return f"{culprit.solver} hung on worker {worker}, which was replaced."
