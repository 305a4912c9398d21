r"""Puts U+FFFD in place of half a surrogate pair in JSON, such as `"\ud83d"`.

JavaScript writes those when it cuts a text inside an emoji. The SDK would refuse the whole message for one.
"""

import re
from collections.abc import AsyncIterator
from typing import Any

import httpx2

# An escaped backslash, a whole pair, or half of one.
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>ud[89a-f]\w\w))", re.IGNORECASE)
_LONGEST = len(rb"\ud83d\ude00")


def mended(data: bytes) -> bytes:
    return _ESCAPE.sub(_replacement, data)


def _replacement(escape: re.Match[bytes]) -> bytes:
    if escape["half"]:
        return rb"\ufffd"
    return escape[0]


class Mending(httpx2.AsyncByteStream):
    """A reply's stream. The end of a chunk is held back, since an escape may go on in the next."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = b""
        async for chunk in self._stream:
            data = held + chunk
            cut = max(len(data) - _LONGEST, data.rfind(b"\n") + 1)
            cut = next((each.end() for each in _ESCAPE.finditer(data) if each.start() < cut < each.end()), cut)
            held = data[cut:]
            yield mended(data[:cut])
        yield mended(held)

    async def aclose(self) -> None:
        await self._stream.aclose()
