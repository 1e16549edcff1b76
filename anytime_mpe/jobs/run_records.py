"""The record of a run, as `compare` stores it and `train` reads it."""

import hashlib
from typing import Any, NamedTuple

import msgspec

from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model

RUN_JOURNAL = "journal.jsonl"
RUN_RECORD_VERSION = 1


class TracedStep(NamedTuple):
    elapsed: float
    work: int
    log10_prob: float | None
    log10_upper_bound: float | None
    solver: str


class RunRecord(msgspec.Struct, frozen=True, kw_only=True):
    """`ComparedRuns.rows` explains the fields. None stands for an infinity too.

    Parameters
    ----------
    instance_digest
        Of the model and the evidence.
    only_solver
        The entrant, if it is a single solver.
    posteriors
        End to end, as little-endian 32-bit floats.
    """

    key: str = ""
    instance: str
    entrant: str
    deadline: float
    work_limit: int | None = None
    seed: int
    question: str
    top_k: int
    workers: int
    memory_limit: int
    model_digest: str
    instance_digest: str
    entrant_digest: str
    only_solver: str | None = None
    status: str = "error"
    error: str | None = None
    proved: bool = False
    score: float | None = None
    score_is_exact: bool = False
    lower_bound: float | None = None
    upper_bound: float | None = None
    solver: str | None = None
    elapsed: float | None = None
    cpu_seconds: float | None = None
    work: int | None = None
    repeatable: bool = False
    timed_out: bool = False
    package_version: str | None = None
    host: str | None = None
    faults: tuple[str, ...] = ()
    trace: list[TracedStep] = []
    posteriors: bytes | None = None

    @property
    def is_cut_short(self) -> bool:
        """Whether the deadline or a fault, and not its work, decided a run limited by work."""
        return self.work_limit is not None and not self.repeatable

    def with_fields(self, **fields: Any) -> "RunRecord":
        return msgspec.structs.replace(self, **fields)

    def failed(self, error: str) -> "RunRecord":
        return self.with_fields(error=as_unicode(error))


def instance_digest(model: Model, findings: Findings) -> str:
    """By positions, since `Model.digest` does not follow which state a name stands for."""
    soft = sorted((int(at), own.tolist()) for at, own in findings.likelihoods.items())
    described = f"{model.digest} {model.directed} {soft}".encode()
    return hashlib.sha256(described + findings.observed.tobytes()).hexdigest()


def as_unicode(text: str) -> str:
    """A file's name may have bytes that are not UTF-8, which JSON can't hold."""
    return text.encode("utf-8", "backslashreplace").decode()
