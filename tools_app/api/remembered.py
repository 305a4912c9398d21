"""The routes for approvals that a user has asked us to remember for a conversation."""

from typing import Any

from django.http import HttpResponse
from rest_framework.request import Request

from tools_app.api import pagination, shapes
from tools_app.api.base import Endpoint
from tools_app.api.documentation import list_of, operation
from tools_app.definition.errors import NotFound
from tools_app.models import RememberedApproval
from tools_app.models.fields import User
from tools_app.people import confinement, scopes


class RememberedList(Endpoint):
    scope = scopes.CALL

    @operation("list_remembered_approvals", {200: list_of(shapes.RememberedApproval)}, query=shapes.PageQuery)
    def get(self, request: Request) -> HttpResponse:
        return pagination.page(self, RememberedApproval.objects.current().filter(**_of(self.caller.user)), "-id", _row)


class RememberedDetail(Endpoint):
    scope = scopes.CALL

    @operation("withdraw_remembered_approval", {204: None})
    def delete(self, request: Request, id: int) -> HttpResponse:
        if not RememberedApproval.objects.filter(**_of(self.caller.user), pk=id).delete()[0]:
            raise NotFound("There is no such remembered approval of yours.")
        return HttpResponse(status=204)


def _of(user: User) -> dict[str, Any]:
    return {"user": user, **confinement.narrowing(user, "agent_id")}


def _row(row: RememberedApproval) -> dict[str, Any]:
    return {
        "id": row.pk,
        "agent": row.agent_id,
        "tool": row.tool_id,
        "conversation": row.conversation,
        "expires_at": row.expires_at.isoformat(),
    }
