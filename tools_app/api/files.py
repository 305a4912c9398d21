"""Uploading, downloading, listing and deleting files."""

import functools
from typing import Any
from uuid import UUID

from django.http import HttpResponse, QueryDict
from django.http.response import HttpResponseBase
from rest_framework.parsers import BaseParser
from rest_framework.request import Request

from tools_app.api import pagination, problems, shapes, uploads, waiting
from tools_app.api.base import DatabaseAway, Endpoint, LengthRequired, json_response
from tools_app.api.documentation import BINARY, list_of, operation
from tools_app.calls import files
from tools_app.calls.checking import rate_limit
from tools_app.definition.errors import NotFound, Refusal
from tools_app.definition.file import CHUNK_BYTES
from tools_app.files import downloads, store
from tools_app.models import StoredFile
from tools_app.models.fields import User
from tools_app.people import scopes
from tools_app.runtime import database, handoff, threads
from tools_app.runtime.handoff import Message, Receive, Send

_FORM = {"type": "object", "properties": {uploads.FIELD: BINARY}, "required": [uploads.FIELD]}


class _LeftUnread(BaseParser):
    """The CSRF check looks for its token in the form, which would read the whole file. It goes in the header."""

    media_type = "*/*"

    def parse(self, *args: Any, **kwargs: Any) -> Any:
        return QueryDict()


class FileList(Endpoint):
    scope = scopes.CALL
    parser_classes = (_LeftUnread,)  # type: ignore[assignment]

    @operation("list_files", {200: list_of(shapes.File)}, query=shapes.PageQuery)
    def get(self, request: Request) -> HttpResponse:
        """The caller's own files, newest first."""
        rows = StoredFile.objects.of(self.caller.user).whole()
        return pagination.page(self, rows, "-created_at", lambda row: store.as_json(row.described))

    @operation("upload_file", {201: shapes.File}, body={"multipart/form-data": _FORM})
    def post(self, request: Request) -> HttpResponse:
        """A file that no call uses is deleted after a day."""
        user, rest_of_reply = self.caller.user, handoff.of(request)
        length = rest_of_reply.unread_bytes if rest_of_reply else None
        if length is None:
            sent = request.META.get("CONTENT_LENGTH") or ""
            if not sent.isdecimal() and not hasattr(request, "scope"):
                raise LengthRequired("This server needs a Content-Length.")
            length = int(sent) if sent.isdecimal() else 0
        upload = uploads.Upload(request.META.get("CONTENT_TYPE", ""))
        rate_limit.count(user.pk)
        store.require_room(user, max(length - uploads.OVERHEAD_BYTES, 0))
        if rest_of_reply and rest_of_reply.unread_bytes is not None:
            waiting.require_room(request)
            rest_of_reply.application = functools.partial(_receive, upload, user)
            return HttpResponse()
        database.release()
        while chunk := request.read(CHUNK_BYTES):
            upload.feed(chunk)
        return _stored(upload, user)


def _stored(upload: uploads.Upload, user: User) -> HttpResponse:
    return json_response(store.as_json(store.save(upload.file(), user).described), status=201)


async def _receive(upload: uploads.Upload, user: User, scope: Message, receive: Receive, send: Send) -> None:
    try:
        with uploads.turn_of(user.pk):
            await upload.receive(receive)
            reply = await threads.on_own_thread(lambda: _stored(upload, user))
    except Refusal as refusal:
        reply = problems.response(refusal)
    except database.UNAVAILABLE:
        reply = problems.response(DatabaseAway("The database is unavailable.", retry_after=2))
    headers = [(name.lower().encode(), value.encode()) for name, value in reply.items()]
    headers.append((b"content-length", b"%d" % len(reply.content)))
    await send({"type": "http.response.start", "status": reply.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": reply.content})


class FileDetail(Endpoint):
    scope = scopes.CALL

    @operation("download_file", {(200, "*/*"): BINARY})
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        """The content, for the file's owner or for a reviewer of a call that takes it."""
        return downloads.response(request, files.readable(id, self.caller.user))

    @operation("delete_file", {204: None})
    def delete(self, request: Request, id: UUID) -> HttpResponse:
        """Answers 409 while an unfinished call needs the file."""
        row = store.own([str(id)], self.caller.user).get(str(id))
        if not row:
            raise NotFound("There is no such file of yours.")
        store.delete_unless_needed(row)
        return HttpResponse(status=204)
