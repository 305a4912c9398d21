"""Lets a view leave the rest of its reply to the event loop, and free its thread."""

from collections.abc import AsyncGenerator, Awaitable, Callable, MutableMapping
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest

SCOPE_KEY = "exulu.handoff"

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

Reply = Callable[[], Awaitable[tuple[int, bytes]]]  # Gives the status and the body.
Stream = Callable[[], AsyncGenerator[bytes, None]]


@dataclass
class Handoff:
    """The rest of a reply, which a view leaves for the event loop.

    `asgi.wrap` puts one in each request's scope. It sends the view's headers, and then whatever the view has set here.
    """

    # It is a function because the number of waiting clients changes while the view runs.
    has_room_for: Callable[[object], bool]
    reply: Reply | None = None
    is_ready: Callable[[], bool] = lambda: False  # Whether `reply` would now return without waiting.
    stream: Stream | None = None
    stream_bytes: str | None = None  # The stream's length, if it is known.
    application: Application | None = None
    unread_bytes: int | None = None  # For an upload, whose body is left for `application`: its announced length, or 0.
    user_id: object = None

    def has_room(self, user_id: object) -> bool:
        """Whether this user may wait here. If the view then hands over, the wait counts as theirs."""
        self.user_id = user_id
        return self.has_room_for(user_id)

    @property
    def is_taken(self) -> bool:
        return bool(self.reply or self.stream or self.application)


def of(request: HttpRequest) -> Handoff | None:
    """The request's handoff, or None if the project's application isn't inside `asgi.wrap`."""
    scope = getattr(request, "scope", None) or request.META.get("asgi.scope") or {}
    return scope.get(SCOPE_KEY)
