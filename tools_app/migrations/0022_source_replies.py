from django.db import migrations

import tools_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tools_app", "0021_changes"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="short_fields",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="source_reply",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
    ]
