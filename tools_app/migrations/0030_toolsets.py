import django.core.validators
import django.db.models.deletion
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import tools_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("tools_app", "0029_shaped_results"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Toolset",
            fields=[
                (
                    "id",
                    models.SlugField(
                        help_text="Such as erp_basics. It can't be changed later.",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                        verbose_name="name",
                    ),
                ),
                ("description", models.TextField(blank=True, help_text="For your colleagues. No model reads it.")),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="HistoricalToolset",
            fields=[
                (
                    "id",
                    models.SlugField(
                        help_text="Such as erp_basics. It can't be changed later.", max_length=64, verbose_name="name"
                    ),
                ),
                ("description", models.TextField(blank=True, help_text="For your colleagues. No model reads it.")),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1),
                ),
                (
                    "change",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.change",
                    ),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical toolset",
                "verbose_name_plural": "historical toolsets",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalToolsetTool",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("tool_id", models.CharField(max_length=64, verbose_name="tool")),
                ("enabled", models.BooleanField(default=False, verbose_name="switched on")),
                (
                    "approval",
                    models.CharField(
                        choices=[
                            ("default", "As the code says"),
                            ("never", "No approval"),
                            ("user", "The user approves"),
                            ("reviewer", "A reviewer approves"),
                        ],
                        default="default",
                        max_length=10,
                    ),
                ),
                (
                    "alias",
                    models.CharField(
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
                (
                    "hidden",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="It is in no list, and no model or client can call it. A tool that wraps it still can.",
                        verbose_name="only for other tools",
                    ),
                ),
                (
                    "description",
                    models.TextField(blank=True, help_text="What the model reads. Empty keeps the code's description."),
                ),
                (
                    "input_descriptions",
                    tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict),
                ),
                ("config", tools_app.models.fields.VerbatimJSONField(blank=True, default=dict)),
                ("variables", tools_app.models.fields.VerbatimJSONField(blank=True, default=dict)),
                (
                    "fixed",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, db_default={}, default=dict, verbose_name="fixed inputs"
                    ),
                ),
                (
                    "from_user",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, db_default={}, default=dict, verbose_name="inputs that are the caller's"
                    ),
                ),
                (
                    "editable",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, db_default=[], default=list, verbose_name="inputs that an approver may correct"
                    ),
                ),
                ("result", tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict)),
                (
                    "groups",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, db_default=[], default=list, verbose_name="only for the groups"
                    ),
                ),
                (
                    "quota_calls",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="quota",
                    ),
                ),
                (
                    "quota_per",
                    models.CharField(
                        blank=True,
                        choices=[("hour", "an hour"), ("day", "a day"), ("month", "a month")],
                        db_default="day",
                        default="day",
                        max_length=5,
                        verbose_name="quota's period",
                    ),
                ),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1),
                ),
                (
                    "change",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.change",
                    ),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "reviewer_group",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        help_text="Its members decide when a reviewer must approve. Nobody reviews their own call.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "toolset",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.toolset",
                    ),
                ),
            ],
            options={
                "verbose_name": "historical toolset tool",
                "verbose_name_plural": "historical toolset tools",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalAgent_toolsets",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("m2m_history_id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "agent",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_tablespace="",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.agent",
                    ),
                ),
                (
                    "history",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tools_app.historicalagent",
                    ),
                ),
                (
                    "toolset",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_tablespace="",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.toolset",
                    ),
                ),
            ],
            options={
                "verbose_name": "HistoricalAgent_toolsets",
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.AddField(
            model_name="agent",
            name="toolsets",
            field=models.ManyToManyField(
                blank=True,
                help_text="It gets their tools, and follows their changes.",
                related_name="agents",
                to="tools_app.toolset",
            ),
        ),
        migrations.AddField(
            model_name="agenttool",
            name="from_toolset",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="copies",
                to="tools_app.toolset",
            ),
        ),
        migrations.AddField(
            model_name="historicalagenttool",
            name="from_toolset",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tools_app.toolset",
            ),
        ),
        migrations.CreateModel(
            name="ToolsetTool",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool_id", models.CharField(max_length=64, verbose_name="tool")),
                ("enabled", models.BooleanField(default=False, verbose_name="switched on")),
                (
                    "approval",
                    models.CharField(
                        choices=[
                            ("default", "As the code says"),
                            ("never", "No approval"),
                            ("user", "The user approves"),
                            ("reviewer", "A reviewer approves"),
                        ],
                        default="default",
                        max_length=10,
                    ),
                ),
                (
                    "alias",
                    models.CharField(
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
                (
                    "hidden",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="It is in no list, and no model or client can call it. A tool that wraps it still can.",
                        verbose_name="only for other tools",
                    ),
                ),
                (
                    "description",
                    models.TextField(blank=True, help_text="What the model reads. Empty keeps the code's description."),
                ),
                (
                    "input_descriptions",
                    tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict),
                ),
                ("config", tools_app.models.fields.VerbatimJSONField(blank=True, default=dict)),
                ("variables", tools_app.models.fields.VerbatimJSONField(blank=True, default=dict)),
                (
                    "fixed",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, db_default={}, default=dict, verbose_name="fixed inputs"
                    ),
                ),
                (
                    "from_user",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, db_default={}, default=dict, verbose_name="inputs that are the caller's"
                    ),
                ),
                (
                    "editable",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, db_default=[], default=list, verbose_name="inputs that an approver may correct"
                    ),
                ),
                ("result", tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict)),
                (
                    "groups",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, db_default=[], default=list, verbose_name="only for the groups"
                    ),
                ),
                (
                    "quota_calls",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="quota",
                    ),
                ),
                (
                    "quota_per",
                    models.CharField(
                        blank=True,
                        choices=[("hour", "an hour"), ("day", "a day"), ("month", "a month")],
                        db_default="day",
                        default="day",
                        max_length=5,
                        verbose_name="quota's period",
                    ),
                ),
                (
                    "reviewer_group",
                    models.ForeignKey(
                        blank=True,
                        help_text="Its members decide when a reviewer must approve. Nobody reviews their own call.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "toolset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tools", to="tools_app.toolset"
                    ),
                ),
            ],
            options={
                "ordering": ("toolset_id", "tool_id"),
                "constraints": [
                    models.UniqueConstraint(fields=("toolset", "tool_id"), name="exulu_one_row_per_toolset_tool")
                ],
            },
        ),
    ]
