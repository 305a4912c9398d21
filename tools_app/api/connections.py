"""The caller's own connections. No route gives a token."""

from typing import Any

from django.http import HttpResponse
from django.utils.functional import cached_property
from rest_framework.request import Request

from tools_app import catalog
from tools_app.api import shapes
from tools_app.api.base import Endpoint, json_response
from tools_app.api.documentation import list_of, operation
from tools_app.calls import consent
from tools_app.credentials import attempts, connections
from tools_app.definition.errors import Conflict, NotFound
from tools_app.definition.user_key import UserKey
from tools_app.models import AgentTool, ApplicationUser, Connection
from tools_app.people import scopes


class ConnectionEndpoint(Endpoint):
    scope = scopes.CALL

    def mine(self) -> dict[str, Connection]:
        rows = Connection.objects.filter(user=self.caller.user).exclude(ciphertext="").order_by("provider")
        return {connection.provider: connection for connection in rows if self.may_reach(connection.provider)}

    def may_reach(self, provider: str) -> bool:
        """A token that is for one agent reaches only the providers of that agent's tools."""
        return not ApplicationUser.only_agent_of(self.caller.user) or provider in self._providers_of_the_agent

    @cached_property
    def _providers_of_the_agent(self) -> set[str]:
        rows = AgentTool.objects.filter(agent=ApplicationUser.only_agent_of(self.caller.user), enabled=True)
        tools = catalog.find_many(rows.values_list("tool_id", flat=True))
        return {tool.credential.provider for tool in tools.values() if tool.credential}


class ConnectionList(ConnectionEndpoint):
    @operation("list_connections", {200: list_of(shapes.Connection)})
    def get(self, request: Request) -> HttpResponse:
        return json_response({"results": [_connection(each) for each in self.mine().values()], "next": None})


class ConnectionDetail(ConnectionEndpoint):
    @operation("set_key", {200: shapes.Confirmed}, body=shapes.Key)
    def put(self, request: Request, provider: str) -> HttpResponse:
        """Stores the caller's own key for a provider that takes one. The calls that wait for it go on."""
        credential = catalog.credential_named(provider)
        if not isinstance(credential, UserKey) or not self.may_reach(provider):
            raise NotFound("No tool takes a user's key for such a provider.")
        owner = ApplicationUser.of(self.caller.user)
        if owner and not owner.external_id:
            raise Conflict("A key belongs to a person. Name them in the header Exulu-User.", code="needs_person")
        done = consent.key_given(self.caller.user.pk, credential, self.body(shapes.Key).key)
        calls = [str(call.pk) for call in done.going_on]
        return json_response({"provider": provider, "calls": calls, "missing_scopes": []})

    @operation("disconnect", {204: None})
    def delete(self, request: Request, provider: str) -> HttpResponse:
        """Forgets the tokens, and revokes them at the provider where it can."""
        connection = self.mine().get(provider)
        if not connection:
            raise NotFound("You have no such connection.")
        connections.disconnect(connection)
        return HttpResponse(status=204)


class Confirm(ConnectionEndpoint):
    @operation("confirm_connection", {200: shapes.Confirmed}, body=shapes.Confirmation)
    def post(self, request: Request) -> HttpResponse:
        """For an application's backend, as the user who is signed in there, with the code from the redirect."""
        attempt, grant = attempts.release(self.body(shapes.Confirmation).code, self.caller.user)
        done = consent.given(attempt, grant)
        calls = [str(call.pk) for call in done.going_on]
        return json_response({"provider": attempt.provider, "calls": calls, "missing_scopes": done.missing_scopes})


def _connection(connection: Connection) -> dict[str, Any]:
    return {
        "provider": connection.provider,
        "scopes": connection.scopes,
        "expires_at": connection.expires_at and connection.expires_at.isoformat(),
        "created_at": connection.created_at.isoformat(),
    }
