"""An HTTP reply as a result. It isn't checked against the document, since real replies often differ from that."""

import contextlib
import email.message
import html
import itertools
import json
import re
from collections.abc import Iterator

import httpx2

from tools_app.definition import config, plain_json
from tools_app.definition.errors import ToolError
from tools_app.definition.results import ToolResult
from tools_app.sources.base import Invocation, quoted
from tools_app.sources.openapi import media

ERROR_CHARS = 2000
SHORT_FIELD_CHARS = 1000

_DOUBT = " The action may have happened, so check before repeating it."
# A proxy's error page may begin with more styles than the model is shown.
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[/!a-z][^<>]*>", re.DOTALL | re.IGNORECASE)
_OF_A_HEAD = ("Content-Type", "Content-Length", "Last-Modified", "ETag")


def result(response: httpx2.Response, chunks: Iterator[bytes], invocation: Invocation) -> ToolResult:
    """Raises `ToolError` for a status of 400 or more."""
    status = f"HTTP {response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}".strip()
    if response.status_code >= 400:
        # More is read than is shown, so that the cut can't leave half of a secret unmasked.
        said = invocation.masked(_decoded(_start(chunks, 50 * ERROR_CHARS), response))
        if response.headers.get("Content-Type", "").lower().startswith("text/html"):
            said = invocation.masked(" ".join(html.unescape(_MARKUP.sub(" ", said)).split()))
        said = said.strip()[:ERROR_CHARS]
        doubt = _DOUBT * (response.status_code >= 500 and not invocation.tool.read_only)
        raise ToolError(f"The source {invocation.endpoint.source} answered {status}.{doubt} {said}".strip())
    location = _line(response.headers.get("Location", ""), invocation)
    if response.is_redirect and response.status_code not in (303, 304):
        # Many services answer 302 once they have acted.
        doubt = _DOUBT * (response.status_code not in (307, 308) and not invocation.tool.read_only)
        said = f"The source answered {status}, and points to {location}."
        raise ToolError(f"{said} The request was not sent again.{doubt}")
    first = next(chunks, b"")
    if not first:
        names = ("Location", *(_OF_A_HEAD if response.request.method == "HEAD" else ()))
        told = [f"{name}: {_line(response.headers[name], invocation)}" for name in names if name in response.headers]
        return ToolResult("\n".join([status, *told]))
    chunks = itertools.chain([first], chunks)
    if not _is_text(response, first):
        name = _disposition(response).get_filename() or response.url.path.rpartition("/")[2]
        return ToolResult(files=[invocation.file(chunks, name, response.headers.get("Content-Type"))])
    limit = config.current().max_result_bytes // 4  # Decoding may make three bytes of one.
    content = _start(chunks, limit)
    text = _decoded(content, response)
    if len(content) > limit:
        start = invocation.masked(text)[:-ERROR_CHARS][:limit]  # Its very end may be half of a secret.
        text = f"{start}\n[The reply is cut off here. The rest was not read.]"
    return ToolResult("\n\n".join([*_for_paging(response, text, invocation), text]))


def _for_paging(response: httpx2.Response, text: str, invocation: Invocation) -> Iterator[str]:
    """What leads to the next page comes first, where no cut reaches it."""
    url = response.links.get("next", {}).get("url")
    if url:
        yield f"Next page: {_line(url, invocation)}"
    if len(text) > config.current().max_reply_chars and text.lstrip().startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            fields = itertools.islice(json.loads(plain_json.within_limits(text)).items(), 50)
            short = {name: it for name, it in fields if len(plain_json.dumps(it)) <= SHORT_FIELD_CHARS}
            if short:
                yield f"The reply is long. Its short fields are: {plain_json.dumps(short)}"


def _line(text: str, invocation: Invocation) -> str:
    return quoted(invocation.masked(text), 2000)


def _is_text(response: httpx2.Response, start: bytes) -> bool:
    declared = response.headers.get("Content-Type", "")
    kind = media.kind_of(declared)
    if _disposition(response).get_content_disposition() == "attachment" and kind != media.JSON:
        return False
    if not declared:
        return not {"\x00", "\ufffd"} & set(start[:1000].decode(errors="replace")[:-1])
    return kind in (media.JSON, media.TEXT, media.FORM) and not declared.startswith("image/")


def _disposition(response: httpx2.Response) -> email.message.Message:
    header = email.message.Message()
    header["Content-Disposition"] = response.headers.get("Content-Disposition", "inline")
    return header


def _start(chunks: Iterator[bytes], limit: int) -> bytes:
    content = bytearray()
    while len(content) <= limit and (chunk := next(chunks, None)) is not None:
        content += chunk
    return bytes(content)


def _decoded(content: bytes, response: httpx2.Response) -> str:
    return content.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
