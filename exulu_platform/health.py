"""`/healthz` answers while the process lives. `/readyz` says whether it can take calls, and if not, why."""

import asyncio
import logging
import secrets
import shutil
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from django.apps import apps
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from tools_app.runtime import shutdown, threads

logger = logging.getLogger(__name__)

View = Callable[[HttpRequest], HttpResponse]
ASGIApp = Callable[[Any, Any, Any], Awaitable[None]]

_ANSWER_SECONDS = 5
_ROOM_BYTES = 2**18  # This is several times what an ordinary call writes.

_writes_are_in_doubt = threading.Event()  # A request has failed, and no trial write has succeeded since.


def probes(get_response: View) -> View:
    """This is middleware, not a view, because probes use an IP address that `ALLOWED_HOSTS` would refuse."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info in {"/healthz", "/readyz"}:
            reason = None
            if request.path_info == "/readyz":
                reason = _process_trouble() or _database_trouble()
            status, body = _answer(reason)
            return HttpResponse(body, content_type="text/plain", status=status)
        response = get_response(request)
        if response.status_code >= 500:
            _writes_are_in_doubt.set()
        return response

    return middleware


def answer_liveness(inner: ASGIApp) -> ASGIApp:
    """Answers both probes without a request thread, so a busy process isn't taken for a dead one."""
    check: Future[str | None] | None = None

    async def database_trouble() -> str | None:
        nonlocal check
        if check is None or check.done():  # Probes share one check, so a silent database holds only one thread.
            check = threads.start(_database_trouble)
        done, _ = await asyncio.wait([asyncio.wrap_future(check)], timeout=_ANSWER_SECONDS)
        if done:
            return done.pop().result()
        return f"The database has not answered for {_ANSWER_SECONDS} s."

    async def application(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or scope["path"] not in {"/healthz", "/readyz"}:
            await inner(scope, receive, send)
            return
        reason = None
        if scope["path"] == "/readyz":
            reason = _process_trouble() or await database_trouble()
        headers = [(b"content-type", b"text/plain")]
        status, body = _answer(reason)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return application


def _answer(reason: str | None) -> tuple[int, bytes]:
    if reason:
        return 503, f"{reason}\n".encode()
    return 200, b"ok\n"


def _process_trouble() -> str | None:
    from tools_app.calls.upkeep import health  # It needs the models, and `asgi.py` imports us before they are loaded.

    reason = health.trouble()
    if not reason and shutdown.has_begun():
        return "The process is stopping."
    return reason


def _database_trouble() -> str | None:
    # Redis isn't checked. While it is down we still accept jobs, and they reach the workers once it is back.
    try:
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute("SHOW transaction_read_only")
            else:
                cursor.execute("SELECT 1")
            if cursor.fetchone() == ("on",):
                connection.reconnect()  # type: ignore[attr-defined]
                return "The database is read-only."
    except Error as error:
        logger.warning("Not ready: %s", error)
        return "The database is unreachable."
    if _has_room():
        return None
    return "The database can't be written to. Its disk may be full."


def _has_room() -> bool:
    file = Path(connection.settings_dict["NAME"])
    if connection.vendor == "sqlite" and file.exists() and shutil.disk_usage(file).free < _ROOM_BYTES:
        return False
    if _writes_are_in_doubt.is_set():
        # An expired session is a row that nothing reads. It is random, so that the database can't compress it.
        filler = {"session_data": secrets.token_urlsafe(_ROOM_BYTES), "expire_date": timezone.now()}
        try:
            apps.get_model("sessions.Session").objects.create(session_key=secrets.token_hex(16), **filler).delete()
        except Error as error:
            logger.warning("Not ready: %s", error)
            return False
        _writes_are_in_doubt.clear()
    return True
