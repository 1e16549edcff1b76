"""The routes around a diagnosis: a model's variables, files of findings, drawings and reports."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, HTTPException, Path, Query, Request, Response

from anytime_mpe.questions.diagnosis.view import CaseNotes, DiagnosisView
from anytime_mpe.report.page import report_page
from anytime_mpe.service import diagnosis_schemas as schemas
from anytime_mpe.service import openapi
from anytime_mpe.service.asking import check_names
from anytime_mpe.service.bodies import parse_json, read_body
from anytime_mpe.service.case_files import SUFFIX, as_file, cases_in, evidence_in
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.models import ModelStore
from anytime_mpe.service.network_part import network_part
from anytime_mpe.service.refusals import too_busy
from anytime_mpe.service.schemas import MODEL_NAME
from anytime_mpe.service.variables import describe_roles, describe_variables

REPORT_PATH = "/models/{name}/reports/{key}"

ModelName = Annotated[str, Path(pattern=MODEL_NAME)]
Suffix = Annotated[str | None, Query(pattern=SUFFIX, description="Of the file's name, as `csv`.")]


async def _json_from(make: Callable[[], Any]) -> Response:
    content = await asyncio.to_thread(lambda: msgspec.json.encode(make()))
    return Response(content, media_type="application/json")


def add_diagnosis_routes(api: FastAPI, models: ModelStore, limits: Limits) -> None:
    body = partial(read_body, most_bytes=limits.request_bytes, seconds=limits.body_seconds)
    readers = asyncio.Semaphore(limits.uploads)

    async def read_file(request: Request, suffix: str | None, read: Callable[..., Any]) -> Response:
        def parse() -> Any:
            with as_file(content, suffix, limits) as path:
                return read(path)

        if readers.locked():
            raise too_busy(f"{limits.uploads} files are being read, which is the limit.")
        async with readers:
            content = await body(request)
            return await _json_from(parse)

    @api.get("/models/{name}/variables", response_model=list[schemas.Variable])
    async def list_variables(name: ModelName) -> Response:
        """The variables in file order, with display names, intervals, parents and roles."""
        stored = models.get(name)
        return await _json_from(lambda: list(describe_variables(stored.model, stored.roles)))

    @api.get("/models/{name}/roles", response_model=schemas.ServedRoles)
    async def get_roles(name: ModelName) -> Response:
        """The faults and tests that hold unless a diagnosis gives others."""
        stored = models.get(name)
        return await _json_from(lambda: describe_roles(stored.model, stored.roles))

    @api.post(
        "/models/{name}/evidence",
        response_model=schemas.ReadEvidence,
        openapi_extra=openapi.FILE_BODY,
    )
    async def read_evidence(
        name: ModelName,
        request: Request,
        suffix: Suffix = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Response:
        """Check the findings in an evidence file, and return them in the model's exact names."""
        read = partial(evidence_in, model=models.get(name).model, encoding=encoding, sheet=sheet)
        return await read_file(request, suffix, read)

    @api.post(
        "/models/{name}/cases",
        response_model=list[schemas.ReadCase],
        openapi_extra=openapi.FILE_BODY,
    )
    async def read_cases(
        name: ModelName,
        request: Request,
        carry: Annotated[list[str], Query(default_factory=list)],
        id_column: str | None = None,
        suffix: Suffix = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Response:
        """Read a table of cases. `carry` names the columns that are not findings."""
        model = models.get(name).model
        check_names("carry", carry, model, limits)
        options: dict[str, Any] = {"id_column": id_column, "encoding": encoding, "sheet": sheet}
        read = partial(cases_in, model=model, most=limits.cases, carry=carry, **options)
        return await read_file(request, suffix, read)

    @api.post("/models/{name}/part", openapi_extra=openapi.json_body(schemas.PartQuestion))
    async def find_part(name: ModelName, request: Request) -> schemas.NetworkPart:
        """The part of the network that joins some faults to some findings.

        It has the shortest paths from the faults to as many findings as fit. The faults' effects
        come first, and then the findings that share a cause with a fault. Room that is left goes to
        variables between two of those. A network that fits is returned whole.
        """
        model = models.get(name).model
        asked = parse_json(await body(request), schemas.PartQuestion)
        return await asyncio.to_thread(
            network_part, model, asked.faults, asked.findings, asked.size
        )

    async def report(name: str, key: str, case: schemas.ReportedCase) -> Response:
        stored = models.get(name)
        if (diagnosis := stored.reported(key)) is None:
            raise HTTPException(404, "There is no such report, or it is no longer kept.")
        notes = CaseNotes(**case.model_dump(exclude={"why"}), explained=stored.reported(case.why))
        view = DiagnosisView(diagnosis, case=notes)
        title = f"{case.name} ({stored.title})" if case.name else stored.title
        page = await asyncio.to_thread(lambda: report_page(view.view(), title))
        saved = {"Content-Disposition": f'attachment; filename="{name}.report.html"'}
        return Response(page, headers=saved, media_type="text/html")

    @api.get(REPORT_PATH, response_class=Response, responses=openapi.REPORT)
    async def get_report(name: ModelName, key: str) -> Response:
        """The `report` of one of the model's latest 16 diagnoses, as a file to save."""
        return await report(name, key, schemas.ReportedCase.model_validate({}))

    @api.post(
        REPORT_PATH,
        response_class=Response,
        responses=openapi.REPORT,
        openapi_extra=openapi.json_body(schemas.ReportedCase),
    )
    async def write_report(name: ModelName, key: str, request: Request) -> Response:
        """The same report, with what only the client knows of the case."""
        return await report(name, key, parse_json(await body(request), schemas.ReportedCase))

    @api.get("/limits")
    async def get_limits() -> schemas.PublicLimits:
        """The limits that a client can plan for."""
        return schemas.PublicLimits.model_validate(limits, from_attributes=True)
