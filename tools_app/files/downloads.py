"""A file's content as a reply. Whatever its type, a browser saves it and runs nothing in it."""

from collections.abc import AsyncGenerator

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.http import content_disposition_header

from tools_app.definition.errors import Unavailable
from tools_app.definition.file import CHUNK_BYTES
from tools_app.files import storage
from tools_app.models import StoredFile
from tools_app.runtime import database, handoff, streaming, threads


def response(request: HttpRequest, row: StoredFile) -> HttpResponseBase:
    """Raises `Refusal`. A slow reader holds no thread."""
    rest_of_reply = handoff.of(request)
    if rest_of_reply and not rest_of_reply.has_room(request.user.pk):
        raise Unavailable("Too many clients are waiting on this server.", retry_after=2)
    database.release()
    content = storage.open_stream(row.pk)

    async def chunks() -> AsyncGenerator[bytes, None]:
        with content:
            while request.method != "HEAD" and (
                chunk := await threads.on_own_thread(lambda: content.read(CHUNK_BYTES))
            ):
                yield chunk

    headers = {
        "Content-Type": row.media_type,
        "Content-Length": str(row.size),
        "Content-Disposition": str(content_disposition_header(as_attachment=True, filename=row.name)),
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-store, no-transform",
        "X-Accel-Buffering": "no",  # Otherwise nginx would copy the file to its own disk.
    }
    return streaming.response(request, chunks, headers)
