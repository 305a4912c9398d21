"""Fixed inputs whose value is the caller's, such as `{"customer_id": "external_id"}`."""

import contextlib
import re
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import F

from tools_app.definition import fixed_inputs
from tools_app.definition.errors import Conflict
from tools_app.definition.inputs.shape import Shape
from tools_app.definition.inputs.tidying import NOTHING
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, ApplicationUser, SourceTool, UserValue
from tools_app.models.fields import User
from tools_app.people import identity
from tools_app.people.identity import NoIdentity

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]*")
_LARGEST_EXACT_FLOAT = 2**53


def problems(tool: ExuluTool, row: AgentTool) -> dict[str, str]:
    """Why each input that can't be the caller's can't. It runs none of the developer's code."""
    if not row.from_user:
        return {}
    misplaced = dict(fixed_inputs.misplaced(tool, row.all_fixed))
    found = {name: misplaced.get(name) or _problem(tool, row, name) for name in row.from_user}
    return {name: problem for name, problem in found.items() if problem}


def _problem(tool: ExuluTool, row: AgentTool, name: str) -> str:
    kind, place = row.from_user[name], tool._parser.place_of(name)
    assert place
    if kind not in UserValue.values:
        return f"Choose one of {', '.join(UserValue.values)}."
    if name in row.fixed or any(each.startswith(f"{name}.") for each in row.fixed):
        return "It has a fixed value too. Keep one of the two."
    if kind not in kinds_for(place[1]):
        return f"It can't hold the caller's {UserValue(kind).label}, which is text."
    return ""


def kinds_for(shape: Shape) -> list[str]:
    """Which of a user's values an input of this shape can hold."""
    if shape.takes_times or shape.takes_files:
        return []
    if _takes_only_numbers(shape):
        return [UserValue.EXTERNAL_ID.value]
    if "string" in shape.types:
        return list(UserValue.values)
    return []


def values_for(user: User | None, tool: ExuluTool, row: AgentTool) -> identity.Values:
    """What the tool is told of this user. Raises `Refusal` if it could be taken for somebody else's."""
    kinds = {*row.from_user.values(), *tool._from_user}
    if not kinds:
        return {}
    values = identity.checked(user, kinds)
    owner = ApplicationUser.of(user)
    if owner:
        others = applications_alike(tool, row) - {owner.application_id}
        if others:
            raise Conflict(
                f"{tool.name} can't tell this application's users from those of another that has it too. "
                "An administrator must set them apart.",
                code="not_configured",
            )
    return values


def applications_alike(tool: ExuluTool, row: AgentTool) -> set[Any]:
    """The keys of the applications whose users would be taken for each other, if they had the same id.

    An agent that gives the tool other settings, such as a key or a tenant of its own, sets its users apart.
    """
    kinds = {*row.from_user.values(), *tool._from_user}
    if UserValue.EXTERNAL_ID not in kinds or kinds & {UserValue.APPLICATION, UserValue.USERNAME}:
        return set()
    rows = AgentTool.objects.filter(enabled=True, agent__applications__exulu_grant__may_delegate=True)
    rows = rows.annotate(application=F("agent__applications")).order_by()
    if UserValue.EXTERNAL_ID in tool._from_user:  # Every tool of the source sends it.
        rows = rows.filter(tool_id__in=SourceTool.objects.filter(source=tool.source).values("pk"))
        keys = rows.values_list("application", "variables").distinct()
        return {key for key, variables in keys if variables == row.variables}
    found = rows.filter(tool_id=row.tool_id).values_list("application", "from_user", "config", "variables", "fixed")
    own = [row.config, row.variables, row.fixed]
    return {key for key, taken, *settings in found if settings == own and UserValue.EXTERNAL_ID in taken.values()}


def placed(tool: ExuluTool, row: AgentTool, values: Mapping[str, str]) -> list[list[Any]]:
    """All the row's fixed inputs, as `Call.fixed` keeps them. Raises `NoIdentity` if a value doesn't fit its input."""
    return fixed_inputs.placed(tool, {**row.fixed, **dict(_inputs(tool, row, values))})


def placed_unchecked(tool: ExuluTool, row: AgentTool, user: User | None) -> list[list[Any]]:
    """Like `placed`, for showing and comparing. For a user who would be refused, their inputs are None."""
    if row.from_user:
        with contextlib.suppress(NoIdentity):
            return placed(tool, row, identity.as_stored(user))
    return fixed_inputs.placed(tool, row.all_fixed)


def unfit(name: str, kind: str) -> NoIdentity:
    return NoIdentity(f"This tool is told the caller's {UserValue(kind).label} as {name}, and it doesn't fit there.")


def _inputs(tool: ExuluTool, row: AgentTool, values: Mapping[str, str]) -> Iterator[tuple[str, str | int]]:
    for name, kind in row.from_user.items():
        place = tool._parser.place_of(name)
        value = None
        if place and kind in values:
            value = _as_input(values[kind], place[1])
        if value is None:
            raise unfit(name, kind)
        yield name, value


def _as_input(text: str, shape: Shape) -> str | int | None:
    """It is None unless this is the one way to write the value. As a number, "007" would be the user "7"."""
    if text in NOTHING:
        return None
    if _takes_only_numbers(shape):
        if not _WHOLE_NUMBER.fullmatch(text):
            return None
        if not shape.is_exact and abs(int(text)) >= _LARGEST_EXACT_FLOAT:
            return None
        if shape.takes_numbers:
            return int(text)
    if any(str(each).startswith("uuid") for each in shape.formats) and not _is_a_plain_uuid(text):
        return None
    return text


def _takes_only_numbers(shape: Shape) -> bool:
    """A place for a number or a string counts too, since the tool may well read the one as the other."""
    return shape.takes_decimals or (shape.takes_numbers and "object" not in shape.types)


def _is_a_plain_uuid(text: str) -> bool:
    try:
        return str(uuid.UUID(text)) == text
    except ValueError:
        return False
