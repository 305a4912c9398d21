"""Keeps a tool from handing on what masking or redaction has changed.

If step 1 returns a URL that holds a secret, its parent gets `?key=***`, and step 2 would run with a wrong value. So a
call records its *stand-ins*: the stars, if it has masked something, and the id of each file that it has masked. Stars
that a tool writes itself, as in Markdown, stand in for nothing. The same goes for the mark that redaction leaves.
"""

from collections.abc import Collection
from urllib.parse import unquote

from tools_app.agents.shaping import redacting
from tools_app.definition import plain_json
from tools_app.definition.errors import InvalidInputs
from tools_app.runtime import masking

MARKS = frozenset((masking.STARS, redacting.MARK))


def found_in(value: object, stand_ins: Collection[str]) -> list[str]:
    if not stand_ins:
        return []
    text = unquote(plain_json.dumps(value))
    return sorted(each for each in stand_ins if each in text)


def refuse_in(inputs: object, stand_ins: Collection[str]) -> None:
    found = found_in(inputs, stand_ins)
    if found:
        raise refusal({*found, *MARKS.intersection(stand_ins)})


def refusal(stand_ins: Collection[str]) -> InvalidInputs:
    what = "a secret was masked"
    if redacting.MARK in stand_ins:
        what = "something was redacted"
    problem = f"They hold a value from an earlier call in which {what}, so it isn't the real one."
    return InvalidInputs([plain_json.error_at((), problem)])
