"""Links each group that has members from the sign-on provider to the provider's group of the same name."""

from typing import Any

from django.db import migrations
from django.utils import timezone


def link_followers(apps: Any, schema_editor: Any) -> None:
    using = schema_editor.connection.alias
    identities, roles, links, history = (
        apps.get_model("tools_app", name).objects.using(using)
        for name in ("Identity", "Role", "GroupLink", "HistoricalGroupLink")
    )
    # A group that was renamed, or given a permission beyond making one's own tokens, had stopped following.
    followers = {
        group
        for identity in identities.prefetch_related("given_groups")
        for group in identity.given_groups.all()
        if group.name in identity.named_groups
    }
    for group in sorted(followers, key=lambda group: group.pk):
        if roles.filter(group=group).exists() or group.permissions.exclude(codename="add_accesstoken").exists():
            continue
        link = links.create(group=group, from_provider=group.name)
        history.create(
            id=link.pk,
            group_id=group.pk,
            from_provider=group.name,
            history_type="+",
            history_date=timezone.now(),
            history_change_reason="Linked by the upgrade",
        )


def unlink_all(apps: Any, schema_editor: Any) -> None:
    apps.get_model("tools_app", "GroupLink").objects.using(schema_editor.connection.alias).all().delete()


class Migration(migrations.Migration):
    dependencies = [("tools_app", "0018_group_links")]

    operations = [migrations.RunPython(link_followers, unlink_all)]
