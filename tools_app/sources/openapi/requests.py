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
from tools_app.sources.openapi import media, routing, styles
from tools_app.sources.openapi.document import Part
from tools_app.sources.openapi.operations import BODY, QUERY_STRING

_IN_A_URL = "/%:@!$&'()*+,;="  # A document's own path may hold these as they are.


def build(base: str, tool: ToolDefinition, inputs: dict[str, Any]) -> httpx2.Request:
    """Raises `ToolError` for a value that can't be sent."""
    detail, sent = tool.detail, list(_parameters(tool, inputs))
    headers = {"Accept": detail["accept"], **_headers(sent)}
    has_body = detail["body"] and BODY in inputs
    try:
        with contextlib.ExitStack() as files:
            if has_body:
                options = _body(detail["body"], inputs[BODY], headers, files)
            else:
                options = {}
            encoded = {name: value.encode() for name, value in headers.items()}
            request = httpx2.Request(detail["method"], _url(base, detail, sent), headers=encoded, **options)
            if not isinstance(request.stream, httpx2.ByteStream):
                request.stream = _Spooled(request.stream)  # type: ignore[arg-type]
    except httpx2.InvalidURL as error:
        raise ToolError(f"The request's address can't be used, so nothing was sent: {error}") from None
    return request


def _parameters(tool: ToolDefinition, inputs: dict[str, Any]) -> Iterator[tuple[Part, Any]]:
    """Those that are sent, with their values. A request that lost its filter would apply to everything."""
    for each in tool.detail["parameters"]:
        name, value = each["input"], inputs.get(each["input"])
        is_required = name in tool.schema.get("required", ())
        if value is not None and (each["style"] == styles.JSON or not _is_empty(value)):
            yield each, value
        elif is_required:
            raise ToolError(f"{name} is required, and this request can't carry an empty one. Nothing was sent.")
        elif value is not None and not tool.read_only:
            raise _cannot_be_empty(name)


def _is_empty(value: object) -> bool:
    if isinstance(value, dict):
        return all(each is None for each in value.values())
    return value == []


def _cannot_be_empty(name: str) -> ToolError:
    advice = "Leave it out only if you mean the request without it."
    return ToolError(f"This request can't carry an empty {name[:100]}. Nothing was sent. {advice}")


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
    url = f"{server}/{path.removeprefix('/')}"
    if query:
        url += f"?{query}"
    return url


def _in_path(name: str, values: dict[str, tuple[Part, Any]]) -> str:
    each, value = values.get(name, ({}, None))
    text = ""
    if value not in (None, "", [], {}):
        text = styles.inline(name, value, each["style"], each["explode"])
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
            for name, text in styles.pairs(each["name"], value, each["style"], each["explode"]):
                if name != each["name"]:  # An object's fields become parameters of their own.
                    _require_own(name, each["name"], taken)
                yield f"{styles.for_url(name)}={text}"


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


def _headers(sent: list[tuple[Part, Any]]) -> dict[str, str]:
    headers, cookies = {}, []
    for each, value in sent:
        if each["in"] == "header":
            text = headers[each["name"]] = styles.inline("", value, each["style"], each["explode"], str).strip()
            if not text.isprintable():
                raise ToolError(f"{each['input']} is sent as a header, so it must be one line. Nothing was sent.")
        elif each["in"] == "cookie":
            for name, text in styles.pairs(each["name"], value, each["style"], False):
                if name == each["name"]:
                    cookies.append(f"{name}={text}")
                else:
                    cookies.append(f"{styles.for_url(name)}={text}")
    if cookies:
        headers["Cookie"] = "; ".join(cookies)
    return headers


def _body(body: Part, value: Any, headers: dict[str, str], files: contextlib.ExitStack) -> dict[str, Any]:
    media_type, kind = body["media_type"], media.kind_of(body["media_type"])
    if kind == media.MULTIPART and isinstance(value, dict):
        return {"files": list(_fields(value, body["encoding"], functools.partial(_parts, files=files)))}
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


def _fields(
    form: Part, encodings: Part, write: Callable[[str, Any, Part], Iterator[tuple[str, Any]]]
) -> Iterator[tuple[str, Any]]:
    taken = {name.lower() for name in form}
    for name, value in form.items():
        fields = list(write(name, value, encodings.get(name, {})))
        if value is not None and not fields:
            raise _cannot_be_empty(name)
        for written, content in fields:
            _require_own(written, name, taken)
            yield written, content


def _form_field(
    name: str, value: Any, encoding: Part, escape: styles.Escape = styles.for_url
) -> Iterator[tuple[str, str]]:
    if "style" in encoding:
        return styles.pairs(name, value, encoding["style"], encoding["explode"], escape)
    if media.kind_of(encoding.get("media_type", "")) == media.JSON:
        return styles.pairs(name, value, styles.JSON, False, escape)
    if isinstance(value, dict):
        return styles.pairs(name, value, "deepObject", True, escape)
    return styles.pairs(name, value, "form", True, escape)


def _parts(name: str, value: Any, encoding: Part, files: contextlib.ExitStack) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each part's field, with its file's name if it has one, its content and its type."""
    if isinstance(value, File):
        yield name, (value.name, files.enter_context(value.open()), value.media_type)
    elif _holds_files(value):
        if isinstance(value, list):
            inside = [(name, each) for each in value]
        else:
            inside = list(styles.with_brackets(name, value))
        for key, each in inside:
            yield from _parts(key, each, {}, files)
    elif "style" in encoding:
        yield from ((key, (None, text)) for key, text in _form_field(name, value, encoding, str))
    elif isinstance(value, dict) or media.kind_of(encoding.get("media_type", "")) == media.JSON:
        yield name, (None, styles.as_text(value), media.JSON)
    elif isinstance(value, list):
        yield from (part for each in value for part in _parts(name, each, {}, files))
    elif value is not None:
        yield name, (None, styles.as_text(value))


def _holds_files(value: object) -> bool:
    return isinstance(value, File) or any(map(_holds_files, styles.values_inside(value)))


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
