import django.core.validators
import django.db.models.deletion
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import tools_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("tools_app", "0024_health_tickets_and_totals"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="HistoricalRule",
            fields=[
                ("id", models.SlugField(max_length=64, verbose_name="name")),
                ("tools", tools_app.models.fields.VerbatimJSONField(blank=True, default=list)),
                (
                    "agents",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, default=list, verbose_name="only on the agents"
                    ),
                ),
                (
                    "after",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, default=list, verbose_name="only after the tools"
                    ),
                ),
                ("when", models.TextField(blank=True, verbose_name="condition")),
                ("total_of", models.TextField(blank=True, verbose_name="total of")),
                ("total_over", models.CharField(blank=True, max_length=30, verbose_name="total's limit")),
                (
                    "total_per",
                    models.CharField(
                        blank=True,
                        choices=[("hour", "an hour"), ("day", "a day"), ("month", "a month")],
                        max_length=5,
                        verbose_name="total's period",
                    ),
                ),
                ("total_by", models.TextField(blank=True, verbose_name="one total for each")),
                (
                    "then",
                    models.CharField(
                        choices=[("review", "Ask reviewers"), ("ask", "Ask the user"), ("deny", "Deny the call")],
                        default="review",
                        max_length=10,
                        verbose_name="action",
                    ),
                ),
                (
                    "approvals",
                    models.PositiveSmallIntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10),
                        ],
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=500)),
                ("watch", models.BooleanField(default=False, verbose_name="only watch")),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1),
                ),
            ],
            options={
                "verbose_name": "historical rule",
                "verbose_name_plural": "historical rules",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.SlugField(max_length=64, primary_key=True, serialize=False, verbose_name="name")),
                ("tools", tools_app.models.fields.VerbatimJSONField(blank=True, default=list)),
                (
                    "agents",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, default=list, verbose_name="only on the agents"
                    ),
                ),
                (
                    "after",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, default=list, verbose_name="only after the tools"
                    ),
                ),
                ("when", models.TextField(blank=True, verbose_name="condition")),
                ("total_of", models.TextField(blank=True, verbose_name="total of")),
                ("total_over", models.CharField(blank=True, max_length=30, verbose_name="total's limit")),
                (
                    "total_per",
                    models.CharField(
                        blank=True,
                        choices=[("hour", "an hour"), ("day", "a day"), ("month", "a month")],
                        max_length=5,
                        verbose_name="total's period",
                    ),
                ),
                ("total_by", models.TextField(blank=True, verbose_name="one total for each")),
                (
                    "then",
                    models.CharField(
                        choices=[("review", "Ask reviewers"), ("ask", "Ask the user"), ("deny", "Deny the call")],
                        default="review",
                        max_length=10,
                        verbose_name="action",
                    ),
                ),
                (
                    "approvals",
                    models.PositiveSmallIntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10),
                        ],
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=500)),
                ("watch", models.BooleanField(default=False, verbose_name="only watch")),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="RuleCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField(db_index=True)),
                ("problem", models.CharField(blank=True, max_length=300)),
                ("calls", models.PositiveBigIntegerField(default=0)),
                ("is_current", models.BooleanField(default=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="RuleStamp",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stamp", models.UUIDField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Sum",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rule", models.CharField(blank=True, max_length=64)),
                ("tool_id", models.CharField(blank=True, max_length=64)),
                ("key", models.CharField(max_length=400)),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("units", models.BigIntegerField()),
                ("billionths", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="agenttool",
            name="editable",
            field=tools_app.models.fields.VerbatimJSONField(
                blank=True, db_default=[], default=list, verbose_name="inputs that an approver may correct"
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="corrections",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="counted",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="decisions",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="demands",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="edits",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="call",
            name="original_inputs",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="other_groups",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="call",
            name="rules",
            field=tools_app.models.fields.VerbatimJSONField(null=True),
        ),
        migrations.AddField(
            model_name="historicalagenttool",
            name="editable",
            field=tools_app.models.fields.VerbatimJSONField(
                blank=True, db_default=[], default=list, verbose_name="inputs that an approver may correct"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("other_groups__gt", "")), fields=["other_groups"], name="exulu_call_other_groups"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("version__gt", 1)), fields=["user", "finished_at"], name="exulu_call_ran_later"
            ),
        ),
        migrations.AddField(
            model_name="historicalrule",
            name="change",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tools_app.change",
            ),
        ),
        migrations.AddField(
            model_name="historicalrule",
            name="history_user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="historicalrule",
            name="reviewer_group",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="auth.group",
            ),
        ),
        migrations.AddField(
            model_name="rule",
            name="reviewer_group",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="auth.group"
            ),
        ),
        migrations.AddField(
            model_name="rulecount",
            name="rule",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="tools_app.rule",
            ),
        ),
        migrations.AddConstraint(
            model_name="sum",
            constraint=models.UniqueConstraint(
                fields=("rule", "tool_id", "key", "expires_at"), name="exulu_one_sum_per_period"
            ),
        ),
        migrations.AddConstraint(
            model_name="rulecount",
            constraint=models.UniqueConstraint(fields=("rule", "day", "problem"), name="exulu_one_count_per_rule"),
        ),
    ]
