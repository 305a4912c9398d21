import django.core.validators
from django.db import migrations, models

import tools_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("tools_app", "0027_from_user"),
    ]

    operations = [
        migrations.AddField(
            model_name="agenttool",
            name="alias",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="The name that the model and callers get, such as my_account. Empty keeps the tool's id.",
                max_length=64,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[A-Za-z_][A-Za-z0-9_]*\\Z", "Use letters, digits and '_', and no digit first."
                    )
                ],
            ),
        ),
        migrations.AddField(
            model_name="agenttool",
            name="hidden",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="It is in no list, and no model or client can call it. A tool that wraps it still can.",
                verbose_name="only for other tools",
            ),
        ),
        migrations.AddField(
            model_name="agenttool",
            name="input_descriptions",
            field=tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="historicalagenttool",
            name="alias",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="The name that the model and callers get, such as my_account. Empty keeps the tool's id.",
                max_length=64,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[A-Za-z_][A-Za-z0-9_]*\\Z", "Use letters, digits and '_', and no digit first."
                    )
                ],
            ),
        ),
        migrations.AddField(
            model_name="historicalagenttool",
            name="hidden",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="It is in no list, and no model or client can call it. A tool that wraps it still can.",
                verbose_name="only for other tools",
            ),
        ),
        migrations.AddField(
            model_name="historicalagenttool",
            name="input_descriptions",
            field=tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict),
        ),
        migrations.AddConstraint(
            model_name="agenttool",
            constraint=models.UniqueConstraint(
                condition=models.Q(("alias__gt", "")), fields=("agent", "alias"), name="exulu_one_tool_per_alias"
            ),
        ),
    ]
