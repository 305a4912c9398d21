"""Erasing a person: all that they asked for and got, and their name. Their calls stay, empty, so that totals stay true.

Every step can be repeated, and the user's row goes last. So an erasure that was interrupted is finished by starting it
again.
"""

from collections import Counter
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY, get_user_model
from django.db import transaction
from django.db.models import ProtectedError, Q, RestrictedError
from oauth2_provider.models import get_application_model

from tools_app.audit import mentions
from tools_app.audit.mentions import ERASED
from tools_app.calls import states
from tools_app.calls.approving import decisions
from tools_app.calls.timeline import Kind
from tools_app.credentials import attempts, connections
from tools_app.definition.errors import Conflict, Forbidden, NotFound, Unavailable
from tools_app.files import store
from tools_app.models import (
    ApplicationUser,
    Approver,
    AuditEvent,
    Call,
    Connection,
    Conversation,
    FileUse,
    Progress,
    StoredFile,
)
from tools_app.models.call import CallQuerySet
from tools_app.models.fields import User
from tools_app.setup.sources import sessions as source_sessions
from tools_app.signals import erasing

BATCH = 200

_TEXTS = (
    *("external_user_id", "ciphertext", "conversation", "project", "idempotency_key", "fingerprint", "request_id"),
    *("traceparent", "reason", "whole_result", "job", "error_message", "traceback", "identity_digest"),
)
_NULLS = (
    "user",
    "context_items",
    "blocked_on",
    "memory",
    "resolved",
    "fixed",
    "original_inputs",
    "corrections",
    "counted",
    "progress",
    "result",
    "items",
    "whole_items",
    "files",
    "wanted_scopes",
    "source_reply",
    "short_fields",
)
_EMPTY_CALL: dict[str, Any] = {
    **dict.fromkeys(_TEXTS, ""),
    **dict.fromkeys(_NULLS),
    **dict.fromkeys(("undelivered", "truncated", "items_truncated", "progress_truncated"), False),
    "username": ERASED,
    "inputs": {},
    "progress_count": 0,
}


@dataclass(frozen=True)
class Person:
    """Whom to erase. `user` is None for somebody whose account was deleted, but whose name is still on record."""

    name: str
    user: User | None = None

    @classmethod
    def named(cls, username: str) -> "Person":
        model = get_user_model()
        user = model._default_manager.filter(**{model.USERNAME_FIELD: username}).first()
        if not user and (username in ("", ERASED) or not mentions.exist(username)):
            raise NotFound(f"Nobody named {username!r} is on record.")
        return cls(username, user)

    @classmethod
    def of(cls, user: User) -> "Person":
        return cls(user.get_username(), user)

    def calls(self) -> CallQuerySet:
        if self.user:
            return Call.objects.filter(user=self.user)
        return Call.objects.filter(user=None, username__gt="", username=self.name)

    def files(self) -> Any:
        if self.user:
            return StoredFile.objects.filter(owner=self.user)
        uses = FileUse.objects.filter(call__in=self.calls())
        return StoredFile.objects.filter(owner=None, had_owner=True, pk__in=uses.values("file"))

    def connections(self) -> Any:
        if self.user:
            return Connection.objects.filter(user=self.user)
        return Connection.objects.none()


@dataclass
class Report:
    done: Counter[str] = field(default_factory=Counter)  # How many calls, cancelled calls, files and connections.
    notes: list[str] = field(default_factory=list)  # What is left for somebody to do.

    def __str__(self) -> str:
        names = ("calls emptied", "calls cancelled", "files deleted", "connections ended")
        return ", ".join(f"{name}: {self.done[name]:,}" for name in names).capitalize() + "."


def require_permission(person: Person, by: User) -> None:
    options = get_user_model()._meta
    if not by.has_perm(f"{options.app_label}.delete_{options.model_name}"):
        raise Forbidden(f"Erasing needs the permission “Can delete {options.verbose_name}”.")
    if person.user == by:
        raise Forbidden("You can't erase yourself. Ask a colleague.")
    if person.user and person.user.is_superuser and not by.is_superuser:
        raise Forbidden("Only a superuser may erase a superuser.")


def erase(person: Person, *, by: User | None = None) -> Report:
    """`by` is only recorded. Raises `Refusal` if something stays, and what has been erased by then stays erased."""
    report = Report()
    if person.user:
        _shut_out(person.user)
    if person.user:
        names = mentions.names_of(person.user)
    else:
        names = {person.name}
    for name in names:
        erasing.send(Person, username=name, user=person.user)
    while True:
        report.done["calls cancelled"] += person.calls().unfinished().count()  # A parent takes its step with it.
        states.cancel_all(person.calls(), Kind.USER_ERASED)
        _delete_conversations(person)
        _end_sessions(person, report)
        _end_connections(person, report)
        _delete_files(person, report)
        mentions.remove(names, person.user)
        _empty_calls(person, report)
        if _finish(person, report, by):
            break
    mentions.from_columns(names)  # A request that was under way may have been refused meanwhile.
    earlier = Person(person.name).calls().count()
    if earlier:
        report.notes.append(
            f"A deleted account had the same name, and its calls ({earlier:,}) stay. "
            "If it was this person's, run `exulu erase` with the name again."
        )
    return report


