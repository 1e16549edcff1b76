"""The JSON of troubleshooting, and the route of its report."""

import asyncio
from typing import Any

from fastapi import FastAPI, HTTPException, Path, Response
from pydantic import Field

from anytime_mpe.model.result import Status
from anytime_mpe.questions.diagnosis.items import Fault
from anytime_mpe.questions.troubleshooting.advice import Move, PolicyNode, RepairChance
from anytime_mpe.questions.troubleshooting.view import view_of
from anytime_mpe.report.page import report_page
from anytime_mpe.service import openapi
from anytime_mpe.service.models import ModelStore
from anytime_mpe.service.schemas import MODEL_NAME, Asked, OnModel, Recorded, State

ADVICE_REPORTS = "advice"


class TroubleshootingBody(Asked, OnModel):
    """A query for the next test or repair. Its roles override those that the model has."""

    evidence: None = Field(None, description="Findings go in `history`.")
    history: list[dict[str, Any] | str] = Field(
        default_factory=list, description="Oldest first: findings, `repair NAME` or `skip NAME`."
    )
    goal: dict[str, str | list[str]] | None = Field(None, description="What holds once mended.")
    repairs: dict[str, float | dict[str, Any]] | None = Field(
        None, description="By name or pattern, a cost, or `cost`, `success` and `state`."
    )
    faults: list[str] | None = Field(None, min_length=1, description="Names or patterns.")
    normal: dict[str, str | list[str]] | None = Field(None, description="By name or pattern.")
    observable: list[str] | None = Field(None, description="The tests, as names or patterns.")
    costs: dict[str, float] | None = Field(None, description="Of tests, by name or pattern.")
    give_up: float | None = Field(None, ge=0, description="The cost of stopping unsolved.")
    policy: bool = Field(False, description="Give the result the whole `policy`.")
    report: bool = Field(False, description="Give the result the path of an HTML report.")


class AdviceAnswer(Recorded):
    """It has every field of `anytime-mpe troubleshoot --json`."""

    id: str
    state: State
    status: Status = Field(description="`optimal` only if no policy is cheaper.")
    elapsed: float
    next_step: Move
    why: str
    expected_cost: float | None = Field(description="An estimate, unless it is `optimal`.")
    standard_error: float | None
    cost_if_known: float | None = Field(description="For someone who knew the faults.")
    runners_up: list[Move]
    mendable: float | None = Field(description="The chance that all open repairs mend it.")
    repairs: list[RepairChance]
    chances_are_exact: bool
    faults: list[Fault]
    faults_are_exact: bool
    next_steps: list[PolicyNode]
    policy: list[PolicyNode] | None = None
    history: list[dict[str, Any] | str] = Field(description="In the model's exact names.")
    notes: list[str]
    conflict: list[str] | None
    errors: list[str]
    report: str | None = Field(None, description="A path to GET, once the query has ended.")


def add_troubleshooting_routes(api: FastAPI, models: ModelStore) -> None:
    path = f"/models/{{name}}/{ADVICE_REPORTS}/{{key}}"

    @api.get(path, response_class=Response, responses=openapi.REPORT)
    async def get_advice_report(
        key: str, name: str = Path(pattern=MODEL_NAME), policy: bool = False
    ) -> Response:
        """What was done and what to do next, as a file to save; with `policy`, the whole tree."""
        stored = models.get(name)
        if (advice := stored.reported(key, ADVICE_REPORTS)) is None:
            raise HTTPException(404, "There is no such report, or it is no longer kept.")
        page = await asyncio.to_thread(
            lambda: report_page(view_of(advice, False, policy), stored.title)
        )
        saved = {"Content-Disposition": f'attachment; filename="{name}.report.html"'}
        return Response(page, headers=saved, media_type="text/html")
