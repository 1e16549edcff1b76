"""What a query returns, and streams on the way."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, is_dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.plan import Plan
from anytime_mpe.version import VERSION

RESULT_VERSION = 1
TIED = 1e-9  # in log10: what rounding explains
_PLAIN = frozenset({str, int, bool, type(None)})
_Outcome = TypeVar("_Outcome")


class Status(StrEnum):
    """What is known of an answer. It is also a string, such as ``optimal``."""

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
    """An entry of `Result.trace`. Entries are equal whatever their ``elapsed``.

    Attributes
    ----------
    solver
        The solver that improved the answer or the bound.
    log10_prob, log10_upper_bound
        The answer and the bound just after that.
    elapsed, work
        The seconds that had passed by then, and the operations that all workers had counted.
    """

    elapsed: float = field(compare=False)
    log10_prob: float
    log10_upper_bound: float
    solver: str
    work: int = 0


@dataclass(frozen=True, slots=True)
class Activity:
    """A solver's work on one worker: ``seconds`` in all, between ``start`` and ``end``."""

    solver: str
    worker: int
    start: float
    end: float
    seconds: float


class FollowUp(Protocol):
    """Further questions about a finished query, answered once, within the time that it had left."""

    def log10_evidence(self) -> float | None:
        """log10 P(e), or None where it can't be computed exactly."""

    def conflict(self) -> list[int]:
        """Variables whose findings are impossible together."""


@dataclass(frozen=True, eq=False)
class Alternative:
    """A runner-up explanation.

    Its ``assignment``, ``states``, ``log10_prob``, ``score_is_exact`` and ``log10_posterior`` mean
    what those of `Result` do.
    """

    model: Model = field(repr=False)
    states: NDArray[np.int64] = field(repr=False)
    log10_prob: float
    score_is_exact: bool = True
    follow_up: FollowUp | None = field(default=None, repr=False)

    @cached_property
    def assignment(self) -> dict[str, str]:
        return _named(self.model, self.states)

    @property
    def log10_posterior(self) -> float | None:
        return _log10_posterior(self)


@dataclass(frozen=True, eq=False, kw_only=True)
class Provenance:
    """What it takes to run a query again, and whether that would give the same result.

    Attributes
    ----------
    seed, workers, package_version
        As the query had them.
    work, work_limit
        The operations that all workers counted, and the query's ``work`` if it had one.
    repeatable
        Whether it had a ``work``, and no deadline, caller or lack of memory changed its course.
    timed_out
        Whether the deadline ended it.
    """

    seed: int = field(default=0, repr=False)
    workers: int = field(default=1, repr=False)
    work: int = field(default=0, repr=False)
    work_limit: int | None = field(default=None, repr=False)
    repeatable: bool = field(default=False, repr=False)
    timed_out: bool = field(default=False, repr=False)
    package_version: str = field(default=VERSION, repr=False)

    @property
    def model_digest(self) -> str:
        """`Model.digest`, which is computed when it is first read."""
        return self.model.digest  # type: ignore[attr-defined]

    @property
    def why_not_repeatable(self) -> str | None:
        """For a final result whose ``work`` should have made it so."""
        if self.repeatable or self.work_limit is None:
            return None
        cause = "The deadline came first" if self.timed_out else _DISTURBED
        return f"{cause}, so another run with the same work may give another result."

    def _provenance(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PROVENANCE}


_PROVENANCE = (*(part.name for part in fields(Provenance)), "model_digest")
_DISTURBED = "The query was stopped, lost a worker or lacked memory"


@dataclass(frozen=True, eq=False, kw_only=True)
class Displayed(Provenance):
    """An answer whose question has told it how to appear in a notebook."""

    notebook: Callable[[Any], str] | None = field(default=None, repr=False)

    def _repr_html_(self) -> str | None:
        return self.notebook(self) if self.notebook else None


