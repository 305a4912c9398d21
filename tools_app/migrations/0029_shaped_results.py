from django.db import migrations

import tools_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tools_app", "0028_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="agenttool",
            name="result",
            field=tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="call",
            name="shaping",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.AddField(
            model_name="historicalagenttool",
            name="result",
            field=tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict),
        ),
    ]
