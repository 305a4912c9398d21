import hashlib
import json
from typing import Any

from django.conf import settings
from django.db import migrations, models


def write_whole_numbers_plainly(apps: Any, schema_editor: Any) -> None:
    """In the fingerprint of an MCP or chat call, 3.0 counts as 3. A client that is owed an outcome must still find it."""
    calls = apps.get_model("tools_app", "Call").objects
    for call in list(calls.filter(undelivered=True).defer("result", "whole_result", "items", "whole_items")):
        if call.fingerprint == fingerprint(call, call.inputs):  # Otherwise the stored inputs aren't what was sent.
            plain = json.loads(json.dumps(call.inputs), parse_float=plainest)
            calls.filter(pk=call.pk).update(fingerprint=fingerprint(call, plain))


def plainest(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def fingerprint(call: Any, inputs: Any) -> str:
    asked = [str(call.user_id), call.agent_id, call.tool_id, inputs]
    where = [call.conversation, call.project, call.context_items]
    return hashlib.sha256(json.dumps([asked, where], sort_keys=True).encode()).hexdigest()


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("tools_app", "0013_troubled_deliveries"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="call",
            name="exulu_call_undelivered",
        ),
        migrations.AddField(
            model_name="call",
            name="listener",
            field=models.CharField(blank=True, db_default="", default="", max_length=40),
        ),
        migrations.AddField(
            model_name="call",
            name="listener_seen_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="twin_number",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(
                condition=models.Q(("undelivered", True)),
                fields=("fingerprint", "twin_number"),
                name="exulu_call_one_per_twin",
            ),
        ),
        migrations.RunPython(write_whole_numbers_plainly, migrations.RunPython.noop),
    ]
