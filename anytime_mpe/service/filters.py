"""Filters for clients, within the service's limits. Import it late: it brings their kernels."""

import asyncio
import math
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from fastapi import HTTPException

from anytime_mpe.actors.messages import Clock
from anytime_mpe.engine.engine import Engine
from anytime_mpe.filtering.answers import StepPosteriors
from anytime_mpe.filtering.filter import ClosedFilterError as ClosedFilterError
from anytime_mpe.filtering.filter import Filter
from anytime_mpe.filtering.following import StreamFollower
from anytime_mpe.filtering.ladder import step_model
from anytime_mpe.formats.stream_tables import StreamTable
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.normal import IN_DOUBT
from anytime_mpe.questions.diagnosis.question import TOP_K
from anytime_mpe.questions.diagnosis.roles import roles_of
from anytime_mpe.service import filter_schemas as schemas
from anytime_mpe.service.asking import FAULT, check_limits, check_names, most_top_k
from anytime_mpe.service.limits import Limits, size_text
from anytime_mpe.service.models import StoredModel

HISTORY, BYTES_PER_ENTRY = 1000, 24
QUICK_SECONDS = 2e-4  # a step that is quicker than a thread's waking runs in the event loop
_STEP_FIELDS = ("step", "status", "exact", "probabilities", "surprise", "log10_evidence")


class ServedFilter:
    """``turn`` keeps the requests that need the belief in order. ``running`` counts all."""

    def __init__(
        self, engine: Engine, stored: StoredModel, asked: schemas.NewFilter, limits: Limits
    ) -> None:
        self.turn, self.running = asyncio.Lock(), 0
        self._limits, self._roles = limits, stored.step_roles
        model = _checked_step(stored, limits)
        check_names("of", asked.of, model, limits)
        most = limits.result_states // len(model.sizes)
        if (history := min(HISTORY, most) if asked.history is None else asked.history) > most:
            raise InputError(f"history must be at most {most:,} here, on this model.")
        self._deadline = self._seconds(asked)
        options: dict[str, Any] = {"history": history, "cluster_size": asked.cluster_size}
        options["memory_limit"] = limits.filter_bytes
        with TemporaryDirectory(prefix="anytime-mpe-") as folder:
            if asked.resume is not None:
                options["resume"] = Path(folder, "state")
                options["resume"].write_bytes(msgspec.json.encode(asked.resume))
            self.stream = engine.filter(stored.model, asked.of, asked.deadline, **options)

    def close(self) -> None:
        """It waits for a step that is running, so not in the event loop."""
        asyncio.get_running_loop().run_in_executor(None, self.stream.close)

    def is_quick(self, asked: schemas.NextStep) -> bool:
        return not (self.running or asked.skipped) and self.stream.step_seconds < QUICK_SECONDS

    def step(self, asked: schemas.NextStep) -> dict[str, Any]:
        stream = self.stream
        if asked.step not in (None, number := stream.steps + asked.skipped):
            raise HTTPException(409, f"This would be step {number}, and not {asked.step}.")
        if asked.skipped:
            _check_time(stream, asked.skipped, self._limits.deadline)
        seconds = self._seconds(asked) if asked.deadline else self._deadline
        return _fields(stream.step(asked.evidence, seconds, do=asked.do, skipped=asked.skipped))

    def predict(self, asked: schemas.Prediction) -> dict[str, Any]:
        return _fields(self.stream.predict(asked.steps, self._seconds(asked)))

    def explanation(self, asked: schemas.LastSteps) -> dict[str, Any]:
        found = self.stream.explanation(asked.last, self._seconds(asked))
        return found.redacted(found.follow_up, FAULT).to_dict()  # type: ignore[arg-type]

    def diagnose(self, asked: schemas.FilterDiagnosis) -> dict[str, Any]:
        model, limits = self.stream.model, self._limits
        options: dict[str, Any] = {
            "top_k": min(TOP_K, most_top_k(model, limits)),
            "roles": self._roles,
        }
        given = asked.model_dump(exclude={"deadline", "limit"}, exclude_none=True)
        check_limits(given, model, limits)
        found = self.stream.diagnose(self._seconds(asked), **options | given)
        return found.redacted(found.follow_up, FAULT).to_dict(limit=asked.limit)  # type: ignore[arg-type]

    def state(self) -> msgspec.Raw:
        with TemporaryDirectory(prefix="anytime-mpe-") as folder:
            self.stream.save(path := Path(folder, "state"))
            return msgspec.Raw(path.read_bytes())

    def _seconds(self, asked: schemas.Timed) -> float:
        if (asked.deadline or 0) > (most := self._limits.deadline):
            raise InputError(f"deadline must be at most {most:g} seconds here.")
        return asked.deadline or min(1.0, most)


