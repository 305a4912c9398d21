"""Makes a tool of one operation: its inputs, and the `detail` by which `requests` turns those into a request."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tools_app.definition import plain_json
from tools_app.definition.json_schema.normal import bad_reference
from tools_app.definition.schema import Schema
from tools_app.models.source import Auth, KeyPlace
from tools_app.sources.base import Endpoint
from tools_app.sources.openapi import media, quirks, styles
from tools_app.sources.openapi.document import Document, Part, listed, mapping, text
from tools_app.sources.openapi.schemas import FILE, Schemas

BODY = "body"
QUERY_STRING = "querystring"  # The place of a parameter that is the whole query.
READ_ONLY = ("GET", "HEAD")

_PLACES = ("path", "query", QUERY_STRING, "header", "cookie", "body", "formData")
_OUR_HEADERS = {
    *("accept", "accept-encoding", "authorization", "connection", "content-length", "content-type", "cookie"),
    *("expect", "host", "proxy-authorization", "te", "transfer-encoding", "upgrade"),
}
_SWAGGER_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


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
        words = re.findall(r"\w+", re.sub(r"\{", "by_", self.path))
        return text(self.own.get("operationId")) or "_".join([self.method.lower(), *words])


@dataclass(frozen=True)
class _Body:
    media_type: str
    schema: Any
    is_required: bool
    encoding: dict[str, Part]
    description: str = ""


class Reader:
    def __init__(self, document: Document, endpoint: Endpoint) -> None:
        self._document, self._schemas = document, Schemas(document)
        keys = [each for each in document.security_schemes() if each.get("type") == "apiKey"]
        self._keys = {(text(each.get("in")), text(each.get("name")).lower()) for each in keys}
        self._our_key = _place_of_the_key(endpoint)
        self._uses_oauth = endpoint.auth == "oauth"

    def tool(self, operation: Operation) -> dict[str, Any]:
        """The arguments for `Listing.add`. Raises ValueError if the operation can't be used."""
        if operation.method == "TRACE":
            raise ValueError("TRACE would send the credential back.")
        if operation.method == "CONNECT" or not styles.TOKEN.fullmatch(operation.method):
            raise ValueError("We can't send a request with this method.")
        given = self._given_parameters(operation)
        body = self._swagger_body(operation, given) or self._body(operation)
        path = quirks.path_template(operation.path, [each["name"] for each in given if each["in"] == "path"])
        _require_places(operation, path, given)
        fields, required, parameters = dict[str, Schema](), [], []
        for each in self._inputs(path, given):
            name = next(it for it in _names(each) if it not in fields and not (body and it == BODY))
            fields[name] = self._schema_of(each)
            required += [name] * (each["in"] == "path" or each.get("required") is True)
            parameters.append({"input": name, "name": each["name"], "in": each["in"], **self._style(each)})
        inputs = self._schemas.inputs(fields, required)
        if body:
            has_files = media.kind_of(body.media_type) in (media.MULTIPART, media.BYTES)
            inputs = self._schemas.with_body(inputs, body.schema, body.description, body.is_required, has_files)
        detail: Part = {
            "method": operation.method,
            "path": path,
            "server": self._document.server_of(operation.own, operation.item),
            "parameters": parameters,
            "keys": sorted(name for place, name in self._keys if place == "query"),
            "body": body and {"media_type": body.media_type, "encoding": body.encoding},
            "accept": self._accept(operation),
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
            declared = [each["name"] for each in self._given_parameters(operation) if each["in"] == "path"]
        except ValueError:
            declared = re.findall(r"\w+", operation.path)
        path = quirks.path_template(operation.path, declared)
        server = self._document.server_of(operation.own, operation.item)
        parts = {"method": operation.method, "server": server, "path": path}
        return {name: plain_json.storable(each) for name, each in parts.items()}

    def _given_parameters(self, operation: Operation) -> list[Part]:
        """The operation's own replace those of its path."""
        found = {}
        written = [*self._list(operation.item.get("parameters")), *self._list(operation.own.get("parameters"))]
        for each in map(self._document.follow, written):
            name, place = text(each.get("name")), text(each.get("in"))
            if name or place == "body":
                parameter = {**each, "name": name, "in": place}
                if "content" in each:
                    parameter["content"] = self._content(each)
                if place == "header":
                    name = name.lower()
                found[place, name] = parameter
        return list(found.values())

    def _list(self, given: object) -> list[Any]:
        """Some documents refer to a whole list."""
        reference = text(mapping(given).get("$ref"))
        if reference:
            given = self._document.at(reference)
            if given is None:
                raise bad_reference(reference)
        return listed(given)

    def _content(self, holder: Part) -> dict[str, Part]:
        """A body's or a parameter's media types."""
        content = self._document.follow(holder.get("content"))
        return {media_type: self._document.follow(each) for media_type, each in content.items()}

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

    def _schema_of(self, parameter: Part) -> Schema:
        content = mapping(next(iter(mapping(parameter.get("content")).values()), None))
        own = {key: value for key, value in parameter.items() if key != "required"}  # Swagger has it all in one.
        schema = mapping(parameter.get("schema", content.get("schema", own)))
        about: Part = {key: parameter[key] for key in ("description", "deprecated") if key in parameter}
        if parameter["in"] == "path":
            schema = {"minLength": 1, **schema}
        return {**schema, **about}

    def _style(self, parameter: Part) -> Part:
        if parameter["in"] in ("path", "header"):
            usual = "simple"
        else:
            usual = "form"
        if "json" in "".join(mapping(parameter.get("content"))):
            return {"style": styles.JSON, "explode": False}
        if parameter["in"] == QUERY_STRING:
            return self._query_string_style(parameter)
        if self._document.is_swagger:
            written = text(parameter.get("collectionFormat"))
            return {"style": _SWAGGER_STYLES.get(written, usual), "explode": written == "multi"}
        style = text(parameter.get("style")) or usual
        return {"style": style, "explode": parameter.get("explode", style == "form") is True}

    def _query_string_style(self, parameter: Part) -> Part:
        for media_type, content in mapping(parameter.get("content")).items():
            if media.kind_of(media_type) == media.FORM:
                return {"style": "form", "explode": True, "encoding": self._encoding(content)}
        raise ValueError("We can write a whole query string only as a form or as JSON.")

    def _body(self, operation: Operation) -> _Body | None:
        body = self._document.follow(operation.own.get("requestBody"))
        content = self._content(body)
        chosen = media.choose({name: self._hint(each.get("schema")) for name, each in content.items()})
        if not chosen:
            return None
        return self._as_body(operation, chosen, content[chosen].get("schema"), body, self._encoding(content[chosen]))

    def _encoding(self, content: Part) -> dict[str, Part]:
        encodings = {}
        for name, given in mapping(content.get("encoding")).items():
            if not mapping(given):
                continue
            encoding: Part = {}
            if given.keys() & {"style", "explode"}:
                encoding |= self._style({**given, "in": "query"})
            if "contentType" in given:
                encoding["media_type"] = media.plain(text(given["contentType"]))
            encodings[name] = encoding
        return encodings

    def _swagger_body(self, operation: Operation, given: list[Part]) -> _Body | None:
        types = [text(each) for each in listed(operation.own.get("consumes", self._document.data.get("consumes")))]
        fields = [each for each in given if each["in"] == "formData"]
        if fields:
            has_files = any(each.get("type") == "file" for each in fields)
            kinds = set(map(media.kind_of, types))
            is_multipart = has_files or (media.MULTIPART in kinds and media.FORM not in kinds)
            required = [each["name"] for each in fields if each.get("required") is True]
            properties = {each["name"]: self._schema_of(each) for each in fields}
            schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
            encoding = {each["name"]: self._style(each) for each in fields if each.get("type") == "array"}
            media_type = media.FORM
            if is_multipart:
                media_type = media.MULTIPART
            return _Body(media_type, schema, bool(required), encoding)
        body = next((each for each in given if each["in"] == "body"), None)
        if body:
            chosen = media.choose(dict.fromkeys(types, self._hint(body.get("schema")))) or media.JSON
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
        return _Body(media_type, mapping(schema), is_required, encoding, about)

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
        replies = [each for status, each in mapping(operation.own.get("responses")).items() if status[:1] == "2"]
        offered = [name for each in replies for name in mapping(mapping(each).get("content"))]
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
