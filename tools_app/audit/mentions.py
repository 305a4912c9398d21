"""Where a person's name stands in records that aren't their own calls."""

import re
from collections.abc import Collection
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Q, TextField, Value
from django.db.models.functions import Cast, Replace
from oauth2_provider.models import get_application_model

from tools_app.calls import timeline
from tools_app.calls.approving import decisions
from tools_app.calls.telling import model_output
from tools_app.calls.usage import ledger
from tools_app.definition import plain_json
from tools_app.models import (
    ApplicationUser,
    AuditEvent,
    Call,
    Change,
    Occurrence,
    RefusedCall,
    Schedule,
    SourceTool,
    Status,
)
from tools_app.models.call import CallQuerySet
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.setup.history import saves

ERASED = "(erased)"  # Django allows no brackets in a username, so this is nobody's.
NAME_COLUMNS = frozenset({"first_name", "last_name", "name", "full_name"})  # Where user models keep a person's name.

# Each table that holds a username, with the column and what else the person wrote there.
_COLUMNS: tuple[tuple[Any, str, dict[str, Any]], ...] = (
    (Call, "decided_by_name", {"decided_by": None, "reason": ""}),
    (RefusedCall, "username", {"reason": ""}),
    (SourceTool, "accepted_by", {}),
    (AuditEvent, "username", {}),
)
_IMPERSONAL_FIELDS = ("application", "expires", "provider")  # Of a token or a connection.
_QUOTING_COLUMNS = ("error_message", "traceback", "result", "whole_result", "memory")


def exist(name: str) -> bool:
    tables: list[tuple[Any, str]] = [(Call, "username"), *((model, column) for model, column, _ in _COLUMNS)]
    in_a_column = any(model.objects.filter(**{column: name}).exists() for model, column in tables)
    was_searched_for = any(name in each.details.get("people", ()) for each in _exports())
    in_a_change = Change.objects.filter(Q(username=name) | _about_a_user(name)).exists()
    return in_a_column or in_a_change or was_searched_for or _noted(Call.objects.all(), {"by": name}).exists()


def names_of(user: User) -> set[str]:
    """The user's name, and those that the record shows they had before, unless somebody else has them now."""
    asked_as = Call.objects.filter(user=user).values_list("username", flat=True).distinct()
    return {user.get_username(), *_unclaimed({*asked_as, *_decided_as(user)})}


def remove(names: Collection[str], user: User | None) -> None:
    """What `exist` and `names_of` read goes last, so that a second try finds what an interrupted one has left."""
    spellings, owner = set(names), ApplicationUser.of(user)
    if user:
        spellings |= _unclaimed({_own_address(user), ApplicationUser.name_of(user)})
    # An application may pick any word as an id. Django's log never has it alone, so there it would blank other text.
    searched = spellings | _unclaimed(_name_words(user) | ({owner.external_id} if owner else set()))
    _from_exports(_as_words(searched), names)
    if apps.is_installed("django.contrib.admin"):
        _from_admin_log(_as_words(spellings), user)
    _from_logged_changes(_as_words(spellings))
    for name in names:
        _from_timelines(Call.objects.all(), {"by": name})
    _from_parents(Call.objects.filter(decided_by_name__in=names))
    if user:
        decided = Call.objects.filter(decided_by=user)
        for name in _decided_as(user).difference(names):
            _from_timelines(decided, {"by": name})
        _from_timelines(Call.objects.all(), {"user": str(user.pk)})
        _from_parents(decided)
    from_columns(names)
    if user:
        decided.update(decided_by=None, decided_by_name=ERASED, reason="")
        ledger.forget_approver(user.pk)
        from_changes({user.pk, *_deleted_users_named(names)})
    else:
        from_changes(_deleted_users_named(names))


@transaction.atomic
def from_changes(user_keys: Collection[Any]) -> None:
    """What these users changed stays on record, and so do the groups and rights that they had. Their names don't."""
    _from_schedules(user_keys)
    Change.objects.filter(user__in=user_keys).update(username=ERASED)
    about_them = Change.objects.filter(person_key__in=[str(key) for key in user_keys])
    about_them.filter(subject_model=get_user_model()._meta.label_lower).update(subject_name=ERASED)
    for change in about_them:
        for name, pair in change.differences.items():
            if pair and name not in _IMPERSONAL_FIELDS:
                change.differences[name] = [_erased(value) for value in pair]
        change.save(update_fields=["differences"])


def _from_schedules(user_keys: Collection[Any]) -> None:
    """What ran in these users' names loses its inputs, as their calls do. The history holds only their keys."""
    theirs = Schedule.history.filter(user__in=user_keys)
    names = set(theirs.values_list("id", flat=True))
    theirs.update(inputs={})
    for rows in Schedule.history, Schedule.objects:
        rows.filter(id__in=names, user=None).update(inputs={})
    Occurrence.objects.filter(schedule__in=names).update(problem="")


def _erased(value: Any) -> Any:
    if value and isinstance(value, str):
        return ERASED
    return value


def _about_a_user(name: str) -> Q:
    return Q(subject_model=get_user_model()._meta.label_lower, subject_name=name)


