"""What the client's methods share: how a path and a body are written, and how a list is read."""

import json
import re
import uuid
from collections.abc import AsyncGenerator, Mapping
from typing import Any, Generic
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from exulu_client.errors import Refused
from exulu_client.session import Request, S, Session
from exulu_client.shapes import Call, File

DEFAULT_WAIT = 30  # These three are the server's, in seconds.
MAX_WAIT = 60
MAX_SILENCE = 15


class Routes:
    _session: Session

    async def _delete(self, path: str) -> None:
        try:
            await self._session.ask(Request("DELETE", path), None)
        except Refused as refusal:
            if not (refusal.code == "not_found" and refusal.may_have_happened):  # An earlier attempt deleted it.
                raise

    async def _pages(self, path: str, shape: type[S], **filters: object) -> AsyncGenerator[S]:
        query: Any = {name: value for name, value in filters.items() if value is not None}
        while True:
            page = await self._session.ask(Request("GET", path, {"params": query}), _Page[shape])  # type: ignore[valid-type]
            for each in page.results:
                yield each
            if not page.next:
                return
            query = httpx2.URL(page.next).params  # Behind a proxy its host may be wrong, and must not get the token.


class _Page(BaseModel, Generic[S]):
    results: list[S]
    next: str | None = None


def checked_key(key: str | None) -> str:
    """The caller's idempotency key, or a new one."""
    if key is None:
        return str(uuid.uuid4())
    if not re.fullmatch(r"[!-~]([ -~]{0,253}[!-~])?", key):
        raise ValueError(f"An idempotency key is 1 to 255 ASCII characters with no space at either end: {key!r}")
    return key


def path_of(*parts: str | Call | File) -> str:
    segments = [part.id if isinstance(part, Call | File) else str(part) for part in parts]
    for segment in segments:
        # Servers decode %2F before they route, so quoting alone wouldn't keep an id in its place.
        if segment in ("", ".", "..") or "/" in segment or not segment.isprintable() or len(segment) > 255:
            raise Refused.of(404, "not_found", f"Nothing has the id {segment[:255]!r}.")
    return "".join(f"/{quote(segment, safe='')}" for segment in segments)


def check_user(user: str) -> None:
    # Spaces around a header are lost on the way, so " bob" would act as "bob".
    if not (isinstance(user, str) and 0 < len(user) <= 255 and user.isprintable() and user == user.strip()):
        raise ValueError(f"A user's id is 1 to 255 printable characters with no space at either end, not {user!r}.")


def json_request(method: str, path: str, **fields: Any) -> Request:
    body = json.dumps({name: value for name, value in fields.items() if value is not None}, default=_plain)
    if "wait" not in fields:
        wait = 0
    else:
        if fields["wait"] is None:
            wait = DEFAULT_WAIT
        else:
            wait = min(fields["wait"], MAX_WAIT)
    return Request(method, path, {"content": body}, {"Content-Type": "application/json"}, wait=max(wait, 0))


def _plain(value: object) -> object:
    if isinstance(value, File):
        return value.id
    if isinstance(value, SecretStr | SecretBytes | Secret):  # pydantic would send stars.
        return value.get_secret_value()
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    return to_jsonable_python(value)
