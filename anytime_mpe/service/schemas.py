"""The JSON that the service takes and gives, as OpenAPI describes it."""

from enum import StrEnum
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from anytime_mpe.model.result import Status
from anytime_mpe.queries.options import MOST_WORK

MODEL_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$"


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Asked(Body):
    """What every question has."""

    evidence: dict[str, Any] | None = Field(
        None, description="The finding on each variable. On a monitor, only those that change."
    )
    do: dict[str, Any] | None = Field(
        None, description="Interventions. Each variable is set, which says nothing of its causes."
    )
    deadline: float | None = Field(
        None, gt=0, description="Seconds, up to the service's limit; 1 by default."
    )
    seed: int | None = Field(None, ge=0, lt=2**63)
    work: float | None = Field(
        None,
        ge=1,
        le=MOST_WORK,
        description="Stop after so many operations, about a nanosecond each. The same seed then "
        "gives the same answer. The default deadline grows with it.",
    )


class OnModel(Body):
    model: str = Field(pattern=MODEL_NAME, description="A name from `GET /models`.")


class WithSolvers(Asked):
    solvers: list[str] | None = Field(
        None, min_length=1, max_length=64, description="Names from `GET /solvers`."
    )


class Detachable(Body):
    detach: bool = Field(False, description="Keep running even if nobody follows or polls.")


@cache
def submission(question: type[Asked]) -> type[Asked]:
    """The body of the route that does not wait."""
    name = question.__name__.removeprefix("Asked").removesuffix("Question") + "Submission"
    description = f"{question.__doc__} It runs on after the request has been answered."
    bases: Any = question, Detachable
    return create_model(name, __base__=bases, __doc__=description)


class Explained(Body):
    over: list[str] | None = Field(
        None, min_length=1, description="Names or patterns. The other variables are summed out."
    )
    top_k: int = Field(1, ge=1, description="How many explanations, up to the service's limit.")
    within: float | None = Field(
        None,
        ge=0,
        description="List all that are this close to the best (log10), up to `top_k` if that is "
        "given, or else to the service's limit. 0 gives the ties.",
    )


class MonitorQuestion(WithSolvers, Explained):
    """A query for a monitor's best explanation."""

    show: list[str] | None = Field(
        None, description="Names or patterns. The answer has only these, and no trace or plan."
    )
    posterior: bool = Field(False, description="Spend left-over time on `log10_posterior`.")
    gap: float | None = Field(None, ge=0, description="Stop when the bound is this close (log10).")
    target: float | None = Field(None, description="Stop at this log10 probability.")
    start: dict[str, str] | None = Field(None, description="An earlier answer's `assignment`.")


class Question(MonitorQuestion, OnModel):
    """A query for the best explanation."""


class MonitorPosteriorsQuestion(WithSolvers):
    """A query for a monitor's posteriors and P(e)."""

    of: list[str] | None = Field(
        None, description="Names or patterns; by default all variables, and none for P(e) alone."
    )
    width: float | None = Field(None, ge=0, le=1, description="Stop when no interval is wider.")


class AskedPosteriors(MonitorPosteriorsQuestion, OnModel):
    """A query for posteriors and P(e)."""


class NewMonitor(OnModel, Explained):
    evidence: dict[str, Any] | None = Field(None, description="The first findings.")


class Changes(Body):
    evidence: dict[str, Any] = Field(description="The findings that change; null retracts one.")


class MonitorSummary(BaseModel):
    id: str


class Extension(Body):
    seconds: float = Field(gt=0, description="How much later the deadline moves.")


class State(StrEnum):
    """Whether a query is running, or else what ended it.

    `finished` means a proof, or that it reached its deadline, `work`, `gap`, `target` or `width`.
    After the other three it has the best answer that it had found.
    """

    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"
    SHUTDOWN = "shutdown"


class RunnerUp(BaseModel):
    assignment: dict[str, str]
    log10_prob: float
    log10_posterior: float | None = None
    score_is_exact: bool = True


class Recorded(BaseModel):
    """What it takes to run a query again. A running query may lack these."""

    package_version: str | None = None
    model_digest: str | None = Field(None, description="A SHA-256 of the structure and tables.")
    seed: int = 0
    workers: int = 1
    work_limit: int | None = Field(None, description="The query's `work`.")
    work: int = Field(0, description="The operations that were counted.")
    repeatable: bool = Field(False, description="Whether the same `work` and seed give it again.")
    timed_out: bool = Field(False, description="Whether the deadline ended it.")


class Answered(Recorded):
    """What explanations and posteriors both have."""

    id: str
    state: State
    status: Status
    conflict: list[str] | None = Field(None, description="Findings that can't all hold.")
    solver: str | None
    elapsed: float
    faults: list[str] = []


class Answer(Answered):
    """A query's best explanation. Once ended, it has every field of `anytime-mpe solve --json`.

    The posterior, and the `conflict` of impossible evidence, are found after the search, within the
    deadline and in at most 5 s. `faults` has one fixed sentence for each failure of a solver or
    worker, whose cause goes to the service's stderr.
    """

    assignment: dict[str, str] | None
    log10_prob: float | None = Field(description="log10 P(x, e); null without an answer.")
    score_is_exact: bool = Field(True, description="If false, `log10_prob` is a lower bound.")
    log10_upper_bound: float | None = Field(description="Null where it is infinite.")
    log10_posterior: float | None = Field(None, description="log10 P(x | e), if asked for.")
    alternatives: list[RunnerUp] = []
    alternatives_proved: bool = Field(False, description="Whether none of them is missing.")
    alternatives_capped: bool = Field(False, description="Whether more are `within` than listed.")
    ties: int = Field(1, description="How many of the explanations are as probable as the best.")
    over: list[str] | None = Field(None, description="The variables that are not summed out.")


class PosteriorsAnswer(Answered):
    """Once ended, it has every field of `anytime-mpe posteriors --json`."""

    probabilities: dict[str, dict[str, float]] | None
    exact: bool = Field(description="If false, the probabilities are estimates.")
    log10_evidence: float | None = Field(description="An estimate, unless its bounds meet.")
    log10_evidence_bounds: list[float | None] = Field(
        description="Proved: the lower and the upper. Null where infinite."
    )
    log10_evidence_interval: list[float | None] = Field(description="A 95% interval, likewise.")
    intervals: dict[str, dict[str, list[float]]] | None = Field(
        description="The ends of each probability's 95% interval. Both equal one that is exact."
    )


class ModelSummary(BaseModel):
    name: str
    title: str = Field(description="For people: the name of its file, in any script, or `name`.")
    identity: str = Field(description="A SHA-256 of its tables, names and intervals.")
    revision: str = Field(description="It changes when the model is replaced, and at a restart.")
    variables: int
    tables: int
    directed: bool
    dynamic: bool = Field(description="Whether it is a dynamic network, which only filters take.")
    two_slices: bool = Field(description="Whether a filter takes it, if only by its names.")
    uploaded: bool = Field(description="False for a model that was given at start-up.")
    notes: list[str]


class ModelDetails(ModelSummary):
    states: dict[str, list[str]] = Field(description="Of each variable, in file order.")


class Health(BaseModel):
    status: str


class Refusal(BaseModel):
    """The body of a refusal."""

    detail: str
