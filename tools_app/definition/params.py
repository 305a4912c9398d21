import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from django.utils.functional import Promise

from tools_app.definition import plain_json

ParamType = Literal["boolean", "string", "number", "variable", "json"]


@dataclass(frozen=True)
class ConfigParam:
    """A setting that an admin fills in per agent, and that the tool reads as `ctx.config[name]`.

    With no default it is required, unless `required=False`: then it is None while unset. A `variable` gives the
    value of the variable that the admin picks. `choices` limits a string or a number to the values listed.
    `required_when={"engine": "brave"}` makes it required only while the other settings have those values.
    """

    name: str
    description: str = ""
    type: ParamType = "string"
    default: Any = None
    required: bool | None = None
    choices: Sequence[str | float] | None = None
    required_when: Mapping[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if isinstance(self.description, Promise):
            object.__setattr__(self, "description", str(self.description))
        if self.required is None:
            object.__setattr__(self, "required", self.default is None and not self.required_when)
        if isinstance(self.choices, list):
            object.__setattr__(self, "choices", tuple(self.choices))

    @property
    def expected(self) -> str:
        """What a value must be, in words that follow "is not"."""
        if self.choices:
            return f"one of {', '.join(map(repr, self.choices))}"
        if self.type == "json":
            return "JSON"
        return f"a {self.type}"

    def is_needed_with(self, values: Mapping[str, Any]) -> bool:
        """Whether `required_when` holds for these values of the tool's other settings."""
        return bool(self.required_when) and all(values.get(k) == v for k, v in (self.required_when or {}).items())

    def fits(self, value: object) -> bool:
        """Whether `value` has this param's type and is among its choices. No value fits a variable."""
        return self._has_type(value) and (not self.choices or value in self.choices)

    def _has_type(self, value: object) -> bool:
        kinds = {"boolean": (bool,), "string": (str,), "number": (int, float, plain_json.Rounded), "variable": ()}
        return (self.type == "json" or type(value) in kinds[self.type]) and plain_json.is_plain(value)

    def problem(self) -> str | None:
        """What is wrong with this declaration."""
        if not isinstance(self.name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", self.name):
            return "needs a name of up to 64 letters, digits and '_', not starting with a digit."
        if self.type not in get_args(ParamType):
            return f"has the type {self.type!r}. Use one of {', '.join(get_args(ParamType))}."
        if not isinstance(self.required_when, Mapping | None):
            return f"needs required_when as a dict of other settings' values, not {self.required_when!r}."
        if self.choices is not None:
            if self.type not in ("string", "number"):
                return "has choices, which only a string or a number can have."
            is_listed = isinstance(self.choices, tuple) and self.choices and "" not in self.choices
            if not (is_listed and all(map(self._has_type, self.choices))):
                return f"needs its choices as a list of {self.type}s, none of them empty, not {self.choices!r}."
        if self.default is None or self.fits(self.default):
            return None
        if self.type == "variable":
            return "is a variable, which an admin picks. Remove its default, or use required=False."
        return f"is {self.expected}, but its default is {self.default!r}."
