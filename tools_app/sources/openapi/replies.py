"""An HTTP reply as a result. It isn't checked against the document, since real replies often differ from that."""

import contextlib
import email.message
import email.utils
import html
import itertools
import re
from collections.abc import Iterator

import httpx2

from tools_app.definition import config
from tools_app.definition.errors import ToolError
from tools_app.definition.results import ToolResult
from tools_app.runtime import http
from tools_app.sources import bodies
from tools_app.sources.base import Invocation, quoted
from tools_app.sources.openapi import media

ERROR_CHARS = 2000

_DOUBT = " The action may have happened, so check before repeating it."
# A proxy's error page may begin with more styles than the model is shown.
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[/!a-z][^<>]*>", re.DOTALL | re.IGNORECASE)
_OBJECTS = re.compile(r"(\[\s{0,20})?\{")


class TooLong(ToolError):
    code = "result_too_large"


def result(response: httpx2.Response, invocation: Invocation) -> ToolResult:
    """Raises `ToolError` for a status of 400 or more, and for a redirect that wasn't followed."""
    if response.status_code >= 400:
        raise _error(response, invocation)
    if response.is_redirect and response.status_code not in (303, 304):
        raise _redirected(response, invocation)
    rest = response.iter_bytes()
    first = next(rest, b"")
    chunks = itertools.chain([first], rest)
    if first and not _is_text(response, first):
        file = invocation.file(chunks, _file_name(response), response.headers.get("Content-Type"))
        _note(response, invocation)
        return ToolResult(files=[file])
    return ToolResult(_text(chunks, response, invocation))


def _text(chunks: Iterator[bytes], response: httpx2.Response, invocation: Invocation) -> str:
    """Of other text the start is of some use, but a program can do nothing with a part of JSON."""
    is_json = media.kind_of(response.headers.get("Content-Type", "")) == media.JSON
    limit = config.current().max_result_bytes
    if not is_json:
        limit //= 4  # Decoding may make three bytes of one.
    spool = bodies.spooled(chunks, limit)
    content = invocation.load(spool)
    is_cut = len(content) > limit
    _note(response, invocation, cut=is_cut)
    if not is_cut:
        return http.decode(content, response)
    if is_json and invocation.needs_json:
        raise TooLong(f"The source's reply is over the limit of {limit:,} bytes. Ask for less.")
    if is_json:
        start = invocation.masked(http.decode(content[: 50 * ERROR_CHARS], response))[:ERROR_CHARS]
        raise TooLong(f"The source's reply is over the limit of {limit:,} bytes. Ask for less. It begins: {start}")
    return invocation.masked(http.decode(content, response))[:-ERROR_CHARS][:limit]  # Its end may be half a secret.


def _note(response: httpx2.Response, invocation: Invocation, *, cut: bool = False) -> None:
    also = list(invocation.tool.detail.get("reply_headers", ()))
    if response.request.method == "HEAD":
        also += ["Content-Type", "Content-Length"]
    if response.request.method == "OPTIONS" or response.status_code == 405:
        also.append("Allow")
    invocation.note_reply(response.status_code, response.headers, also=also, cut=cut)


def _status(response: httpx2.Response) -> str:
    return f"HTTP {response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}".strip()


def _error(response: httpx2.Response, invocation: Invocation) -> ToolError:
    # More is read than is shown, so that the cut can't leave half of a secret unmasked.
    content = http.read(response.iter_bytes(), 50 * ERROR_CHARS)
    _note(response, invocation)
    said = invocation.masked(http.decode(content, response))
    if response.headers.get("Content-Type", "").lower().startswith("text/html"):
        words = html.unescape(_MARKUP.sub(" ", said)).split()
        said = invocation.masked(" ".join(words))
    message = f"The source {invocation.endpoint.source} answered {_status(response)}."
    if response.status_code >= 500 and not invocation.tool.read_only:
        message += _DOUBT
    said = said.removeprefix("\ufeff").strip()
    if not invocation.needs_json:
        said = said[:ERROR_CHARS]
    elif said and not _OBJECTS.match(said):  # Those are cut once the run has removed fields from them.
        said = "What it said is withheld, because it is not a JSON object."
    return ToolError(f"{message} {said}".strip())


def _redirected(response: httpx2.Response, invocation: Invocation) -> ToolError:
    _note(response, invocation)
    location = _line(response.headers.get("Location", ""), invocation)
    message = f"The source answered {_status(response)}, and points to {location}. The request was not sent again."
    # Many services answer 302 once they have acted.
    if response.status_code not in (307, 308) and not invocation.tool.read_only:
        message += _DOUBT
    return ToolError(message)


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


def _file_name(response: httpx2.Response) -> str:
    """Beside `filename*`, servers give a `filename` in ASCII. The library lists the one with the star last."""
    name = ""
    with contextlib.suppress(ValueError, TypeError):  # The header is malformed.
        given = dict(_disposition(response).get_params([], header="Content-Disposition")).get("filename", "")
        name = email.utils.collapse_rfc2231_value(given)
    return name or response.url.path.rpartition("/")[2]


def _disposition(response: httpx2.Response) -> email.message.Message:
    header = email.message.Message()
    header["Content-Disposition"] = response.headers.get("Content-Disposition", "inline")
    return header
