"""Sends one request: adds the token, names what went wrong, and tries again where that can't do anything twice."""

import itertools
import json
import random
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar, cast

import httpx2
from pydantic import BaseModel, ValidationError

from exulu_client.errors import ExuluError, Refused, UnexpectedReply, Unreachable
from exulu_client.shapes import FieldProblem
from exulu_client.tokens import Grant, Token
from exulu_client.wire import AsyncWire, BlockingWire

S = TypeVar("S", bound=BaseModel)

API = "/api/v1"
MAX_PROBLEM_BYTES = 2**20
NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
PASSING = (408, 429, 500, 502, 503, 504)


@dataclass
class Request:
    method: str
    path: str
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)  # For httpx2's `build_request`.
    headers: Mapping[str, str | bytes] = field(default_factory=dict)
    wait: float = 0  # How long the server may hold the reply back on purpose.
    is_repeatable: bool = True  # Arriving twice has the same effect as arriving once.
    is_rewindable: bool = True  # Its body can be read again.
    idempotency_key: str | None = None
    may_have_happened: bool = False  # Once one attempt may have, no later refusal can take that back.


@dataclass(frozen=True, repr=False)
class Session:
    url: str
    token: Token
    wire: AsyncWire | BlockingWire
    timeout: float
    retries: int
    max_retry_after: float
    user: str | None = None

    async def ask(self, request: Request, shape: type[S] | None) -> S:
        """The reply as `shape`. Without a shape, the reply must be a 204."""
        for attempt in itertools.count():
            try:
                async with self.open(request) as response:
                    return await self._read(response, shape)
            except ExuluError as error:
                await self.pause_or_raise(request, error, attempt)
        raise AssertionError

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncGenerator[httpx2.Response]:
        """One attempt. Whatever goes wrong with it, also while its body is read, is raised as an `ExuluError`."""
        token = await self._token()
        headers: dict[str, str | bytes] = {"Authorization": f"Bearer {token}", **request.headers}
        if self.user is not None:
            headers["Exulu-User"] = self.user.encode()
        if request.idempotency_key:
            headers["Idempotency-Key"] = request.idempotency_key
        try:
            async with self._exchange(request, API + request.path, headers) as response:
                yield response
        except ExuluError as error:
            if self._calls_for_a_new_token(error):
                self.token.reject(token)
            was_turned_away = isinstance(error.__cause__, NEVER_SENT) or 300 <= (error.status or 0) < 500
            request.may_have_happened |= request.method != "GET" and not was_turned_away
            raise

    async def pause_or_raise(self, request: Request, error: ExuluError, attempt: int) -> None:
        """Wait until the next attempt is due, or raise `error` if there is to be none."""
        error.may_have_happened, error.idempotency_key = request.may_have_happened, request.idempotency_key
        if not request.is_rewindable or (request.may_have_happened and not request.is_repeatable):
            raise error
        if self._calls_for_a_new_token(error) and attempt == 0:
            return
        is_passing = isinstance(error, Unreachable) or error.status in PASSING or self._calls_for_a_new_token(error)
        is_quota = isinstance(error, Refused) and error.code == "quota_exceeded"
        if not is_passing or is_quota or attempt >= self.retries or (error.retry_after or 0) > self.max_retry_after:
            raise error
        backoff = 2 ** min(attempt, 4) / 2 * random.uniform(0.75, 1)
        await self.wire.sleep(backoff if error.retry_after is None else error.retry_after)

    def parsed(self, response: httpx2.Response, content: bytes | str, shape: type[S], **more: object) -> S:
        try:
            return shape.model_validate({**json.loads(content), **more})
        except ValidationError as error:
            first = error.errors()[0]
            words = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (ValueError, TypeError):
            words = "it is not a JSON object"
        raise self.unexpected(response, f"a body that can't be read ({words})")  # The cause could quote a token.

    def unexpected(self, response: httpx2.Response, what: str) -> UnexpectedReply:
        hint = "Is this the platform's URL?"
        if response.status_code >= 500:
            hint = "A proxy may have lost the platform."
        where = response.request.url.copy_with(query=None)
        error = UnexpectedReply(self.token.masked(f"{where} answered {response.status_code} with {what}. {hint}"))
        error.status = response.status_code
        return error

    async def foreign(self, response: httpx2.Response) -> ExuluError:
        """The error for a reply that isn't what was asked for: the platform's refusal, or somebody else's page."""
        start = bytearray()
        async for chunk in self.wire.chunks(response):
            start += chunk
            if len(start) > MAX_PROBLEM_BYTES:
                break
        text = self.token.masked(start.decode(errors="replace"))
        error = _refusal(response, text) or self.unexpected(response, _in_words(response, text))
        error.retry_after = _seconds(response.headers.get("Retry-After", ""))
        return error

    async def _read(self, response: httpx2.Response, shape: type[S] | None) -> S:
        if shape is None and response.status_code == 204:
            return cast("S", None)
        if shape is None or media_type(response) != "application/json":
            raise await self.foreign(response)
        return self.parsed(response, b"".join([chunk async for chunk in self.wire.chunks(response)]), shape)

    @asynccontextmanager
    async def _exchange(self, request: Request, path: str, headers: Any) -> AsyncGenerator[httpx2.Response]:
        timeout = httpx2.Timeout(self.timeout, read=self.timeout + request.wait)
        built = self.wire.http.build_request(
            request.method, self.url + path, headers=headers, timeout=timeout, **request.options
        )
        try:
            async with self.wire.open(built) as response:
                if not response.is_success:
                    raise await self.foreign(response)
                yield response
        except httpx2.RequestError as error:
            what = "gave no whole reply"
            if isinstance(error, NEVER_SENT):
                what = "can't be reached"
            cause = f"{type(error).__name__}: {error}".strip(":. ")
            raise Unreachable(self.token.masked(f"The platform at {self.url} {what} ({cause}).")) from error

    async def _token(self) -> str:
        if self.token.credentials and self.token.is_due:
            async with self.wire.alone():
                if self.token.is_due:
                    request = Request("POST", "/o/token/", {"data": self.token.credentials.form()})
                    async with self._exchange(request, request.path, {}) as response:
                        self.token.take(await self._read(response, Grant))
        return self.token.text

    def _calls_for_a_new_token(self, error: ExuluError) -> bool:
        return bool(self.token.credentials) and isinstance(error, Refused) and error.code == "unauthenticated"


