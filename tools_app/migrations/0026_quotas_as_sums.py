from typing import Any

from django.db import migrations


def copy_the_counts(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    model = apps.get_model("tools_app.Sum")
    sums = [
        model(
            tool_id=used.tool_id,
            key=f"{used.agent_id} {used.per} {used.user_id}",
            expires_at=used.expires_at,
            units=used.calls,
            billionths=0,
        )
        for used in apps.get_model("tools_app.QuotaUse").objects.using(alias).iterator()
    ]
    model.objects.using(alias).bulk_create(sums, batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("tools_app", "0025_rules")]

    operations = [
        migrations.RunPython(copy_the_counts, migrations.RunPython.noop),
        migrations.DeleteModel(name="QuotaUse"),
    ]
