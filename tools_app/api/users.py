"""An application's own users."""

from typing import Any

from django.http import HttpResponse
from rest_framework.request import Request

from tools_app.agents import access
from tools_app.api import shapes
from tools_app.api.base import Endpoint, json_response
from tools_app.api.documentation import operation
from tools_app.audit import erasure
from tools_app.definition.errors import Forbidden, NotFound
from tools_app.models import ApplicationUser, changes
from tools_app.models.changes import Door
from tools_app.people import application_users, own_users, scopes, tokens


class UserEndpoint(Endpoint):
    scope = scopes.DELEGATE

    def application(self) -> Any:
        owner = ApplicationUser.of(self.caller.user)
        if owner is None or owner.external_id:
            raise Forbidden("This needs an application's own token, without the header Exulu-User.")
        return owner.application

    def path_on_record(self) -> str:
        """The id would outlast its owner's erasure."""
        before, _, after = super().path_on_record().partition(f"/users/{self.kwargs['external_id']}")
        return f"{before}/users/{after.lstrip('/')}"


class UserDetail(UserEndpoint):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """An id may hold slashes. But one at the end is a slip, unless the application has used that id before."""
        super().initial(request, *args, **kwargs)
        external_id = kwargs["external_id"]
        if not external_id.endswith("/"):
            return
        users = ApplicationUser.objects.filter(application=self.application())
        if not users.filter(external_id=tokens.checked_id(external_id, "The user")).exists():
            raise NotFound("There is no such route. Routes have no trailing slash.")

    @operation("describe_user", {200: shapes.User}, body=shapes.UserDetails)
    def put(self, request: Request, external_id: str) -> HttpResponse:
        """Says who one of the application's own users is. What is left out is emptied."""
        self.application()
        external_id, body = tokens.checked_id(external_id, "The user"), self.body(shapes.UserDetails)
        groups = sorted(set(body.groups))
        with changes.through(Door.REST):
            own_users.describe(self.caller.user, external_id, name=body.name, email=body.email, groups=groups)
        return json_response({"id": external_id, "name": body.name, "email": body.email, "groups": groups})

    @operation("erase_user", {200: shapes.Erasure})
    def delete(self, request: Request, external_id: str) -> HttpResponse:
        """Erases one of the application's own users for good. Sending it again is harmless."""
        users = ApplicationUser.objects.filter(application=self.application()).exclude(external_id="")
        found = None
        if external_id.isprintable():
            found = users.filter(external_id=external_id.strip()).first()
        if found:
            report = erasure.erase(erasure.Person.of(found.user), by=self.caller.user)
        else:
            report = erasure.Report()
        return json_response({"found": bool(found), "calls": report.done["calls emptied"], "notes": report.notes})


class UserTokens(UserEndpoint):
    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if request.method in ("PUT", "DELETE"):  # An id may hold slashes, and so may end in /tokens.
            return UserDetail.as_view()(request, external_id=f"{kwargs['external_id']}/tokens")
        return super().dispatch(request, *args, **kwargs)

    @operation("issue_user_token", {201: shapes.UserToken}, body=shapes.UserTokenRequest)
    def post(self, request: Request, external_id: str) -> HttpResponse:
        """Gives a short-lived token for one of the application's own users and one agent, such as for their browser."""
        application, body = self.application(), self.body(shapes.UserTokenRequest)
        external_id = tokens.checked_id(external_id, "The user")
        agent = access.agent_for(self.caller.user, body.agent)
        if not agent.applications.filter(pk=application.pk).exists():
            raise NotFound(f"The agent {agent.pk!r} doesn't list this application, so its users may not use it.")
        allowed = [each for each in scopes.FOR_OWN_USERS if each in self.caller.scopes]
        with changes.through(Door.REST), changes.making(self.caller.user):
            user = application_users.user_of(application, external_id)
            if not user.is_active:
                raise Forbidden("This user is deactivated.")
            text = tokens.issue_for_agent(user, application, agent.pk, scopes=allowed, seconds=body.expires_in)
        issued = {"access_token": text, "token_type": "Bearer", "expires_in": body.expires_in}
        return json_response({**issued, "scope": " ".join(allowed)}, status=201)
