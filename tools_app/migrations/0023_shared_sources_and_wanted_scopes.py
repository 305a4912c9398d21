from django.db import migrations, models

import tools_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tools_app", "0022_source_replies"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="wanted_scopes",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.AddField(
            model_name="historicalsource",
            name="shared",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Tick this if no call depends on an earlier one. All conversations then share a session, and no call fails because it was lost.",
                verbose_name="keeps no state",
            ),
        ),
        migrations.AddField(
            model_name="source",
            name="shared",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Tick this if no call depends on an earlier one. All conversations then share a session, and no call fails because it was lost.",
                verbose_name="keeps no state",
            ),
        ),
    ]
