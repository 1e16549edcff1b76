"""The JSON of a diagnosis, and of the routes that a page needs around one."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from anytime_mpe.model import evidence
from anytime_mpe.model.result import Status
from anytime_mpe.questions.diagnosis.items import (
    Fault,
    Finding,
    JointDiagnosis,
    NextTest,
    TiedFault,
    Why,
)
from anytime_mpe.service.schemas import Asked, Body, OnModel, Recorded, State


class MonitorDiagnosisQuestion(Asked):
    """A query for a monitor's diagnosis. Its roles override those that the model has."""

    faults: list[str] | None = Field(None, min_length=1, description="Names or patterns.")
    normal: dict[str, str | list[str]] | None = Field(
        None, description="By name or pattern, the states in which a fault is absent."
    )
    observable: list[str] | None = Field(None, description="The tests, as names or patterns.")
    costs: dict[str, float] | None = Field(None, description="Of tests, by name or pattern.")
    why: dict[str, str | dict[str, str]] | None = Field(
        None,
        description="What to explain in place of the leading fault: `{fault: state}`, or "
        '`{"only": {fault: state}}` for the diagnosis that has no other fault.',
    )
    versus: dict[str, str | dict[str, str]] | None = Field(
        None, description="What to compare `why` with, given in the same way."
    )
    top_k: int | None = Field(None, ge=1, description="How many joint diagnoses; 5 by default.")
    width: float | None = Field(
        None, ge=0, le=1, description="Stop when no fault's interval is wider."
    )
    limit: int | None = Field(None, ge=0, description="The most faults and next tests to list.")
    resume: str = Field("", description="An earlier answer's `report`, to go on from that answer.")
    report: bool = Field(False, description="Give the result the path of an HTML report.")


class DiagnosisQuestion(MonitorDiagnosisQuestion, OnModel):
    """A query for a diagnosis. Its roles override those that the model was served with."""


class NormalStates(BaseModel):
    states: list[str]
    source: Literal["given", "model", "name", "prior", "none"] = Field(
        description="`none` if the normal state is in doubt."
    )


class DiagnosisAnswer(Recorded):
    """It has every field of `anytime-mpe diagnose --json`.

    Its `faults` are those of the model, so the failures of solvers are in `errors`. A diagnosis
    counts as one query against `--max-queries`, but takes up to six of the engine's places.
    """

    id: str
    state: State
    status: Status
    elapsed: float
    exact: bool = Field(description="Whether every part is there, exact and proved.")
    proved: bool = Field(description="Whether `diagnoses` are proved to be the most probable.")
    quality: dict[str, Literal["exact", "estimated", "missing"]]
    notes: list[str]
    order_settled: bool = Field(description="Whether the leading faults' intervals lie apart.")
    leader_probability: float | None
    any_fault: float | None = Field(description="Known if `diagnoses` lists one with no fault.")
    ties: int = Field(description="How many diagnoses are known to be as probable as the first.")
    ties_proved: bool = Field(description="Whether it is proved that no further one ties.")
    tied_faults: list[TiedFault] = Field(description="If several tie, the faults that they have.")
    tied: list[dict[str, str]] | None = Field(description="The faults of each, for up to 100.")
    ask_first: list[str] = Field(description="Mandatory tests that have no finding yet.")
    why: Why | None = Field(description="What each finding does to the leading fault, or `why`.")
    normal: dict[str, NormalStates] = Field(description="What was taken as normal, by fault.")
    faults: list[Fault]
    diagnoses: list[JointDiagnosis]
    next_tests: list[NextTest]
    ranked_by: Literal["information", "information_per_cost"]
    findings: list[Finding]
    counts: dict[str, int] = Field(description="Of faults and next tests, before `limit`.")
    conflict: list[str] | None = Field(description="Findings that can't all hold.")
    explanation: dict[str, Any] = Field(description="As from `/solve`, over the faults.")
    posteriors: dict[str, Any] = Field(description="As from `/posteriors`, of the faults.")
    errors: list[str]
    report: str | None = Field(None, description="A path to GET, once the query has ended.")


class Variable(BaseModel):
    name: str
    label: str = Field(description="The display name, or else the name.")
    states: list[str]
    state_labels: list[str]
    intervals: list[list[float | None]] | None = Field(
        description="If it takes a measured value, each state's ends; null where infinite."
    )
    parents: list[str] = Field(description="None in a Markov network.")
    fault: bool
    normal: list[str] | None = Field(description="A fault's normal states.")
    observable: bool
    cost: float | None
    repair_cost: float | None
    goal: list[str] | None = Field(description="If it is in the goal, the states that meet that.")


class ServedRoles(BaseModel):
    """In exact names, as a diagnosis's fields take them."""

    faults: list[str]
    normal: dict[str, list[str]] = Field(description="Only the states that were given.")
    observable: list[str] | None = Field(description="Null if the model decides.")
    costs: dict[str, float] = Field(description="Only those that the model does not mark.")


class ReportedCase(Body):
    """What a report should say of its case, beside the diagnosis."""

    name: str = ""
    measured: dict[str, str] = Field(default_factory=dict, description="By variable, as text.")
    tried: list[str] = Field(
        default_factory=list, description="Variables whose findings were changed only to see."
    )
    why: str = Field("", description="The `report` of a diagnosis whose `why` is to be shown.")
    pinned: str = Field("", description="The name of the case that it is compared with.")
    comparison: list[Annotated[list[str], Field(min_length=3, max_length=3)]] = Field(
        default_factory=list, description="Rows of text: a subject, in that case and in this one."
    )


class ReadEvidence(BaseModel):
    evidence: dict[str, evidence.Finding]


class ReadCase(BaseModel):
    line: int
    id: str | None
    carried: dict[str, str]
    evidence: dict[str, evidence.Finding] | None
    measured: dict[str, str] = Field(description="The cells that hold measured values.")
    error: str | None = Field(description="Why the row has no `evidence`.")


class PartQuestion(Body):
    """Which part of a network to draw. Both lists have exact names, the most important first."""

    faults: list[str] = Field(min_length=1, max_length=16)
    findings: list[str] = Field(default_factory=list)
    size: int = Field(18, ge=1, le=200, description="The most variables; all faults are returned.")


class PartVariable(BaseModel):
    name: str
    depth: int = Field(description="In a Bayesian network, every arc leads to a greater depth.")


class NetworkPart(BaseModel):
    variables: list[PartVariable]
    arcs: list[list[str]] = Field(description="Pairs of names, the parent first.")
    directed: bool


class PublicLimits(BaseModel):
    deadline: float = Field(description="Seconds, extensions included.")
    upload_bytes: int = Field(description="Of a model file.")
    request_bytes: int = Field(description="Of any other body.")
