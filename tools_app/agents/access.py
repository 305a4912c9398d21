"""What a user gets from an agent: the list of its tools, or one tool ready to run."""

import functools
import itertools
import logging
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Case, Exists, F, FilteredRelation, Func, OuterRef, Q, Subquery, Value, When
from oauth2_provider.models import get_application_model

from tools_app import catalog
from tools_app.agents import offering, rules, settings
from tools_app.agents.availability import Availability
from tools_app.definition.errors import Conflict, NotFound
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent, AgentTool, Rule, Suspension, Webhook
from tools_app.models.agent import CallerKind
from tools_app.models.encryption import EncryptionKeyError
from tools_app.models.fields import User
from tools_app.people import confinement
from tools_app.runtime import compiled

logger = logging.getLogger(__name__)

_ROW_FIELDS = (
    *("id", "enabled", "approval", "reviewer_group_id", "config", "variables", "fixed", "from_user"),
    *("hidden", "editable", "result", "groups", "quota_calls", "quota_per"),
)


@dataclass(frozen=True)
class Offer:
    """A tool that is switched on and ready, as a listing shows it. Its real id is `row.tool_id`."""

    tool: ExuluTool
    row: AgentTool
    rules: tuple[Rule, ...] = ()

    @property
    def description(self) -> str:
        return self.row.description or self.tool.description


@dataclass(frozen=True)
class Setup:
    """A tool as one agent has it, ready to run."""

    tool: ExuluTool
    row: AgentTool
    settings: settings.Settings
    has_webhooks: bool  # It is read with the rest, so that writing a new call needs no query to find out.
    rules: tuple[Rule, ...]  # Those that cover it.
    identity: Mapping[str, str] = field(default_factory=dict)  # What it is told of its caller. The gate adds this.


@dataclass(frozen=True)
class _Stored:
    """What `_row_for` reads."""

    row: AgentTool  # It is unsaved if the agent has none for the tool.
    is_suspended: bool
    groups: set[int]
    has_webhooks: bool
    rules: tuple[Rule, ...]


def agent_for(user: User | None, agent_id: str) -> Agent:
    agent = _first(_agent_for, user, agent_id)
    if not agent:
        raise confinement.no_such_agent(agent_id, _why_no_agent(agent_id))
    return cast(Agent, agent)


def offers(agent: Agent, user: User | None, among: Collection[str] | None = None) -> list[Offer]:
    """The tools that `user` can run on an agent which they may use, by name. `among` has a few ids or aliases."""
    switched_on = agent.tools.filter(enabled=True, hidden=False).order_by()
    if among is not None:
        names = list(filter(_is_id, among))
        switched_on = switched_on.filter(Q(tool_id__in=names) | Q(alias__in=names))
    suspension = Suspension.objects.filter(pk=OuterRef("tool_id"))
    annotated = switched_on.annotate(is_suspended=Exists(suspension), stamp=rules.current_stamp())
    rows = sorted(annotated, key=lambda row: row.alias or row.tool_id)
    availability = Availability(rows, user=user, suspended={row.tool_id for row in rows if row.is_suspended})
    tools = catalog.find_many(row.tool_id for row in rows)
    ready = (row for row in rows if not any(availability.obstacles_for_new_users(row, tools.get(row.tool_id))))
    made = []
    for row in ready:
        tool = offering.as_listed(tools[row.tool_id], row)
        made.append(Offer(tool, row, rules.covering(row.stamp, agent.pk, row.tool_id)))
    return made


def search(
    agent: Agent, user: User | None, query: str, limit: int, is_wanted: Callable[[catalog.Summary], bool] | None = None
) -> list[Offer]:
    """The `offers` that best match the query, best first. Only the best hits are built and judged."""
    rows = agent.tools.filter(enabled=True, hidden=False).order_by()
    rows = rows.exclude(tool_id__in=Suspension.objects.values("pk"))
    availability = Availability([], user=user, suspended=[])
    # What is hidden from the user isn't ranked at all, so that it has no say in the order of the rest.
    limits = rows.exclude(groups=[]).values_list("groups", flat=True).distinct()
    rows = rows.exclude(groups__in=[groups for groups in limits if not availability.is_in_one_of(groups)])
    words = {tool_id: (alias, text) for tool_id, alias, text in rows.values_list("tool_id", "alias", "description")}
    hits = (each.id for each in filter(is_wanted, catalog.rank(query, words, agent_id=agent.pk)))
    found, at_once = list[Offer](), limit
    while len(found) < limit and (ids := list(itertools.islice(hits, at_once))):
        ready = {offer.tool.id: offer for offer in offers(agent, user, ids)}
        found += [ready[tool_id] for tool_id in ids if tool_id in ready]
        at_once = min(at_once * 4, 1000)
    return found[:limit]


def tool_named(tool_id: str, agent_id: str) -> ExuluTool:
    tool = catalog.find(tool_id)
    if tool:
        return tool
    reason = f"No tool {tool_id[:64]!r} is registered in this process. Is its module in EXULU_TOOL_MODULES?"
    raise _not_offered(tool_id, agent_id, reason)