class _Problem(BaseModel):
    code: str
    detail: str
    errors: list[FieldProblem] | None = None
    model_output: str = ""


class _OAuthProblem(BaseModel):
    error: str
    error_description: str = "Check the application's id, secret and scopes."


def media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("Content-Type", "")).partition(";")[0].strip().lower()


def _refusal(response: httpx2.Response, text: str) -> Refused | None:
    with suppress(ValidationError):
        if media_type(response) == "application/problem+json":
            sent = _Problem.model_validate_json(text)
            return Refused.of(response.status_code, sent.code, sent.detail, sent.errors or (), sent.model_output)
        if response.request.url.path.endswith("/o/token/"):
            said = _OAuthProblem.model_validate_json(text)
            return Refused.of(response.status_code, said.error, f"No token was issued. {said.error_description}")
    return None


def _in_words(response: httpx2.Response, text: str) -> str:
    if response.has_redirect_location:
        return f"a redirect to {response.headers['Location'].partition('?')[0]!r}, which is not followed"
    title = re.search(r"<title>([^<]{1,200})", text, re.IGNORECASE)
    if title:
        return f"a page called {title[1].strip()!r}"
    if text:
        return f"{media_type(response) or 'a body'} that begins {text[:100]!r}"
    return "an empty body"


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None
