from typing import Any

from django.db import migrations

import tools_app.models.fields

STARS = "***"
UNFINISHED = ("awaiting_approval", "awaiting_authorization", "queued", "running")


def note_stars_in_steps(apps: Any, schema_editor: Any) -> None:
    """Nothing says whether the stars in a stored step took the place of a secret, so we assume that they did.

    A call that has handed stars on already is left alone, because its replay must ask for the same steps again.
    """
    steps = apps.get_model("tools_app", "Call").objects.filter(step__gt=0)
    for parent_id in set(steps.filter(parent__status__in=UNFINISHED).values_list("parent", flat=True)):
        its_steps = steps.filter(parent=parent_id)
        if any(STARS in str(inputs) for inputs in its_steps.values_list("inputs", flat=True)):
            continue
        for key, *outcome in its_steps.values_list("pk", "result", "whole_result", "items", "whole_items"):
            if STARS in str(outcome):
                steps.filter(pk=key).update(stand_ins=[STARS])


class Migration(migrations.Migration):
    dependencies = [("tools_app", "0016_identity_domain")]

    operations = [
        migrations.AddField(
            model_name="call",
            name="stand_ins",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.RunPython(note_stars_in_steps, migrations.RunPython.noop),
    ]
