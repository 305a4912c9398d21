"""The record of who changed what, when, through which door, and why.

    with changes.making(user, Kind.DUPLICATED, agent="support"):
        copy.save()
        copy.groups.add(finance)

django-simple-history keeps a record of each row as it was written, and each record points to a `Change`. A block inside
another gives its own reason to what it writes. Its `Change` gets the same time, and so both belong to one *save*.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import models, transaction
from django.dispatch import receiver
from django.utils import timezone
from simple_history.models import HistoricalRecords
from simple_history.signals import pre_create_historical_record

from tools_app.models.fields import User, VerbatimJSONField

# The reason on a record that tells of no change. It holds a toolset's tool just before an agent's own replaced it.
AS_IN_THE_TOOLSET = "As its toolset had it"


class Door(models.TextChoices):
    ADMIN = "admin"
    PAGES = "pages"
    REST = "rest"
    COMMAND = "command"
    SIGN_ON = "sign_on"
    CODE = "code"


class Kind(models.TextChoices):
    """Why a change was made. The comments name its values, and `setup/history/sentences.py` has its words."""

    EDITED = "edited"
    MANIFEST = "manifest"
    SWITCHED = "switched"  # count, on
    DUPLICATED = "duplicated"  # agent
    NEW_VALUE = "new_value"
    UNDONE = "undone"
    REVERTED = "reverted"
    RESTORED = "restored"
    AGENT_RESTORED = "agent_restored"
    DELETED_WITH_AGENT = "deleted_with_agent"
    TOOLSET_RESTORED = "toolset_restored"
    DELETED_WITH_TOOLSET = "deleted_with_toolset"
    MOVED_TO_TOOLSET = "moved_to_toolset"  # agent, toolset
    LISTED_ROW_DELETED = "listed_row_deleted"  # model, name
    SOURCE_DELETED = "source_deleted"
    SOURCE_REPLACED = "source_replaced"
    TOOLS_ACCEPTED = "tools_accepted"  # new, changed, gone
    SIGN_IN_ACCEPTED = "sign_in_accepted"
    RECEIVER_GONE = "receiver_gone"
    AGENT_DELETED = "agent_deleted"
    USER_DELETED = "user_deleted"
    NEW_SECRET = "new_secret"
    RUN_NOW = "run_now"
    LOGGED = "logged"  # text. It is a copy of an entry in Django's admin log.


class Action(models.TextChoices):
    CREATED = "created"
    CHANGED = "changed"
    DELETED = "deleted"


class Change(models.Model):
    at = models.DateTimeField(db_index=True)
    # The key outlives the user, so that erasing them later finds what they did under an earlier name too.
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    username = models.CharField(max_length=255, blank=True)
    door = models.CharField(max_length=10, blank=True)  # A `Door`, or empty where that isn't known.
    kind = models.CharField(max_length=30)  # A `Kind`.
    values = VerbatimJSONField(default=dict)

    # Users, groups, applications and tokens have no records. A change to one of them says here what happened to it.
    action = models.CharField(max_length=10, blank=True)
    subject_model = models.CharField(max_length=200, blank=True)  # Such as "auth.user".
    subject_key = models.CharField(max_length=255, blank=True)
    subject_name = models.CharField(max_length=255, blank=True)
    # The user who is the subject, or whose the subject is.
    person_key = models.CharField(max_length=255, blank=True, db_index=True)
    differences = VerbatimJSONField(default=dict)  # A field's name: [old, new], or None if its values aren't kept.

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["subject_model", "subject_key"], name="exulu_change_subject"),)

    def __str__(self) -> str:
        return f"Change at {self.at}"


class Record(models.Model):
    """The base of every model's history."""

    change = models.ForeignKey(Change, models.DO_NOTHING, db_constraint=False, related_name="+")

    class Meta:
        abstract = True


@dataclass
class _Save:
    # It is set at the first write. By then the rows are locked, so their dates rise in the order of writing.
    at: datetime | None = None


