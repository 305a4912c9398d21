"""Stopping a tool on every agent at once."""

from contextlib import suppress

from tools_app.calls import decide
from tools_app.definition.errors import Conflict, Forbidden
from tools_app.models import Call, Suspension
from tools_app.models.call import CallQuerySet
from tools_app.models.fields import User
from tools_app.setup import writer


def unfinished_calls(tool_id: str) -> CallQuerySet:
    return Call.objects.brief().unfinished().filter(tool_id=tool_id)


def suspend(tool_id: str, *, reason: str, by: User, cancel_calls: bool = False) -> int:
    """Suspend the tool, and return the number of calls cancelled.

    Of the calls that aren't cancelled, the running ones finish and no other starts.
    """
    if cancel_calls and not by.has_perm("tools_app.cancel_call"):
        raise Forbidden("Cancelling calls needs the permission to cancel any call.")
    with writer.change(by) as change:
        suspension = change.find(Suspension, tool_id=tool_id)
        suspension.reason = reason
        change.save(suspension)
    if not cancel_calls:
        return 0
    cancelled = 0
    for call in unfinished_calls(tool_id):
        with suppress(Conflict):  # It ended meanwhile.
            decide.cancel(call, by=by, reason="The tool was suspended.")
            cancelled += 1
    return cancelled


def lift(tool_id: str, *, by: User) -> None:
    with writer.change(by) as change:
        for suspension in change.locked(Suspension.objects.filter(pk=tool_id)):
            change.delete(suspension)
