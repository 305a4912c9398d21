"""The two ready groups, "Tool administrator" and "Auditor".

To give a group a further permission, add a line such as `*_may("view", Report)` to one of the lists below. The next
`migrate` grants it, and records that in the group's `Role`. No permission is granted twice, so one that an
administrator takes away stays away. A renamed group still gets new permissions, and a deleted one is not made again.
"""

from typing import Any

from django.apps import apps as installed
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group
from django.db import DEFAULT_DB_ALIAS, router, transaction
from django.db.models.signals import post_migrate
from django.dispatch import receiver
from oauth2_provider.models import get_access_token_model, get_application_model, get_refresh_token_model

from tools_app.models import (
    Agent,
    AgentTool,
    ApplicationGrant,
    Call,
    Connection,
    GroupLink,
    RefusedCall,
    Rule,
    Schedule,
    Skill,
    Source,
    Suspension,
    Toolset,
    ToolsetTool,
    Variable,
    Webhook,
)


def _may(action: str, *models: Any) -> list[str]:
    return [f"{model._meta.app_label}.{action}_{model._meta.model_name}" for model in models]


_EDITED = (
    *(Agent, AgentTool, Rule, Schedule, Skill, Source, Variable, Suspension, Toolset, ToolsetTool, Webhook),
    *(get_application_model(), ApplicationGrant),
)
_TOKENS = (get_access_token_model(), get_refresh_token_model())

# Neither group may read calls' contents, nor change users and groups.
_LOOKING = [
    *_may("view", *_EDITED, *_TOKENS),
    *_may("view", Call, RefusedCall, Connection, GroupLink),
]
_CHANGING = [
    *_may("add", *_EDITED, get_access_token_model()),
    *_may("change", *_EDITED),
    *_may("delete", *_EDITED, *_TOKENS, Connection),
    *_may("use", Variable),
    *_may("cancel", Call),
]
ADMINISTRATOR = "Tool administrator"
ROLES = {ADMINISTRATOR: [*_LOOKING, *_CHANGING], "Auditor": [*_LOOKING]}


def create(using: str = DEFAULT_DB_ALIAS, apps: Any = installed) -> None:
    """Makes each group that was never made, and gives it those of its permissions that it never had."""
    roles, groups, permissions = (
        apps.get_model(model).objects.using(using) for model in ("tools_app.Role", "auth.Group", "auth.Permission")
    )
    known = {f"{each.content_type.app_label}.{each.codename}": each for each in permissions.select_related()}
    for name, wanted in ROLES.items():
        with transaction.atomic(using):
            role, is_new = roles.select_for_update().get_or_create(name=name)
            if is_new and not groups.filter(name=name).exists():
                role.group = groups.create(name=name)
            # A permission whose model isn't migrated yet is left for the `migrate` that brings it.
            new = sorted((known.keys() & wanted) - set(role.granted))
            if role.group:
                role.group.permissions.add(*(known[each] for each in new))
            role.granted += new
            role.save()


@receiver(post_migrate)
def _after_migrate(app_config: Any, using: str, plan: Any = None, apps: Any = installed, **kwargs: Any) -> None:
    # `flush` sends this signal too, with no plan, and should leave the database empty.
    if app_config.label != "tools_app" or plan is None or not router.allow_migrate_model(using, Group):
        return
    try:
        apps.get_model("tools_app.Role")
    except LookupError:
        return  # The database was migrated to a point before that table.
    for label in {permission.partition(".")[0] for wanted in ROLES.values() for permission in wanted}:
        # Django makes each app's permissions on this same signal, and that app's turn may come after ours.
        create_permissions(installed.get_app_config(label), verbosity=0, using=using, apps=apps)
    create(using, apps)
