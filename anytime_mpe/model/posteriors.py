"""What a query for posteriors returns, and streams on the way."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.model.result import Outcome, Status, strict_json

POSTERIORS_VERSION = 1
_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False)
class Posteriors(Outcome):
    """Each variable's probabilities given the evidence, and the probability of the evidence.

    The status is ``optimal`` when all is exact, and ``feasible`` for estimates once the evidence is
    proved possible.

    It also has the fields of `Outcome` and `Provenance`.

    Attributes
    ----------
    variables, values
        The positions of the variables that were asked for, and their probabilities end to end.
    exact
        Whether the probabilities are exact. If not, `intervals` says how well each is known.
    log10_evidence
        log10 P(e): exact if its bounds meet, else an estimate, or None without one.
    log10_evidence_bounds
        Proved lower and upper bounds on it.
    log10_evidence_interval
        A 95% interval for it, within those bounds.
    ends
        The `interval_ends` of an estimate, or None if it has none but 0 and 1.
    """

    variables: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, int), repr=False)
    values: NDArray[np.float64] | None = field(default=None, repr=False)
    exact: bool = False
    log10_evidence: float | None = None
    log10_evidence_bounds: tuple[float, float] = (-math.inf, math.inf)
    log10_evidence_interval: tuple[float, float] = (-math.inf, math.inf)
    ends: NDArray[np.float64] | None = field(default=None, repr=False)

    _NOT_FOUND: ClassVar[str] = "The findings were not proved possible"

    @cached_property
    def probabilities(self) -> dict[str, dict[str, float]] | None:
        """``{variable: {state: probability}}``, or None without an answer."""
        return None if self.values is None else self._by_name(iter(self.values.tolist()))

    @cached_property
    def intervals(self) -> dict[str, dict[str, tuple[float, float]]] | None:
        """``{variable: {state: (low, high)}}``: a 95% interval for each probability.

        Both ends equal a probability that is exact, and only such a one.
        """
        ends = self.interval_ends.tolist()
        return None if self.values is None else self._by_name(map(tuple, ends))

    @property
    def width(self) -> float | None:
        """That of the widest interval, or None without an answer."""
        return None if self.values is None else float(np.diff(self.interval_ends).max(initial=0.0))

    @property
    def interval_ends(self) -> NDArray[np.float64]:
        """For each of ``values``, a row with the ends of its interval."""
        if self.values is None:
            return np.empty((0, 2))
        if self.exact:
            return self.values[:, None].repeat(2, axis=1)
        return np.tile([0.0, 1.0], (len(self.values), 1)) if self.ends is None else self.ends

    def _by_name(self, values: Iterator[_Value]) -> dict[str, dict[str, _Value]]:
        model, positions = self.model, self.variables.tolist()
        return by_name(model.variables, model.all_states, positions, values)

    @property
    def is_complete(self) -> bool:
        """Whether all is exact or proved, so that more time would change nothing."""
        return self.exact or self.status is Status.IMPOSSIBLE

    def to_dict(self, *, brief: bool = False) -> dict[str, Any]:
        """The fields as strict JSON. If ``brief``, only those of the answer, which never waits."""
        ends = self.interval_ends.tolist()
        answer = {
            "version": POSTERIORS_VERSION,
            "status": self.status.value,
            "exact": self.exact,
            "log10_evidence": strict_json(self.log10_evidence),
            "log10_evidence_bounds": strict_json(self.log10_evidence_bounds),
            "log10_evidence_interval": strict_json(self.log10_evidence_interval),
            "solver": self.solver,
            "elapsed": self.elapsed,
            "probabilities": self.probabilities
            and {name: dict(own) for name, own in self.probabilities.items()},
            "intervals": None if self.values is None else self._by_name(iter(ends)),
        }
        return answer if brief else answer | self._details()


def by_name(
    names: Sequence[str],
    states: Sequence[Sequence[str]],
    variables: Iterable[int],
    values: Iterator[_Value],
) -> dict[str, dict[str, _Value]]:
    """``{variable: {state: value}}``, for values that lie end to end.

    This takes as long as a small query, and with ``dict(zip(...))`` would take three times that.
    """
    named = {}
    for variable in variables:
        if (size := len(own := states[variable])) == 2:
            row = {own[0]: next(values), own[1]: next(values)}
        elif size == 3:
            row = {own[0]: next(values), own[1]: next(values), own[2]: next(values)}
        else:
            row = {}
            for state in own:
                row[state] = next(values)
        named[names[variable]] = row
    return named
