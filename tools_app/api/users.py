"""An application's own users."""

from django.http import HttpResponse
from rest_framework.request import Request

from tools_app.api import shapes
from tools_app.api.base import Endpoint, json_response
from tools_app.api.documentation import operation
from tools_app.audit import erasure
from tools_app.definition.errors import Forbidden
from tools_app.models import ApplicationUser
from tools_app.people import scopes


class UserDetail(Endpoint):
    scope = scopes.DELEGATE

    @operation("erase_user", {200: shapes.Erasure})
    def delete(self, request: Request, external_id: str) -> HttpResponse:
        """Erases one of the application's own users for good. Sending it again is harmless."""
        owner = ApplicationUser.of(self.caller.user)
        if owner is None or owner.external_id:
            raise Forbidden("This needs an application's own token, without the header Exulu-User.")
        users = ApplicationUser.objects.filter(application=owner.application_id).exclude(external_id="")
        found = None
        if external_id.isprintable():
            found = users.filter(external_id=external_id.strip()).first()
        if found:
            report = erasure.erase(erasure.Person.of(found.user), by=self.caller.user)
        else:
            report = erasure.Report()
        return json_response({"found": bool(found), "calls": report.done["calls emptied"], "notes": report.notes})

    def path_on_record(self) -> str:
        """The id would outlast its owner's erasure."""
        return super().path_on_record().removesuffix(self.kwargs["external_id"])
