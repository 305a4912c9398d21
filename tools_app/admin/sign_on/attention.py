"""What the admin's front page says about single sign-on."""

from typing import Any

from django.contrib.auth.models import Group
from django.db.models import Q

from tools_app.definition import config
from tools_app.models import AgentTool, GroupLink, Identity, Role
from tools_app.people.sign_on import setup, statements

SHOWN = 10


def needed() -> dict[str, Any]:
    identities = Identity.objects.filter(issuer=setup.issuer(), user__is_active=True)
    programs = identities.filter(subject__endswith=statements.AUTH0_PROGRAM).select_related("user")
    found: dict[str, Any] = {"programs": [identity.user for identity in programs[:SHOWN]]}
    if setup.domains():
        found["unconfirmed"] = identities.filter(domain="").count()
    if config.current().oidc_groups_claim != setup.NO_GROUPS_CLAIM:
        found["groups"] = _groups_that_may_need_a_link()
    return found


def _groups_that_may_need_a_link() -> list[Group]:
    """Unlinked groups that still have members from the provider, or that are in use and have no members at all."""
    linked = GroupLink.objects.exclude(from_provider="").values("group")
    ready = Role.objects.exclude(group=None).values("group")
    has_the_providers_members = Q(pk__in=Identity.given_groups.through.objects.values("group"))
    is_in_use = Q(pk__in=AgentTool.objects.values("reviewer_group")) | Q(exulu_agents__isnull=False)
    unlinked = Group.objects.exclude(pk__in=linked).exclude(pk__in=ready)
    found = unlinked.filter(has_the_providers_members | (is_in_use & Q(user=None)))
    return list(found.distinct().order_by("name")[:SHOWN])
