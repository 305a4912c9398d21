"""Walks inputs beside their schema. It mends slips that have one meaning, and notes errors that pydantic misses."""

import contextlib
import decimal
import difflib
import math
import re
from datetime import date
from typing import Any

from tools_app.definition import plain_json
from tools_app.definition.errors import FieldError, InvalidInputs
from tools_app.definition.inputs.shape import ObjectShape, Shape, kinds
from tools_app.definition.plain_json import Path, error_at

MAX_ERRORS = 20
ROUNDED = "This has more digits than a JSON number keeps. Send it as a string, in quotes."
NOTHING = ("", "null")  # Models send these for a field that they mean to leave out.
# pydantic tries each member of a union that has no discriminator, so nested unions multiply its work and its errors.
# This much work takes it a fraction of a second.
MAX_UNION_WORK = 4_000_000
TOO_MANY_ALTERNATIVES = "There are too many alternatives to check. Nest it less deeply, or send less at a time."

_NUMERAL = re.compile(r"[-+]?(?=\.?[0-9])([0-9]*)(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_BOOLEANS = {"true": True, "false": False}
_TIMESTAMP_DIGITS = (9, 10, 13)  # Seconds since 1973, or milliseconds since 2001.


class Tidier:
    """It serves one set of inputs. It raises `InvalidInputs` as soon as there is no point in going on."""

    def __init__(self) -> None:
        self.errors: list[FieldError] = []
        self._allowance = plain_json.Allowance()
        self._union_work = 0
        self._members: dict[object, ObjectShape] = {}

    def tidy(self, value: Any, shape: Shape, path: Path, tries: int = 1) -> Any:
        """The value as the validator should get it. `tries` is how often the unions above have it validated."""
        if isinstance(value, str) and not shape.takes_text and value not in shape.choices:
            if value in NOTHING and "null" in shape.types:
                return None
            if "string" not in shape.types:
                value = self._decoded(value, shape, path)
            if isinstance(value, str) and not shape.takes_times:
                return value
        if type(value) in shape.untouched:
            return value
        if isinstance(value, dict):
            if shape.objects:
                return self._object(value, shape, path, tries)
            return value
        if isinstance(value, list):
            if shape.items:
                return self._list(value, shape, path, tries)
            return value
        if type(value) is float and shape.wants_an_integer and value.is_integer():
            return int(decimal.Decimal(repr(value)))  # JSON Schema takes 7.0 for an integer, but many servers don't.
        if isinstance(value, bool):
            self._note(path, "Must be a number, not true or false.")
        elif isinstance(value, plain_json.Rounded) and shape.is_exact:
            self._note(path, ROUNDED)
        elif shape.takes_times and not shape.takes_numbers and value not in shape.choices:
            return self._time(value, shape, path)
        return value

    def _decoded(self, text: str, shape: Shape, path: Path) -> object:
        """The JSON inside a string, if it has a type that is allowed here. Otherwise the string."""
        bare = text.strip()
        if bare.startswith(("{", "[")):
            return self._container(text, shape, path)
        number = None
        if shape.takes_numbers:
            number = _JSON_NUMBER.fullmatch(bare)
        if not number:
            if "boolean" in shape.types:
                return _BOOLEANS.get(bare, text)
            return text
        if not math.isfinite(float(bare)):
            self._note(path, plain_json.NOT_FINITE)
            return text
        if number.lastindex is None:
            return int(bare)
        if "number" in shape.types:
            return plain_json.parse_float(bare)
        return text

    def _container(self, text: str, shape: Shape, path: Path) -> object:
        try:
            value = self._allowance.loads(text)
        except plain_json.TooManyValues as error:
            raise InvalidInputs([error_at(path, str(error))]) from None
        except ValueError:
            return text
        if not kinds(value) & shape.types:
            return text
        fault = next(plain_json.faults(value, path), None)
        if fault:
            self._add(fault)
            return text
        return value

    def _time(self, value: object, shape: Shape, path: Path) -> object:
        """pydantic takes any number for a count of seconds, so it would put 20260102 in August 1970."""
        numeral = _NUMERAL.fullmatch(str(value))
        if not numeral or value in (0, "0"):
            return value
        if not shape.formats & {"date", "date-time"}:
            self._note(path, "Must be a time such as 15:30:00.")
        elif len(numeral[1]) not in _TIMESTAMP_DIGITS:
            if re.fullmatch("(19|20|21)[0-9]{6}", str(value)):
                with contextlib.suppress(ValueError):
                    return date.fromisoformat(str(value)).isoformat()
            self._note(path, "Must be a date such as 2026-01-31, or 2026-01-31T15:30:00Z with a time.")
        return value

    def _list(self, value: list[Any], shape: Shape, path: Path, tries: int) -> list[Any]:
        self._spend((tries - 1) * len(value), path)
        items, last = shape.items, len(shape.items) - 1
        if not last and items[0].untouched.issuperset(map(type, value)):
            return value
        return [self.tidy(item, items[min(last, index)], (*path, index), tries) for index, item in enumerate(value)]

    def _object(self, value: dict[str, Any], shape: Shape, path: Path, tries: int) -> dict[str, Any]:
        if len(shape.objects) > 1:
            member = self._member(value, shape, path)
        else:
            member = shape.objects[0]
        if shape.is_tagged:
            rivals = [member]
        else:
            rivals = shape.objects
        repeats = tries * len(rivals) - 1
        if repeats:  # Each try can leave errors, and each error holds its whole path.
            self._spend(repeats * (len(path) ** 2 + len(value)), path)
        if member.keys.takes_times and not member.keys.takes_text:
            value = {str(self._time(name, member.keys, (*path, name))): item for name, item in value.items()}
        tidy = {}
        for name, item in value.items():
            field = member.fields.get(name)
            if field:
                if name not in member.required and _asks_for_default(item, field):
                    continue
            elif item is None and name in shape.names:
                continue  # A strict dialect sends null for the fields of a union's other members.
            elif member.is_open and not member.extra:
                tidy[name] = item
                continue
            elif member.extra:
                field = member.extra
            else:
                self._note((*path, name), f"unknown field. {_hint(name, list(member.fields))}")
                continue
            if type(item) in field.untouched:
                tidy[name] = item
            elif len(rivals) == 1:
                tidy[name] = self.tidy(item, field, (*path, name), tries)
            else:
                takers = sum(name in each.fields or bool(each.extra) for each in rivals)
                tidy[name] = self.tidy(item, field, (*path, name), tries * takers)
        return tidy

    def _member(self, value: dict[str, Any], shape: Shape, path: Path) -> ObjectShape:
        """The member of a union that suits an object best. Objects that look alike are judged once."""
        by_tag = shape.members_by_tag
        looks: list[tuple[str, object]] = []
        for name, item in value.items():
            if isinstance(item, dict | list):
                looks.append((name, type(item)))
            else:
                looks.append((name, by_tag.get((name, item), type(item))))
        key = (shape, *looks)
        if key not in self._members:
            self._spend(20 * len(shape.objects) * (len(value) + 5), path)
            self._members[key] = min(shape.objects, key=lambda each: each.misfit(value))
        return self._members[key]

    def _spend(self, work: int, path: Path) -> None:
        self._union_work += work
        if self._union_work > MAX_UNION_WORK:
            raise InvalidInputs([error_at(path[:1], TOO_MANY_ALTERNATIVES)])

    def _note(self, path: Path, message: str) -> None:
        self._add(error_at(path, message))

    def _add(self, error: FieldError) -> None:
        self.errors.append(error)
        if len(self.errors) >= MAX_ERRORS:
            raise InvalidInputs(self.errors)


def _asks_for_default(item: object, field: Shape) -> bool:
    if item is None:
        return not (field.is_foreign and "null" in field.types)
    return not field.takes_text and item in NOTHING and item not in field.choices


def _hint(name: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(name[:100], known, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    if known:
        return f"The fields are: {', '.join(known)}."
    return "No fields are taken here."
