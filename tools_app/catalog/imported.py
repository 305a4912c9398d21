"""The tools that are imported from sources. Each is an accepted definition, and looking one up never asks its source.

A process keeps the tools that it has built. One query tells it whether they are still as the database has them,
and how their sources are doing.
"""

import dataclasses
import functools
import time
from collections.abc import Collection, Generator
from typing import Any

from django.db.models import CharField, QuerySet
from django.utils.functional import cached_property

from tools_app import sources
from tools_app.catalog.source_setup import KEY, SourceSetup, setup_of
from tools_app.definition.context import ToolContext
from tools_app.definition.json_schema.parser import ExactParser
from tools_app.definition.oauth import TokenRejected
from tools_app.definition.registry import exulu
from tools_app.definition.schema import Schema
from tools_app.definition.tool import ExuluTool
from tools_app.models import ProposedTool, Source, SourceState, SourceTool, Variable
from tools_app.models.source import CallProblem, digest
from tools_app.runtime import compiled, database
from tools_app.sources import headers, health
from tools_app.sources.base import Invocation, OutcomeUnknown, SourceUnavailable, Unauthorized, UnusableKey

_LARGE = ("schema", "shown", "detail")
_PREFIX = "source."
_VERSION = ("digest", "source__state__stamp")
_HEALTH = ("source", "source__state__health", "source__state__call_problem")

_built: dict[str, tuple[tuple[Any, ...], "ImportedTool"]] = {}


class ImportedTool(ExuluTool):
    """Its definition was checked when it was imported. Its schemas are read and compiled when they are first needed."""

    definition: SourceTool | ProposedTool
    _setup: SourceSetup
    _passes_null = True

    def __init__(self, row: SourceTool | ProposedTool, setup: SourceSetup, tool_id: str = "") -> None:
        """A proposal needs a `tool_id`. Its tool is only for looking at."""
        vars(self).update(
            id=tool_id or row.pk,
            name=row.title,
            description=row.description,
            type="function",
            category=row.source_id,
            source=row.source_id,
            revision=digest(row.digest, setup.target, *filter(None, [setup.headers])),
            config=setup.config,
            needs_approval=not row.read_only,
            only_reads=row.read_only,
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
            _needs=(*setup.needs, *setup.endpoint.own_headers.needs),
            _from_user=setup.endpoint.own_headers.kinds,
            _own_client=setup.own_client,
        )

    @cached_property
    def _as_called(self) -> SourceTool | ProposedTool:
        if self._setup.headers:
            return headers.without_their_inputs(self.definition, self._setup.headers)
        return self.definition

    @cached_property
    def input_schema(self) -> Schema:  # type: ignore[override]
        return dict(self._as_called.schema)

    @cached_property
    def json_schema(self) -> Schema:  # type: ignore[override]
        return dict(self._as_called.shown)

    @cached_property
    def _parser(self) -> ExactParser:  # type: ignore[override]
        return ExactParser(self.input_schema)

    def _invoke(self, inputs: Any, context: ToolContext) -> Generator[object, None, object]:
        given = context.user_key or context.config.get(KEY.name)
        if context.oauth:
            given = context.oauth.access_token
        secret = given and given.strip()
        endpoint = self._setup.endpoint
        if self._from_user:
            told = {kind: context._identity[kind] for kind in self._from_user}
            endpoint = dataclasses.replace(endpoint, own_headers=endpoint.own_headers.for_caller(told))
        invocation = Invocation(endpoint, self._as_called, inputs, context, secret, self._setup.stamp)
        assert context._run
        for spelling in invocation.endpoint.spellings(invocation.secret):
            context._run.hide(spelling)
        try:
            return (yield from self._watched(invocation))
        except OutcomeUnknown as error:
            if self.definition.read_only:
                raise SourceUnavailable(str(error)) from None
            raise
        except Unauthorized:
            if self.credential or self._own_client:
                raise TokenRejected from None
            raise

    def _watched(self, invocation: Invocation) -> Generator[object, None, object]:
        """Let the call's outcome count towards its source's health."""
        run, user = invocation.context._run, invocation.context.user
        assert run
        run.may_be_sent_again = False  # An earlier try, with another token, may have set it.
        outcome: health.Failure | health.Sign = health.Sign.NOTHING
        try:
            result = yield from self._at_most_once(invocation)
        except Exception as error:
            if not run.stopped:
                outcome = self._judged(error, invocation)
            raise
        else:
            outcome = health.Sign.ANSWERED
            return result
        finally:
            if run.stopped and time.monotonic() > run.deadline:
                outcome = health.Failure(CallProblem.HANGING)
            health.of(self.source).note(outcome, user and user.pk, self.id)

    def _judged(self, error: Exception, invocation: Invocation) -> health.Failure | health.Sign:
        run, status = invocation.context._run, 0
        assert run
        if run.source_reply:
            status = run.source_reply["status"]
        is_personal = invocation.endpoint.is_personal
        if self._variables and (isinstance(error, Unauthorized | UnusableKey) or status in (401, 403)):
            is_personal = digest(invocation.secret) != self._digest_of_the_key  # An agent may have another.
        outcome = health.judge(error, status, is_personal=is_personal)
        if self._from_user and outcome == health.Failure(CallProblem.REJECTED):  # It may reject only this caller.
            outcome = health.Failure(CallProblem.REJECTED, may_be_the_callers=True)
        did_nothing = isinstance(error, SourceUnavailable) or status == 401 or self.definition.read_only
        run.may_be_sent_again = did_nothing and isinstance(outcome, health.Failure)
        return outcome

    @cached_property
    def _digest_of_the_key(self) -> str:
        with database.platform_connection():
            key = Variable.objects.filter(pk=self._variables[KEY.name]).first()
        return digest(key and key.is_readable and key.value.strip())

    def _at_most_once(self, invocation: Invocation) -> Generator[object, None, object]:
        """A request that may have arrived is never sent again, unless the tool is read-only and the line was lost."""
        call = sources.kind_of(self._setup.kind).call
        try:
            return (yield from call(invocation))
        except OutcomeUnknown as error:
            if not (self.definition.read_only and error.is_passing):
                raise
        return (yield from call(invocation))


def find_many(tool_ids: Collection[str]) -> dict[str, ImportedTool]:
    if len(tool_ids) == 1:
        [only] = tool_ids
        found = _version().all(id=only)
    else:
        found = list(_present().filter(pk__in=tool_ids).values_list("pk", *_VERSION, *_HEALTH))
    versions = {row[0]: row[1:3] for row in found}
    for source_id, *stored in {row[3:] for row in found}:
        health.of(source_id).observe(*stored)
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
    taken = {"confirm", *(tool.credential.provider for tool in exulu.declared.values() if tool.credential)}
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
    return compiled.Select(rows.values_list("pk", *_VERSION, *_HEALTH))
