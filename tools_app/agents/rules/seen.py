"""What a rule sees of a call."""

import math
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

from tools_app.agents.rules.tokens import ITEM, Path
from tools_app.definition.inputs.shape import Shape
from tools_app.definition.tool import ExuluTool
from tools_app.models import Call
from tools_app.people.sign_on import claims, setup

_INTEGERS = range(-(2**63), 2**63)  # CEL has no others.


class Seen:
    """`inputs` are those on record. `groups_of_user` is called only if a rule asks for them, since it makes a query."""

    def __init__(
        self,
        call: Call,
        tool: ExuluTool,
        inputs: dict[str, Any],
        *,
        now: datetime,
        groups_of_user: Callable[[], list[str]],
    ) -> None:
        # The names of the fields that the schema doesn't list, by their object's path and their name in lower case.
        self.unlisted: dict[tuple[Path, str], set[str]] = {}
        self.inputs = self._converted(inputs, tool._parser.shape, ())
        self._user, self._groups_of_user = call.user, groups_of_user
        email = ""
        if call.user:
            email = getattr(call.user, call.user.get_email_field_name(), "")
        self._values = {
            "inputs": self.inputs,
            "user.username": call.username,
            "user.email": str(email or ""),
            "user.external_id": call.external_user_id,
            "agent": call.agent_id,
            "tool.id": tool.id,
            "tool.source": tool.source or "",
            "tool.read_only": bool(tool.source) and not tool.needs_approval,
            "origin": str(call.origin),
            "now": now,
        }

    def values(self, *, with_groups: bool) -> dict[str, Any]:
        if with_groups:
            return self._with_groups
        return self._values

    def is_unverified(self, kind: str) -> bool:
        """Whether the user may have chosen their username or address at the sign-on provider."""
        return setup.is_on() and claims.is_unverified(self._user, kind, str(self._values[f"user.{kind}"]))

    def spelt_otherwise(self, path: Path) -> str:
        """The first name on the path for which the inputs have a field that differs only in case, if any."""
        for depth, name in enumerate(path):
            spellings = self.unlisted.get((path[:depth], name.casefold()), set())
            if spellings - {name}:
                return name
        return ""

    @cached_property
    def _with_groups(self) -> dict[str, Any]:
        return {**self._values, "user.groups": self._groups_of_user()}

    def _converted(self, value: Any, shape: Shape | None, path: Path) -> Any:
        if isinstance(value, dict):
            return {name: self._field(each, shape, path, name) for name, each in value.items()}
        if isinstance(value, list):
            inside = (*path, ITEM)
            return [self._converted(each, shape and shape.item(index), inside) for index, each in enumerate(value)]
        if isinstance(value, str) and shape and shape.takes_decimals:
            return _as_number(value)
        if type(value) is int and value not in _INTEGERS:
            return _as_number(str(value))
        return value

    def _field(self, value: Any, holder: Shape | None, path: Path, name: str) -> Any:
        if not (holder and name in holder.names):
            self.unlisted.setdefault((path, name.casefold()), set()).add(name)
        return self._converted(value, holder and holder.field(name), (*path, name))


def _as_number(text: str) -> Any:
    """A decimal as CEL can hold it. One with too many digits is moved past the round number that it is close to."""
    try:
        exact = Decimal(text)
    except InvalidOperation:
        return text
    if not exact.is_finite():
        return text
    near = float(exact)
    if abs(near) < 2**62 and exact == exact.to_integral_value():
        return int(exact)
    if Decimal(repr(near)) == exact:
        return near
    return math.nextafter(near, math.inf if exact > Decimal(repr(near)) else -math.inf)
