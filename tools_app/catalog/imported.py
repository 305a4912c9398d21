"""The tools that are imported from sources. Each is an accepted definition, and looking one up never asks its source.

A process keeps the tools that it has built. One query tells it whether they are still as the database has them.
"""

import functools
from collections.abc import Collection, Generator
from typing import Any

from django.db.models import CharField, QuerySet
from django.utils.functional import cached_property

from tools_app import sources
from tools_app.catalog.source_setup import KEY, SourceSetup, setup_of
from tools_app.definition.context import ToolContext
from tools_app.definition.json_schema.parser import SchemaParser
from tools_app.definition.oauth import TokenRejected
from tools_app.definition.registry import exulu
from tools_app.definition.schema import Schema
from tools_app.definition.tool import ExuluTool
from tools_app.models import Source, SourceState, SourceTool
from tools_app.models.source import digest
from tools_app.runtime import compiled
from tools_app.sources.base import Invocation, OutcomeUnknown, SourceUnavailable, Unauthorized

_LARGE = ("schema", "shown", "detail")
_PREFIX = "source."

_built: dict[str, tuple[tuple[Any, ...], "ImportedTool"]] = {}


class ImportedTool(ExuluTool):
    """Its definition was checked when it was imported. Its schemas are read and compiled when they are first needed."""

    definition: SourceTool
    _setup: SourceSetup
    _passes_null = True

    def __init__(self, row: SourceTool, setup: SourceSetup) -> None:
        vars(self).update(
            id=row.pk,
            name=row.title,
            description=row.description,
            type="function",
            category=row.source_id,
            source=row.source_id,
            revision=digest(row.digest, setup.target),
            config=setup.config,
            needs_approval=not row.read_only,
            oauth=setup.oauth,
            user_key=setup.user_key,
            background=False,
            queue=None,
            timeout=setup.timeout,
            retries=0,
            resumable=False,
            definition=row,
            _setup=setup,
            _variables=setup.variables,
            _needs=setup.needs,
            _own_client=setup.own_client,
        )

    @cached_property
    def input_schema(self) -> Schema:  # type: ignore[override]
        return dict(self.definition.schema)

    @cached_property
    def json_schema(self) -> Schema:  # type: ignore[override]
        return dict(self.definition.shown)

    @cached_property
    def _parser(self) -> SchemaParser:  # type: ignore[override]
        return SchemaParser(self.input_schema)

    def _invoke(self, inputs: Any, context: ToolContext) -> Generator[object, None, object]:
        given = context.user_key or context.config.get(KEY.name)
        if context.oauth:
            given = context.oauth.access_token
        secret = given and given.strip()
        invocation = Invocation(self._setup.endpoint, self.definition, inputs, context, secret, self._setup.stamp)
        assert context._run
        for spelling in invocation.endpoint.spellings(invocation.secret):
            context._run.hide(spelling)
        try:
            return (yield from self._at_most_once(invocation))
        except Unauthorized:
            if self.credential or self._own_client:
                raise TokenRejected from None
            raise

    def _at_most_once(self, invocation: Invocation) -> Generator[object, None, object]:
        """A request that may have arrived is never sent again, unless the tool is read-only and the line was lost."""
        call = sources.kind_of(self._setup.kind).call
        for is_last in (False, True):
            try:
                return (yield from call(invocation))
            except OutcomeUnknown as error:
                if not self.definition.read_only:
                    raise
                if is_last or not error.is_passing:
                    raise SourceUnavailable(str(error)) from None
        raise AssertionError


def find_many(tool_ids: Collection[str]) -> dict[str, ImportedTool]:
    if len(tool_ids) == 1:
        [only] = tool_ids
        row = _version().first(id=only)
        versions = {}
        if row:
            versions[only] = tuple(row)
    else:
        found = _present().filter(pk__in=tool_ids).values_list("pk", "digest", "source__state__stamp")
        versions = {row[0]: row[1:] for row in found}
    stale = [key for key, version in versions.items() if key not in _built or _built[key][0] != version]
    if stale:
        for tool in _from_rows(_present().filter(pk__in=stale)):
            _built[tool.id] = (versions[tool.id], tool)
    return {key: _built[key][1] for key, version in versions.items() if key in _built and _built[key][0] == version}


def everything() -> dict[str, ImportedTool]:
    """All of them, for lists. Each reads its schemas only if it is asked for them."""
    return {tool.id: tool for tool in _from_rows(_present().defer(*_LARGE))}


def was_imported(tool_id: str) -> bool:
    return SourceTool.objects.filter(pk=tool_id).exists()


def setup_for(source: Source, state: SourceState | None = None) -> SourceSetup:
    return setup_of(source, state or source.state, provider_of(source.pk))


def provider_of(source_id: str) -> str:
    """The name of users' connections to a source. It is the source's own, unless that is taken."""
    taken = {"confirm", *(tool.credential.provider for tool in exulu.tools.values() if tool.credential)}
    if source_id in taken:
        return f"{_PREFIX}{source_id}"
    return source_id


def source_of_provider(name: str) -> Source | None:
    source_id = name.removeprefix(_PREFIX)
    if provider_of(source_id) == name:
        return _sources().filter(pk=source_id).first()
    return None


def _from_rows(rows: QuerySet[SourceTool]) -> list[ImportedTool]:
    found = list(rows)
    setups = {each.pk: setup_for(each) for each in _sources().filter(pk__in={row.source_id for row in found})}
    return [ImportedTool(row, setups[row.source_id]) for row in found if row.source_id in setups]


def _sources() -> QuerySet[Source]:
    return Source.objects.select_related("state", "client_secret").defer("state__routes").exclude(state=None)


def _present() -> QuerySet[SourceTool]:
    return SourceTool.objects.filter(is_gone=False).order_by()


@functools.cache
def _version() -> compiled.Select:
    rows = _present().filter(pk=compiled.Placeholder("id", CharField()))
    return compiled.Select(rows.values_list("digest", "source__state__stamp"))
