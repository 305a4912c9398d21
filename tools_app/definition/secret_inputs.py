"""Inputs that a tool declares with one of pydantic's secret types, such as `password: SecretStr`.

In a JSON Schema they are the strings with `"format": "password"`.

They are found by their place in the schema and never by their value. Otherwise a model could hide a recipient from the
approver by also sending it as the password.
"""

import functools
from typing import Any

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic.json_schema import GenerateJsonSchema

from tools_app.definition import plain_json
from tools_app.definition.errors import InvalidInputs
from tools_app.definition.schema import Schema, beside
from tools_app.definition.tool import ExuluTool
from tools_app.runtime.masking import STARS

MAX_SECRETS = 1000  # Every log line and result is searched for each of them.
MAX_SECRET_CHARS = 2**16  # For all of them together. They stay in memory after their call.

_MARK = {"writeOnly": True, "format": "password"}  # pydantic puts this on SecretStr and SecretBytes.


def hide(sent: Any, tool: ExuluTool | None) -> tuple[Any, list[str]]:
    """The inputs with stars in place of each secret, and the secrets as text. Raises `InvalidInputs` at a limit."""
    schema = tool and _with_secrets(tool)
    if not schema:
        return sent, []
    hider = _Hider()
    hidden = hider.hidden(sent, _Place([schema], schema.get("$defs", {}), {}))
    if sum(map(len, hider.found)) > MAX_SECRET_CHARS:
        raise InvalidInputs([plain_json.error_at((), f"Their secrets may be {MAX_SECRET_CHARS:,} characters at most.")])
    return hidden, hider.found


def reveal(value: Any) -> Any:
    """Python inputs with the real value of each secret, which pydantic would write as stars."""
    if isinstance(value, Secret | SecretStr | SecretBytes):
        return value.get_secret_value()
    if isinstance(value, BaseModel) and _schema_with_secrets(type(value)):
        return reveal(value.model_dump(by_alias=True, exclude_unset=True, round_trip=True))
    if isinstance(value, dict):
        return {name: reveal(each) for name, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [reveal(each) for each in value]
    return value


class _MarkingSecrets(GenerateJsonSchema):
    """pydantic's own schema for the generic `Secret[int]` is just that of `int`, so it is known by its validator."""

    def json_or_python_schema(self, schema: Any) -> Schema:
        validator = schema["python_schema"].get("function", {}).get("function")
        is_secret = getattr(validator, "__name__", "") == "validate_secret_value"
        made = super().json_or_python_schema(schema)
        if is_secret:
            return {**made, **_MARK}
        return made

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])  # Defaults don't matter here, and not all can be written.


def covers(tool: ExuluTool, path: tuple[str, ...]) -> bool:
    """Whether the field at this path is a secret, lies inside one, or may hold one."""
    schema = _with_secrets(tool)
    if not schema:
        return False
    place = _Place([schema], schema.get("$defs", {}), {})
    for step in path:
        if not place.is_secret:
            place = place.inside(step)
    return place.leads_to_a_secret(set())


@functools.lru_cache(maxsize=8192)
def _with_secrets(tool: ExuluTool) -> Schema | None:
    """The tool's schema with its secrets marked, or None if it has none."""
    if isinstance(tool.input_schema, type):
        return _schema_with_secrets(tool.input_schema)
    schema = tool._parser.schema
    if "'format': 'password'" in str(schema):
        return schema
    return None


@functools.lru_cache(maxsize=8192)
def _schema_with_secrets(model: type[BaseModel]) -> Schema | None:
    schema = model.model_json_schema(schema_generator=_MarkingSecrets)
    if "'format': 'password'" in str(schema):
        return schema
    return None


class _Place:
    """A place in the inputs. Where a union allows several schemas, it holds a secret if any of them says so."""

    def __init__(self, schemas: list[Schema], definitions: Schema, known: dict[Any, "_Place"]) -> None:
        self._definitions, self._known = definitions, known
        self._options = _with_those_beside(schemas, definitions)
        self._names = {name for each in self._options for name in each.get("properties", ())}
        self._positions = max((len(each.get("prefixItems", ())) for each in self._options), default=0)
        self._inside: dict[str | int | None, _Place] = {}
        self.is_secret = any(_MARK.items() <= each.items() for each in self._options)
        self.may_hold_secrets = self.is_secret or any(
            clue in str(self._options) for clue in ("'format': 'password'", "'$ref'")
        )

    def inside(self, step: str | int) -> "_Place":
        key: str | int | None = None
        if isinstance(step, int):
            key = min(step, self._positions)
        elif step in self._names:
            key = step
        if key not in self._inside:
            if isinstance(step, int):
                found = _of_item(self._options, step)
            else:
                found = _of_field(self._options, step)
            schemas = {id(each): each for each in found if isinstance(each, dict)}
            same = frozenset(schemas)
            if same not in self._known:
                self._known[same] = _Place(list(schemas.values()), self._definitions, self._known)
            self._inside[key] = self._known[same]
        return self._inside[key]

    def leads_to_a_secret(self, seen: set["_Place"]) -> bool:
        if self.is_secret or self in seen or not self.may_hold_secrets:
            return self.is_secret
        seen.add(self)
        steps: list[str | int] = [*self._names, "", *range(self._positions + 1)]
        return any(self.inside(step).leads_to_a_secret(seen) for step in steps)


class _Hider:
    def __init__(self) -> None:
        self.found: list[str] = []
        self._allowance = plain_json.Allowance()

    def hidden(self, value: Any, place: _Place) -> Any:
        if value is None or not place.may_hold_secrets:
            return value
        if place.is_secret:
            self.found += _texts(value)
            if len(self.found) > MAX_SECRETS:
                raise InvalidInputs([plain_json.error_at((), f"They may hold {MAX_SECRETS:,} secrets at most.")])
            return STARS
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # Models send objects as JSON text too.
            return self._hidden_in_text(value, place)
        if isinstance(value, dict):
            return {name: self.hidden(each, place.inside(name)) for name, each in value.items()}
        if isinstance(value, list):
            return [self.hidden(each, place.inside(index)) for index, each in enumerate(value)]
        return value

    def _hidden_in_text(self, text: str, place: _Place) -> Any:
        try:
            before, decoded = len(self.found), self._allowance.loads(text)
        except plain_json.TooManyValues as error:
            raise InvalidInputs([plain_json.error_at((), str(error))]) from None
        except ValueError:
            return text
        if plain_json.is_plain(decoded):
            hidden = self.hidden(decoded, place)
        else:
            hidden = text
        if len(self.found) > before:
            return hidden
        return text


def _with_those_beside(schemas: list[Schema], definitions: Schema) -> list[Schema]:
    """Every schema that may apply to the value. None is merged with another, which could lose a mark."""
    found: dict[int, Schema] = {}
    waiting = list(schemas)
    for each in waiting:  # The list grows meanwhile.
        if id(each) not in found:
            found[id(each)] = {key: value for key, value in each.items() if key not in ("$ref", "$defs")}
            waiting += beside(each, definitions)
    return list(found.values())


def _of_field(options: list[Schema], name: str) -> list[Any]:
    schemas = []
    for each in options:
        if name in each.get("properties", ()):
            schemas.append(each["properties"][name])
        else:
            schemas += [each.get("additionalProperties"), *each.get("patternProperties", {}).values()]
    return schemas


def _of_item(options: list[Schema], index: int) -> list[Any]:
    return [(each.get("prefixItems", [])[index:] or [each.get("items")])[0] for each in options]


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list) and value:
        return [text for _, each in plain_json.members(value) for text in _texts(each)]
    return [str(value)]
