"""The JSON of a filter's routes. Its names have no step number."""

from typing import Any

from pydantic import BaseModel, Field

from anytime_mpe.model.result import Status
from anytime_mpe.service.schemas import Body, OnModel


class Timed(Body):
    deadline: float | None = Field(None, gt=0, description="Seconds, up to the service's limit.")


class NewFilter(OnModel, Timed):
    """A filter is planned to fit its `deadline`, which then holds for a step that gives none."""

    of: list[str] | None = Field(None, description="Names or patterns; by default all variables.")
    history: int | None = Field(None, ge=0, description="The steps that `explanation` can show.")
    cluster_size: int | None = Field(None, ge=1, description="A larger belief is estimated.")
    resume: dict[str, Any] | None = Field(None, description="A saved state, to go on from.")


class FilterSummary(BaseModel):
    id: str
    steps: int = Field(description="How many it has taken, which is the number of the next.")
    exact: bool = Field(description="Whether its answers are exact, given the time.")


class NextStep(Timed):
    evidence: dict[str, Any] | None = Field(None, description="What was read at this step.")
    do: dict[str, Any] | None = Field(None, description="What is set at this step.")
    skipped: int = Field(0, ge=0, description="How many steps without findings came before.")
    step: int | None = Field(
        None,
        ge=0,
        description="The number that this step must get, or it is refused with 409. With this, a "
        "request that is sent twice can't count twice.",
    )


class Prediction(Timed):
    steps: int = Field(1, ge=1, description="How many steps after the last.")


class LastSteps(Timed):
    last: int = Field(50, ge=1, description="How many steps to show.")


class FilterDiagnosis(Timed):
    """Its fields are those of any diagnosis."""

    faults: list[str] | None = Field(None, min_length=1)
    normal: dict[str, str | list[str]] | None = None
    observable: list[str] | None = None
    costs: dict[str, float] | None = None
    why: dict[str, str | dict[str, str]] | None = None
    versus: dict[str, str | dict[str, str]] | None = None
    top_k: int | None = Field(None, ge=1)
    limit: int | None = Field(None, ge=0)


class StepAnswer(BaseModel):
    """The posteriors of one step, given every step so far."""

    step: int
    status: Status
    exact: bool
    probabilities: dict[str, dict[str, float]] | None
    intervals: dict[str, dict[str, list[float]]] | None = Field(
        description="The ends of each probability's 95% interval, or null if all are exact."
    )
    surprise: float | None = Field(description="-log2 P(this step's findings | the earlier ones).")
    log10_evidence: float | None = Field(description="Of all findings so far.")
    conflict: list[str] | None = Field(description="Impossible findings. The step goes without.")
    timed_out: bool = Field(description="Whether it was late, or coarser for lack of time.")
    elapsed: float


class FollowedStep(BaseModel):
    """As a line of `anytime-mpe filter --json`, with `chances` in place of its probabilities."""

    step: int | None
    line: int
    id: str | None
    carried: dict[str, str]
    evidence: dict[str, Any] | None
    status: str
    reason: str | None
    exact: bool | None
    surprise: float | None
    chances: list[float] | None = Field(description="One for each of `series`.")
    intervals: list[list[float]] | None = Field(description="Of those, if they are estimates.")
    alarms: list[str] = Field([], description="The faults whose alarms are on after this step.")
    raised: list[str] = []
    cleared: list[str] = []


class WatchedStates(BaseModel):
    """A fault with its faulty states or, without faults, any state but a variable's first."""

    variable: str
    states: list[str]
    label: str


class FollowedTable(BaseModel):
    series: list[WatchedStates]
    can_alarm: bool = Field(description="Whether the faults and their normal states are known.")
    rows: list[FollowedStep]
