"""What a filter says of one time step."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Status, strict_json

# Half the width of an interval, in log odds, fitted to generated models with known posteriors.
LEAST_WIDTH, WIDTH_OF_NO_CLUSTER, WIDTH_PER_DISAGREEMENT = 0.03, 3.0, 0.5
_LEAST_ODDS = 1e-9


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
        return dict(zip(names, map(dict, map(zip, states, repeat(values)))))  # noqa: B905

    @property
    def has_answer(self) -> bool:
        """Whether there are probabilities, or the findings were proved impossible."""
        return self.values is not None or self.status is Status.IMPOSSIBLE

    @property
    def reason(self) -> str | None:
        """Why there are no probabilities, or why the findings may be impossible."""
        if self.status is Status.IMPOSSIBLE and self.step:
            return f"{super().reason} That is given the earlier steps."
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


def interval_ends(values: Floats, coarse: Floats, members: Ints, is_exact: Flags) -> Floats:
    """A row for each probability, which came from a cluster of so many ``members``.

    It is wider the smaller the cluster is, and the more that changed the ``coarse`` estimate.
    """
    odds, other = (np.log((p + _LEAST_ODDS) / (1 - p + _LEAST_ODDS)) for p in (values, coarse))
    width = LEAST_WIDTH + WIDTH_OF_NO_CLUSTER / 2.0**members
    width += WIDTH_PER_DISAGREEMENT * np.abs(odds - other)
    ends = np.empty((len(values), 2))
    ends[:, 0] = np.maximum(1 / (1 + np.exp(width - odds)) - _LEAST_ODDS, 0.0)
    ends[:, 1] = np.minimum(1 / (1 + np.exp(-width - odds)) + _LEAST_ODDS, 1.0)
    ends[is_exact] = values[is_exact, None]
    return ends
