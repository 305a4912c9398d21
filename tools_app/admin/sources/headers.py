"""A source's headers in a form: one on each line, written as in a manifest."""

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


def as_text(source: Source) -> str:
    lines = []
    for name, given in source.described_headers().items():
        if isinstance(given, str):
            lines.append(f"{name}: {given}")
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
        return {FROM_USER: reference[2]}
    if reference and reference[1] == VARIABLE:
        variable = Variable.objects.filter(name=reference[2]).first()
        if variable is None:
            raise ValidationError(f"Line {number} must name a variable, and none has that name.")
        return {VARIABLE: variable.pk}
    return text
