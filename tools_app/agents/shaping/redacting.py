"""Replaces card numbers, IBANs and email addresses in a text, and changes nothing else. JSON stays JSON."""

import bisect
import html
import json
import re
from collections.abc import Collection

from tools_app.agents.shaping import finding

KINDS = {"card": "Card numbers", "iban": "IBANs", "email": "Email addresses"}
MARK = "[redacted-"  # Each replacement begins with it.
MAX_NESTING = 4  # Of JSON in a text in JSON.

# An escape may have been escaped again, so it has any number of backslashes.
_BACKSLASH = r"\\(?<!\\\\)\\*+(?:u[0-9a-fA-F]{4}|[nrtbf])"
_OF_THE_WEB = r"%(?:25)?[0-9a-fA-F]{2}|&(?:#[0-9]{1,6}|#[xX][0-9a-fA-F]{1,5}|nbsp|commat);"
_BACKSLASH_ESCAPES = re.compile(_BACKSLASH)
_WEB_ESCAPES = re.compile(_OF_THE_WEB)
_ALL_ESCAPES = re.compile(f"{_BACKSLASH}|{_OF_THE_WEB}")

_LONG_NUMBER = re.compile(r'[0-9](?<![0-9".].)[0-9]{12}')
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?[0-9][0-9.eE+-]*+')
_REST_OF_A_NAME = re.compile(r'[^"]{0,200}+"\s{0,20}+:')

Found = tuple[int, int, str]  # Its start, its end and its kind.


def redacted(text: str, kinds: Collection[str]) -> str:
    if not kinds:
        return text
    if "card" in kinds:
        text = _without_card_numbers(text, MAX_NESTING)
    if _WEB_ESCAPES.search(text):  # It is read both ways, since a percent sign may be just that.
        text = _replaced(text, kinds, _ALL_ESCAPES)
    return _replaced(text, kinds, _BACKSLASH_ESCAPES)


def _without_card_numbers(text: str, nesting: int) -> str:
    """In JSON, a string takes the place of each number that is a card's."""

    def replace(token: re.Match[str]) -> str:
        written = token[0]
        if len(written) < 13:
            return written
        if written.startswith(('"{', '"[')) and nesting:
            inner = json.loads(written)
            changed = _without_card_numbers(inner, nesting - 1)
            if changed != inner:
                return json.dumps(changed)
        elif not written.startswith('"') and any(finding.cards(written)):
            return f'"{MARK}card]"'
        return written

    if _LONG_NUMBER.search(text) and (_is_json(text) or all(map(_is_json, text.strip().split("\n")))):
        return _STRING_OR_NUMBER.sub(replace, text)
    return text


def _is_json(text: str) -> bool:
    try:
        json.loads(text.removeprefix("\ufeff"), parse_int=len, object_pairs_hook=len)  # Nothing is kept.
    except (ValueError, RecursionError):
        return False
    return True


def _replaced(text: str, kinds: Collection[str], escapes: re.Pattern[str]) -> str:
    plain = _Unescaped(text, escapes)
    parts, done = [], 0
    names: dict[str, int] = {}
    for start, end, kind in _merged(_found(plain.text, kinds)):
        label = kind
        if _REST_OF_A_NAME.match(plain.text, end):  # Two fields must not get one name.
            label += f"-{names.setdefault(plain.text[start:end], len(names) + 1)}"
        parts += [text[done : plain.as_written(start)], f"{MARK}{label}]"]
        done = plain.as_written(end)
    return "".join([*parts, text[done:]])


def _found(text: str, kinds: Collection[str]) -> list[Found]:
    found = []
    if "card" in kinds:
        found += [(*span, "card") for span in finding.cards(text)]
    if "iban" in kinds:
        found += [(*span, "iban") for span in finding.ibans(text)]
    elif found:
        found = _outside(found, list(finding.ibans(text)))
    if "email" in kinds:
        found += [(*span, "email") for span in finding.emails(text)]
    return found


def _outside(cards: list[Found], ibans: list[finding.Span]) -> list[Found]:
    """Some digits of an IBAN may pass for a card's."""
    outside = []
    for start, end, kind in cards:
        before = bisect.bisect(ibans, (start, end))
        if not before or ibans[before - 1][1] < end:
            outside.append((start, end, kind))
    return outside


def _merged(found: list[Found]) -> list[Found]:
    merged: list[Found] = []
    for start, end, kind in sorted(found):
        if merged and start < merged[-1][1]:
            first_start, first_end, first_kind = merged[-1]
            merged[-1] = (first_start, max(first_end, end), first_kind)
        else:
            merged.append((start, end, kind))
    return merged


class _Unescaped:
    """A text with one character for each escape, and the way back to its places as it was written."""

    def __init__(self, written: str, escapes: re.Pattern[str]) -> None:
        self._places: list[int] = []
        self._shifts = [0]
        self.text = escapes.sub(self._character, written)

    def as_written(self, place: int) -> int:
        return place + self._shifts[bisect.bisect_left(self._places, place)]

    def _character(self, found: re.Match[str]) -> str:
        escape, shift = found[0], self._shifts[-1]
        self._places.append(found.start() - shift)
        self._shifts.append(shift + len(escape) - 1)
        if escape[0] == "&":
            return html.unescape(escape)[:1] or " "
        if escape[0] == "%":
            return _of_byte(int(escape[-2:], 16))
        if escape[-5:-4] == "u":
            return chr(int(escape[-4:], 16))
        return "\n"


def _of_byte(byte: int) -> str:
    if byte < 128:
        return chr(byte)
    return "é"  # It is part of a letter, and which one makes no difference.
