"""What all kinds of source have in common."""

import base64
import math
import uuid
from collections.abc import Collection, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypedDict

from tools_app.definition import plain_json
from tools_app.definition.context import ToolContext
from tools_app.definition.errors import ToolError
from tools_app.definition.file import File, Spool
from tools_app.definition.json_schema.shown import export
from tools_app.definition.schema import Schema
from tools_app.models import Source
from tools_app.models.source import Auth, KeyPlace, ToolDefinition, digest
from tools_app.runtime import addresses, http
from tools_app.sources import bodies, programs, reply_headers
from tools_app.sources.headers import Headers

MAX_TOOLS = 5000
MAX_NAME_CHARS = 500
MAX_DESCRIPTION_CHARS = 10_000
MAX_DOCUMENT_BYTES = 50 * 10**6
LISTING_SECONDS = 60


class Answered(ToolError):
    """The source is working, and its answer is an error or of no use to us."""


class SourceUnavailable(ToolError):
    """The source has done nothing, because it wasn't reached or turned the request away."""

    code = "source_unavailable"


class Unreachable(SourceUnavailable):
    """No request got to the source, so neither a caller's inputs nor their credential can be the cause."""


class NotFollowed(SourceUnavailable):
    """An operation or a redirect leads to an address that we don't go to. The source's other tools may well work."""


class UnusableKey(SourceUnavailable):
    """No request can carry the key."""


class Unauthorized(SourceUnavailable):
    """The source answered 401. `challenge` is its header WWW-Authenticate."""

    challenge = ""


class NeedsScopes(SourceUnavailable):
    """The source answered 403, because the token lacks `scopes`. It is working."""

    scopes: tuple[str, ...] = ()


class StateLost(SourceUnavailable):
    """The call was meant for state that the source had kept for its conversation, so it wasn't sent."""

    code = "state_lost"


class OutcomeUnknown(ToolError):
    """The request may have arrived, and no usable answer came."""

    code = "outcome_unknown"
    is_passing = False  # Whether the same request might well be answered a second time.


@dataclass(frozen=True)
class Endpoint:
    """Where a source is, and how a credential is sent to it. Once made, it needs no database."""

    source: str
    url: str
    server: str
    auth: str
    key_place: str
    key_name: str
    key_prefix: str
    origins: frozenset[str]  # Its own, and those that an administrator has allowed.
    shared: bool = field(default=False, repr=False)  # Stored sessions are found by the `repr`, so that must not change.
    own_headers: Headers = field(default=Headers(), repr=False)

    @classmethod
    def of(cls, source: Source) -> "Endpoint":
        takes_key = source.auth in (Auth.KEY, Auth.USER_KEY)
        if takes_key:
            sending = (source.key_place, source.key_name, source.key_prefix)
        else:
            sending = _AS_A_TOKEN
        origins = frozenset(map(addresses.origin_of, f"{source.url} {source.allowed_origins}".split()))
        return cls(
            source.pk, source.url, source.server, source.auth, *sending, origins, source.shared, Headers.of(source)
        )

    @property
    def is_personal(self) -> bool:
        """Whether each user has a credential of their own."""
        return self.auth in (Auth.USER_KEY, Auth.OAUTH)

    def headers(self, secret: str | None) -> dict[str, str]:
        if not secret or self.key_place == KeyPlace.QUERY:
            return {}
        if self.key_place == KeyPlace.HEADER:
            return {self.key_name: f"{self.key_prefix}{secret}"}
        if self.key_name:
            pair = f"{self.key_name}:{secret}"
        elif ":" in secret:
            pair = secret
        else:
            pair = f"{secret}:"
        return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}

    def query(self, secret: str | None) -> dict[str, str]:
        if secret and self.key_place == KeyPlace.QUERY:
            return {self.key_name: secret}
        return {}

    def spellings(self, secret: str | None) -> list[str]:
        """The texts that give the secret away, and those that the operator has given to its program or its headers."""
        return [*self._spellings(secret), *self.own_headers.secrets]

    def _spellings(self, secret: str | None) -> list[str]:
        if self.server:
            return [*filter(None, [secret]), *programs.secrets_of(self.server)]
        if not secret:
            return []
        if self.key_place == KeyPlace.BASIC:
            return [secret, self.headers(secret)["Authorization"].removeprefix("Basic ")]
        return [secret]


_AS_A_TOKEN = (KeyPlace.HEADER.value, "Authorization", "Bearer ")


