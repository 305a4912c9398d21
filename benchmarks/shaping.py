"""Shaping a result of 4 MB, and how the time grows with the size of the worst texts that we could make."""

import json
import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, expect
from tools_app.agents.shaping import Shaping

SIZE, SMALLER = 4 * 10**6, 10**6

KINDS = frozenset(("card", "iban", "email"))
REDACT = Shaping(redact=KINDS)
ALL = Shaping("[*].{id: id, notes: notes, price: price, pays: pays}", frozenset(("ssn",)), KINDS)
HIDE = Shaping(hide=frozenset(("ssn",)))

CUSTOMER = {
    "id": 1048576,
    "name": "Grace Hopper",
    "ssn": "078-05-1120",
    "price": 12.5,
    "notes": "She wrote from grace@navy.example on 2026-03-04 about order 402-1234567, which arrived a week late.",
    "pays": {"card": 4111111111111111, "iban": "DE89 3704 0044 0532 0130 00"},
    "address": {"street": "1 Harbour Road", "city": "Arlington", "zip": "22201"},
}
WORST_TEXTS = {
    "groups of digits": "4111 ",
    "card numbers": "4111111111111111,",
    "one number": "4",
    "starts of IBANs": "MT11 ABCD 1234 5",
    "addresses": "a@b.cd ",
    "half addresses": "a.b-c@d-e.1.",
    "backslashes": "\\",
    "escapes": "\\n%40",
}
WORST_ITEMS = {"empty lists": "[]", "decimals": "1.0", "JSON in strings": json.dumps('{"ssn":1}')}


def _seconds(shaping: Shaping, text: str) -> float:
    started = time.process_time()
    shaping.result(text)
    return time.process_time() - started


def _list_of(item: str, size: int) -> str:
    return f"[{','.join([item] * (size // (len(item) + 1)))}]"


async def measure() -> AsyncIterator[Figure]:
    customer = json.dumps(CUSTOMER)
    expect(ALL.result(f"[{customer}]").count("[redacted-"), 3)
    for name, shaping in {"redact": REDACT, "hide": HIDE, "select, hide and redact": ALL}.items():
        yield Figure(f"4 MB of customers: {name}", 1000 * _seconds(shaping, _list_of(customer, SIZE)), "ms", 1000)

    times = {}
    for name, unit in WORST_TEXTS.items():
        times[name] = [_seconds(REDACT, unit * (size // len(unit))) for size in (SMALLER, SIZE)]
    for name, item in WORST_ITEMS.items():  # They are padded, since more than a million lists would be withheld.
        times[name] = [_seconds(HIDE, _list_of(item.ljust(4), size)) for size in (SMALLER, SIZE)]
    for name, (smaller, larger) in times.items():
        yield Figure(f"4 MB of {name}", 1000 * larger, "ms")
        yield Figure(f"4 MB of {name}, over 1 MB", larger / smaller, at_most=6)
