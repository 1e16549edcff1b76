"""What a filter says of one time step."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from anytime_mpe.model.posteriors import Posteriors, by_name
from anytime_mpe.model.result import Status, strict_json


@dataclass(frozen=True, eq=False)
class StepPosteriors(Posteriors):
    """The `Posteriors` of one time step, given the findings of every step so far.

    ``log10_evidence`` is of all those findings. ``timed_out`` says that the step was late, or that
    the deadline made its answer coarser than the filter's best.

    Attributes
    ----------
    step
        The time step's number. The first is 0.
    surprise
        -log2 of the probability of this step's findings, given the earlier ones. If it stays above
        its usual level, the model no longer fits. It is an estimate where the posteriors are, and
        infinite if the findings are impossible.
    """

    step: int = 0
    surprise: float = 0.0
    _names: tuple[Any, Any] = field(default=((), ()), repr=False)  # of the variables and states

    def _by_name(self, values: Iterator[Any]) -> dict[str, dict[str, Any]]:
        names, states = self._names
        return by_name(names, states, range(len(names)), values)

    @property
    def has_answer(self) -> bool:
        """Whether there are probabilities, or the findings were proved impossible."""
        return self.values is not None or self.status is Status.IMPOSSIBLE

    @property
    def reason(self) -> str | None:
        """Why there are no probabilities, or why the findings may be impossible."""
        if self.status is Status.IMPOSSIBLE and self.step:
            return f"{super().reason} That is given the earlier steps."
        if self.status is Status.UNKNOWN and self.values is not None:
            return "An estimate can't prove that the findings are possible."
        return super().reason

    def to_dict(self, *, brief: bool = False) -> dict[str, Any]:
        """As `Posteriors.to_dict`, with ``step`` and ``surprise``."""
        added = {"step": self.step, "surprise": strict_json(self.surprise)}
        return added | super().to_dict(brief=brief)


@dataclass(frozen=True, slots=True)
class KnownFollowUp:
    """A filter has these answers already."""

    total: float | None = None
    variables: tuple[int, ...] = ()

    def log10_evidence(self) -> float | None:
        return self.total

    def conflict(self) -> list[int]:
        return list(self.variables)
