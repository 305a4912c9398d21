"""A few words about every tool, so that lists and searches can choose among thousands before any is built.

A process reads a source's summaries when it first needs them, and again when the source's stamp has changed.
"""

import uuid
from collections.abc import Iterable
from typing import NamedTuple

from tools_app.definition.tool import ExuluTool
from tools_app.models import SourceState, SourceTool


class Summary(NamedTuple):
    id: str
    name: str
    category: str
    description: str
    type: str = "function"
    tags: tuple[str, ...] = ()
    route: str = ""  # For an HTTP API's operation, such as "GET /pets/{id}".
    source: str = ""  # The tools of one source all take the same settings.

    @property
    def method(self) -> str:
        return self.route.partition(" ")[0]


Summaries = tuple[Summary, ...]  # One source's. It is the same object for as long as the source stays as it is.

_by_source: dict[str, tuple[uuid.UUID, Summaries]] = {}


def of_tools(tools: Iterable[ExuluTool]) -> Summaries:
    return tuple(Summary(tool.id, tool.name, tool.category, tool.description, tool.type) for tool in tools)


def of_sources() -> dict[str, Summaries]:
    """The imported tools by source, in one query unless a source has changed."""
    stamps = dict(SourceState.objects.order_by("pk").values_list("pk", "stamp"))
    known = _by_source.copy()
    for deleted in known.keys() - stamps.keys():
        _by_source.pop(deleted, None)
    for source_id, stamp in stamps.items():
        if source_id not in known or known[source_id][0] != stamp:
            known[source_id] = _by_source[source_id] = (stamp, _read(source_id))
    return {source_id: known[source_id][1] for source_id in stamps}


def _read(source_id: str) -> Summaries:
    rows = SourceTool.objects.filter(source=source_id, is_gone=False)
    return tuple(
        Summary(tool_id, title, source_id, description, tags=tuple(tags), route=route, source=source_id)
        for tool_id, title, description, tags, route in rows.values_list("pk", "title", "description", "tags", "route")
    )