@dataclass
class Listing:
    """The tools that a source has now."""

    tools: dict[str, dict[str, Any]] = field(default_factory=dict)  # By name, the content of a `ToolDefinition`.
    left_out: dict[str, str] = field(default_factory=dict)  # By name, the reason.
    suggested: dict[str, Any] = field(default_factory=dict)  # What it says itself of the fields of its `Source`.
    other_origins: list[str] = field(default_factory=list)  # Those that some of its tools send their requests to.
    routes: list[dict[str, str]] = field(default_factory=list)  # Each operation's method, server and path.

    def add(
        self,
        name: str,
        *,
        title: object,
        description: object,
        read_only: bool,
        schema: Schema,
        detail: dict[str, Any],
        tags: list[str] | None = None,
        route: str = "",
        shown: Schema | None = None,  # By default it is made from `schema`.
    ) -> None:
        """`schema` is a normal one. Raises ValueError if the tool can't be used."""
        if not name.strip() or len(name) > MAX_NAME_CHARS or not plain_json.is_plain(name):
            raise ValueError(f"A name must be text of 1 to {MAX_NAME_CHARS} characters.")
        if name in self.tools:
            raise ValueError("An earlier tool has the same name, and that one is imported.")
        if not plain_json.is_plain([detail, tags]):
            raise ValueError("Its definition holds something that isn't plain JSON.")
        heading = " ".join(_text(title).split())[:200] or name[:200]
        content = {
            "title": heading,
            "description": _text(description)[:MAX_DESCRIPTION_CHARS] or heading,
            "read_only": read_only,
            "tags": tags or [],
            "route": _text(route)[:500],
            "schema": schema,
            "shown": shown or export(schema),
            "detail": detail,
        }
        self.tools[name] = {**content, "digest": digest(content)}
        if len(self.tools) > MAX_TOOLS:
            raise SourceUnavailable(f"It has more than {MAX_TOOLS:,} tools, which is our limit for one source.")

    def leave_out(self, name: str, reason: object) -> None:
        if len(self.left_out) < MAX_TOOLS:
            self.left_out[quoted(name, 200)] = quoted(reason, 500)


class SignIn(TypedDict, total=False):
    """The OAuth endpoints that a source names. An administrator accepts them before anything is sent there."""

    issuer: str
    authorization_url: str
    token_url: str
    registration_url: str
    revocation_url: str
    resource: str
    scopes: list[str]
    client_auth: list[str]
    names_itself: bool  # Whether its replies to the browser carry `iss`.


@dataclass(frozen=True)
class Invocation:
    """One call of an imported tool."""

    endpoint: Endpoint
    tool: ToolDefinition
    inputs: dict[str, Any]
    context: ToolContext
    secret: str | None = field(repr=False)
    stamp: uuid.UUID  # That of the source's state.

    def masked(self, text: str) -> str:
        """Mask and redact a text before it is cut, since half of a secret would no longer be recognised."""
        run = self.context._run
        assert run
        return run.redacted(run.masked(text))

    @property
    def needs_json(self) -> bool:
        """Whether fields will be removed from what the source says, which can be done only to whole JSON."""
        assert self.context._run
        return self.context._run.needs_json

    def note_reply(
        self,
        status: int,
        headers: Mapping[str, str],
        *,
        also: Collection[str] = (),
        cut: bool = False,
        left_out: Collection[str] = (),
    ) -> None:
        """Store the status and the useful headers with the call, whether it then succeeds or fails."""
        assert self.context._run
        kept = {
            self.masked(name): self.masked(plain_json.storable(value))
            for name, value in reply_headers.useful(status, headers, also).items()
        }
        self.context._run.source_reply = {"status": status, "headers": kept, "cut": cut}
        if left_out:
            self.context._run.source_reply["left_out"] = list(left_out)

    @property
    def can_keep_files(self) -> bool:
        assert self.context._run
        return self.context._run.can_keep_files

    def load(self, spool: Spool) -> bytes:
        """A reply's content, once it is its turn in memory. The turn lasts until the result has been stored."""
        run, memory = self.context._run, bodies.Memory(self.endpoint.source)
        assert run
        run.when_done(memory.release)
        return memory.load(spool, http.Exchange(seconds=math.inf, is_cancelled=lambda: run.stopped))

    def file(self, content: bytes | Iterable[bytes], name: str, media_type: str | None) -> File:
        """A file that the source gave. The pipeline masks it, as it does every tool's."""
        spool = Spool()
        if isinstance(content, bytes):
            content = [content]
        for chunk in content:
            spool.write(chunk)
            if spool.is_too_large:  # It will be refused.
                break
        return File(spool, name, media_type)


class Kind(Protocol):
    """Each function raises `SourceUnavailable` or `OutcomeUnknown`, and is bounded in time and size."""

    def tools(self, source: Source, secret: str | None) -> Listing: ...

    def sign_in(self, source: Source) -> SignIn | None:
        """The OAuth endpoints that the source names, if any."""

    def call(self, invocation: Invocation) -> Generator[object, None, object]:
        """Send the request once. Yield its progress, and return its result."""


def quoted(text: object, limit: int = 300) -> str:
    """Another party's words, cut to one line."""
    return " ".join(plain_json.storable(str(text)[: 10 * limit]).split())[:limit]


def _text(value: object) -> str:
    if isinstance(value, str):
        return plain_json.storable(value).strip()
    return ""
