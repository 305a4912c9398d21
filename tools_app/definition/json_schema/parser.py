"""Checks inputs against a JSON Schema, after the same tidying as any tool's."""

import json
from collections.abc import Iterator
from typing import Any

import jsonschema_rs
from django.utils.functional import cached_property

from tools_app.definition import file, plain_json
from tools_app.definition.errors import FieldError
from tools_app.definition.inputs import LARGE_CHARS, Parser, file_places, refuse
from tools_app.definition.inputs.tidying import Tidier
from tools_app.definition.json_schema import normal
from tools_app.definition.json_schema.effort import Effort
from tools_app.definition.plain_json import Path, error_at

MAX_ERROR_EFFORT = 100_000  # This much takes a fraction of a second.
TOO_MANY_DIGITS = (
    "This number would lose digits on its way. Round it to 15, or send it as text if the field takes text."
)

Error = jsonschema_rs.ValidationError
Kind = jsonschema_rs.ValidationErrorKind


class SchemaParser(Parser):
    """The tool gets a dict of what was sent. No default is filled in, and `null` stays where the schema allows it."""

    passes_null = True

    @cached_property
    def _validator(self) -> jsonschema_rs.Validator:
        return normal.validator(self.schema)

    def parse_and_tidy(self, sent: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        tidier = Tidier()
        tidied = tidier.tidy(sent, self.shape, ())
        text = plain_json.dumps(tidied)
        inputs: dict[str, Any] = json.loads(text)  # The round trip gives the tool a copy of its own, of plain types.
        refuse(_each_once(tidier.errors, self._errors(inputs, is_large=len(text) > LARGE_CHARS)))
        if self.takes_files:
            inputs = self._with_files(inputs)
        return inputs, tidied

    def _errors(self, inputs: dict[str, Any], *, is_large: bool) -> Iterator[FieldError]:
        effort = Effort(inputs, self.schema)
        if self._validator.is_valid(inputs):
            return
        if not is_large and effort.for_all_errors <= MAX_ERROR_EFFORT:
            for each in self._validator.iter_errors(inputs):
                yield from _in_words(each)
        elif effort.for_first_error > MAX_ERROR_EFFORT:
            yield error_at((), "Some of them don't fit the schema. Send a small part, to learn what is wrong.")
        else:
            try:
                self._validator.validate(inputs)
            except Error as first:
                yield from _in_words(first)

    def _with_files(self, inputs: dict[str, Any]) -> dict[str, Any]:
        def as_file(text: str, path: Path) -> Any:
            found = file.with_id(text)
            if found is None:
                refuse([error_at(path, f"{file.NO_SUCH_FILE}.")])
            return found

        return dict(file_places.changed(inputs, self.shape, as_file))


class ExactParser(SchemaParser):
    """For inputs that are passed on to a source, which may well keep every digit of an amount."""

    def parse_and_tidy(self, sent: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        inputs, tidied = super().parse_and_tidy(sent)
        refuse(_rounded(tidied, ()))
        return inputs, tidied

    def refuse_rounded(self, sent: dict[str, Any]) -> None:
        refuse(_rounded(sent, ()))


def _rounded(value: object, path: Path) -> Iterator[FieldError]:
    if isinstance(value, plain_json.Rounded):
        yield error_at(path, TOO_MANY_DIGITS)
    elif isinstance(value, dict | list):
        for key, each in plain_json.members(value):
            if isinstance(each, float | dict | list):
                yield from _rounded(each, (*path, key))


def _each_once(of_tidying: list[FieldError], others: Iterator[FieldError]) -> Iterator[FieldError]:
    yield from of_tidying
    named, said = {each["field"] for each in of_tidying}, []
    for each in others:
        if each["field"] not in named and each not in said:
            said.append(each)
            yield each


def _in_words(error: Error) -> Iterator[FieldError]:
    path = tuple(error.instance_path)
    kind = error.kind
    allowed = _allowed(error)
    if isinstance(kind, Kind.Required):
        yield error_at((*path, str(kind.property)), "Field required.")
    elif allowed:
        yield error_at(path, f"Input should be {_one_of(allowed)[:2000]}.")
    elif isinstance(kind, Kind.AnyOf | Kind.OneOfNotValid):
        for each in min(kind.context, key=lambda errors: _distance(errors, path)):
            yield from _in_words(each)
    elif isinstance(kind, Kind.FalseSchema) or (isinstance(kind, Kind.Not) and not kind.schema):
        yield error_at(path, "Nothing is taken here. Leave it out.")
    else:
        yield error_at(path, f"{error.message[:2000].rstrip('.')}.")


def _allowed(error: Error) -> list[str]:
    """The types or values that would do, if that is all there is to say."""
    kind = error.kind
    if isinstance(kind, Kind.Type):
        return [_type_in_words(each) for each in kind.types]
    if isinstance(kind, Kind.Enum):
        return list(map(plain_json.dumps, kind.options))
    if isinstance(kind, Kind.Constant):
        return [plain_json.dumps(kind.expected_value)]
    if not isinstance(kind, Kind.AnyOf | Kind.OneOfNotValid):
        return []
    found: list[str] = []
    for errors in kind.context:
        here = [_allowed(each) for each in errors if each.instance_path == error.instance_path]
        own = [each for each in here if each]
        if not own:
            return []
        found += own[-1]
    return list(dict.fromkeys(found))


def _one_of(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _distance(errors: list[Error], path: Path) -> tuple[int, int, int]:
    """The errors of the alternative that the sender most likely meant say more than "it fits none"."""
    is_another_kind = any(len(it.instance_path) == len(path) and _allowed(it) for it in errors)
    return is_another_kind, sum(isinstance(it.kind, Kind.Constant | Kind.Enum) for it in errors), len(errors)


def _type_in_words(name: str) -> str:
    if name == "null":
        return name
    return f"a valid {name}"
