"""Which conversations have state at a source, as rows. A conversation's next call may run in any process.

A call that was meant for that state must not run without it: after `use_staging`, `wipe` would wipe production. So once
the state is out of reach, every call that was made until then fails unsent. A later one begins a new session.
"""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone

from tools_app.definition import plain_json
from tools_app.models import Call, Connection, SourceSession, encryption
from tools_app.runtime import database
from tools_app.sources.base import StateLost

TOUCH_EVERY = timedelta(minutes=10)


@dataclass(frozen=True)
class Session:
    """All that another process needs in order to go on with a session. That of a program or SSE has only an id."""

    id: str
    greeting: dict[str, Any] = field(default_factory=dict)  # It has the `protocolVersion` that was agreed on.
    cookies: list[list[str]] = field(default_factory=list)  # By these a load balancer finds the session's machine.

    @property
    def can_be_resumed(self) -> bool:
        return bool(self.greeting)


@dataclass(frozen=True)
class Conversation:
    """A call's conversation with a source. `key` and `id` are a `SourceSession`'s `id` and `conversation`."""

    key: str
    id: str
    source: str
    user_id: Any
    call_id: str

    @property
    def owner(self) -> dict[str, Any]:
        return {"source_id": self.source, "user_id": self.user_id, "conversation": self.id}


@database.platform_connection()
def current(conversation: Conversation) -> Session | None:
    """The session in which the call must run, or None if it may begin one. Raises `StateLost`."""
    rows = SourceSession.objects.filter(Q(pk=conversation.key) | Q(conversation=conversation.id)).in_bulk()
    losses = [each.lost_at for each in rows.values() if each.lost_at]
    if losses and Call.objects.filter(pk=conversation.call_id, created_at__lt=max(losses)).exists():
        raise _lost(conversation)
    row = rows.get(conversation.key)
    was_ended = any(not (each.ciphertext or each.lost_at) for each in rows.values())  # We ended it for being idle.
    # If its state is at another address, or under another key, going back there later would find it outdated.
    is_elsewhere = any(each.ciphertext for each in rows.values() if each is not row)
    if was_ended or is_elsewhere:
        for each in rows.values():
            _mark_lost(each)
        raise _lost(conversation)
    if row is None or not row.ciphertext:
        return None
    session = unsealed(row)
    if session is None:
        _mark_lost(row)
        raise _lost(conversation)
    if not row.conversation or row.used_at < timezone.now() - TOUCH_EVERY:
        SourceSession.objects.filter(pk=row.pk).update(used_at=timezone.now(), **conversation.owner)
    return session


@database.platform_connection()
def keep(conversation: Conversation, session: Session) -> Session:
    """Store a new session. If another process has just stored one for the same conversation, return that."""
    sealed = encryption.encrypt(plain_json.dumps(dataclasses.asdict(session)))
    lost = SourceSession.objects.filter(pk=conversation.key, ciphertext="")
    if lost.update(ciphertext=sealed, used_at=timezone.now(), **conversation.owner):
        return session
    if _create(conversation, ciphertext=sealed):
        return session
    return current(conversation) or session


@database.platform_connection()
def lose(conversation: Conversation, session: Session) -> StateLost:
    """Record that the session is out of reach, unless it has been replaced already. Returns the error to raise."""
    row = SourceSession.objects.filter(pk=conversation.key).first()
    if row and unsealed(row) == session:
        _mark_lost(row)
    return _lost(conversation)


@database.platform_connection()
def still_there(keys: Collection[str], user_ids: Collection[Any]) -> tuple[set[str], set[Any]]:
    """Those of the keys that have a row, and those of the users who have a key or an account anywhere."""
    rows = SourceSession.objects.filter(pk__in=keys).values_list("pk", flat=True)
    users = Connection.objects.filter(user__in=user_ids).values_list("user", flat=True)
    return set(rows), set(users)


def unsealed(row: SourceSession) -> Session | None:
    if not row.ciphertext:
        return None
    try:
        return Session(**plain_json.loads(encryption.decrypt(row.ciphertext, what=str(row))))
    except encryption.EncryptionKeyError:
        return None


def _create(conversation: Conversation, **fields: Any) -> bool:
    try:
        with transaction.atomic():
            SourceSession.objects.create(pk=conversation.key, **conversation.owner, **fields)
    except IntegrityError:
        return False
    return True


def _mark_lost(row: SourceSession) -> None:
    now = timezone.now()
    SourceSession.objects.filter(pk=row.pk, ciphertext=row.ciphertext).update(ciphertext="", lost_at=now, used_at=now)


def _lost(conversation: Conversation) -> StateLost:
    return StateLost(
        f"The state that earlier calls of this conversation left at the source {conversation.source} was lost, so this "
        "call was not sent. The next call starts afresh: first repeat any call that chose, opened or set something."
    )