@dataclass(frozen=True, eq=False)
class Outcome(Displayed):
    """What `Result` and `Posteriors` both have.

    Attributes
    ----------
    status
        A `Status`, which says whether the answer is proved.
    model, findings
        The model that was asked, and the evidence by position.
    solver, elapsed
        Who found the answer, and the seconds from `Engine.submit` to this result.
    plan
        The `Plan` as it last stood: the features, and each worker's solvers.
    activity
        An `Activity` for each solver on each worker. ``split-proof`` is a part in a shared proof.
    faults
        A sentence for each thing that went wrong with a solver or a worker on the way.
    """

    model: Model = field(repr=False)
    findings: Findings = field(repr=False)
    status: Status = Status.UNKNOWN
    _: KW_ONLY
    solver: str | None = None
    elapsed: float = 0.0
    plan: Plan | None = field(default=None, repr=False)
    activity: tuple[Activity, ...] = field(default=(), repr=False)
    faults: tuple[str, ...] = field(default=(), repr=False)
    follow_up: FollowUp | None = field(default=None, repr=False)

    _NOT_FOUND: ClassVar[str] = "No explanation was found"

    @property
    def conflict(self) -> tuple[str, ...] | None:
        """For impossible evidence, a few variables whose findings can't all hold.

        It is computed on first use, within the time that the query had left. If that is short, it
        has more variables than it needs.
        """
        if self.status is not Status.IMPOSSIBLE or self.follow_up is None:
            return None
        return tuple(map(self.model.name_at, self.follow_up.conflict()))

    @property
    def errors(self) -> tuple[str, ...]:
        """The same as `faults`, under the name that a diagnosis has for them."""
        return self.faults

    @property
    def has_answer(self) -> bool:
        """Whether an answer was found, or the evidence was proved impossible."""
        return self.status is not Status.UNKNOWN

    @property
    def reason(self) -> str | None:
        """Why there is no answer, or what is not exact where no other field says so."""
        if self.status is Status.UNKNOWN:
            limit = "within the work" if self.repeatable else "by the deadline"
            return " ".join(self.faults) or f"{self._NOT_FOUND} {limit}."
        if self.status is not Status.IMPOSSIBLE:
            return None
        model, observed = self.model, self.findings.observed
        named = [
            name if observed[at] == UNOBSERVED else f"{name}={model.state_name(at, observed[at])}"
            for name, at in ((name, model.index(name)) for name in self.conflict or ())
        ]
        if not named:
            return "The model gives these findings probability zero."
        return f"These findings can't hold together: {', '.join(named)}."

    def redacted(self, follow_up: FollowUp, error: str) -> Self:
        """A copy that asks only ``follow_up``, and says ``error`` in place of each of its own."""
        changed = {"follow_up": follow_up, "faults": (error,) * len(self.faults)}
        return with_fields(type(self), self.__dict__ | changed)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has all its fields, and not what they would have been made from."""
        state = self.__dict__ | {part.name: getattr(self, part.name) for part in fields(self)}
        state.pop("made_from", None)
        return state

    def _details(self) -> dict[str, Any]:
        names = ("conflict", "plan", "activity", "faults")
        return {name: strict_json(getattr(self, name)) for name in names} | self._provenance()


@dataclass(frozen=True, eq=False)
class Result(Outcome):
    """The best explanation known, with a bound on how much better any other can be.

    It also has the fields of `Outcome`, such as ``status``, and those of `Provenance`.

    Attributes
    ----------
    states
        The state of every variable in model order, or None without an answer. With ``over``, the
        other variables have -1.
    log10_prob, score_is_exact
        log10 P(x, e) from the model's own tables; or, where a sum is too wide, a lower bound on it.
    log10_upper_bound
        No explanation is more probable than this.
    alternatives, top_k, within
        With a ``top_k`` above 1, or with ``within``, the runners-up, best first.
    alternatives_proved
        Whether no other explanation can beat any of ``alternatives``. With ``within``, whether they
        are all that are so close to the best.
    alternatives_capped
        Whether it is proved that more than ``top_k`` are so close, and that these are the best.
    over
        For marginal MAP, the positions of the variables that are not summed out.
    completion
        The answer with some state for each summed variable too, from which ``start`` searches.
    trace
        Each `Improvement`. Bounds that come within 5% of the work of each other share an entry, and
        at 1,000 entries every second one is dropped.
    """

    states: NDArray[np.int64] | None = field(default=None, repr=False)
    log10_prob: float = -math.inf
    log10_upper_bound: float = math.inf
    score_is_exact: bool = True
    trace: tuple[Improvement, ...] = field(default=(), repr=False)
    alternatives: tuple[Alternative, ...] = field(default=(), repr=False)
    alternatives_proved: bool = field(default=False, repr=False)
    top_k: int = field(default=1, repr=False)
    over: NDArray[np.int64] | None = field(default=None, repr=False)
    completion: NDArray[np.int64] | None = field(default=None, repr=False)
    within: float | None = field(default=None, repr=False)
    alternatives_capped: bool = field(default=False, repr=False)

    @cached_property
    def assignment(self) -> dict[str, str] | None:
        """The state of every variable by name, observed ones too; with ``over``, of those."""
        return None if self.states is None else _named(self.model, self.states)

    @cached_property
    def tied_alternatives(self) -> tuple[Alternative, ...]:
        """Those of ``alternatives`` that are known to be as probable as this."""
        if not self.score_is_exact:
            return ()
        least = least_tied(self.log10_prob)
        return tuple(a for a in self.alternatives if a.score_is_exact and a.log10_prob >= least)

    @property
    def ties(self) -> int:
        """How many of the explanations are known to be as probable as this, itself included."""
        return (self.states is not None) + len(self.tied_alternatives)

    @property
    def ties_proved(self) -> bool:
        """Whether it is proved that no further explanation is as probable as this."""
        if not all(other.score_is_exact for other in self.alternatives):
            return False
        if self.alternatives_proved and (self.within is not None or self.ties < self.top_k):
            return True
        return self.alternatives_capped and self.ties < self.top_k

    @property
    def log10_posterior(self) -> float | None:
        """log10 P(x | e), computed on first use; None unless it is exact in the time left."""
        return _log10_posterior(self)

    @property
    def is_complete(self) -> bool:
        """Whether all that was asked for is proved, so that more time would change nothing."""
        wants_one = self.top_k == 1 and self.within is None
        is_ranked = wants_one or self.alternatives_proved or self.alternatives_capped
        return self.status is Status.IMPOSSIBLE or (self.status is Status.OPTIMAL and is_ranked)

    @property
    def reason(self) -> str | None:
        """Why there is no answer, or what is not exact where no other field says so."""
        is_exact = self.score_is_exact and all(other.score_is_exact for other in self.alternatives)
        if self.states is not None and self.over is None and not is_exact:
            return "A sum was not finished, so take the scores as lower bounds."
        return super().reason

    def to_dict(self, *, brief: bool = False, posterior: bool = True) -> dict[str, Any]:
        """The fields as strict JSON, with None for an infinity.

        Parameters
        ----------
        brief
            Only the answer and its bound, as for a line of a stream. This never waits.
        posterior
            Whether to compute `log10_posterior`, which may take the time that the query had left.
        """
        answer = {
            "version": RESULT_VERSION,
            "status": self.status.value,
            "log10_prob": strict_json(self.log10_prob),
            "log10_upper_bound": strict_json(self.log10_upper_bound),
            "solver": self.solver,
            "elapsed": self.elapsed,
            "assignment": None if self.assignment is None else dict(self.assignment),
        }
        if self.over is not None or not self.score_is_exact:
            answer["score_is_exact"] = self.score_is_exact
        if brief:
            return answer
        if self.over is not None:
            answer["over"] = list(map(self.model.name_at, self.over.tolist()))
        if self.within is not None:
            answer |= {"within": self.within, "alternatives_capped": self.alternatives_capped}
        return answer | {
            "states": None if self.states is None else self.states.tolist(),
            "log10_posterior": strict_json(self.log10_posterior) if posterior else None,
            "alternatives": [
                {"log10_prob": strict_json(other.log10_prob), "assignment": dict(other.assignment)}
                | {
                    "log10_posterior": _log10_posterior(other, self.follow_up)
                    if posterior
                    else None
                }
                | ({"score_is_exact": other.score_is_exact} if "score_is_exact" in answer else {})
                for other in self.alternatives
            ],
            "alternatives_proved": self.alternatives_proved,
            "ties": self.ties,
            "trace": strict_json(self.trace),
            **self._details(),
        }


def _log10_posterior(
    answer: Result | Alternative, follow_up: FollowUp | None = None
) -> float | None:
    follow_up = follow_up or answer.follow_up
    if answer.states is None or follow_up is None or not answer.score_is_exact:
        return None
    log10_evidence = follow_up.log10_evidence()
    return None if log10_evidence is None else min(0.0, answer.log10_prob - log10_evidence)


class _MadeWhenRead:
    """Stands in for a field that an outcome was made without. Its ``made_from`` makes it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, outcome: Any, _: type) -> Any:
        if outcome is None:
            return self
        return outcome.__dict__.setdefault(self._name, getattr(outcome.made_from, self._name)())


