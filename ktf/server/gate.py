"""What happens around every request: who may ask, how much, and what is counted and logged."""

import asyncio
import hmac
import logging
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ktf.server import limits
from ktf.server.address import is_loopback

ASSETS = "/docs-assets"
_PUBLIC = ("/health", "/docs", "/openapi.json")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_log = logging.getLogger("ktf.server")

A = TypeVar("A")
B = TypeVar("B")


class Gate:
    """ASGI middleware. Its metrics and its log hold nothing that a client sent."""

    def __init__(self, app: ASGIApp, token: str | None, registry: CollectorRegistry, paths: set[str]) -> None:
        self._app, self._token, self._paths, self._pending = app, token, paths, 0
        self._requests = Counter("ktf_requests", "Requests answered", ("path", "status"), registry=registry)
        self._seconds = Histogram(
            "ktf_request_seconds", "Time to answer", ["path"], buckets=_SECONDS, registry=registry
        )
        Gauge("ktf_requests_pending", "Requests in hand", registry=registry).set_function(lambda: self._pending)
        ProcessCollector(registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, is_work = time.perf_counter(), 0, scope["method"] == "POST"
        path = scope["path"] if scope["path"] in self._paths else "other"

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        self._pending += is_work
        try:
            self._admit(scope, is_work)
            await self._app(scope, _bounded(receive), noting_status)
        except HTTPException as refusal:
            reply = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await reply(scope, receive, noting_status)
        except Exception as error:
            # An exception's own message may quote the request.
            _log.error("%s in %s\n%s", type(error).__name__, path, "".join(traceback.format_tb(error.__traceback__)))
            if not status:
                await JSONResponse({"detail": "The server failed."}, 500)(scope, receive, noting_status)
        finally:
            self._pending -= is_work
            self._requests.labels(path, status).inc()
            self._seconds.labels(path).observe(time.perf_counter() - began)

    def _admit(self, scope: Scope, is_work: bool) -> None:
        headers = Headers(scope=scope)
        if self._token is None:
            # A web page can reach a loopback port through a name of its own that it points there.
            host = headers.get("host", "localhost")
            if not is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
                raise HTTPException(
                    403, "The Host header must be localhost or a loopback address, unless a token is set."
                )
        elif is_work or not (scope["path"] in _PUBLIC or scope["path"].startswith(f"{ASSETS}/")):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._token.encode()):
                raise HTTPException(401, "Send the header Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})
        if is_work and self._pending > limits.MAX_PENDING:
            raise _overloaded()
        if int(headers.get("content-length", 0)) > limits.MAX_BODY_BYTES:
            raise _too_large()


class Lanes:
    """Threads for the model's work, so that the server can still answer, or refuse, while they are busy."""

    def __init__(self, count: int) -> None:
        self._threads, self._free = ThreadPoolExecutor(count), asyncio.Semaphore(count)

    async def run(self, work: Callable[[A], B], request: A) -> B:
        try:
            async with asyncio.timeout(limits.WAIT_SECONDS):
                await self._free.acquire()
        except TimeoutError:
            raise _overloaded() from None
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, request)
        finally:
            self._free.release()


def _bounded(receive: Receive) -> Receive:
    """`receive`, for a body that must be small enough and come soon enough. A chunked one declares no length."""
    size, deadline = 0, asyncio.get_running_loop().time() + limits.BODY_SECONDS

    async def bounded() -> Message:
        nonlocal size
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            detail = f"The body did not arrive within {limits.BODY_SECONDS:g} seconds."
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        size += len(message.get("body", b""))
        if size > limits.MAX_BODY_BYTES:
            raise _too_large()
        return message

    return bounded


def _overloaded() -> HTTPException:
    return HTTPException(503, "The server is overloaded. Try again shortly.", {"Retry-After": "1"})


def _too_large() -> HTTPException:
    return HTTPException(413, f"The body is past the limit of {limits.MAX_BODY_BYTES:,} bytes.")
