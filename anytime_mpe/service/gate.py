"""What every request passes first: the access rules, and being counted."""

from fastapi import HTTPException
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from anytime_mpe.service.access import Access
from anytime_mpe.service.metrics import Metrics
from anytime_mpe.service.refusals import refusal

# Responses quote users' text, which no browser may run or keep.
_SAFE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """ASGI middleware. A refused request's body is never read."""

    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self._app = app
        self._access = access
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status = 500

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_SAFE_HEADERS)
            await send(message)

        try:
            await self._handler(scope)(scope, receive, send_marked)
        finally:
            operation = getattr(scope.get("route"), "name", "none")
            self._metrics.requests.labels(operation, status).inc()

    def _handler(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        try:
            self._access.check_source(headers)
            if scope["path"] != "/health":
                self._access.check_token(headers)
        except HTTPException as error:
            return refusal(error.status_code, error.detail, error.headers)
        return self._app
