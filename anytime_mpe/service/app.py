"""The service's routes."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial, reduce
from operator import or_
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from fastapi import FastAPI, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.routing import Route, request_response

from anytime_mpe.engine.engine import Engine
from anytime_mpe.engine.monitor import Monitor
from anytime_mpe.formats.models.table_order import TableOrder
from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.roles import Roles
from anytime_mpe.service import openapi
from anytime_mpe.service.access import Access
from anytime_mpe.service.asking import KINDS, Asking, Kind
from anytime_mpe.service.bodies import parse_json, read_body
from anytime_mpe.service.diagnosis_routes import ModelName, add_diagnosis_routes
from anytime_mpe.service.filter_routes import add_filter_routes
from anytime_mpe.service.gate import Gate
from anytime_mpe.service.held import HeldStore
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.metrics import Metrics
from anytime_mpe.service.models import ModelStore, StoredModel
from anytime_mpe.service.monitors import start_monitor
from anytime_mpe.service.refusals import answer_errors
from anytime_mpe.service.schemas import (
    Asked,
    Body,
    Changes,
    Extension,
    Health,
    ModelDetails,
    ModelSummary,
    MonitorSummary,
    NewMonitor,
    OnModel,
    State,
    submission,
)
from anytime_mpe.service.served_queries import ServedQueries
from anytime_mpe.service.served_query import ServedQuery
from anytime_mpe.service.streams import EventStream, result_unless_abandoned
from anytime_mpe.service.troubleshooting import add_troubleshooting_routes
from anytime_mpe.service.ui import add_page_routes
from anytime_mpe.service.uploads import Upload
from anytime_mpe.solvers.registry import solver_names

_Body = TypeVar("_Body", bound=Body)
_json = partial(Response, media_type="application/json")


class Service:
    """An ASGI ``app`` over an engine, and the state behind it."""

    def __init__(
        self,
        engine: Engine,
        models: Mapping[str, Model],
        access: Access,
        limits: Limits,
        roles: Mapping[str, Roles] | None = None,
    ) -> None:
        self.limits = limits
        self.metrics = Metrics()
        self.models = ModelStore(models, limits, roles or {})
        self.monitors = HeldStore[Monitor]("monitor", self.models, limits)
        self.filters = HeldStore[Any]("filter", self.models, limits)
        self.queries = ServedQueries(engine, limits, self.metrics)
        self.streams: set[EventStream] = set()
        api = openapi.described_app(access.needs_token)
        answer_errors(api)
        _add_model_routes(api, self)
        for kind in KINDS:
            _add_starting_routes(api, self, kind, on_monitor=False)
        _add_query_routes(api, self)
        _add_monitor_routes(api, self, engine)
        for kind in KINDS:
            if kind.on_monitor:
                _add_starting_routes(api, self, kind, on_monitor=True)
        add_troubleshooting_routes(api, self.models)
        add_diagnosis_routes(api, self.models, limits)
        add_filter_routes(api, engine, self.models, self.filters, limits)
        _add_status_routes(api, self)
        add_page_routes(api)
        self.app = Gate(api, access, self.metrics)

    def drop_orphans(self) -> None:
        self.monitors.drop_orphans()
        self.filters.drop_orphans()


def _add_model_routes(api: FastAPI, service: Service) -> None:
    models, limits = service.models, service.limits

    async def read(
        request: Request,
        name: str,
        order: TableOrder | None,
        encoding: str | None,
        steps: int | None,
        mission_time: float | None,
    ) -> Upload:
        content = await read_body(request, limits.upload_bytes, limits.body_seconds)
        return Upload(name, content, order, encoding, steps, mission_time, limits)

    @api.get("/models")
    async def list_models() -> list[ModelSummary]:
        """The models from start-up, and the uploaded ones."""
        return [_summary(name, stored) for name, stored in models.entries.items()]

    @api.post(
        "/models",
        status_code=201,
        responses={200: {"model": ModelSummary, "description": "The service had it already."}},
        openapi_extra=openapi.FILE_BODY,
    )
    async def add_model(
        request: Request,
        response: Response,
        file_name: Annotated[str, Query(max_length=255)] = "",
        table_order: TableOrder | None = None,
        encoding: str | None = None,
        steps: int | None = None,
        mission_time: float | None = None,
    ) -> ModelSummary:
        """Upload a model file, and let the service name it. This never replaces a model."""
        upload = partial(read, request, file_name, table_order, encoding, steps, mission_time)
        name, is_new = await models.add(file_name, upload)
        response.status_code = 201 if is_new else 200
        return _summary(name, models.get(name))

    @api.put(
        "/models/{name}",
        status_code=201,
        responses={200: {"model": ModelSummary, "description": "It replaced an earlier upload."}},
        openapi_extra=openapi.FILE_BODY,
    )
    async def upload_model(
        name: ModelName,
        request: Request,
        response: Response,
        table_order: TableOrder | None = None,
        encoding: str | None = None,
        steps: int | None = None,
        mission_time: float | None = None,
    ) -> ModelSummary:
        """Upload a model file in any format that can be read, which may be gzip or xz.

        A name has up to 100 ASCII letters, digits, `_`, `.` and `-`. One that ends in `.LG` means
        logarithms. The options are those of Python's `load`. Uploads stay in memory until they are
        deleted or the service stops. Clients can't change the models from start-up.
        """
        is_new = await models.put(
            name, partial(read, request, name, table_order, encoding, steps, mission_time)
        )
        service.drop_orphans()
        response.status_code = 201 if is_new else 200
        return _summary(name, models.get(name))

    @api.get("/models/{name}", response_model=ModelDetails)
    async def describe_model(name: ModelName) -> Response:
        """One model, with its variables and their states."""
        return _json(await asyncio.to_thread(_details, name, models.get(name)))

    @api.delete("/models/{name}", status_code=204)
    async def delete_model(name: ModelName) -> None:
        """Remove an upload. Queries that are running on it go on. Its monitors and filters end."""
        models.delete(name)
        service.drop_orphans()


async def _read(request: Request, fields: type[_Body], limits: Limits) -> _Body:
    return parse_json(await read_body(request, limits.request_bytes, limits.body_seconds), fields)


def _add_starting_routes(api: FastAPI, service: Service, kind: Kind, on_monitor: bool) -> None:
    models, monitors, limits = service.models, service.monitors, service.limits
    folder, prefix = ("/monitors/{id}", "monitor_") if on_monitor else ("", "")
    waiting = (on_monitor and kind.on_monitor) or kind.on_model
    submitting = submission(waiting)

    def route(path: str, name: str, body: type[Body], status: int) -> Callable[..., Any]:
        extra = openapi.json_body(body) | (openapi.ID_IN_PATH if on_monitor else {})
        return api.post(
            folder + path,
            name=prefix + name,
            status_code=status,
            response_model=kind.answer,
            openapi_extra=extra,
        )

    async def start(request: Request, schema: type[Asked]) -> ServedQuery:
        sent = await read_body(request, limits.request_bytes, limits.body_seconds)
        body, monitor = parse_json(sent, schema), None
        if isinstance(body, OnModel):
            name = body.model
        else:
            monitor = monitors.get(key := request.path_params["id"])
            name = monitors.model_name(key)
        asking = Asking(kind, body, limits, name, models.get(name), monitor)
        return await service.queries.start(asking, len(sent))

    @route(f"/{kind.verb}", kind.verb, waiting, 200)
    async def wait(request: Request) -> Response:
        """Run a query and wait for its result. Hanging up stops it."""
        served = await start(request, waiting)
        return _json(await result_unless_abandoned(served, request))

    # It has no dependencies, and FastAPI's search for them is a tenth of a small query's time.
    cast(Route, api.routes[-1]).app = request_response(wait)

    @route(f"/queries{kind.suffix}", kind.submitting, submitting, 202)
    async def submit(request: Request) -> Response:
        """Start a query and return at once. Follow or poll it, or it is stopped as abandoned.

        That happens after 10 s without a request for it (`--abandon-after`), or 2 s after its last
        follower leaves. With `detach`, only its deadline or a cancel stops it.
        """
        served = await start(request, submitting)
        return _json(await served.best(), 202, {"Location": f"/queries/{served.id}"})


def _add_query_routes(api: FastAPI, service: Service) -> None:
    queries, limits = service.queries, service.limits
    answer = reduce(or_, (kind.answer for kind in KINDS))

    @api.get("/queries/{id}", response_model=answer)
    async def best(id: str) -> Response:
        """The best answer so far, which is final unless its `state` is `running`."""
        return _json(await queries.get(id).best())

    @api.get("/queries/{id}/events", response_class=Response, responses=openapi.EVENTS)
    async def follow(id: str) -> Response:
        """Follow a query by server-sent events: any number of `estimate`, then one `result`.

        Estimates are at least 20 ms apart. A slow or late client skips to the latest, and still
        gets the result. After 15 quiet seconds a comment line keeps the connection open. Close an
        `EventSource` on `result`, or it reconnects.
        """
        return EventStream(queries.get(id), service.streams, limits)

    @api.post("/queries/{id}/cancel", response_model=answer)
    async def cancel(id: str) -> Response:
        """Stop now. The best answer so far becomes the result."""
        served = queries.get(id)
        served.stop(State.CANCELLED)
        return _json(await served.result())

    @api.post(
        "/queries/{id}/extend", response_model=answer, openapi_extra=openapi.json_body(Extension)
    )
    async def extend(id: str, request: Request) -> Response:
        """Move the deadline later. Refused with 409 if the search is over."""
        served = queries.get(id)
        served.extend((await _read(request, Extension, limits)).seconds, limits.deadline)
        return _json(await served.best())

    @api.get("/solvers")
    async def list_solvers(
        question: Literal["mpe", "marginal-map", "posteriors"] = "mpe",
    ) -> list[str]:
        """The names that `solvers` accepts. Those of the MPE serve the other questions too."""
        return solver_names(question)


def _add_monitor_routes(api: FastAPI, service: Service, engine: Engine) -> None:
    monitors, limits = service.monitors, service.limits

    @api.post("/monitors", status_code=201, openapi_extra=openapi.json_body(NewMonitor))
    async def create_monitor(request: Request, response: Response) -> MonitorSummary:
        """Create a monitor, which keeps findings, an answer and a search between queries.

        It ends after 10 minutes without a request, or when its model is replaced or deleted.
        """
        asked = await _read(request, NewMonitor, limits)
        key = await monitors.create(asked.model, partial(start_monitor, engine, limits, asked))
        response.headers["Location"] = f"/monitors/{key}"
        return MonitorSummary(id=key)

    @api.patch("/monitors/{id}", status_code=204, openapi_extra=openapi.json_body(Changes))
    async def update_monitor(id: str, request: Request) -> None:
        """Change these findings only. After a refusal, none has changed."""
        changes = await _read(request, Changes, limits)
        await asyncio.to_thread(monitors.get(id).update, changes.evidence)

    @api.delete("/monitors/{id}", status_code=204)
    async def delete_monitor(id: str) -> None:
        """End a monitor. Queries that are running on it go on."""
        monitors.delete(id)


def _add_status_routes(api: FastAPI, service: Service) -> None:
    @api.get("/health", openapi_extra={"security": []})
    async def health() -> Health:
        """Whether the service is alive. It needs no token."""
        return Health(status="ok")

    @api.get("/metrics", response_class=Response, responses=openapi.METRICS)
    async def metrics() -> Response:
        """Prometheus metrics, whose names start with `anytime_mpe_`. Each has its own help."""
        figures, kept = service.metrics, service.queries.kept
        kept.expire()
        figures.running.set(service.queries.running)
        figures.streams.set(len(service.streams))
        figures.kept.set(len(kept))
        figures.kept_bytes.set(kept.size)
        figures.monitors.set(len(service.monitors))
        figures.filters.set(len(service.filters))
        figures.models.set(len(service.models.entries))
        figures.model_bytes.set(service.models.uploaded_bytes)
        return Response(generate_latest(figures.registry), media_type=CONTENT_TYPE_LATEST)


def _summary(name: str, stored: StoredModel) -> ModelSummary:
    model = stored.model
    return ModelSummary(
        name=name,
        title=stored.title,
        identity=stored.identity,
        revision=stored.revision,
        variables=len(model.sizes),
        tables=model.table_count,
        directed=model.directed,
        dynamic=bool(model.marks.plate),
        two_slices=stored.two_slices,
        uploaded=stored.uploaded,
        notes=list(model.notes),
    )


def _details(name: str, stored: StoredModel) -> bytes:
    model = stored.model
    states = {variable: model.states_at(at) for at, variable in enumerate(model.variables)}
    return msgspec.json.encode(_summary(name, stored).model_dump() | {"states": states})
