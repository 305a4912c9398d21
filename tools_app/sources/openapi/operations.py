"""Makes a tool of one operation: its inputs, and the `detail` by which `requests` turns those into a request."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tools_app.definition import plain_json
from tools_app.definition.schema import Schema
from tools_app.models.source import Auth, KeyPlace
from tools_app.sources.base import Endpoint
from tools_app.sources.openapi import media, quirks, styles
from tools_app.sources.openapi.document import Document, Part, listed, mapping, text
from tools_app.sources.openapi.parameters import QUERY_STRING, Parameters
from tools_app.sources.openapi.schemas import FILE, Schemas

BODY = "body"
READ_ONLY = ("GET", "HEAD")

_PLACES = ("path", "query", QUERY_STRING, "header", "cookie", "body", "formData")
_OUR_HEADERS = {
    *("accept", "accept-encoding", "authorization", "connection", "content-length", "content-type", "cookie"),
    *("expect", "host", "proxy-authorization", "te", "transfer-encoding", "upgrade"),
}
_USUAL_IN_A_REPLY = re.compile(r"access-control-|content-|cache-control$|date$|vary$|link$|location$|.*rate-?limit")


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    own: Part
    item: Part  # What all the operations of its path share.

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def name(self) -> str:
        return text(self.own.get("operationId")) or name_of(self.route)


def name_of(route: str) -> str:
    """Such as `get_orders_by_id` for `GET /orders/{id}`."""
    method, _, path = route.partition(" ")
    return "_".join([method.lower(), *re.findall(r"\w+", path.replace("{", "by_"))])


@dataclass(frozen=True)
class _Body:
    media_type: str
    schema: Any
    is_required: bool
    encoding: dict[str, Part]
    description: str = ""


class Reader:
    def __init__(self, document: Document, endpoint: Endpoint, operations: Iterable[Operation]) -> None:
        self._document, self._schemas = document, Schemas(document)
        self._parameters = Parameters(document)
        keys = [each for each in document.security_schemes() if each.get("type") == "apiKey"]
        self._keys = {(text(each.get("in")), text(each.get("name")).lower()) for each in keys}
        self._our_key = _place_of_the_key(endpoint)
        self._uses_oauth = endpoint.auth == "oauth"
        self._whole_bodies = {it for each in operations if each.method in ("POST", "PUT") for it in self._bodies(each)}

    def tool(self, operation: Operation) -> dict[str, Any]:
        """The arguments for `Listing.add`. Raises ValueError if the operation can't be used."""
        if operation.method == "TRACE":
            raise ValueError("TRACE would send the credential back.")
        if operation.method == "CONNECT" or not styles.TOKEN.fullmatch(operation.method):
            raise ValueError("We can't send a request with this method.")
        given = self._parameters.of(operation.own, operation.item)
        body = self._swagger_body(operation, given) or self._body(operation)
        path = quirks.path_template(operation.path, [each["name"] for each in given if each["in"] == "path"])
        _require_places(operation, path, given)
        fields, required, parameters = dict[str, Schema](), [], []
        for each in self._inputs(path, given):
            name = next(it for it in _names(each) if it not in fields and not (body and it == BODY))
            fields[name], written = self._parameter(operation, each)
            required += [name] * (each["in"] == "path" or each.get("required") is True)
            parameters.append({"input": name, "name": each["name"], "in": each["in"], **written})
        inputs = self._schemas.inputs(fields, required)
        if body:
            has_files = media.kind_of(body.media_type) in (media.MULTIPART, media.BYTES)
            is_partial = self._is_partial(operation, body)
            inputs = self._schemas.with_body(
                inputs, body.schema, body.description, body.is_required, with_files=has_files, is_partial=is_partial
            )
        detail: Part = {
            "method": operation.method,
            "path": path,
            "server": self._document.server_of(operation.own, operation.item),
            "parameters": parameters,
            "keys": sorted(name for place, name in self._keys if place == "query"),
            "body": body and {"media_type": body.media_type, "encoding": body.encoding},
            "accept": self._parameters.required_type(given, "accept") or self._accept(operation),
            **self._what_few_have(operation, given),
        }
        scopes = self._document.scopes_of(operation.own)
        if self._uses_oauth and any(scopes):
            detail["scopes"] = scopes
        if "{" in detail["server"]:
            raise ValueError("Its server has a variable with no default.")
        summary, about = (text(operation.own.get(it) or operation.item.get(it)) for it in ("summary", "description"))
        parts = ["Deprecated." * (operation.own.get("deprecated") is True), summary * (summary not in about), about]
        return {
            "title": summary or operation.name,
            "description": "\n\n".join(filter(None, parts)) or operation.route,
            "read_only": operation.method in READ_ONLY,
            "tags": [text(each)[:100] for each in listed(operation.own.get("tags"))[:20] if text(each)],
            "route": operation.route,
            "schema": inputs.checked,
            "shown": inputs.shown,
            "detail": detail,
        }

    def route(self, operation: Operation) -> dict[str, str]:
        """Where its requests go, whether or not it can be used."""
        try:
            declared = [
                each["name"] for each in self._parameters.of(operation.own, operation.item) if each["in"] == "path"
            ]
        except ValueError:
            declared = re.findall(r"\w+", operation.path)
        path = quirks.path_template(operation.path, declared)
        server = self._document.server_of(operation.own, operation.item)
        parts = {"method": operation.method, "server": server, "path": path}
        return {name: plain_json.storable(each) for name, each in parts.items()}

    def _inputs(self, path: str, given: list[Part]) -> Iterator[Part]:
        """The parameters that a caller gives, with those of the path first."""
        by_place = {(each["in"], each["name"]): each for each in given}
        for name in dict.fromkeys(styles.PLACEHOLDER.findall(path)):
            # In /search?q={q}, `q` may be declared as a query parameter.
            declared = by_place.pop(("path", name), None) or by_place.pop(("query", name), None)
            yield (declared or {"name": name, "schema": {"type": "string"}}) | {"in": "path"}
        for (place, name), each in by_place.items():
            if place not in ("query", QUERY_STRING, "header", "cookie") or self._is_ours_to_set(each):
                continue
            if place in ("query", QUERY_STRING) or styles.TOKEN.fullmatch(name):
                yield each
            elif each.get("required") is True:
                raise ValueError(f"{name[:100]!r} can't be the name of a {place}.")

    def _is_ours_to_set(self, parameter: Part) -> bool:
        """A second key that the operation requires stays an input, so that an administrator can fix it."""
        place, name = key = (parameter["in"], parameter["name"].lower())
        is_credential = key == self._our_key or (key in self._keys and parameter.get("required") is not True)
        return is_credential or (place == "header" and name in _OUR_HEADERS)

    def _parameter(self, operation: Operation, parameter: Part) -> tuple[Schema, Part]:
        """Its schema, and how it is written."""
        schema, written = self._parameters.schema(parameter), self._parameters.style(parameter)
        shape = self._document.follow(schema)
        if parameter["in"] == "path":
            added = quirks.as_a_path(operation.path, parameter, shape)
            if added is not None:
                return schema | added, written | {"reserved": True}
        if written["style"] == "cookie":
            keys = filter(None, [*self._keys, self._our_key])
            written["keys"] = sorted(name for place, name in keys if place == "cookie")
        # Spring calls its object for paging required, though it only groups optional parameters.
        is_a_group = parameter["in"] == "query" and shape.get("properties") and not shape.get("required")
        if is_a_group and parameter.get("required") is True:
            written["only_groups"] = True
        return schema, written

    def _what_few_have(self, operation: Operation, given: list[Part]) -> Part:
        """The parts of a `detail` that are left out where they are empty."""
        found: Part = {}
        content_type = self._parameters.required_type(given, "content-type")
        if content_type is not None:
            found["content_type"] = content_type or media.JSON
        described = {name.lower() for each in self._replies(operation) for name in mapping(each.get("headers"))}
        reply_headers = sorted(each for each in described if not _USUAL_IN_A_REPLY.match(each))
        if reply_headers:
            found["reply_headers"] = reply_headers
        return found

    def _replies(self, operation: Operation) -> Iterator[Part]:
        for status, each in mapping(operation.own.get("responses")).items():
            if status[:1] == "2":
                with contextlib.suppress(ValueError):  # A call needs nothing of it.
                    yield self._document.follow(each)

    def _bodies(self, operation: Operation) -> set[str]:
        """The schemas of its body, in a form that can be compared."""
        with contextlib.suppress(ValueError):  # It is reported when the operation is read.
            holders = [each for each in self._parameters.of(operation.own, operation.item) if each["in"] == "body"]
            holders += self._parameters.content(self._document.follow(operation.own.get("requestBody"))).values()
            return {json.dumps(each["schema"]) for each in holders if "schema" in each}
        return set()

    def _is_partial(self, operation: Operation, body: _Body) -> bool:
        """A PATCH that has the schema of a POST or PUT takes any few of its fields."""
        if operation.method != "PATCH":
            return False
        return "merge-patch" in body.media_type or bool(self._bodies(operation) & self._whole_bodies)

    def _body(self, operation: Operation) -> _Body | None:
        body = self._document.follow(operation.own.get("requestBody"))
        content = self._parameters.content(body)
        chosen = media.choose({name: self._hint(each.get("schema")) for name, each in content.items()})
        if not chosen:
            return None
        return self._as_body(
            operation, chosen, content[chosen].get("schema"), body, self._parameters.encoding(content[chosen])
        )

    def _swagger_body(self, operation: Operation, given: list[Part]) -> _Body | None:
        types = [text(each) for each in listed(operation.own.get("consumes", self._document.data.get("consumes")))]
        fields = [each for each in given if each["in"] == "formData"]
        if fields:
            has_files = any(each.get("type") == "file" for each in fields)
            kinds = set(map(media.kind_of, types))
            is_multipart = has_files or (media.MULTIPART in kinds and media.FORM not in kinds)
            required = [each["name"] for each in fields if each.get("required") is True]
            properties = {each["name"]: self._parameters.schema(each) for each in fields}
            schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
            encoding = {each["name"]: self._parameters.style(each) for each in fields if each.get("type") == "array"}
            media_type = media.FORM
            if is_multipart:
                media_type = media.MULTIPART
            return _Body(media_type, schema, bool(required), encoding)
        body = next((each for each in given if each["in"] == "body"), None)
        if body:
            chosen = media.choose(dict.fromkeys(types, self._hint(body.get("schema"))))
            chosen = chosen or self._parameters.required_type(given, "content-type") or media.JSON
            return self._as_body(operation, chosen, body.get("schema"), body, {})
        return None

    def _as_body(self, operation: Operation, chosen: str, schema: Any, body: Part, encoding: Part) -> _Body | None:
        shape, is_required = self._document.follow(schema), body.get("required") is True
        is_closed = shape.get("additionalProperties") is False or operation.method in READ_ONLY
        if is_closed and not (is_required or shape.get("properties") or shape.keys() & {"allOf", "anyOf", "oneOf"}):
            return None
        media_type = media.for_body(chosen, self._hint(schema))
        kind, about = media.kind_of(media_type), text(body.get("description"))
        if kind == media.BYTES:
            schema = FILE
        elif kind == media.TEXT:
            schema, about = {"type": "string"}, f"{about}\n\nIt is sent as {media_type}.".strip()
        elif kind != media.JSON and not schema:
            schema = {"type": "object"}
        elif kind == media.MULTIPART:
            schema = self._with_xml_as_text(schema, encoding)
        return _Body(media_type, mapping(schema), is_required, encoding, about)

    def _with_xml_as_text(self, schema: Any, encoding: Part) -> Any:
        """The caller writes a part of XML, as they do a whole body of it."""
        shape = self._document.follow(schema)
        as_text = {}
        for name, field in mapping(shape.get("properties")).items():
            media_type = encoding.get(name, {}).get("media_type", "")
            if "xml" in media_type and self._hint(field) not in ("file", "files", "string", "array"):
                as_text[name] = {"type": "string", "description": f"It is sent as {media_type}."}
        if as_text:
            return {**shape, "properties": shape["properties"] | as_text}
        return schema

    def _hint(self, schema: object) -> media.Hint:
        shape = self._document.follow(schema)
        is_file = shape.get("format") == "binary" or shape.get("type") == "file"
        if is_file:
            return "file"
        if self._schemas.has_files(shape):
            return "files"
        return text(shape.get("type"))

    def _accept(self, operation: Operation) -> str:
        """A service that can answer in several ways is asked for JSON. Replies are read in no other way."""
        offered = [name for each in self._replies(operation) for name in mapping(each.get("content"))]
        offered += map(text, listed(operation.own.get("produces", self._document.data.get("produces"))))
        as_json = [media.plain(each) for each in offered if "json" in each and "*" not in each]
        if as_json and media.JSON not in as_json:
            best = as_json[0]
        else:
            best = media.JSON
        if as_json or not offered:
            return f"{best}, */*;q=0.5"
        return "*/*"


def _require_places(operation: Operation, path: str, given: list[Part]) -> None:
    """Without a required parameter, a request that should change one thing might change all."""
    in_the_path = styles.PLACEHOLDER.findall(path)
    for each in given:
        # A path may have another name for it, and then that is an input.
        is_unplaced = each["in"] == "path" and not in_the_path and operation.method not in READ_ONLY
        if each.get("required") is True and (is_unplaced or each["in"] not in _PLACES):
            raise ValueError(f"It requires {each['name'][:100]!r}, and doesn't say where in the request that goes.")


def _place_of_the_key(endpoint: Endpoint) -> tuple[str, str] | None:
    """The place and name of the parameter that carries the source's key."""
    if endpoint.auth not in (Auth.KEY, Auth.USER_KEY) or endpoint.key_place == KeyPlace.BASIC:
        return None
    key = (endpoint.key_place, endpoint.key_name.lower())
    if key == ("header", "cookie"):
        return "cookie", endpoint.key_prefix.removesuffix("=").lower()
    return key


def _names(parameter: Part) -> Iterator[str]:
    """Its own name, and those that it may have if that is taken."""
    yield parameter["name"]
    yield from (f"{parameter['name']}_{parameter['in']}{number or ''}" for number in range(10_000))