def setup_for(user: User | None, agent_id: str, tool: ExuluTool, *, needs_switch: bool, may_be_hidden: bool) -> Setup:
    """The tool with its settings, or a `Refusal` that says why `user` can't run it. With no user, anybody may.

    Without `needs_switch`, a tool in code that no administrator has touched on this agent counts as switched on. An
    imported tool always needs its switch, because a source can add one at any time.
    """
    stored = _stored(user, agent_id, tool)
    row = stored.row
    if row.pk is None and not needs_switch and not tool.source:
        row.enabled = True
    suspended = [tool.id] if stored.is_suspended else []
    availability = Availability([row], user=user, suspended=suspended, groups=stored.groups)
    obstacle = next(availability.obstacles(row, tool), None)
    if row.hidden and not may_be_hidden:
        raise _not_offered(tool.id, agent_id, "On this agent the tool is only for other tools.")
    if obstacle and not obstacle.needs:
        raise _not_offered(tool.id, agent_id, obstacle.reason.value)
    if obstacle:
        _name_a_lost_key(tool, availability.variables)
        raise not_configured(tool, agent_id, " and ".join(obstacle.needs))
    return Setup(tool, row, settings.resolve(tool, row, availability.variables), stored.has_webhooks, stored.rules)


def not_configured(tool: ExuluTool, agent_id: str, need: str) -> Conflict:
    detail = f"{tool.name} needs {need} on the agent {agent_id!r}. An administrator must set that."
    return Conflict(detail, code="not_configured")


def _name_a_lost_key(tool: ExuluTool, variables: settings.Variables) -> None:
    """If a secret can't be decrypted, the operator must hear of it, and not only the administrator."""
    try:
        for variable in variables.values():
            variable.value  # noqa: B018 - decrypts
    except EncryptionKeyError as error:
        logger.error("%s", error)
        raise Conflict(f"{tool.name} can't read its settings. {error}", code="not_configured") from None


def _stored(user: User | None, agent_id: str, tool: ExuluTool) -> _Stored:
    found = _first(_row_for, user, agent_id, tool=tool.id)
    if not found:
        raise _not_offered(tool.id, agent_id, _why_no_agent(agent_id))
    is_suspended, groups, has_webhooks, stamp, *stored = found
    if stored[0] is not None:
        values = dict(zip(_ROW_FIELDS, stored, strict=True))
    else:
        values = {}
    row = compiled.instance(AgentTool, agent_id=agent_id, tool_id=tool.id, **values)
    group_keys = set(map(int, (groups or "").split()))
    return _Stored(row, is_suspended, group_keys, has_webhooks, rules.covering(stamp, agent_id, tool.id))


def _why_no_agent(agent_id: str) -> str:
    if _is_id(agent_id) and Agent.objects.filter(pk=agent_id).exists():
        return "The user has no access to the agent."
    return f"There is no agent {agent_id[:64]!r}."


def _first(statement: Callable[[CallerKind], compiled.Select], user: User | None, agent_id: str, **values: str) -> Any:
    """What the statement finds, if the user may use the agent."""
    kind, keys = CallerKind.of(user)
    if kind is CallerKind.NOBODY or not _is_id(agent_id):
        return None
    return statement(kind).first(agent=agent_id, **keys, **values)


def _if_open_to(kind: CallerKind) -> models.QuerySet[Agent]:
    application = compiled.Placeholder("application", get_application_model()._meta.pk)
    agents = Agent.objects.open_to(kind, user=_user_placeholder(), application=application)
    return agents.filter(pk=compiled.Placeholder("agent", models.CharField())).order_by()


def _user_placeholder() -> compiled.Placeholder:
    return compiled.Placeholder("user", get_user_model()._meta.pk)


@functools.cache
def _agent_for(kind: CallerKind) -> compiled.Select:
    return compiled.Select(_if_open_to(kind))


@functools.cache
def _row_for(kind: CallerKind) -> compiled.Select:
    """In one statement: access, suspension, the user's groups if they matter, any webhook, the rules, the row."""
    tool = compiled.Placeholder("tool", models.CharField())
    groups = Group.objects.filter(user=_user_placeholder()).values(keys=_Spaced("pk"))
    return compiled.Select(
        _if_open_to(kind)
        .annotate(row=FilteredRelation("tools", condition=Q(tools__tool_id=tool)))
        .values_list(
            Exists(Suspension.objects.filter(pk=tool)),
            Case(When(row__groups=[], then=Value("")), default=Subquery(groups)),
            Exists(Webhook.objects.all()),
            rules.current_stamp(),
            *(F(f"row__{name}") for name in _ROW_FIELDS),
        )
    )


class _Spaced(Func):
    """All the values of a column in one text, with spaces between them."""

    template = "%(function)s(CAST(%(expressions)s AS text), ' ')"
    function = "STRING_AGG"
    output_field = models.CharField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, function="GROUP_CONCAT", **context)


def _not_offered(tool_id: str, agent_id: str, true_reason: str) -> NotFound:
    """One answer for every cause, so that a caller learns nothing of what they may not use."""
    detail = f"No tool {tool_id[:64]!r} is available to you on the agent {agent_id[:64]!r}."
    return NotFound(f"{detail} {confinement.WHOM_TO_ASK}", true_reason=true_reason)


def _is_id(text: str) -> bool:
    return re.fullmatch(r"[-a-zA-Z0-9_]{1,64}", text) is not None
