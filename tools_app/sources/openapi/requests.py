"""Writes the HTTP request for one call, as the operation's `detail` describes it."""

import contextlib
import functools
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any
from urllib.parse import quote, unquote, urlsplit

import httpx2

from tools_app.definition import plain_json
from tools_app.definition.errors import ToolError
from tools_app.definition.file import CHUNK_BYTES, File, Spool
from tools_app.models.source import ToolDefinition
from tools_app.sources.openapi import media, multipart, routing, styles
from tools_app.sources.openapi.document import Part
from tools_app.sources.openapi.operations import BODY
from tools_app.sources.openapi.parameters import ANY_ITEM, QUERY_STRING

_IN_A_URL = "/%:@!$&'()*+,;="  # A document's own path may hold these as they are.


def build(base: str, tool: ToolDefinition, inputs: dict[str, Any]) -> httpx2.Request:
    """Raises `ToolError` for a value that can't be sent."""
    detail, sent = tool.detail, list(_parameters(tool, inputs))
    headers = {"Accept": detail["accept"], **_headers(detail, sent)}
    try:
        with contextlib.ExitStack() as files:
            options = {}
            if detail["body"] and BODY in inputs:
                options = _body(tool, inputs[BODY], headers, files)
            elif "content_type" in detail:
                headers["Content-Type"] = detail["content_type"]
            encoded = {name: value.encode() for name, value in headers.items()}
            request = httpx2.Request(detail["method"], _url(base, detail, sent), headers=encoded, **options)
            if "files" in options:
                multipart.declare(request, detail["body"]["media_type"], options["files"][0][1])
            if not isinstance(request.stream, httpx2.ByteStream):
                request.stream = _Spooled(request.stream)  # type: ignore[arg-type]
    except httpx2.InvalidURL as error:
        raise ToolError(f"The request's address can't be used, so nothing was sent: {error}") from None
    return request


def with_slashes_escaped(base: str, tool: ToolDefinition, inputs: dict[str, Any]) -> str:
    """The request's address with each value as one segment, which shows where the values begin."""
    in_path = [each for each in tool.detail["parameters"] if each["in"] == "path"]
    return _url(base, tool.detail, [({**each, "reserved": False}, inputs.get(each["input"])) for each in in_path])


def _parameters(tool: ToolDefinition, inputs: dict[str, Any]) -> Iterator[tuple[Part, Any]]:
    """Those that are sent, with their values. A request that lost its filter would apply to everything."""
    for each in tool.detail["parameters"]:
        name, value = each["input"], inputs.get(each["input"])
        is_required = name in tool.schema.get("required", ())
        is_spread = each["in"] == "query" and each["style"] == "form" and each["explode"]
        if is_spread and tool.read_only and isinstance(value, dict):
            value = {key: field for key, field in value.items() if field not in ([], {})}
        if value is not None and (each["style"] == styles.JSON or not _is_empty(value)):
            yield each, value
        elif is_required and not (is_spread and tool.read_only and each.get("only_groups")):
            raise ToolError(f"{name} is required, and this request can't carry an empty one. Nothing was sent.")
        elif value is not None and not tool.read_only:
            raise styles.cannot_be_empty(name)


def _is_empty(value: object) -> bool:
    if isinstance(value, dict):
        return all(each is None for each in value.values())
    return value == []


def _url(base: str, detail: Part, sent: list[tuple[Part, Any]]) -> str:
    server, base_query = routing.server_url(base, detail), urlsplit(base).query
    values = {each["name"]: (each, value) for each, value in sent if each["in"] == "path"}

    def filled(template: str) -> str:
        pieces = styles.PLACEHOLDER.split(template)
        pieces[::2] = [quote(each, safe=_IN_A_URL) for each in pieces[::2]]
        pieces[1::2] = [_in_path(name, values) for name in pieces[1::2]]
        return "".join(pieces)

    path, own_query = map(filled, detail["path"].partition("?")[::2])
    # Servers and proxies resolve these steps, and some do so after unescaping.
    if {".", ".."} & set(re.split(r"[/\\;]", unquote(path))):
        raise ToolError("A part of the path can't be '.' or '..'. Nothing was sent.")
    fixed = "&".join(filter(None, [base_query, own_query]))
    query = "&".join(filter(None, [fixed, *_query(detail, sent, fixed)]))
    url = f"{server}/{path.lstrip('/')}"  # A value that is a whole path may bring a slash of its own.
    if query:
        url += f"?{query}"
    return url


def _in_path(name: str, values: dict[str, tuple[Part, Any]]) -> str:
    each, value = values.get(name, ({}, None))
    escape = styles.for_url
    if each.get("reserved"):
        escape = styles.with_slashes
    text = ""
    if value not in (None, "", [], {}):
        text = styles.inline(name, value, each["style"], each["explode"], escape)
    if not text:
        raise ToolError(f"{name} is part of the path, so it can't be empty. Nothing was sent.")
    return text


def _query(detail: Part, sent: list[tuple[Part, Any]], fixed: str) -> Iterator[str]:
    declared = [each["name"] for each in detail["parameters"] if each["in"] == "query"]
    taken = {each.lower() for each in (*declared, *detail["keys"], *httpx2.QueryParams(fixed))}
    for each, value in sent:
        if each["in"] == QUERY_STRING:
            yield from _whole_query(each, value, taken)
        elif each["in"] == "query":
            written = list(_form_field(each["name"], value, each))
            for name, text in written:
                if name != each["name"]:  # An object's fields become parameters of their own.
                    _require_own(name, each["name"], taken)
                yield f"{styles.for_url(name)}={text}"
            taken.update(name.lower() for name, _ in written)