def _deleted_users_named(names: Collection[str]) -> set[Any]:
    """The keys of the deleted users who had one of these names in a change."""
    model = get_user_model()
    keys: set[Any] = set()
    for name in names:
        keys.update(Change.objects.filter(username=name).values_list("user", flat=True))
        subjects = Change.objects.filter(_about_a_user(name)).values_list("subject_key", flat=True)
        keys.update(model._meta.pk.to_python(key) for key in subjects)
    return keys - set(model._default_manager.filter(pk__in=keys).values_list("pk", flat=True))


def from_columns(names: Collection[str]) -> None:
    for model, column, written in _COLUMNS:
        model.objects.filter(**{f"{column}__in": names}).update(**{column: ERASED}, **written)


def _own_address(user: User) -> str:
    """An application may give its user any address, and must not erase a person's from the record that way."""
    field = user.get_email_field_name()
    address = str(getattr(user, field, "") or "")
    if address and ApplicationUser.of(user):
        people = get_user_model()._default_manager.filter(exulu_owner=None)
        if people.filter(**{f"{field}__iexact": address}).exists():
            return ""
    return address


def _decided_as(user: User) -> set[str]:
    return set(Call.objects.filter(decided_by=user).values_list("decided_by_name", flat=True).distinct())


def _unclaimed(names: set[str]) -> set[str]:
    """Those that are nobody's username."""
    model = get_user_model()
    users = model._default_manager.filter(**{f"{model.USERNAME_FIELD}__in": names})
    return names - {"", None, *users.values_list(model.USERNAME_FIELD, flat=True)}


def _as_words(spellings: set[str]) -> re.Pattern[str]:
    """Finds each of them, except as a part of a longer name."""
    any_of_them = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.compile(rf"(?<![\w.@+-])({any_of_them})(?![\w@+-]|\.\w)", re.IGNORECASE)


def _noted(calls: CallQuerySet, person: dict[str, str]) -> CallQuerySet:
    written = plain_json.dumps(person)[1:-1]
    texts = {"moves": Cast("timeline", TextField()), "decided": Cast("decisions", TextField())}
    return calls.alias(**texts).filter(Q(moves__contains=written) | Q(decided__contains=written))


def _from_timelines(calls: CallQuerySet, person: dict[str, str]) -> None:
    for key in list(_noted(calls, person).values_list("pk", flat=True)):
        with transaction.atomic():  # A move takes the same lock, and so doesn't write the name back.
            row = Call.objects.select_for_update().filter(pk=key)
            for entries, decided in row.values_list("timeline", "decisions"):
                cleared = timeline.without(entries, person, ERASED)
                row.update(timeline=cleared, decisions=decisions.without(decided, person, ERASED))


def _from_parents(decided: CallQuerySet) -> None:
    """A denied call's parent was told the reason, and may hold it in its own error, result or memory."""
    denied = decided.filter(status=Status.DENIED, parent__isnull=False).exclude(reason="")
    for first_parent, reason in denied.values_list("parent", "reason"):
        said = model_output.because(reason)
        cleared = {}
        for column in _QUOTING_COLUMNS:
            as_text = Replace(column, Value(said), output_field=TextField())
            cleared[column] = Replace(as_text, Value(plain_json.dumps(said)[1:-1]))
        parent_id: Any = first_parent
        while parent_id:
            parent = Call.objects.filter(pk=parent_id)
            parent.update(**cleared)
            parent_id = parent.values_list("parent", flat=True).first()


def _name_words(user: User | None) -> set[str]:
    """The search for calls finds a person by any of these."""
    return {word for column in NAME_COLUMNS for word in str(getattr(user, column, None) or "").split()}


def _exports() -> Any:
    return AuditEvent.objects.filter(kind=AuditEvent.Kind.EXPORT)


def _from_exports(pattern: re.Pattern[str], names: Collection[str]) -> None:
    """An export's filters may name the person."""
    for event in _exports():
        named: dict[str, Any] = {key: ERASED for key in ("user", "q") if pattern.search(event.details.get(key, ""))}
        people = event.details.get("people", ())
        if not set(people).isdisjoint(names):
            named |= {"q": ERASED, "people": [each for each in people if each not in names]}
        if named:
            AuditEvent.objects.filter(pk=event.pk).update(details=event.details | named)


def _from_logged_changes(pattern: re.Pattern[str]) -> None:
    """These are copies from Django's log, and name a person in the same places."""
    unrelated = [model._meta.label_lower for model in (Group, get_application_model())]
    for change in Change.objects.filter(kind=Kind.LOGGED).exclude(subject_model__in=unrelated):
        name = pattern.sub(ERASED, change.subject_name)[:255]
        values = {"text": pattern.sub(ERASED, change.values["text"])}
        if name != change.subject_name or values != change.values:
            Change.objects.filter(pk=change.pk).update(subject_name=name, values=values)


def _from_admin_log(pattern: re.Pattern[str], user: User | None) -> None:
    """Django's log names them in the entries about their account, tokens and connections."""
    log, types = apps.get_model("admin.LogEntry").objects, apps.get_model("contenttypes.ContentType").objects
    if user:
        log.filter(content_type=types.get_for_model(user), object_id=str(user.pk)).update(object_repr=ERASED)
    unrelated = types.get_for_models(*saves.MODELS, Group, get_application_model()).values()
    for key, *texts in list(log.exclude(content_type__in=unrelated).values_list("pk", "object_repr", "change_message")):
        cleared = [pattern.sub(ERASED, text) for text in texts]
        if cleared != texts:
            log.filter(pk=key).update(object_repr=cleared[0][:200], change_message=cleared[1])
