"""Stopping a tool on every agent at once."""

from contextlib import suppress
from typing import Any

from django.db import transaction

from tools_app.calls import decide
from tools_app.definition.errors import Conflict, Forbidden
from tools_app.models import Call, Suspension
from tools_app.models.call import CallQuerySet
from tools_app.models.fields import User
from tools_app.people import permissions


def unfinished_calls(tool_id: str) -> CallQuerySet:
    return Call.objects.brief().unfinished().filter(tool_id=tool_id)


def suspend(tool_id: str, *, reason: str, by: User, cancel_calls: bool = False) -> int:
    """Suspend the tool, and return the number of calls cancelled.

    Of the calls that aren't cancelled, the running ones finish and no other starts.
    """
    if cancel_calls and not by.has_perm("tools_app.cancel_call"):
        raise Forbidden("Cancelling calls needs the permission to cancel any call.")
    with transaction.atomic():
        stored = Suspension.objects.select_for_update().filter(pk=tool_id).first()
        permissions.require(by, "change" if stored else "add", Suspension)
        suspension: Any = stored or Suspension(tool_id=tool_id)
        suspension.reason, suspension._history_user = reason, by
        suspension.save()
    cancelled = 0
    for call in unfinished_calls(tool_id) if cancel_calls else ():
        with suppress(Conflict):  # It ended meanwhile.
            decide.cancel(call, by=by, reason="The tool was suspended.")
            cancelled += 1
    return cancelled


def lift(tool_id: str, *, by: User) -> None:
    permissions.require(by, "delete", Suspension)
    suspension: Any = Suspension.objects.filter(pk=tool_id).first()
    if suspension:
        suspension._history_user = by
        suspension.delete()