for _name in ("plan", "activity", "work", "workers", "trace"):
    setattr(Result if _name == "trace" else Outcome, _name, _MadeWhenRead(_name))


def with_fields(kind: type[_Outcome], values: dict[str, Any]) -> _Outcome:
    """Made without the dataclass's constructor, which takes as long as a small query."""
    outcome = object.__new__(kind)
    object.__setattr__(outcome, "__dict__", values)
    return outcome


def least_tied(log10_prob: Any) -> Any:
    """The lowest score that ties with this one, or with each of an array."""
    return log10_prob - TIED * (1 + abs(log10_prob) / 1000)


def _named(model: Model, states: NDArray[np.int64]) -> dict[str, str]:
    if not len(states) or states[states.argmin()] >= 0:  # several times quicker than `min`
        return model.named(states)
    shown = (states >= 0).nonzero()[0]
    return model.named_findings(shown.tolist(), states[shown].tolist())


def strict_json(value: Any) -> Any:
    """``value`` in the types of strict JSON."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, (tuple, list)):
        return [strict_json(item) for item in value]
    if isinstance(value, Mapping):
        return {
            key: item if type(item) is float and math.isfinite(item) else strict_json(item)
            for key, item in value.items()
        }
    if is_dataclass(value):
        return {part.name: strict_json(getattr(value, part.name)) for part in fields(value)}
    return value
