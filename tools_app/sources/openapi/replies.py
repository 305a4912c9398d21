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
from tools_app.runtime import http
from tools_app.sources.base import Invocation, quoted
from tools_app.sources.openapi import media

ERROR_CHARS = 2000
SHORT_FIELD_CHARS = 1000

_DOUBT = " The action may have happened, so check before repeating it."
# A proxy's error page may begin with more styles than the model is shown.
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[/!a-z][^<>]*>", re.DOTALL | re.IGNORECASE)
_OF_A_HEAD = ("Content-Type", "Content-Length", "Last-Modified", "ETag")


def result(response: httpx2.Response, invocation: Invocation) -> ToolResult:
    """Raises `ToolError` for a status of 400 or more, and for a redirect that wasn't followed."""
    if response.status_code >= 400:
        raise _error(response, invocation)
    if response.is_redirect and response.status_code not in (303, 304):
        raise _redirected(response, invocation)
    rest = response.iter_bytes()
    first = next(rest, b"")
    if not first:
        return _empty(response, invocation)
    chunks = itertools.chain([first], rest)
    if not _is_text(response, first):
        name = _disposition(response).get_filename() or response.url.path.rpartition("/")[2]
        return ToolResult(files=[invocation.file(chunks, name, response.headers.get("Content-Type"))])
    limit = config.current().max_result_bytes // 4  # Decoding may make three bytes of one.
    content = http.read(chunks, limit)
    text = http.decode(content, response)
    if len(content) > limit:
        start = invocation.masked(text)[:-ERROR_CHARS][:limit]  # Its very end may be half of a secret.
        text = f"{start}\n[The reply is cut off here. The rest was not read.]"
    return ToolResult("\n\n".join([*_for_paging(response, text, invocation), text]))


def _status(response: httpx2.Response) -> str:
    return f"HTTP {response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}".strip()


def _error(response: httpx2.Response, invocation: Invocation) -> ToolError:
    # More is read than is shown, so that the cut can't leave half of a secret unmasked.
    content = http.read(response.iter_bytes(), 50 * ERROR_CHARS)
    said = invocation.masked(http.decode(content, response))
    if response.headers.get("Content-Type", "").lower().startswith("text/html"):
        words = html.unescape(_MARKUP.sub(" ", said)).split()
        said = invocation.masked(" ".join(words))
    message = f"The source {invocation.endpoint.source} answered {_status(response)}."
    if response.status_code >= 500 and not invocation.tool.read_only:
        message += _DOUBT
    return ToolError(f"{message} {said.strip()[:ERROR_CHARS]}".strip())


def _redirected(response: httpx2.Response, invocation: Invocation) -> ToolError:
    location = _line(response.headers.get("Location", ""), invocation)
    message = f"The source answered {_status(response)}, and points to {location}. The request was not sent again."
    # Many services answer 302 once they have acted.
    if response.status_code not in (307, 308) and not invocation.tool.read_only:
        message += _DOUBT
    return ToolError(message)


def _empty(response: httpx2.Response, invocation: Invocation) -> ToolResult:
    names = ["Location"]
    if response.request.method == "HEAD":
        names += _OF_A_HEAD
    lines = [f"{name}: {_line(response.headers[name], invocation)}" for name in names if name in response.headers]
    return ToolResult("\n".join([_status(response), *lines]))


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
        sample = start[:1000].decode(errors="replace")[:-1]  # Its last character may be cut in two.
        return "\x00" not in sample and "\ufffd" not in sample
    return kind in (media.JSON, media.TEXT, media.FORM) and not declared.startswith("image/")


def _disposition(response: httpx2.Response) -> email.message.Message:
    header = email.message.Message()
    header["Content-Disposition"] = response.headers.get("Content-Disposition", "inline")
    return header
