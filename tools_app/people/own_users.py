"""What an application may say of its own users: their name, their address and their groups."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db import IntegrityError, transaction
from django.db.models.signals import m2m_changed, pre_delete
from django.dispatch import receiver

from tools_app.definition.errors import Conflict, Forbidden
from tools_app.models import ApplicationUser, changes
from tools_app.models.fields import User
from tools_app.people import application_users

_User: Any = get_user_model()
_NAME = "first_name"


def describe(service: User, external_id: str, *, name: str, email: str, groups: Collection[str]) -> None:
    """Make the user if need be, and replace what the application said before. Raises `Refusal`.

    They stay in any group that the application isn't in, since only an administrator can have put them there.
    """
    with changes.making(service):
        _lock(service.pk)
        own_groups = {group.name: group for group in service.groups.all()}
        for each in groups:
            if each not in own_groups:
                raise Forbidden(f"The application is in no group named {each!r}, so its users can't be put there.")
        user = application_users.user_of(service.exulu_owner.application, external_id)
        _store(user, {_NAME: name, user.get_email_field_name(): email})
        user.groups.remove(*(group for each, group in own_groups.items() if each not in groups))
        user.groups.add(*(own_groups[each] for each in groups))


def _store(user: User, details: dict[str, str]) -> None:
    """A project's user model may lack a field, or use the address as the username."""
    fields = {field.name for field in user._meta.concrete_fields} - {user.USERNAME_FIELD}
    changed = [name for name, value in details.items() if name in fields and getattr(user, name) != value]
    for name in changed:
        most = user._meta.get_field(name).max_length
        if most and len(details[name]) > most:
            raise Conflict(f"A user's {name} can have {most} characters here.")
        setattr(user, name, details[name])
    try:
        with transaction.atomic():
            user.save(update_fields=changed)
    except IntegrityError:
        raise Conflict("Each user here needs an email address of their own.") from None


def _lock(service_key: Any) -> None:
    """So no user is put into a group at the moment when the application leaves it."""
    list(_User._base_manager.select_for_update().filter(pk=service_key).values_list("pk"))


def _take_out(services: Any, groups: Any) -> None:
    """Take the own users of these service users' applications out of these groups."""
    field = _User._meta.get_field("groups")
    member, group = field.m2m_field_name(), field.m2m_reverse_field_name()
    for service in ApplicationUser.objects.filter(user__in=services, external_id="").exclude(application=None):
        _lock(service.user_id)
        users = ApplicationUser.objects.filter(application=service.application_id).exclude(external_id="")
        memberships = field.remote_field.through.objects.filter(**{f"{member}__in": users.values("user")})
        memberships.filter(**{f"{group}__in": groups}).delete()


@receiver(m2m_changed, sender=_User.groups.through)
def _follow_the_application(instance: Any, action: str, reverse: bool, pk_set: Any, **kwargs: Any) -> None:
    """Clearing a group needs nothing of us, since it takes everybody out."""
    if action == "post_remove" and reverse:
        _take_out(pk_set, [instance.pk])
    elif action == "post_remove":
        _take_out([instance.pk], pk_set)
    elif action == "pre_clear" and not reverse:
        _leave_all(instance.pk)


@receiver(pre_delete, sender=ApplicationUser)
def _before_a_deletion(instance: ApplicationUser, **kwargs: Any) -> None:
    if not instance.external_id:
        _leave_all(instance.user_id)


def _leave_all(user_key: Any) -> None:
    _take_out([user_key], Group.objects.filter(user=user_key).values("pk"))
