"""How much work it would be to check some inputs against a schema. A check can't be stopped once it has begun.

If two parts of a recursive schema describe the same field, the work doubles with each level of the inputs.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tools_app.definition import plain_json
from tools_app.definition.errors import InvalidInputs
from tools_app.definition.inputs.tidying import MAX_UNION_WORK, TOO_MANY_ALTERNATIVES
from tools_app.definition.plain_json import error_at
from tools_app.definition.schema import Schema, beside

_UNEVALUATED = frozenset({"unevaluatedProperties", "unevaluatedItems"})


class Effort:
    """Raises `InvalidInputs` if it would take too long even to learn whether the inputs are valid.

    To say what is wrong costs far more, because each error holds its path and a copy of its value.
    """

    def __init__(self, inputs: dict[str, Any], schema: Schema) -> None:
        self.for_all_errors = 0
        self.for_first_error = 0  # The error of a union holds all the errors of all its members.
        self._checks = 0
        self._add(inputs, _Place([(schema, 1)], schema.get("$defs", {})), 0)

    def _add(self, value: object, place: "_Place", depth: int) -> int:
        """Returns how many values `value` consists of."""
        self._checks += place.checks
        if self._checks > MAX_UNION_WORK:
            raise InvalidInputs([error_at((), TOO_MANY_ALTERNATIVES)])
        before, size = self.for_all_errors, 1
        if isinstance(value, dict | list):
            for step, item in plain_json.members(value):
                size += self._add(item, place.inside(step), depth + 1)
        self.for_all_errors += place.checks * (size + depth)
        if place.has_union:
            self.for_first_error = max(self.for_first_error, self.for_all_errors - before)
        return size


class _Place:
    """The schemas that a value is checked against, each with how often."""

    def __init__(self, schemas: Iterable[tuple[object, int]], definitions: Schema) -> None:
        self._definitions = definitions
        self._schemas: dict[int, Schema] = {}
        self._times: Counter[int] = Counter()
        self._inside: dict[str | int | None, _Place] = {}
        waiting = list(schemas)
        for schema, visits in waiting:  # The list grows meanwhile.
            if isinstance(schema, dict):
                times = visits
                if schema.keys() & _UNEVALUATED:  # These go through the rest again.
                    times *= 2
                self._schemas[id(schema)] = schema
                self._times[id(schema)] += times
                waiting += [(each, times) for each in beside(schema, definitions)]
        found = self._schemas.values()
        self.checks = self._times.total()
        self.has_union = any("anyOf" in each or "oneOf" in each for each in found)
        self._names = {name for each in found for name in each.get("properties", ())}
        self._positions = max((len(each.get("prefixItems", ())) for each in found), default=0)

    def inside(self, step: str | int) -> "_Place":
        key: str | int | None = None
        if isinstance(step, int):
            key = min(step, self._positions)
        elif step in self._names:
            key = step
        if key not in self._inside:
            found = [(each, self._times[it]) for it, schema in self._schemas.items() for each in _at(schema, step)]
            self._inside[key] = _Place(found, self._definitions)
        return self._inside[key]


def _at(schema: Schema, step: str | int) -> list[object]:
    if isinstance(step, int):
        item = (schema.get("prefixItems", [])[step:] or [schema.get("items")])[0]
        return [item, schema.get("contains"), schema.get("unevaluatedItems")]
    field = schema.get("properties", {}).get(step, schema.get("additionalProperties"))
    return [field, *schema.get("patternProperties", {}).values(), schema.get("unevaluatedProperties")]
