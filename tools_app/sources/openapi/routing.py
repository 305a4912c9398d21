"""Keeps a value in a path from leading to another operation, which may be switched off or need approval.

Escaping isn't enough. Many servers decode `%2F` before they route, so that `/users/7%2Fsalary` is `/users/7/salary`.
`/users/{name}` with "me" is `/users/me` at every server. We can't know how a server reads a path, so we try each way.
"""

import functools
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote, urljoin

from tools_app.definition.errors import ToolError
from tools_app.models import ProposedTool, SourceState, SourceTool
from tools_app.models.source import ToolDefinition
from tools_app.runtime import database
from tools_app.sources.base import Invocation
from tools_app.sources.openapi import quirks, styles
from tools_app.sources.openapi.document import Part

Segments = tuple[str, ...]

MAX_DECODINGS = 5
_ANY = "{}"  # Each parameter of a `Route` is written like this.
_NAMES_AN_ID = re.compile(r"(?i:(^|[_.-])(uu)?id$)|[a-z]I[dD]$")
_ALLOWS_SLASHES = re.compile(r"/|path|slash|encoded", re.IGNORECASE)


@dataclass(frozen=True)
class Route:
    method: str
    segments: Segments  # Of the whole address, in lower case.

    @classmethod
    def of(cls, base: str, detail: Part) -> "Route":
        path = styles.PLACEHOLDER.sub(_ANY, detail["path"].partition("?")[0])
        segments = _segments(unquote(f"{server_url(base, detail)}/{path}"))
        if detail["method"] == "HEAD":  # Servers answer it with the code for GET.
            return cls("GET", segments)
        return cls(detail["method"], segments)


def server_url(base: str, detail: Part) -> str:
    address = base.partition("#")[0].partition("?")[0]
    return str(urljoin(f"{address.rstrip('/')}/", detail["server"]).rstrip("/"))


def require_own_operation(invocation: Invocation, url: str) -> None:
    """Raises `ToolError` if a server might take the request to `url` for that of another operation."""
    base, detail = invocation.endpoint.url, invocation.tool.detail
    names = styles.PLACEHOLDER.findall(detail["path"].partition("?")[0])
    if not names:
        return
    for each in detail["parameters"]:
        if each["in"] == "path" and each["name"] in names:
            _require_usable(each["input"], invocation)
    own = Route.of(base, detail)
    address = url.partition("?")[0]
    as_sent = tuple(unquote(each).casefold() for each in _segments(address))
    readings = {as_sent, *_readings(address)}
    for other in _routes(invocation.endpoint.source, invocation.stamp, base):
        if other.method == own.method and any(_leads_to(other, own, as_sent, each) for each in readings):
            raise ToolError(f"With this {' and '.join(names)}, the path is another operation's. Nothing was sent.")


def _require_usable(name: str, invocation: Invocation) -> None:
    """A document may lack some of its server's operations, so these values are refused whatever it lists."""
    text = styles.as_text(invocation.inputs[name])
    readings = set(_readings(text))
    if () in readings:
        raise ToolError(f"{name} is part of the path, and a server may read this value as empty. Nothing was sent.")
    if any({".", ".."} & set(each) for each in readings):
        raise ToolError("A part of the path can't be '.' or '..'. Nothing was sent.")
    if any(len(each) > 1 for each in readings) and _is_a_plain_id(name, invocation.tool):
        raise ToolError(f"{name} is one part of the path, so it can't hold a slash. Nothing was sent.")


def _is_a_plain_id(name: str, tool: ToolDefinition) -> bool:
    """Branches, files and packages have slashes in their names. An id has them only where its document says so."""
    is_marked = any(each["input"] == name and each.get("reserved") for each in tool.detail["parameters"])
    if is_marked or not _NAMES_AN_ID.search(name) or quirks.path_pattern(tool.route, name) is not None:
        return False
    return not _ALLOWS_SLASHES.search(str(tool.shown.get("properties", {}).get(name)))


def _readings(address: str) -> Iterator[Segments]:
    """The segments that servers, and the proxies before them, may find in it."""
    for _ in range(MAX_DECODINGS):
        address = unquote(address)
        yield _segments(address)
        # Some take a backslash for a slash, and ignore ";version=2", spaces at the ends, or a format's suffix.
        trimmed = [each.partition(";")[0].strip() for each in re.split(r"[/\\]", address)]
        yield _segments("/".join(trimmed))
        yield _segments(re.sub(r"(?<=\w)\.(json|xml)$", "", "/".join(trimmed)))


def _segments(address: str) -> Segments:
    return tuple(each.casefold() for each in address.split("/") if each)


def _leads_to(other: Route, own: Route, as_sent: Segments, read: Segments) -> bool:
    """Where several routes fit, servers prefer fixed text to a parameter."""
    if len(read) == len(own.segments):
        return _all_fit(other.segments, read) and any(map(_is_more_specific, other.segments, own.segments))
    if len(read) < len(own.segments):
        return False  # Only a parameter in the matrix style, which is meant to be read like that, loses its segment.
    if _all_fit(other.segments, read):
        return True
    # From the first value that holds a slash, the other's parameters may take several segments too.
    start = next((place for place, each in enumerate(as_sent) if each != read[place]), len(as_sent))
    if not _all_fit(other.segments[:start], read[:start]):
        return False
    further_text = (Counter(other.segments) - Counter(own.segments)).keys() - {_ANY}
    return bool(further_text) and _fits("/".join(other.segments[start:]), "/".join(read[start:]))


def _is_more_specific(other: str, own: str) -> bool:
    """Whether the other segment has fixed text that only a value could have put into our own."""
    return _ANY in own and any(text not in own for text in other.split(_ANY))


def _all_fit(templates: Segments, read: Segments) -> bool:
    return len(templates) == len(read) and all(map(_fits, templates, read))


def _fits(template: str, text: str) -> bool:
    if _ANY not in template:
        return template == text
    first, *between, last = map(re.escape, template.split(_ANY))
    middle = "".join(f"(?>.+?{each})" for each in between)  # Without backtracking, a long value takes no time.
    return re.fullmatch(f"{first}{middle}.+{last}", text, re.DOTALL) is not None


@functools.lru_cache(maxsize=256)
def _routes(source: str, stamp: uuid.UUID, base: str) -> frozenset[Route]:
    """Those of the latest document, and of every tool that the source has had. They change only with its `stamp`."""
    with database.platform_connection():
        details = list(SourceState.objects.filter(pk=source).values_list("routes", flat=True).first() or ())
        details += SourceTool.objects.filter(source=source).values_list("detail", flat=True)
        details += ProposedTool.objects.filter(source=source).values_list("detail", flat=True)
    return frozenset(Route.of(base, each) for each in details if "path" in each)
