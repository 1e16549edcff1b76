"""The routes of filters, and of a table that is followed as a stream."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, cast

import msgspec
from fastapi import FastAPI, HTTPException, Query, Request, Response
from pydantic import BaseModel
from starlette.routing import Route, request_response

from anytime_mpe.engine.engine import Engine
from anytime_mpe.service import filter_schemas as schemas
from anytime_mpe.service import openapi
from anytime_mpe.service.bodies import parse_json, read_body
from anytime_mpe.service.case_files import as_file
from anytime_mpe.service.diagnosis_routes import ModelName, Suffix
from anytime_mpe.service.diagnosis_schemas import DiagnosisAnswer
from anytime_mpe.service.held import HeldStore
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.models import ModelStore
from anytime_mpe.service.refusals import too_busy
from anytime_mpe.service.schemas import Answer, State

if TYPE_CHECKING:
    from anytime_mpe.service.filters import ServedFilter

QUICK_BODY_BYTES = 2**14
_json = partial(Response, media_type="application/json")
_filtering = partial(import_module, "anytime_mpe.service.filters")


def add_filter_routes(
    api: FastAPI,
    engine: Engine,
    models: ModelStore,
    filters: "HeldStore[ServedFilter]",
    limits: Limits,
) -> None:
    body = partial(read_body, most_bytes=limits.request_bytes, seconds=limits.body_seconds)
    threads = ThreadPoolExecutor(limits.queries, "anytime-mpe-filter")
    requests, tables = asyncio.Semaphore(limits.queries), asyncio.Semaphore(limits.uploads)

    async def on_thread(make: Callable[[], Any]) -> Response:
        run = asyncio.get_running_loop().run_in_executor
        return _json(await run(threads, lambda: msgspec.json.encode(make())))

    async def on_filter(served: "ServedFilter", make: Callable[[], Any], in_turn: bool) -> Response:
        if requests.locked():
            raise too_busy(f"{limits.queries} requests to filters are running, which is the limit.")
        served.running += 1
        try:
            async with requests, served.turn if in_turn else asyncio.Lock():
                return await on_thread(make)
        except _filtering().ClosedFilterError as error:
            raise HTTPException(404, str(error)) from None
        finally:
            served.running -= 1

    def route(path: str, asked: type[BaseModel], answer: type[BaseModel]) -> Callable[..., Any]:
        extra = openapi.json_body(asked) | openapi.ID_IN_PATH
        return api.post(f"/filters/{{id}}/{path}", response_model=answer, openapi_extra=extra)

    async def read(request: Request, asked: type[BaseModel]) -> tuple["ServedFilter", Any]:
        content = parse_json(await body(request), asked)
        return filters.get(request.path_params["id"]), content

    @api.post("/filters", status_code=201, openapi_extra=openapi.json_body(schemas.NewFilter))
    async def create_filter(request: Request, response: Response) -> schemas.FilterSummary:
        """Create a filter, which follows a dynamic network through a stream.

        It ends as a monitor does, and there may be as many. Save its state to keep it longer.
        """
        asked = parse_json(await body(request), schemas.NewFilter)
        stored = models.get(asked.model)
        key = await filters.create(
            asked.model, lambda _: _filtering().ServedFilter(engine, stored, asked, limits)
        )
        stream, response.headers["Location"] = filters.get(key).stream, f"/filters/{key}"
        return schemas.FilterSummary(id=key, steps=stream.steps, exact=stream.exact)

    @route("step", schemas.NextStep, schemas.StepAnswer)
    async def filter_step(request: Request) -> Response:
        """Take the next step. After a refusal, none has been taken."""
        asked = parse_json(sent := await body(request), schemas.NextStep)
        served = filters.get(request.path_params["id"])
        if len(sent) <= QUICK_BODY_BYTES and served.is_quick(asked):
            return _json(msgspec.json.encode(served.step(asked)))
        return await on_filter(served, partial(served.step, asked), True)

    # As for a query: FastAPI's search for dependencies takes longer than a small step.
    cast(Route, api.routes[-1]).app = request_response(filter_step)

    @route("predict", schemas.Prediction, schemas.StepAnswer)
    async def filter_predict(request: Request) -> Response:
        """The posteriors of a later step. If the deadline comes first, there are none."""
        served, asked = await read(request, schemas.Prediction)
        return await on_filter(served, partial(served.predict, asked), True)

    @route("diagnose", schemas.FilterDiagnosis, DiagnosisAnswer)
    async def filter_diagnose(request: Request) -> Response:
        """A diagnosis of the last step, given every step so far. Steps may go on meanwhile."""
        served, asked = await read(request, schemas.FilterDiagnosis)
        return await on_filter(served, lambda: _ended(request) | served.diagnose(asked), False)

    @route("explanation", schemas.LastSteps, Answer)
    async def filter_explanation(request: Request) -> Response:
        """The last steps of the most probable course, with names such as `Belt_17`."""
        served, asked = await read(request, schemas.LastSteps)
        return await on_filter(served, lambda: _ended(request) | served.explanation(asked), False)

    @api.get("/filters/{id}/state", response_model=dict[str, Any])
    async def filter_state(id: str) -> Response:
        """The state, for `resume` here or in Python. A shorter `history` makes it smaller."""
        served = filters.get(id)
        return await on_filter(served, served.state, True)

    @api.delete("/filters/{id}", status_code=204)
    async def delete_filter(id: str) -> None:
        """End a filter."""
        filters.delete(id)

    @api.post(
        "/models/{name}/stream",
        response_model=schemas.FollowedTable,
        openapi_extra=openapi.FILE_BODY,
    )
    async def follow_table(
        name: ModelName,
        request: Request,
        faults: Annotated[list[str], Query(default_factory=list)],
        carry: Annotated[list[str], Query(default_factory=list)],
        normal: Annotated[str | None, Query(description="The normal state of every fault.")] = None,
        alarm: Annotated[float | None, Query(gt=0, le=1)] = None,
        id_column: str | None = None,
        step_column: str | None = None,
        suffix: Suffix = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Response:
        """Follow a whole table from its first step, as `anytime-mpe filter` does."""
        columns = {"carry": carry, "id_column": id_column, "step_column": step_column}
        asked = engine, models.get(name), limits, faults, normal, alarm

        def follow() -> Any:
            with as_file(content, suffix, limits) as path:
                reading = {"encoding": encoding, "sheet": sheet}
                return _filtering().followed_table(path, *asked, **columns, **reading)

        if tables.locked():
            raise too_busy(f"{limits.uploads} tables are being followed, which is the limit.")
        async with tables:
            content = await body(request)
            return await on_thread(follow)


def _ended(request: Request) -> dict[str, Any]:
    """What a query's answer has too."""
    return {"id": request.path_params["id"], "state": State.FINISHED}
