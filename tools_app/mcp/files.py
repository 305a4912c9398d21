"""A call's files in MCP: small pictures and sounds as content, and any other as a link that the client can read."""

import base64
import contextlib
from typing import Any

import mcp_types as types
from mcp.shared.exceptions import MCPError

from tools_app.calls import files
from tools_app.definition import file_names
from tools_app.definition.errors import Refusal
from tools_app.files import store
from tools_app.models import StoredFile
from tools_app.models.fields import User
from tools_app.runtime import database

SMALL_BYTES = 2**20
MAX_INLINE_BYTES = 4 * 2**20  # For all the files of one result.
MAX_READ_BYTES = 16 * 2**20  # A resource is sent whole, inside one JSON message.


def content_for(described: list[dict[str, Any]]) -> list[types.ContentBlock]:
    blocks: list[types.ContentBlock] = []
    room = MAX_INLINE_BYTES
    for each in described:
        if each["size"] <= min(SMALL_BYTES, room) and (inline := _inline(each)):
            blocks.append(inline)
            room -= each["size"]
        else:
            link = {"uri": each["url"], "name": each["name"], "mime_type": each["media_type"], "size": each["size"]}
            blocks.append(types.ResourceLink(**link))
    return blocks


def _inline(described: dict[str, Any]) -> types.ImageContent | types.AudioContent | None:
    media_type = described["media_type"]
    if media_type not in file_names.PICTURES and not media_type.startswith("audio/"):
        return None
    try:
        content = store.as_file(described).read()
    except Refusal:  # The tool has run, so its result must still arrive. The link can be tried later.
        return None
    if file_names.is_false_picture(media_type, content):
        return None
    kind = types.ImageContent if media_type in file_names.PICTURES else types.AudioContent
    return kind(data=base64.b64encode(content).decode(), mime_type=media_type)


def read(uri: str, user: User, agent_id: str) -> types.ReadResourceResult:
    """It must be a file of one of this agent's calls, since a token may be bound to one agent's address."""
    own = StoredFile.objects.of(user).whole().filter(uses__call__agent_id=agent_id)
    key = files.id_in(uri)
    if not (key and (row := own.filter(pk=key).first())):
        raise MCPError(types.INVALID_PARAMS, "There is no such file of yours.", {"uri": uri[:2000]})
    if row.size > MAX_READ_BYTES:
        raise MCPError(types.INVALID_PARAMS, f"MCP carries files of up to {MAX_READ_BYTES:,} bytes. Download {uri}")
    database.release()
    try:
        content = store.as_file(row.described).read()
    except Refusal as refusal:
        raise MCPError(types.INTERNAL_ERROR, refusal.detail) from None
    return types.ReadResourceResult(contents=[_contents(uri, row.media_type, content)])


def _contents(uri: str, media_type: str, content: bytes) -> types.TextResourceContents | types.BlobResourceContents:
    if media_type.startswith("text/") or media_type == "application/json":
        with contextlib.suppress(UnicodeDecodeError):
            return types.TextResourceContents(uri=uri, mime_type=media_type, text=content.decode())
    return types.BlobResourceContents(uri=uri, mime_type=media_type, blob=base64.b64encode(content).decode())
