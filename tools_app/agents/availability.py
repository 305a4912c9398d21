"""The one answer to "may this user run this tool on this agent now, and if not, why?".

    availability = Availability(rows, suspended=suspended_ids, user=user)
    obstacle = next(availability.obstacles(row, tool), None)    # None: the tool can run

Listings, calls and the admin all ask here. Whether the user may use the agent at all is asked first,
in the same query that finds the rows (`Agent.objects.usable_by`).
"""

import enum
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from django.utils.functional import cached_property  # That of functools has one lock for all instances.

from tools_app import catalog
from tools_app.agents import settings
from tools_app.credentials import provider
from tools_app.definition.tool import ExuluTool
from tools_app.models import Agent, AgentTool, Variable
from tools_app.models.agent import CallerKind
from tools_app.models.fields import User


class Reason(enum.Enum):
    """Why a tool can't run. Each value is the sentence that the log of refusals shows."""

    GONE = "No tool has this id."
    SUSPENDED = "The tool is suspended everywhere."
    SWITCHED_OFF = "The tool is switched off on this agent."
    NOT_IN_GROUP = "The user is in none of the groups that the tool is limited to."
    ASKS_ITSELF = "An agent can't ask itself."
    OTHER_AGENT_IS_CLOSED = "The user has no access to the agent that this tool asks."
    NEEDS_SETTINGS = "The tool needs settings."
    NEEDS_OAUTH_CLIENT = "The tool's OAuth client isn't set up."


@dataclass(frozen=True)
class Obstacle:
    reason: Reason
    needs: tuple[str, ...] = ()  # What an administrator must supply, in words that follow "The tool needs".


class Availability:
    """Whether each of these `AgentTool` rows can run. Each kind of fact is read once, when it is first needed.

    `suspended` holds the ids of suspended tools, which a call or a listing reads together with its rows. With no
    `user`, it says what stands in everybody's way. `groups` holds the keys of the user's groups, if they are known.
    """

    def __init__(
        self,
        rows: Iterable[AgentTool],
        *,
        suspended: Container[str],
        user: User | None = None,
        groups: set[int] | None = None,
    ) -> None:
        self._rows, self._suspended, self._user, self._groups = rows, suspended, user, groups

    def obstacles(self, row: AgentTool, tool: ExuluTool | None) -> Iterator[Obstacle]:
        """Everything that keeps the tool from running, with the weightiest first."""
        if tool is None:
            yield Obstacle(Reason.GONE)
            return
        if tool.id in self._suspended:
            yield Obstacle(Reason.SUSPENDED)
        if not row.enabled:
            yield Obstacle(Reason.SWITCHED_OFF)
        if row.groups and not self.is_in_one_of(row.groups):
            yield Obstacle(Reason.NOT_IN_GROUP)
        asked = catalog.agent_asked_by(tool)
        if asked:
            if asked == row.agent_id:
                yield Obstacle(Reason.ASKS_ITSELF)
            if self._user is not None and asked not in self._usable_agents:
                yield Obstacle(Reason.OTHER_AGENT_IS_CLOSED)
        self.variables.update(settings.variables_with(set(tool._variables.values()) - self.variables.keys()))
        needs = settings.problems(tool, row, self.variables)
        if needs:
            yield Obstacle(Reason.NEEDS_SETTINGS, tuple(needs))

    def obstacles_for_new_users(self, row: AgentTool, tool: ExuluTool | None) -> Iterator[Obstacle]:
        """`obstacles`, plus a missing OAuth client. That one doesn't stop a user whose token still works."""
        yield from self.obstacles(row, tool)
        if tool:
            unset = self.unset_client_variables(tool)
            if unset:
                yield Obstacle(Reason.NEEDS_OAUTH_CLIENT, tuple(f"a value in the variable {name!r}" for name in unset))

    def unset_client_variables(self, tool: ExuluTool) -> list[str]:
        if tool.oauth:
            return [name for name in tool.oauth.variable_names if name in self._unset_clients]
        return []

    def is_in_one_of(self, groups: Iterable[int]) -> bool:
        """As with an agent's groups, a superuser counts as a member of all."""
        if self._user is None or CallerKind.of(self._user)[0] is CallerKind.UNRESTRICTED:
            return True
        if self._groups is None:
            self._groups = set(self._user.groups.values_list("pk", flat=True))
        return not self._groups.isdisjoint(groups)

    @cached_property
    def variables(self) -> dict[int, Variable]:
        return settings.variables_of(self._rows)

    @cached_property
    def _usable_agents(self) -> set[str]:
        return set(Agent.objects.usable_by(self._user).values_list("pk", flat=True))

    @cached_property
    def _unset_clients(self) -> set[str]:
        return provider.unset_variables(config for _, config in catalog.with_oauth())
