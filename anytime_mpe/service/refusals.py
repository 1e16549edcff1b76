"""Every refusal has one form: a status, and ``{"detail": sentence}``."""

import json
from collections.abc import Mapping

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as StarletteException

from anytime_mpe.engine.keeper import OverloadedError
from anytime_mpe.engine.monitor import ClosedMonitorError
from anytime_mpe.model.errors import InputError

_LONGEST_DETAIL = 1000
_MOST_FAULTS_NAMED = 5
_RETRY_SOON = {"Retry-After": "1"}


def too_busy(reason: str) -> HTTPException:
    return HTTPException(429, f"{reason} Try again shortly.", _RETRY_SOON)


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    if len(detail) > _LONGEST_DETAIL:
        detail = f"{detail[: _LONGEST_DETAIL // 2]} ... {detail[-_LONGEST_DETAIL // 2 :]}"
    # Escaped to ASCII, since a detail may quote text that has no UTF-8 form.
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


def answer_errors(app: FastAPI) -> None:
    """Have ``app`` turn exceptions into refusals."""

    @app.exception_handler(StarletteException)
    async def refused(_: Request, error: StarletteException) -> Response:
        return refusal(error.status_code, error.detail, error.headers)

    @app.exception_handler(InputError)
    async def bad_input(_: Request, error: InputError) -> Response:
        # Not str(error), which would name a file on the server.
        return refusal(422, f"Line {error.line}: {error.reason}" if error.line else error.reason)

    @app.exception_handler(RequestValidationError)
    async def bad_fields(_: Request, error: RequestValidationError) -> Response:
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."
            for fault in error.errors()[:_MOST_FAULTS_NAMED]
        )
        return refusal(422, " ".join(faults))

    @app.exception_handler(OverloadedError)
    async def overloaded(_: Request, error: OverloadedError) -> Response:
        return refusal(429, str(error), _RETRY_SOON)

    @app.exception_handler(ClosedMonitorError)
    async def closed(_: Request, error: ClosedMonitorError) -> Response:
        return refusal(404, str(error))

    @app.exception_handler(Exception)
    async def failed(_: Request, error: Exception) -> Response:
        return refusal(500, "The service failed. Its log has the cause.")
