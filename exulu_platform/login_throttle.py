"""Limits sign-ins by address, before any password is hashed.

Hashing a password takes a quarter of a second of CPU, whether the user exists or not. django-axes counts failures for
each username, so it doesn't stop somebody who tries many. Each process keeps its own counts.
"""

import contextlib
import ipaddress
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

AT_ONCE_FROM_ONE_ADDRESS = 3
AT_ONCE = 8
FAILURES = 30  # An address may fail this often in a row, and then once every `SECONDS_PER_FAILURE`.
SECONDS_PER_FAILURE = 5
_ADDRESSES_KEPT = 10_000

View = Callable[[HttpRequest], HttpResponse]


class Throttle:
    """Middleware for every route that ends in `/login/`, which covers the admin's."""

    def __init__(self, get_response: View) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or not request.path_info.endswith("/login/"):
            return self.get_response(request)
        address = _address(request)
        with _attempts.one_from(address) as is_allowed:
            if not is_allowed:
                text = "Many people are trying to sign in just now. Go back, and try again in a few seconds."
                response = render(
                    request, "tools_app/notice.html", {"title": "Too many tries", "text": text}, status=429
                )
                response["Retry-After"] = SECONDS_PER_FAILURE
                return response
            response = self.get_response(request)
            if response.status_code == 200:  # The form has come back with an error. Success is a redirect.
                _attempts.failed(address)
            return response


class _Attempts:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._under_way: Counter[str] = Counter()
        self._forgiven_at: dict[str, float] = {}  # When all of an address's failures will have been forgotten.

    @contextlib.contextmanager
    def one_from(self, address: str) -> Iterator[bool]:
        with self._lock:
            debt = self._forgiven_at.get(address, 0) - time.monotonic()
            has_room = self._under_way[address] < AT_ONCE_FROM_ONE_ADDRESS and self._under_way.total() < AT_ONCE
            attempt = Counter([address] if has_room and debt <= (FAILURES - 1) * SECONDS_PER_FAILURE else [])
            self._under_way += attempt
        try:
            yield bool(attempt)
        finally:
            with self._lock:
                self._under_way -= attempt

    def failed(self, address: str) -> None:
        with self._lock:
            self._forgiven_at[address] = max(self._forgiven_at.pop(address, 0), time.monotonic()) + SECONDS_PER_FAILURE
            if len(self._forgiven_at) > _ADDRESSES_KEPT:
                del self._forgiven_at[next(iter(self._forgiven_at))]


_attempts = _Attempts()


def _address(request: HttpRequest) -> str:
    """One IPv6 subscriber has a whole /64 network, which therefore counts as one address."""
    text = str(request.META.get("REMOTE_ADDR", ""))
    with contextlib.suppress(ValueError):
        address = ipaddress.IPv6Address(text)
        if not address.ipv4_mapped:
            return str(ipaddress.IPv6Network((int(address), 64), strict=False))
    return text
