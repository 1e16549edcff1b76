"""What tuning, training and comparisons need of whatever runs their jobs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, Protocol, TypeVar

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")
_Common = TypeVar("_Common")

NODE_VARIABLE = "ANYTIME_MPE_NODE"
"""In a job on Ray, the environment has the address of its node here."""

Progress = Callable[[str, int, int], None]
"""Hears a stage's name, how many of its steps are done, and how many there are."""


class WithCommon(NamedTuple, Generic[_Common, _Item]):
    """An item whose large part is also that of the next ones, so that a cluster gets it once."""

    common: _Common
    own: _Item


class Jobs(Protocol):
    """Runs independent jobs, and yields each one's position and outcome as it finishes."""

    @property
    def workers(self) -> int: ...

    def run(
        self, function: Callable[[_Item], _Outcome], items: Iterable[_Item]
    ) -> Iterator[tuple[int, _Outcome]]: ...
