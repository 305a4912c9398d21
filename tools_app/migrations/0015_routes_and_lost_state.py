import hashlib
import json
from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models
from django.utils import timezone

import tools_app.models.fields


def sync_http_apis_soon(apps: Any, schema_editor: Any) -> None:
    """A sync stores their routes, and proposes to correct the tools that were imported without all their inputs."""
    states = apps.get_model("tools_app", "SourceState").objects.using(schema_editor.connection.alias)
    states.filter(source__kind="openapi").update(next_sync_at=timezone.now())


def note_the_state_of_programs_as_lost(apps: Any, schema_editor: Any) -> None:
    """Programs end with the upgrade. A call that waits was meant for the state that its conversation had there."""
    calls, sessions = apps.get_model("tools_app", "Call").objects, apps.get_model("tools_app", "SourceSession").objects
    for source in apps.get_model("tools_app", "Source").objects.exclude(server=""):
        its_calls = calls.filter(tool_id__in=source.tools.values("pk"))
        waiting = its_calls.filter(finished_at=None).values_list("agent_id", "user", "conversation")
        for agent, user, conversation in set(waiting):
            if its_calls.filter(agent_id=agent, user=user, conversation=conversation, status="succeeded").exists():
                parts = [source.pk, agent, str(user or ""), conversation or None]
                key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
                sessions.create(pk=key, conversation=key, source=source, user_id=user, lost_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [
        ("tools_app", "0014_listeners"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="sourcesession",
            name="conversation",
            field=models.CharField(blank=True, db_default="", db_index=True, default="", max_length=24),
        ),
        migrations.AddField(
            model_name="sourcesession",
            name="lost_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="sourcesession",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="sourcestate",
            name="routes",
            field=tools_app.models.fields.VerbatimJSONField(db_default=[], default=list),
        ),
        migrations.AlterField(
            model_name="historicalsource",
            name="allowed_origins",
            field=models.TextField(
                blank=True,
                help_text="Where else its operations and redirects may go. One on each line, such as https://files.example.com.",
                verbose_name="other origins",
            ),
        ),
        migrations.AlterField(
            model_name="source",
            name="allowed_origins",
            field=models.TextField(
                blank=True,
                help_text="Where else its operations and redirects may go. One on each line, such as https://files.example.com.",
                verbose_name="other origins",
            ),
        ),
        migrations.RunPython(sync_http_apis_soon, migrations.RunPython.noop),
        migrations.RunPython(note_the_state_of_programs_as_lost, migrations.RunPython.noop),
    ]
