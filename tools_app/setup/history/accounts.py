"""Records the changes to users, groups and applications. Their models aren't ours, and so keep no history.

We listen to signals, since a project may have admin pages of its own for them. A write is recorded if it is part of one
of our changes, or if somebody makes it in the admin.
"""

from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group, Permission
from django.db.models import Q
from django.db.models.signals import m2m_changed, post_save, pre_delete, pre_save
from oauth2_provider.models import get_application_model

from tools_app.models import Change, changes
from tools_app.models.changes import Action, Door

_User: Any = get_user_model()

# Of any other field we record only that it has changed, since it may hold a secret.
_FIELDS_WITH_VALUES = {
    _User: {_User.USERNAME_FIELD, _User.get_email_field_name(), "first_name", "last_name"},
    Group: {"name"},
    get_application_model(): {"name", "redirect_uris", "allowed_origins", "client_type", "authorization_grant_type"},
}
_IGNORED_FIELDS = {"last_login", "date_joined", "created", "updated"}
_RELATIONS = {
    field.remote_field.through: field
    for model in (_User, Group)
    for field in model._meta.many_to_many
    if field.related_model in (Group, Permission)
}


def _is_recorded() -> bool:
    if changes.is_open():
        return True
    return changes.current_door() == Door.ADMIN and changes.current_user() is not None


def _before_a_save(sender: Any, instance: Any, raw: bool, **kwargs: Any) -> None:
    if not raw and _is_recorded():
        instance.exulu_stored = sender._base_manager.filter(pk=instance.pk).first()


def _after_a_save(sender: Any, instance: Any, update_fields: Any, **kwargs: Any) -> None:
    if "exulu_stored" not in vars(instance):
        return
    stored = vars(instance).pop("exulu_stored")
    differences: dict[str, Any] = {}
    for field in sender._meta.concrete_fields:
        is_saved = update_fields is None or field.name in update_fields
        if field.primary_key or field.name in _IGNORED_FIELDS or not is_saved:
            continue
        old = getattr(stored, field.attname, None)
        new = getattr(instance, field.attname)
        if old == new or (stored is None and not new):
            continue
        if isinstance(new, bool) or field.name in _FIELDS_WITH_VALUES[sender]:
            differences[field.name] = [old, new]
        elif stored is not None:
            differences[field.name] = None
    if stored is None:
        changes.note(instance, Action.CREATED, differences)
    elif differences:
        changes.note(instance, Action.CHANGED, differences)


def _before_a_deletion(instance: Any, **kwargs: Any) -> None:
    if _is_recorded() or _is_on_record(instance):
        changes.note(instance, Action.DELETED)


def _is_on_record(instance: Any) -> bool:
    """Erasing a deleted user finds their changes by way of the entry for the deletion, which has their last name."""
    if not isinstance(instance, _User):
        return False
    return Change.objects.filter(Q(user=instance.pk) | Q(person_key=str(instance.pk))).exists()


def _around_new_members(sender: Any, instance: Any, action: str, reverse: bool, pk_set: Any, **kwargs: Any) -> None:
    """Django sends this before and after. `group.user_set.add(ada)` is recorded as a change to Ada's groups."""
    if not _is_recorded():
        return
    field = _RELATIONS[sender]
    if action.startswith("post_"):
        for owner, old in vars(instance).pop("exulu_members", ()):
            new = _members(owner, field.name)
            if new != old:
                changes.note(owner, Action.CHANGED, {field.name: [old, new]})
        return
    owners: Any
    if not reverse:
        owners = [instance]
    elif pk_set is None:  # The relation is being cleared.
        owners = field.model._base_manager.filter(**{field.name: instance})
    else:
        owners = field.model._base_manager.filter(pk__in=pk_set)
    instance.exulu_members = [(owner, _members(owner, field.name)) for owner in owners]


def _members(owner: Any, relation: str) -> list[str]:
    members = getattr(owner, relation)
    if members.model is Permission:
        return sorted(f"{app}.{name}" for app, name in members.values_list("content_type__app_label", "codename"))
    return sorted(members.values_list("name", flat=True))


for _model in _FIELDS_WITH_VALUES:
    pre_save.connect(_before_a_save, sender=_model)
    post_save.connect(_after_a_save, sender=_model)
    pre_delete.connect(_before_a_deletion, sender=_model)
for _through in _RELATIONS:
    m2m_changed.connect(_around_new_members, sender=_through)