def _shut_out(user: User) -> None:
    """No token or login of an inactive user works, so nothing new of theirs arrives."""
    user.is_active = False
    if any(each.name == "is_active" for each in user._meta.concrete_fields):
        type(user)._default_manager.filter(pk=user.pk).update(is_active=False)
    sessions = import_module(settings.SESSION_ENGINE).SessionStore
    if hasattr(sessions, "get_model_class"):
        rows = sessions.get_model_class().objects.iterator()
        for key in [row.pk for row in rows if row.get_decoded().get(SESSION_KEY) == str(user.pk)]:
            sessions().delete(key)


def _delete_conversations(person: Person) -> None:
    """A turn locks its conversation before its messages, and Django alone would take them in the other order."""
    if person.user:
        with transaction.atomic():
            theirs = Conversation.objects.filter(user=person.user)
            list(theirs.select_for_update().order_by("pk").values("pk"))
            theirs.delete()


def _end_sessions(person: Person, report: Report) -> None:
    """A server wants their credential for this, so it comes before the connections."""
    if person.user is None:
        return
    for source in source_sessions.end_all_of(person.user):
        report.notes.append(f"Their sessions at the source {source} could not be ended. End them there.")


def _end_connections(person: Person, report: Report) -> None:
    """Tokens are revoked before they are deleted, since afterwards nobody could."""
    if person.user is None:
        return
    for connection in attempts.unconfirmed(person.user):
        _revoke(connection, report)
    while connection := person.connections().first():
        _revoke(connection, report)
        # If its tokens have been renewed meanwhile, it stays for another round.
        if Connection.objects.filter(pk=connection.pk, version=connection.version).delete()[0]:
            report.done["connections ended"] += connection.is_active


def _revoke(connection: Connection, report: Report) -> None:
    if connection.is_active and not connection.is_key and not connections.revoke(connection):
        report.notes.append(f"Their access at {connection.provider} could not be revoked. End it there.")


def _delete_files(person: Person, report: Report) -> None:
    while batch := list(person.files()[:BATCH]):
        for row in batch:
            if not store.delete(row):
                raise Unavailable("The file storage is failing, so the erasure is unfinished. Start it again later.")
            report.done["files deleted"] += 1


def _empty_calls(person: Person, report: Report) -> None:
    ended = person.calls().filter(finished_at__isnull=False)
    while batch := list(ended.only("timeline", "decisions")[:BATCH]):
        for call in batch:
            call.decisions = decisions.without(call.decisions, {"role": Approver.USER}, ERASED)
            for decision in call.decisions or ():
                decision["reason"] = ""  # A reviewer's reason may speak of the person.
            call.timeline = [[when, status, ""] for when, status, *_ in call.timeline]
        calls = Call.objects.filter(pk__in=[call.pk for call in batch])
        with transaction.atomic():
            Progress.objects.filter(call__in=calls).delete()
            FileUse.objects.filter(call__in=calls).delete()
            Call.objects.bulk_update(batch, ["timeline", "decisions"])
            calls.filter(Q(decided_by_name=person.name) | Q(approver="user")).exclude(decided_by_name="").update(
                decided_by=None, decided_by_name=ERASED
            )
            report.done["calls emptied"] += calls.update(**_EMPTY_CALL)


@transaction.atomic
def _finish(person: Person, report: Report, by: User | None) -> bool:
    """Delete the user, unless a request that was under way has stored something since. Returns whether it is done."""
    user = person.user and get_user_model()._default_manager.select_for_update().filter(pk=person.user.pk).first()
    if person.calls().exists() or person.files().exists() or person.connections().exists():
        return False
    if person.user and not user:
        return True  # Another erasure has just finished.
    owner = ApplicationUser.of(user)
    details: dict[str, Any] = dict(report.done)
    if owner:
        details["application"] = str(owner.application)
    AuditEvent.objects.create(kind=AuditEvent.Kind.ERASURE, username=by.get_username() if by else "", details=details)
    if user:
        get_application_model().objects.filter(user=user).update(user=None)  # It would be deleted with its owner.
        user_key = user.pk
        try:
            user.delete()
        except (ProtectedError, RestrictedError) as error:
            kinds = ", ".join(sorted({str(row._meta.verbose_name_plural) for row in error.args[1]}))
            raise Conflict(f"Their data here is erased, but the account stays: {kinds} still refer to it.") from None
        mentions.from_changes([user_key])  # The deletion has just been recorded, with their name.
    return True
