"""What a query returns, and streams on the way."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Plan


class Status(StrEnum):
    OPTIMAL = "optimal"
    """Proved to be a most probable explanation."""
    FEASIBLE = "feasible"
    """An explanation with probability above zero, not proved best."""
    IMPOSSIBLE = "impossible"
    """Proved that the evidence has probability zero."""
    UNKNOWN = "unknown"
    """Neither an explanation nor a proof was found in time."""


@dataclass(frozen=True, slots=True)
class Improvement:
    """The answer and the bound just after ``solver`` improved one of them."""

    elapsed: float
    log10_prob: float
    log10_upper_bound: float
    solver: str


@dataclass(frozen=True, slots=True)
class Activity:
    """A solver's work on one worker: ``seconds`` in all, between ``start`` and ``end``."""

    solver: str
    worker: int
    start: float
    end: float
    seconds: float


@dataclass(frozen=True, eq=False)
class Alternative:
    """A runner-up explanation."""

    model: Model = field(repr=False)
    states: NDArray[np.int64] = field(repr=False)
    log10_prob: float

    @cached_property
    def assignment(self) -> dict[str, str]:
        return self.model.named(self.states)


class FollowUp(Protocol):
    """Further questions about a finished query, answered within the time that it had left."""

    def log10_evidence(self) -> float | None:
        """log10 P(e), or None where it can't be computed exactly."""

    def conflict(self) -> list[int]:
        """Variables whose findings are impossible together."""


@dataclass(frozen=True, eq=False)
class Result:
    """The best explanation known, with a bound on how much better any other can be.

    Parameters
    ----------
    states
        The state of every variable in model order, or None without an answer.
    log10_prob
        log10 P(x, e), computed from the model's own tables.
    log10_upper_bound
        No explanation is more probable than this.
    solver, elapsed
        Who found the answer, and the seconds from `submit` to this result.
    alternatives
        With ``top_k``, the runners-up, best first.
    alternatives_proved
        Whether no other explanation can beat any of ``alternatives``.
    faults
        What went wrong with a solver or a worker on the way.
    """

    model: Model = field(repr=False)
    findings: Findings = field(repr=False)
    status: Status = Status.UNKNOWN
    states: NDArray[np.int64] | None = field(default=None, repr=False)
    log10_prob: float = -math.inf
    log10_upper_bound: float = math.inf
    solver: str | None = None
    elapsed: float = 0.0
    trace: tuple[Improvement, ...] = field(default=(), repr=False)
    plan: Plan | None = field(default=None, repr=False)
    alternatives: tuple[Alternative, ...] = field(default=(), repr=False)
    alternatives_proved: bool = field(default=False, repr=False)
    activity: tuple[Activity, ...] = field(default=(), repr=False)
    faults: tuple[str, ...] = field(default=(), repr=False)
    follow_up: FollowUp | None = field(default=None, repr=False)

    @cached_property
    def assignment(self) -> dict[str, str] | None:
        """The state of every variable by name, observed ones too."""
        return None if self.states is None else self.model.named(self.states)

    @cached_property
    def log10_posterior(self) -> float | None:
        """log10 P(x | e), computed on first use; None if P(e) takes longer than was left."""
        if self.states is None or self.follow_up is None:
            return None
        log10_evidence = self.follow_up.log10_evidence()
        return None if log10_evidence is None else min(0.0, self.log10_prob - log10_evidence)

    @cached_property
    def conflict(self) -> tuple[str, ...] | None:
        """For impossible evidence, a few variables whose findings can't all hold."""
        if self.status is not Status.IMPOSSIBLE or self.follow_up is None:
            return None
        return tuple(self.model.variables[variable] for variable in self.follow_up.conflict())
