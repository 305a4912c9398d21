"""A change in words, for the history pages and the audit export."""

from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.utils.text import capfirst

from tools_app.models import Change
from tools_app.models.changes import Door, Kind
from tools_app.setup.history.differences import Difference

REASONS: dict[str, str] = {
    Kind.MANIFEST: "Applied from a manifest",
    Kind.DUPLICATED: "Duplicated from {agent}",
    Kind.NEW_VALUE: "New value",
    Kind.UNDONE: "Undone",
    Kind.REVERTED: "Reverted",
    Kind.RESTORED: "Restored",
    Kind.AGENT_RESTORED: "Its agent was restored",
    Kind.DELETED_WITH_AGENT: "Deleted with its agent",
    Kind.TOOLSET_RESTORED: "Its toolset was restored",
    Kind.DELETED_WITH_TOOLSET: "Deleted with its toolset",
    Kind.MOVED_TO_TOOLSET: "Moved the tools of {agent} to the toolset {toolset}",
    Kind.LISTED_ROW_DELETED: "The {model} {name} was deleted",
    Kind.SOURCE_DELETED: "Its source was deleted",
    Kind.SOURCE_REPLACED: "Another source took its source's name",
    Kind.RECEIVER_GONE: "Its receiver answered 410",
    Kind.AGENT_DELETED: "Its agent was deleted",
    Kind.USER_DELETED: "Its user was deleted",
    Kind.NEW_SECRET: "New secret inputs",
    Kind.RUN_NOW: "Run now",
    Kind.SIGN_IN_ACCEPTED: "Accepted where to sign in",
}
_WITHOUT_A_USER: dict[str, str] = {Door.SIGN_ON: "The sign-on provider", Door.COMMAND: "A command"}


def reason(change: Change) -> str:
    """Why the change was made. It is empty for an ordinary edit."""
    values = change.values
    if change.kind == Kind.SWITCHED:
        if values["on"]:
            return f"Switched {values['count']:,} on"
        return f"Switched {values['count']:,} off"
    if change.kind == Kind.TOOLS_ACCEPTED:
        return f"Accepted tools: {counted(values)}"
    return REASONS.get(change.kind, "").format(**values)


def reason_of_record(record: Any) -> str:
    """A project's own code may give a reason as text, in django-simple-history's way."""
    return reason(record.change) or record.history_change_reason or ""


def counted(counts: dict[str, int]) -> str:
    """Such as "3 new, 1 gone"."""
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)


def who(change: Change) -> str:
    if not change.username:
        return _WITHOUT_A_USER.get(change.door, "A command or code")
    if change.door == Door.REST:
        return f"{change.username}, over REST"
    return change.username


def differences(change: Change, model: Any) -> list[Difference]:
    """What a change did to a user, a group, an application or a token."""
    found = []
    for name, pair in change.differences.items():
        label = _label(model, name)
        if pair is None:
            found.append(Difference(label, None, "(not recorded)"))
        elif pair[0] is None:
            found.append(Difference(label, None, _text(pair[1])))
        else:
            found.append(Difference(label, _text(pair[0]), _text(pair[1])))
    return found


def _label(model: Any, name: str) -> str:
    try:
        return str(capfirst(model._meta.get_field(name).verbose_name))
    except FieldDoesNotExist:  # The project has removed it since.
        return name


def _text(value: Any) -> str:
    if value is True:
        return "yes"
    if value is False:
        return "no"
    if isinstance(value, list):
        value = ", ".join(value)
    return str(value or "none")
