"""Inputs as models really send them, turned into what the tool takes or into errors that a model can mend."""

import abc
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from tools_app.definition import plain_json
from tools_app.definition.errors import FieldError, InvalidInputs
from tools_app.definition.file import SCHEMA_MARK
from tools_app.definition.inputs import file_places, validators
from tools_app.definition.inputs.shape import Shape
from tools_app.definition.inputs.tidying import MAX_ERRORS, ROUNDED, Tidier
from tools_app.definition.plain_json import Path, error_at
from tools_app.definition.schema import Schema

LARGE_CHARS = 10_000  # In larger inputs, validation of a list or a map stops at its first wrong member.
MAX_ERRORS_READ = 30_000  # pydantic hands over all of its errors or none, at about a kilobyte each.

_HOLD_NO_FLOAT = frozenset({str, int, bool, type(None)})


def read(sent: object) -> dict[str, Any]:
    """The object that was sent, either as it is or inside a JSON string. Sending nothing means the empty object."""
    if isinstance(sent, str):
        if not sent.strip():
            return {}
        try:
            sent = plain_json.loads(sent)
        except plain_json.TooManyValues as error:
            raise InvalidInputs([error_at((), str(error))]) from None
        except ValueError as error:
            raise InvalidInputs([error_at((), f"Not valid JSON: {error}")]) from None
    if sent is None:
        return {}
    if not isinstance(sent, dict):
        raise InvalidInputs([error_at((), "Must be a JSON object of named fields.")])
    refuse(plain_json.faults(sent))
    return sent


class Parser(abc.ABC):
    """Validates one tool's inputs. There is one form for a pydantic model, and one for a JSON Schema."""

    passes_null = False  # Whether the tool gets a `null` that was sent for an optional field, and not the default.

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.shape = Shape([schema], schema.get("$defs", {}), is_foreign=self.passes_null)
        self.takes_files = f"'{SCHEMA_MARK}': True" in str(schema)

    @abc.abstractmethod
    def parse_and_tidy(self, sent: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Validate what `read` gave. Returns what the tool takes, and the tidied JSON. Raises `InvalidInputs`."""

    def parse(self, sent: dict[str, Any]) -> Any:
        return self.parse_and_tidy(sent)[0]

    def tidy(self, sent: dict[str, Any]) -> dict[str, Any]:
        """Only mend the slips, which runs none of the developer's code. Raises `InvalidInputs`."""
        tidier = Tidier()
        tidied: dict[str, Any] = tidier.tidy(sent, self.shape, ())
        refuse(tidier.errors)
        return tidied

    def with_files_changed(self, sent: dict[str, Any], change: file_places.Change) -> dict[str, Any]:
        return dict(file_places.changed(sent, self.shape, change))

    def refuse_rounded(self, sent: dict[str, Any]) -> None:
        """For inputs that are written out before they are parsed, which would hide that a number has lost digits."""
        tidier = Tidier()
        tidier.tidy(sent, self.shape, ())
        refuse(each for each in tidier.errors if each["message"] == ROUNDED)

    def place_of(self, dotted: str) -> tuple[tuple[str, ...], Shape] | None:
        """The path and shape of the field that a name such as `body.labels` means, if the schema lists it."""
        return _place_of(dotted, self.shape)


class ModelParser(Parser):
    """`schema` is what `schema.of_model` gives for the model."""

    def __init__(self, model: type[BaseModel], schema: Schema) -> None:
        super().__init__(schema)
        self._model = model

    def parse_and_tidy(self, sent: dict[str, Any]) -> tuple[BaseModel, dict[str, Any]]:
        tidier = Tidier()
        tidied = tidier.tidy(sent, self.shape, ())
        text = plain_json.dumps(tidied)
        try:
            inputs = validators.of(self._model, fail_fast=len(text) > LARGE_CHARS)(text)
        except ValidationError as error:
            named = {each["field"] for each in tidier.errors}
            errors = itertools.chain(tidier.errors, (each for each in _errors(error) if each["field"] not in named))
            raise InvalidInputs(list(itertools.islice(errors, MAX_ERRORS))) from None
        refuse(itertools.chain(tidier.errors, _not_finite(inputs, ())))
        return inputs, tidied


def _place_of(dotted: str, shape: Shape) -> tuple[tuple[str, ...], Shape] | None:
    """A field's own name may hold dots too. The longest name that fits is the one meant."""
    fields = {name: field for member in shape.objects for name, field in member.fields.items()}
    if dotted in fields:
        return (dotted,), fields[dotted]
    for name in sorted(fields, key=len, reverse=True):
        if dotted.startswith(f"{name}."):
            rest = _place_of(dotted[len(name) + 1 :], fields[name])
            if rest:
                return (name, *rest[0]), rest[1]
    return None


def _errors(error: ValidationError) -> Iterator[FieldError]:
    if error.error_count() > MAX_ERRORS_READ:
        yield error_at((), f"There are {error.error_count():,} errors. Send a small part, to learn what they are.")
        return
    for each in error.errors(include_input=False, include_url=False, include_context=False):
        yield error_at(each["loc"], f"{each['msg'][:2000].rstrip('.')}.")


def refuse(errors: Iterable[FieldError]) -> None:
    first = list(itertools.islice(errors, MAX_ERRORS))
    if first:
        raise InvalidInputs(first)


def _not_finite(value: object, path: Path) -> Iterator[FieldError]:
    """Find numbers that aren't finite. pydantic makes them from strings such as "NaN". A default may be infinite."""
    for key, item in _given(value):
        if isinstance(item, float):
            if not math.isfinite(item):
                yield error_at((*path, key), "Must be a finite number.")
        elif type(item) not in _HOLD_NO_FLOAT:
            yield from _not_finite(item, (*path, key))


def _given(value: object) -> Iterable[tuple[Any, object]]:
    """The members of a value, without those that are defaults."""
    if isinstance(value, list | tuple | set | frozenset):
        return enumerate(value)
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, BaseModel):
        given = value.model_fields_set
        return [each for each in vars(value).items() if each[0] in given]
    fields = getattr(value, "__dataclass_fields__", None)
    if fields:
        held = ((name, getattr(value, name, None)) for name in fields)
        return [(name, each) for name, each in held if each is not fields[name].default]
    return ()
