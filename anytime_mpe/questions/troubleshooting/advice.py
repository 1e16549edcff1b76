"""What `troubleshoot` returns, and streams on the way. A ``label`` is the display name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Displayed, FollowUp, Outcome, Status, strict_json
from anytime_mpe.questions.diagnosis.items import Fault
from anytime_mpe.questions.troubleshooting.history import Event

ADVICE_VERSION, NEXT_STEPS = 1, 3


@dataclass(slots=True)
class Move:
    """A step that could be taken.

    Attributes
    ----------
    action, variable, label
        ``"test"`` or ``"repair"``, and of what; or ``"stop"``, which has no variable.
    cost, expected_cost
        Its own cost, and that of all steps from here on if it comes first, or None if not known.
    stop
        Why to stop: ``"mended"``, ``"nothing_left"``, ``"give_up"`` or ``"impossible"``.
    shows
        The variable to look at: a test's own, or after a repair one of the goal's.
    """

    action: str
    variable: str | None
    label: str | None
    cost: float
    expected_cost: float | None = None
    stop: str | None = None
    shows: str | None = None


@dataclass(slots=True)
class RepairChance:
    """An open repair, its ``cost``, and the chance that it alone ``mends`` what is still broken."""

    variable: str
    label: str
    cost: float
    mends: float


@dataclass(slots=True)
class PolicyNode:
    """A step of a policy, which is a tree.

    Attributes
    ----------
    parent, depth
        The place in the list of the step before, or None for the first; and how many came before.
    seen, seen_label
        The findings after the step before that lead here, and the same as text.
    probability
        The chance of those findings at that point.
    step
        The `Move`, without an expected cost.
    """

    parent: int | None
    depth: int
    seen: dict[str, str]
    seen_label: str
    probability: float
    step: Move


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Advice(Displayed):
    """What to do next, and what it will cost. It also has the fields of `Provenance`.

    Attributes
    ----------
    status
        ``optimal`` if no policy is cheaper, ``feasible`` if that is not proved, ``impossible`` for
        a history that the model rules out, and ``unknown`` if there was no time to weigh the steps.
    next_step, why, runners_up
        The `Move` to make, the reason in a few sentences, and the other first steps that were
        tried, the cheapest first.
    expected_cost, standard_error
        The cost of all steps from here on, or None if it is not known. It is an estimate unless the
        status is ``optimal``. Without ``give_up``, it assumes that the repairs can mend it.
    cost_if_known
        The expected cost for someone who knew the faults, which no policy can beat. It is estimated
        unless the status is ``optimal``.
    mendable, repairs
        The chance that all open repairs together mend the problem, and a `RepairChance` for each
        one, the highest first. They are estimates unless ``chances_are_exact``.
    faults, faults_are_exact
        As `Diagnosis.faults`, for the present time; and whether these are exact or estimated.
    history, notes
        The history in the model's own names, and sentences on what is assumed or left out.
    conflict
        The variables whose findings contradict each other, where that makes the history impossible.
    search
        The `Outcome` that tells of the solvers.
    """

    status: Status
    next_step: Move
    why: str
    runners_up: tuple[Move, ...] = ()
    standard_error: float | None = None
    cost_if_known: float | None = None
    mendable: float | None = None
    repairs: tuple[RepairChance, ...] = ()
    chances_are_exact: bool = False
    faults: tuple[Fault, ...] = ()
    faults_are_exact: bool = False
    history: Sequence[Event] = ()
    notes: tuple[str, ...] = ()
    conflict: tuple[str, ...] | None = None
    final: bool = False
    search: Outcome
    _nodes: Callable[[float], list[PolicyNode]] = field(repr=False)

    follow_up = None

    @property
    def expected_cost(self) -> float | None:
        return self.next_step.expected_cost

    @cached_property
    def next_steps(self) -> list[PolicyNode]:
        """The first three levels of `policy`."""
        return self._nodes(NEXT_STEPS)

    @cached_property
    def policy(self) -> list[PolicyNode]:
        """The whole tree, with each step before those that follow it.

        Unless the status is ``optimal``, it leaves out branches that have a chance under 0.2%.
        """
        return self._nodes(float("inf"))

    @property
    def model(self) -> Model:
        return self.search.model

    @property
    def elapsed(self) -> float:
        return self.search.elapsed

    @property
    def solver(self) -> str | None:
        return self.search.solver

    @property
    def errors(self) -> tuple[str, ...]:
        """What went wrong with a solver or a worker on the way."""
        return self.search.errors

    @property
    def has_answer(self) -> bool:
        return self.status is not Status.UNKNOWN

    @property
    def is_complete(self) -> bool:
        """Whether more time would change nothing."""
        is_exact = self.status is Status.OPTIMAL and self.faults_are_exact
        return is_exact or self.status is Status.IMPOSSIBLE

    @property
    def reason(self) -> str | None:
        """Why there is no advice to rely on."""
        return self.why if self.status in (Status.IMPOSSIBLE, Status.UNKNOWN) else None

    def redacted(self, follow_up: FollowUp, error: str) -> "Advice":
        """As `Result.redacted`."""
        return replace(self, search=self.search.redacted(follow_up, error))

    def to_dict(self, *, brief: bool = False, policy: bool = False) -> dict[str, Any]:
        """Strict JSON, with the same names. It has the whole `policy` only on request."""
        names = [*_FIELDS, *["policy"] * policy]
        fields = {name: strict_json(getattr(self, name)) for name in names}
        fields["history"] = [str(own) if isinstance(own, str) else own for own in self.history]
        return {"version": ADVICE_VERSION} | fields | ({} if brief else self._provenance())

    def __repr__(self) -> str:
        step, cost = self.next_step, self.expected_cost
        return (
            f"Advice(status={self.status.value!r}, next_step=({step.action!r}, "
            f"{step.variable or step.stop!r}), expected_cost={cost and round(cost, 2)})"
        )


_FIELDS = (
    *("status", "final", "elapsed", "next_step", "why", "expected_cost", "standard_error"),
    *("cost_if_known", "runners_up", "mendable", "repairs", "chances_are_exact", "faults"),
    *("faults_are_exact", "next_steps", "notes", "conflict", "errors"),
)
