"""Where a text holds card numbers, IBANs and email addresses. Each search takes time in step with the text's length."""

import functools
import re
from collections.abc import Iterator

from stdnum import ean, luhn, numdb
from stdnum.iso7064 import mod_97_10

Span = tuple[int, int]

# Spaces and dashes of each width, and the plus that stands for a space in a query.
_GAP = "[ +\u00a0\u2007\u2009\u202f\u2010-\u2015-]{1,3}+"

# The search looks ahead, so that a number which fails its check hides no card that begins inside it.
# Digits after a decimal point are no card.
_CARD_START = re.compile(
    rf"[2-6](?<![0-9].)(?<![0-9]\..)(?=[0-9]{{3}}(?:(?:{_GAP})?[0-9]){{9}})"
    rf"(?=([0-9]{{3,18}}+(?:{_GAP}[0-9]{{4,12}}+){{0,3}}(?:{_GAP}[0-9]{{1,3}}+)?)(?![0-9]))"
)
_DIGITS = re.compile("[0-9]+")
# One number in ten has the right check digit. So it must also begin as a card of its length does.
_ISSUED = {
    13: re.compile("4"),
    14: re.compile("3(0[0-59]|[689])"),
    15: re.compile("3[47]"),
    16: re.compile("2[2-7]|3[05689]|[456]"),
    17: re.compile("62"),
    18: re.compile("62"),
    19: re.compile("220|35|4|5[0678]|6"),
}
_HEX_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}", re.IGNORECASE)
_HEX_OR_DASH = frozenset("abcdefABCDEF-")
_AROUND_CHARS = 40

_IBAN_START = re.compile(r"[0-9](?<=[A-Za-z]{2}.)[0-9]")
_NOT_OF_AN_IBAN = re.compile("[^A-Za-z0-9]+")
_IBAN_CHARACTERS = {"n": "[0-9]", "a": "[A-Za-z]", "c": "[A-Za-z0-9]"}

# logo@2x.png is a picture.
_DOMAIN = re.compile(r"@(?![1-4]x\.(?:png|jpe?g|gif|webp|svg)\b)(?:[\w-]{1,63}+\.){1,10}(?:xn--\w+|[^\W\d_]{2,63})")
_MAILBOX_BACKWARDS = re.compile(r"[\w.%+'-]*[\w%+-]")
_MAILBOX_CHARS = 64


def cards(text: str) -> Iterator[Span]:
    for found in _CARD_START.finditer(text):
        start, digits = found.start(), ""
        for group in _DIGITS.finditer(text, start, found.end(1)):
            digits += group[0]
            if _is_a_card(digits) and not _is_inside_an_id(text, start, group.end()):
                yield start, group.end()


def _is_a_card(digits: str) -> bool:
    issued = _ISSUED.get(len(digits))
    if not (issued and issued.match(digits) and luhn.is_valid(digits)):
        return False
    return len(digits) != 13 or not ean.is_valid(digits)  # Such cards are rare, and articles' bar codes are not.


def _is_inside_an_id(text: str, start: int, end: int) -> bool:
    """Whether what was found is only a part of a UUID or a hash."""
    if _HEX_OR_DASH.isdisjoint((text[start - 1 : start], text[end : end + 1])):
        return False
    around = _HEX_ID.finditer(text, max(0, start - _AROUND_CHARS), end + _AROUND_CHARS)
    return any(each.start() <= start and end <= each.end() and len(each[0]) > end - start for each in around)


def ibans(text: str) -> Iterator[Span]:
    for found in _IBAN_START.finditer(text):
        start = found.start() - 2
        pattern = _account_in(text[start : found.start()].upper())
        account = pattern and pattern.match(text, found.end())
        if account:
            compact = _NOT_OF_AN_IBAN.sub("", account[0]) + text[start : found.end()]
            if mod_97_10.is_valid(compact) and not _is_inside_an_id(text, start, account.end()):
                yield start, account.end()


@functools.cache
def _account_in(country: str) -> re.Pattern[str] | None:
    """What follows the check digits in this country. The registry writes it as in `8!n10!n`."""
    layout = numdb.get("iban").info(country)[0][1].get("bban")
    if not layout:
        return None
    parts = re.findall(r"(\d+)!([nac])", layout)
    pattern = "".join(f"(?:(?:{_GAP})?{_IBAN_CHARACTERS[kind]}){{{count}}}" for count, kind in parts)
    return re.compile(f"{pattern}(?![0-9])")


def emails(text: str) -> Iterator[Span]:
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        mailbox = _MAILBOX_BACKWARDS.match(text[max(0, at - _MAILBOX_CHARS) : at][::-1])
        if mailbox:
            yield at - mailbox.end(), domain.end()