def _whole_query(parameter: Part, value: Any, taken: set[str]) -> Iterator[str]:
    if parameter["style"] == styles.JSON:
        yield styles.for_url(plain_json.dumps(value))
        return
    if not isinstance(value, dict):
        raise ToolError(f"{parameter['input']} is sent as a form, so it must be an object. Nothing was sent.")
    for name, text in _fields(value, parameter["encoding"], _form_field):
        _require_own(name, "", taken)
        yield f"{styles.for_url(name)}={text}"


def _require_own(written: str, own: str, taken: set[str]) -> None:
    """Refuses a name that was written for one input, and that a server may read as another's.

    Many servers ignore case, and read `owner[]` as `owner`.
    """
    for name in written.lower(), written.lower().partition("[")[0]:
        if name in taken and name != own.lower():
            raise ToolError(f"The field {written[:100]!r} would pass for {name[:100]!r}. Nothing was sent.")


def _headers(detail: Part, sent: list[tuple[Part, Any]]) -> dict[str, str]:
    headers = {}
    cookies: list[str] = []
    for each, value in sent:
        if each["in"] == "header":
            text = styles.inline(each["input"], value, each["style"], each["explode"], str).strip()
            if not text.isprintable():
                raise ToolError(f"{each['input']} is sent as a header, so it must be one line. Nothing was sent.")
            headers[each["name"]] = text
        elif each["in"] == "cookie":
            cookies += _cookies(detail, each, value)
    if cookies:
        headers["Cookie"] = "; ".join(cookies)
    return headers


def _cookies(detail: Part, parameter: Part, value: Any) -> Iterator[str]:
    """The style `cookie` escapes nothing. `form` is never exploded, since a server would read that as one value."""
    own = parameter["name"]
    if parameter["style"] == "cookie":
        written = styles.pairs(own, value, "cookie", parameter["explode"], str)
    else:
        written = styles.pairs(own, value, parameter["style"], False)
    declared = [each["name"] for each in detail["parameters"] if each["in"] == "cookie"]
    taken = {each.lower() for each in (*declared, *parameter.get("keys", ()))}
    for name, text in written:
        if ";" in text or not text.isprintable():
            raise ToolError(f"{own} is sent as a cookie, so it can't hold ';' or a line break. Nothing was sent.")
        if name == own:
            yield f"{name}={text}"
        else:
            _require_own(name, own, taken)
            yield f"{styles.for_url(name)}={text}"


def _body(tool: ToolDefinition, value: Any, headers: dict[str, str], files: contextlib.ExitStack) -> dict[str, Any]:
    body = tool.detail["body"]
    media_type, kind = body["media_type"], media.kind_of(body["media_type"])
    if kind == media.MULTIPART and isinstance(value, dict | list):
        parts = _parts(tool, value, files)
        if parts:
            return {"files": parts}
        headers["Content-Type"] = f"{media_type}; boundary=none"  # httpx would send no body at all.
        return {"content": "--none--\r\n"}
    if isinstance(value, File):
        if "*" in media_type:
            headers["Content-Type"] = value.media_type
        else:
            headers["Content-Type"] = media_type.removeprefix("bytes;")
        headers["Content-Length"] = str(value.size)
        return {"content": _chunks(files.enter_context(value.open()))}
    headers["Content-Type"] = media_type
    if kind == media.FORM and isinstance(value, dict):
        fields = _fields(value, body["encoding"], _form_field)
        return {"content": "&".join(f"{styles.for_url(name)}={text}" for name, text in fields)}
    if kind == media.JSON:
        return {"content": plain_json.dumps(value)}
    return {"content": styles.as_text(value)}


def _parts(tool: ToolDefinition, value: Part | list[Any], files: contextlib.ExitStack) -> list[tuple[str, Any]]:
    """They go in the document's order, because many servers need a file's details before the file."""
    encodings = tool.detail["body"]["encoding"]
    if isinstance(value, list):
        form = {str(place): each for place, each in enumerate(value)}
        encodings = {place: encodings.get(place) or encodings.get(ANY_ITEM, {}) for place in form}
    else:
        declared = tool.shown["properties"][BODY].get("properties", ())
        form = {name: value[name] for name in declared if name in value} | value
    return list(_fields(form, encodings, functools.partial(multipart.parts, files=files)))


def _fields(
    form: Part, encodings: Part, write: Callable[[str, Any, Part], Iterator[tuple[str, Any]]]
) -> Iterator[tuple[str, Any]]:
    taken = {name.lower() for name in form}
    for name, value in form.items():
        fields = list(write(name, value, encodings.get(name, {})))
        if value is not None and not fields:
            raise styles.cannot_be_empty(name)
        for written, content in fields:
            _require_own(written, name, taken)
            yield written, content


def _form_field(name: str, value: Any, encoding: Part) -> Iterator[tuple[str, str]]:
    if encoding.get("reserved"):
        return styles.pairs(name, value, encoding["style"], encoding["explode"], styles.with_reserved)
    if "style" in encoding:
        return styles.pairs(name, value, encoding["style"], encoding["explode"])
    if media.kind_of(encoding.get("media_type", "")) == media.JSON:
        return styles.pairs(name, value, styles.JSON, False)
    if isinstance(value, dict):
        return styles.pairs(name, value, "deepObject", True)
    return styles.pairs(name, value, "form", True)


def _chunks(stream: IO[bytes] | io.RawIOBase) -> Iterator[bytes]:
    while chunk := stream.read(CHUNK_BYTES):
        yield chunk


class _Spooled(httpx2.SyncByteStream):
    """A body with files in it. It is written out first, so that nothing is sent if the storage fails."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._spool = Spool()
        for chunk in chunks:
            self._spool.write(chunk)

    def __iter__(self) -> Iterator[bytes]:
        return _chunks(self._spool.open())