@dataclass
class _Block:
    save: _Save
    user: User | None
    kind: str
    values: dict[str, Any]
    by_kind: dict[str, Change] = field(default_factory=dict)
    by_subject: dict[tuple[str, str], Change] = field(default_factory=dict)

    def draft(self, **fields: Any) -> Change:
        if self.save.at is None:
            self.save.at = timezone.now()
        change = Change(at=self.save.at, door=current_door(), kind=self.kind, values=self.values, **fields)
        if self.user is not None:
            change.user_id = self.user.pk
            change.username = self.user.get_username()
        return change


_block: ContextVar[_Block | None] = ContextVar("exulu_change", default=None)
_door: ContextVar[Door | None] = ContextVar("exulu_door", default=None)


@contextlib.contextmanager
def through(door: Door) -> Iterator[None]:
    token = _door.set(door)
    try:
        yield
    finally:
        _door.reset(token)


@contextlib.contextmanager
def making(by: User | None, kind: str = Kind.EDITED, *, at: datetime | None = None, **values: Any) -> Iterator[None]:
    """A transaction whose writes are recorded as `by`'s. If it writes nothing, nothing is recorded."""
    outer = _block.get()
    if outer is None:
        save = _Save(at)
    else:
        save = outer.save
    with transaction.atomic():
        token = _block.set(_Block(save, by, kind, values))
        try:
            yield
        finally:
            _block.reset(token)


def is_open() -> bool:
    return _block.get() is not None


def current_user() -> User | None:
    """Whoever is making the open change, or else whoever has sent the request that is being served."""
    block = _block.get()
    if block is not None:
        return block.user
    user = getattr(_request(), "user", None)
    if user is not None and user.is_authenticated:
        return user
    return None


def current_door() -> Door:
    door = _door.get()
    if door is not None:
        return door
    match = getattr(_request(), "resolver_match", None)
    if match is None:
        return Door.CODE
    if "admin" in match.app_names:
        return Door.ADMIN
    return Door.PAGES


def _request() -> Any:
    return getattr(HistoricalRecords.context, "request", None)


def _current_block() -> _Block:
    """A write outside any block is a save by itself."""
    return _block.get() or _Block(_Save(), current_user(), Kind.EDITED, {})


def current(kind: str = "") -> Change:
    """The row for what is being written, stored on first use. `kind` takes the place of the block's own."""
    block = _current_block()
    if kind not in block.by_kind:
        change = block.draft()
        if kind:
            change.kind = kind
            change.values = {}
        change.save()
        block.by_kind[kind] = change
    return block.by_kind[kind]


def note(subject: Any, action: Action, differences: dict[str, Any] | None = None) -> None:
    """Record what happened to something that has no history. Within one block, each subject gets one row."""
    block = _current_block()
    model, key = subject._meta.label_lower, str(subject.pk)
    change = block.by_subject.get((model, key))
    if change is None:
        change = block.draft(action=action, subject_model=model, subject_key=key)
        block.by_subject[model, key] = change
    if action == Action.DELETED:
        change.action = action
    if isinstance(subject, get_user_model()):
        change.subject_name = subject.get_username()[:255]
        change.person_key = key
    elif hasattr(subject, "name"):
        change.subject_name = str(subject)[:255]
    else:  # A token's own text may hold its secret.
        change.subject_name = f"#{key}"
        change.person_key = str(subject.user_id or "")
    for name, pair in (differences or {}).items():
        earlier = change.differences.get(name)
        if earlier and pair:
            change.differences[name] = [earlier[0], pair[1]]
        else:
            change.differences[name] = pair
    change.save()


def explain_deletion(row: Any, kind: Kind) -> None:
    """Give a reason for a row that Django is about to delete along with another."""
    row.exulu_deleted_because = kind


@receiver(pre_create_historical_record)
def _join_the_change(instance: Any, history_instance: Any, **kwargs: Any) -> None:
    if not isinstance(history_instance, Record):
        return
    record: Any = history_instance
    change = current(getattr(instance, "exulu_deleted_because", ""))
    record.change = change
    record.history_date = change.at
    record.history_user_id = change.user_id
