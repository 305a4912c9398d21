"""Looks things up in a document, whichever its version. Real ones are rarely valid, so any part may have any type."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from tools_app.definition.json_schema.normal import bad_reference
from tools_app.sources.base import quoted
from tools_app.sources.openapi import parsing
from tools_app.sources.openapi.parsing import BadDocument

Part = dict[str, Any]

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")

_LACKS_A_SCHEME = re.compile(r"//|([\w-]+\.)+(?!php|aspx?|cgi|json|svc)[a-z]{2,}(:\d+)?(/|$)")


def mapping(value: object) -> Part:
    if isinstance(value, dict):
        return value
    return {}


def listed(value: object) -> list[Any]:
    if isinstance(value, list):
        return value
    return []


def text(value: object) -> str:
    """YAML reads an unquoted name such as 404 as a number."""
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return str(value).strip()
    return ""


class Document:
    def __init__(self, content: bytes, url: str = "") -> None:
        """`url` is where it was fetched, if it was. Raises `BadDocument`."""
        data, is_json = parsing.parse(content)
        self.data = mapping(data)
        self._url = url
        version = text(self.data.get("openapi") or self.data.get("swagger"))
        if not version:
            if data is None:
                raise BadDocument("is empty.")
            raise BadDocument(f"is no OpenAPI document: it has no `openapi` or `swagger` at its top. {parsing.ADVICE}")
        if version[0] not in "23":
            raise BadDocument(f"has the version {quoted(version, 20)}. We read Swagger 2.0, and OpenAPI 3.0 to 3.2.")
        self.is_swagger = version[0] == "2"
        if not is_json:
            self._require_whole()
        if self.is_swagger:
            self.main_server = self._swagger_server()
        else:
            self.main_server = self._server(self.data.get("servers"))

    def follow(self, part: object) -> Part:
        """The part, or what it refers to. Raises ValueError if that isn't inside the document."""
        found = mapping(part)
        for _ in range(20):
            reference = found.get("$ref")
            if not isinstance(reference, str):
                return found
            target = self.at(reference)
            if target is None:
                raise bad_reference(reference)
            found = mapping(target) | {key: value for key, value in found.items() if key != "$ref"}
        raise ValueError("Its references lead in a circle.")

    def field(self, schema: object, name: str, levels: int = 4) -> Part:
        """What a schema, and those that it extends, say of one of its fields."""
        found: Part = {}
        with contextlib.suppress(ValueError):  # A bad reference is reported where it is used.
            shape = self.follow(schema)
            if levels:
                for member in listed(shape.get("allOf"))[:10]:
                    found |= self.field(member, name, levels - 1)
            found |= self.follow(mapping(shape.get("properties")).get(name))
        return found

    def at(self, reference: str) -> Any:
        """What a reference points to, or None if that isn't inside the document."""
        if not reference.startswith("#/"):
            return None
        found: Any = self.data
        for step in unquote(reference).split("/")[1:]:
            if isinstance(found, list):
                holder = {str(index): each for index, each in enumerate(found)}
            else:
                holder = found
            found = mapping(holder).get(step.replace("~1", "/").replace("~0", "~"))
        return found

    def paths(self) -> Iterator[tuple[str, Part]]:
        for path, item in mapping(self.data.get("paths")).items():
            if path == "$ref":
                yield "paths", {"$ref": item}
            elif not path.startswith("x-"):
                yield path, mapping(item)

    def address(self) -> str:
        """Where the document says that the API is, or "" if it doesn't say so in full."""
        url = urljoin(self._url, self.main_server or "/").rstrip("/")
        if re.match("https?://[^{}]+$", url):
            return url
        return ""

    def server_of(self, operation: Part, item: Part) -> str:
        """Its own server, or "" for the main one. One at the main one's origin is given relative to that."""
        servers = [self._server([each]) for each in listed(operation.get("servers")) or listed(item.get("servers"))]
        own, main = next(iter(servers), ""), self.main_server
        if not own or (main and main in servers):
            return ""
        if main and own.startswith(f"{main}/"):
            return f".{own.removeprefix(main)}"
        parts = urlsplit(own)
        if parts.netloc in ("", urlsplit(main).netloc):
            return f"/{parts.path.lstrip('/')}"
        return own

    def security_schemes(self) -> list[Part]:
        """Those that the whole API asks for come first."""
        schemes = self._schemes()
        asked = [name for each in listed(self.data.get("security")) for name in mapping(each)]
        return [mapping(schemes.get(name)) for name in dict.fromkeys([*asked, *schemes])]

    def scopes_of(self, operation: Part) -> list[list[str]]:
        """The sets of OAuth scopes of which an operation says that it needs one. The smallest comes first."""
        schemes = self._schemes()
        found = [
            [text(scope) for scope in listed(scopes) if text(scope)]
            for choice in listed(operation.get("security"))
            for name, scopes in mapping(choice).items()
            if mapping(schemes.get(name)).get("type") in ("oauth2", "openIdConnect")
        ]
        return sorted(found, key=len)

    def _schemes(self) -> Part:
        if self.is_swagger:
            return mapping(self.data.get("securityDefinitions"))
        return mapping(mapping(self.data.get("components")).get("securitySchemes"))

    def _server(self, servers: object) -> str:
        server = mapping(next(iter(listed(servers)), None))

        def value_of(place: re.Match[str]) -> str:
            variable = mapping(mapping(server.get("variables")).get(place[1]))
            given = variable.get("default", next(iter(listed(variable.get("enum"))), None))
            if given is None:
                return place[0]
            return text(given)

        url = re.sub(r"\{([^{}]*)\}", value_of, text(server.get("url")))
        if _LACKS_A_SCHEME.match(url):
            url = f"{urlsplit(self._url).scheme or 'https'}://{url.removeprefix('//')}"
        try:
            urlsplit(url)
        except ValueError:
            return ""
        return url.rstrip("/") or url

    def _swagger_server(self) -> str:
        schemes = listed(self.data.get("schemes")) or [urlsplit(self._url).scheme or "https"]
        scheme = "http"
        if "https" in schemes:
            scheme = "https"
        origin = text(self.data.get("host")).rstrip("/")
        if origin and "://" not in origin:
            origin = f"{scheme}://{origin}"
        return self._server([{"url": f"{origin}/{text(self.data.get('basePath')).strip('/')}"}])

    def _require_whole(self) -> None:
        """YAML that is cut off is usually still valid, but it lacks many of the parts to which it refers."""
        section = "#/components/"
        if self.is_swagger:
            section = "#/definitions/"
        references = _references(self.data, section)
        missing = sorted(each for each in references if self.at(each) is None)
        lacks_all = len(missing) == len(references)
        lacks_many = len(missing) >= max(3, len(references) / 4)
        if missing and (lacks_all or lacks_many):
            raise BadDocument(f"seems to be cut off: it lacks {quoted(missing[0], 100)}, to which it refers.")


def _references(data: Part, section: str) -> set[str]:
    found = set()
    waiting: list[Any] = [data]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            waiting += value.values()
            reference = value.get("$ref")
            if isinstance(reference, str) and reference.startswith(section):
                found.add(reference)
    return found