def followed_table(
    path: Path,
    engine: Engine,
    stored: StoredModel,
    limits: Limits,
    faults: list[str],
    normal: str | None,
    alarm: float | None,
    **reading: Any,
) -> dict[str, Any]:
    """As `filter_schemas.FollowedTable`."""
    model, clock, roles = _checked_step(stored, limits), Clock(limits.deadline), stored.step_roles
    check_names("faults", faults, model, limits)
    check_names("carry", reading["carry"], model, limits)
    if faults or normal or roles or model.marks.faults:
        roles = roles_of(model, faults or None, {"*": normal} if normal else None, roles=roles)
    asked = list(map(model.name_at, roles.faults.tolist())) if roles else None
    rows: list[dict[str, Any]] = []
    with (
        closing(StreamTable(path, model, roles.labels(model) if roles else (), **reading)) as table,
        engine.filter(stored.model, asked, history=0, memory_limit=limits.filter_bytes) as stream,
    ):
        can_alarm = roles is not None and IN_DOUBT not in roles.normal_sources
        follower = StreamFollower(stream, roles, alarm if can_alarm else None)
        most = min(limits.cases, limits.result_states // (1 + 3 * len(follower.series)))
        for row in table.steps():
            if len(rows) == most:
                raise HTTPException(413, f"The table has more than {most:,} rows, the limit here.")
            _check_time(stream, 1 + max(0, follower.skipped_before(row)), clock.left())
            taken = follower.take(row)
            belief, chances = (
                taken.belief,
                None if taken.chances is None else taken.chances.tolist(),
            )
            ends = follower.intervals(belief) if belief and chances and not belief.exact else None
            shown = {"evidence": row.case.evidence, "chances": chances, "intervals": ends}
            rows.append(follower.fields(taken) | shown)
    series = [one._asdict() for one in follower.series]
    return {"series": series, "can_alarm": can_alarm, "rows": rows}


def _checked_step(stored: StoredModel, limits: Limits) -> Model:
    """An upload's noisy nodes may be far larger as the full tables that a filter keeps."""
    model, most = stored.model, limits.filter_bytes
    sizes = (math.prod(model.sizes[model.scope(at)].tolist()) for at in range(model.table_count))
    if stored.uploaded and stored.two_slices and BYTES_PER_ENTRY * sum(sizes) > most:
        raise HTTPException(413, f"A filter's tables would be over the limit of {size_text(most)}.")
    return step_model(model)


def _check_time(stream: Filter, steps: int, seconds: float) -> None:
    if steps > seconds / stream.step_seconds:
        raise HTTPException(413, "So many steps would take longer than the service's limit.")


def _fields(belief: StepPosteriors) -> dict[str, Any]:
    """The encoder writes an infinity as null."""
    fields = {name: getattr(belief, name) for name in (*_STEP_FIELDS, "timed_out", "elapsed")}
    fields["intervals"] = None if belief.exact else belief.intervals
    fields["conflict"] = belief.conflict if belief.values is None else None
    return fields
