"""An MCP tool's result as one of ours: text for the model, and files. A part that can't be read costs no other."""

import base64
import contextlib
import mimetypes
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from tools_app.definition import config, plain_json
from tools_app.definition.file import File
from tools_app.definition.results import ToolResult
from tools_app.sources.base import Answered, Endpoint, Invocation, OutcomeUnknown, quoted
from tools_app.sources.mcp import messages
from tools_app.sources.mcp.messages import Message

MAX_LEFT_OUT = 20


class Declined(Answered):
    """The tool wanted something that we don't give. It may have done a part of its work."""

    code = OutcomeUnknown.code


class TooLong(Answered):
    code = "result_too_large"


def of(result: Message, invocation: Invocation, *, was_declined: bool) -> ToolResult:
    """Raises `ToolError` if the tool reports an error."""
    _require_complete(result, invocation.endpoint)
    is_an_error = result.get("isError") is True
    content = _Content(invocation, wants_files=not is_an_error)
    for block in result.get("content") or ():
        content.add(block)
    limit = config.current().max_result_bytes
    if sum(map(len, content.texts)) > limit and not is_an_error:  # It is refused before it is copied several times.
        raise TooLong(f"The tool ran, but its result is over the limit of {limit:,} bytes. Ask for less.")
    data = result.get("structuredContent")
    if data is not None and not _is_said(data, content.texts):
        content.texts.append(plain_json.dumps(data))
    text = "\n".join(content.texts)
    if invocation.needs_json and not is_an_error:
        text = _as_one_json(data, content.texts)
    if is_an_error and was_declined:
        raise declined(invocation.endpoint, quoted(invocation.masked(text), 2000))
    if is_an_error:
        raise Answered(text)
    if content.left_out:
        invocation.note_reply(200, {}, left_out=content.left_out[:MAX_LEFT_OUT])
    return ToolResult(text or None, files=content.files or None)


def _as_one_json(data: Any, texts: list[str]) -> str:
    """Servers give a list as one text for each of its items, and may put words beside their structured content."""
    match data:
        case {"result": list(items)} if len(data) == 1 and data not in _parsed(texts):
            return plain_json.dumps(items)
        case _ if len(texts) <= 1:
            return "".join(texts)
        case None:
            return f"[{','.join(texts)}]"
    return plain_json.dumps(data)


def declined(endpoint: Endpoint, said: str = "") -> Declined:
    message = (
        f"The source {endpoint.source} asked for a model's answer, for folders or for a form during the call. "
        "We give a source none of these, so this tool can't be used here."
    )
    if said:
        message += f" It said: {said}"
    return Declined(message)


def _require_complete(result: Message, endpoint: Endpoint) -> None:
    if result.get("resultType") == "input_required":
        if result.get("inputRequests"):
            raise declined(endpoint)
        raise Declined(f"The source {endpoint.source} wants the call to be sent again, which we never do.")
    is_a_result = not result.keys().isdisjoint({"content", "structuredContent", "isError"})
    if not (is_a_result and isinstance(result.get("content") or [], list)):
        raise messages.not_mcp(endpoint)


@dataclass
class _Content:
    invocation: Invocation
    wants_files: bool
    texts: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def add(self, block: Any) -> None:
        match block:
            case {"type": "text", "text": str(text)}:
                self._add_text(text)
            case {"type": "resource_link", "uri": str(uri)}:
                text = f"{block.get('title') or block.get('name') or 'Link'}: {uri}"
                if block.get("description"):
                    text += f" ({block['description']})"
                self._add_text(text)
            case {"type": "image" | "audio" as kind, "data": str(data)}:
                media_type = _media_type(block)
                self._add_file(data, f"{kind}{mimetypes.guess_extension(media_type) or ''}", media_type)
            case {"type": "resource", "resource": {"text": str(text)} as resource}:
                self._add_text(text)
                if self.wants_files and self.invocation.can_keep_files:
                    content, media_type = text.encode(errors="replace"), _media_type(resource) or "text/plain"
                    self.files.append(self.invocation.file(content, _name(resource), media_type))
            case {"type": "resource", "resource": {"blob": str(data)} as resource}:
                self._add_file(data, _name(resource), _media_type(resource))
            case {"type": str(kind)}:
                self.left_out.append(f"a part of the type {self._quoted(kind)}, which can't be read")
            case _:
                self.left_out.append("a part that can't be read")

    def _add_text(self, text: str) -> None:
        if text:
            self.texts.append(text)

    def _add_file(self, data: str, name: str, media_type: str) -> None:
        if not self.wants_files:
            return
        if not self.invocation.can_keep_files:
            self.left_out.append(f"the file {self._quoted(name)}, because files have no storage yet")
            return
        try:
            content = base64.b64decode(data + "==")
        except ValueError:
            self.left_out.append(f"the file {self._quoted(name)}, which isn't valid base64")
        else:
            self.files.append(self.invocation.file(content, name, media_type))

    def _quoted(self, text: str) -> str:
        return quoted(self.invocation.masked(text), 100)


def _media_type(part: Message) -> str:
    return plain_json.storable(str(part.get("mimeType") or ""))


def _name(resource: Message) -> str:
    return unquote(str(resource.get("uri", "")).partition("?")[0].rstrip("/").rpartition("/")[2])


def _is_said(data: object, texts: list[str]) -> bool:
    """Servers repeat structured content as text, and wrap a plain value under the name `result` or `content`."""
    if not texts:
        return False
    spellings = [data]
    if isinstance(data, dict) and len(data) == 1 and data.keys() <= {"result", "content"}:
        spellings += data.values()
    said = _parsed(texts)
    return any(each in (*texts, *said, texts, said) for each in spellings)


def _parsed(texts: list[str]) -> list[object]:
    said: list[object] = list(texts)
    for index, text in enumerate(texts):
        with contextlib.suppress(ValueError):
            said[index] = plain_json.loads(text)
    return said
