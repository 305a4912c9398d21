"""A source's headers in a form: one on each line, written as in a manifest."""

import re
from typing import Any

from django.core.exceptions import ValidationError

from tools_app.models import Source, Variable
from tools_app.models.source import FROM_USER, VARIABLE
from tools_app.sources.headers import REFERENCE

EXAMPLE = "X-Tenant: acme\nX-App-Key: {variable: erp_app_key}\nX-User: {from_user: username}"
HELP = (
    "Sent with each request, one on each line. Keep a secret in a variable, as {variable: NAME}. To say who is "
    "calling, write {from_user: username}, or email, external_id or application."
)

_QUOTED = re.compile(r"""  "[^"]*"  |  '[^']*'  |  '"[^"]*"'  |  "'[^']*'"  """, re.VERBOSE)


def as_text(source: Source) -> str:
    lines = []
    for name, given in source.described_headers().items():
        if isinstance(given, str):
            lines.append(f"{name}: {_quoted(given)}")
        else:
            lines += [f"{name}: {{{key}: {value}}}" for key, value in given.items()]
    return "\n".join(lines)


def from_text(text: str) -> dict[str, Any]:
    headers = {}
    for number, line in enumerate(text.splitlines(), start=1):
        if not line.strip():
            continue
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not colon:
            raise ValidationError(f"Line {number} needs a name, a colon and a value, such as X-Tenant: acme.")
        if name in headers:
            raise ValidationError(f"Line {number} repeats an earlier header.")
        headers[name] = _value(value, number)
    return headers


def _value(text: str, number: int) -> Any:
    reference = REFERENCE.fullmatch(text)
    if reference and reference[1] == FROM_USER:
        return {FROM_USER: _unquoted(reference[2])}
    if reference and reference[1] == VARIABLE:
        variable = Variable.objects.filter(name=_unquoted(reference[2])).first()
        if variable is None:
            raise ValidationError(f"Line {number} must name a variable, and none has that name.")
        return {VARIABLE: variable.pk}
    return _unquoted(text)


def _unquoted(text: str) -> str:
    """As in YAML, quotes around a whole value are no part of it."""
    if _QUOTED.fullmatch(text):
        return text[1:-1]
    return text


def _quoted(text: str) -> str:
    """A value that has quotes of its own, as an ETag does, gets the other kind around it."""
    if not _QUOTED.fullmatch(text):
        return text
    if text.startswith('"'):
        return f"'{text}'"
    return f'"{text}"'
