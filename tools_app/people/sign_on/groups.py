"""Makes a user's groups follow those that the provider names. Groups that were given by hand are left alone.

A group follows only the provider's group that an administrator has named on it. Its own name counts for nothing,
because at many providers anybody may make a group of any name.
"""

import logging
from typing import Any

from django.contrib.auth.models import Group
from django.db.models.signals import post_save
from django.dispatch import receiver

from tools_app.definition import config
from tools_app.definition.errors import Forbidden
from tools_app.models import GroupLink, Identity, Role
from tools_app.models.fields import User
from tools_app.people import permissions, roles

logger = logging.getLogger(__name__)


def follow(identity: Identity, names: list[str]) -> None:
    """The caller holds the lock on the identity's row, and saves it afterwards."""
    user, is_admin = identity.user, config.current().oidc_admin_group in names
    # The lock keeps us from adding somebody to a group that is being unlinked.
    links = GroupLink.objects.select_for_update().filter(from_provider__in=names).order_by("pk")
    wanted = {link.group_id for link in links}
    if is_admin:
        wanted |= _administrators()
    given, held = (set(groups.values_list("pk", flat=True)) for groups in (identity.given_groups, user.groups))
    for groups in identity.given_groups, user.groups:
        groups.remove(*(given - wanted))
        groups.add(*(wanted - held))
    identity.named_groups = names

    has_the_field = any(field.name == "is_staff" for field in user._meta.concrete_fields)
    gains = is_admin and has_the_field and not user.is_staff
    loses = not is_admin and identity.gave_staff_status
    if gains or loses:
        user.is_staff = identity.gave_staff_status = is_admin
        user.save(update_fields=["is_staff"])


def followed_by(group: Group) -> str:
    """The name of the provider's group that `group` follows, or an empty text."""
    link = GroupLink.objects.filter(group=group.pk).first()
    if link:
        return link.from_provider
    return ""


def require_may_link(user: User, group: Group, name: str) -> None:
    """Raise `Forbidden` unless `user` may make the group follow `name`. The caller holds the lock on the group."""
    permissions.require(user, "change", Group)
    if not name or user.is_superuser or group.pk is None:
        return
    # A ready group gets further permissions from `migrate`, even if it has none today.
    if group.permissions.exists() or Role.objects.filter(group=group).exists():
        raise Forbidden("This group has permissions, so only a superuser can make it follow the provider.")


def require_may_add_permissions(user: User, name: str) -> None:
    """Otherwise one could link a group first, and give it its permissions afterwards."""
    if name and not user.is_superuser:
        raise Forbidden("Only a superuser can give permissions to a group that follows the provider.")


@receiver(post_save, sender=GroupLink)
def _drop_former_members(instance: GroupLink, **kwargs: Any) -> None:
    """Whoever came in by the former name leaves at once, and not only at their next sign-in."""
    names = {instance.from_provider}
    if Role.objects.filter(name=roles.ADMINISTRATOR, group=instance.group_id).exists():
        names.add(config.current().oidc_admin_group)
    for identity in Identity.objects.filter(given_groups=instance.group_id).select_related("user"):
        if names.isdisjoint(identity.named_groups):
            identity.given_groups.remove(instance.group_id)
            identity.user.groups.remove(instance.group_id)


def _administrators() -> set[int]:
    role = Role.objects.filter(name=roles.ADMINISTRATOR).first()
    if role is None or role.group_id is None:
        logger.warning("EXULU_OIDC_ADMIN_GROUP gives no rights, because the group %r is gone.", roles.ADMINISTRATOR)
        return set()
    return {role.group_id}
