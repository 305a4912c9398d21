"""A group's members, for its page."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group

from tools_app.admin.common import own_pages
from tools_app.models import ApplicationUser, Identity
from tools_app.models.fields import User
from tools_app.people import permissions

MOST_NAMED = 500


def of(group: Group, *, reader: User, site: admin.AdminSite) -> list[dict[str, Any]]:
    """Those from the provider, and then the rest. A reader who may not view users gets only their numbers."""
    model = get_user_model()
    members = model._default_manager.filter(groups=group).order_by(model.USERNAME_FIELD)
    given = Identity.objects.filter(given_groups=group).values("user")
    parts = []
    for title, users in (
        ("From the sign-on provider", members.filter(pk__in=given)),
        ("Added by hand", members.exclude(pk__in=given)),
    ):
        count = users.count()
        named = []
        if permissions.may_view(reader, model):
            named = [_member(user, site) for user in users.select_related("exulu_owner__application")[:MOST_NAMED]]
        if count:
            parts.append({"title": title, "count": count, "named": named, "more": count - len(named)})
    return parts


def _member(user: User, site: admin.AdminSite) -> dict[str, Any]:
    url = ""
    if site.is_registered(type(user)):
        url = own_pages.url_of(site.get_model_admin(type(user)), "change", user.pk)
    return {"name": ApplicationUser.name_of(user), "url": url, "is_active": user.is_active}
