"""A new database gets each table in one step, which halves the time of the first start.

A database that has any of the replaced migrations goes on through those.
"""

import datetime
import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import simple_history.models
from django.conf import settings
from django.db import migrations, models
from oauth2_provider.settings import oauth2_settings

import tools_app.models.fields


class Migration(migrations.Migration):
    initial = True

    replaces = [
        ("tools_app", "0001_initial"),
        ("tools_app", "0002_role"),
        ("tools_app", "0003_secret_inputs_and_shown_defaults"),
        ("tools_app", "0004_sent_forms_and_token_names"),
        ("tools_app", "0005_calls_by_error_code"),
        ("tools_app", "0006_files"),
        ("tools_app", "0007_sources"),
        ("tools_app", "0008_openapi"),
        ("tools_app", "0009_tool_search"),
        ("tools_app", "0010_groups_quotas_and_audit"),
        ("tools_app", "0011_sign_on"),
        ("tools_app", "0012_steps_and_webhooks"),
        ("tools_app", "0013_troubled_deliveries"),
        ("tools_app", "0014_listeners"),
        ("tools_app", "0015_routes_and_lost_state"),
        ("tools_app", "0016_identity_domain"),
        ("tools_app", "0017_stand_ins"),
        ("tools_app", "0018_group_links"),
        ("tools_app", "0019_link_followers"),
        ("tools_app", "0020_resolved_inputs_and_facts"),
        ("tools_app", "0021_changes"),
        ("tools_app", "0022_source_replies"),
        ("tools_app", "0023_shared_sources_and_wanted_scopes"),
        ("tools_app", "0024_health_tickets_and_totals"),
        ("tools_app", "0025_rules"),
        ("tools_app", "0026_quotas_as_sums"),
        ("tools_app", "0027_from_user"),
        ("tools_app", "0028_names"),
        ("tools_app", "0029_shaped_results"),
        ("tools_app", "0030_toolsets"),
        ("tools_app", "0031_headers_and_user_tokens"),
    ]

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
        migrations.swappable_dependency(oauth2_settings.ACCESS_TOKEN_MODEL),
        migrations.swappable_dependency(oauth2_settings.APPLICATION_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("kind", models.CharField(choices=[("export", "Export"), ("erasure", "Erasure")], max_length=10)),
                ("username", models.CharField(blank=True, max_length=255)),
                ("details", tools_app.models.fields.VerbatimJSONField(default=dict)),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="FileTotal",
            fields=[
                (
                    "owner",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("bytes", models.BigIntegerField(default=0)),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="RefusedCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="when")),
                ("username", models.CharField(max_length=255, verbose_name="user")),
                ("agent_id", models.CharField(max_length=64, verbose_name="agent")),
                ("tool_id", models.CharField(max_length=64, verbose_name="tool")),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("rest", "REST"),
                            ("admin", "Admin"),
                            ("mcp", "MCP"),
                            ("chat", "Chat"),
                            ("model", "A pydantic-ai agent"),
                            ("direct", "Direct execution"),
                            ("tool", "Another tool"),
                            ("test", "Test"),
                        ],
                        max_length=10,
                    ),
                ),
                ("code", models.CharField(max_length=40)),
                ("reason", models.TextField(verbose_name="true reason")),
            ],
            options={"verbose_name": "refusal", "default_permissions": ("view",)},
        ),
        migrations.CreateModel(
            name="RuleStamp",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stamp", models.UUIDField()),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="SentForm",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("next_page", models.TextField()),
                ("showed_a_secret", models.BooleanField(default=False)),
                ("sent_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="Variable",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_.-]+\\Z", "Use letters, digits, '_', '.' and '-'."
                            )
                        ],
                    ),
                ),
                ("description", models.CharField(blank=True, max_length=500)),
                (
                    "secret",
                    models.BooleanField(
                        default=True,
                        help_text="A secret is encrypted, never shown again, and masked in what tools give back.",
                    ),
                ),
                ("plain_value", models.TextField(blank=True, editable=False, verbose_name="value")),
                ("ciphertext", models.TextField(blank=True, editable=False)),
            ],
            options={
                "ordering": ("name",),
                "permissions": (("use_variable", "Can change the settings of tools that are given a variable"),),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("plain_value", ""), ("secret", True)),
                            models.Q(("ciphertext", ""), ("secret", False)),
                            _connector="OR",
                        ),
                        name="exulu_secret_is_encrypted",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Stall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("process", models.CharField(max_length=255)),
                ("reason", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="Suspension",
            fields=[
                ("tool_id", models.CharField(max_length=64, primary_key=True, serialize=False, verbose_name="tool")),
                ("reason", models.CharField(max_length=500)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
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
            options={"ordering": ("id",)},
        ),
        migrations.CreateModel(
            name="TotalsMark",
            fields=[
                ("id", models.PositiveSmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("counted_until", models.DateTimeField()),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("alive_until", models.DateTimeField()),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="ApplicationGrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "may_approve",
                    models.BooleanField(
                        default=False,
                        help_text="The scope tools:approve. Keep such tokens away from models, or they could approve their own calls.",
                        verbose_name="may approve calls",
                    ),
                ),
                (
                    "may_delegate",
                    models.BooleanField(
                        default=False,
                        help_text="The scope users:delegate, for the Exulu-User header.",
                        verbose_name="may act for its own users",
                    ),
                ),
                (
                    "may_configure",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="The scope config:manage. What it may change still depends on its user's permissions.",
                        verbose_name="may read and apply manifests",
                    ),
                ),
                (
                    "consent_return_url",
                    models.URLField(
                        blank=True,
                        help_text="Where its own users come back to, with a code, after connecting an account.",
                        max_length=500,
                        validators=[django.core.validators.URLValidator(["https", "http"])],
                        verbose_name="consent return URL",
                    ),
                ),
                (
                    "application",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exulu_grant",
                        to=oauth2_settings.APPLICATION_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("agent_id", models.CharField(max_length=64, verbose_name="agent")),
                ("tool_id", models.CharField(max_length=64, verbose_name="tool")),
                ("username", models.CharField(blank=True, max_length=255, verbose_name="user")),
                ("external_user_id", models.CharField(blank=True, max_length=255)),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("rest", "REST"),
                            ("admin", "Admin"),
                            ("mcp", "MCP"),
                            ("chat", "Chat"),
                            ("model", "A pydantic-ai agent"),
                            ("direct", "Direct execution"),
                            ("tool", "Another tool"),
                            ("test", "Test"),
                        ],
                        max_length=10,
                    ),
                ),
                ("step", models.PositiveIntegerField(null=True)),
                ("depth", models.PositiveSmallIntegerField(default=0)),
                ("inputs", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("resolved", tools_app.models.fields.VerbatimJSONField(db_column="shown", null=True)),
                ("ciphertext", models.TextField(blank=True, db_default="", default="")),
                ("fixed", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("tool_revision", models.CharField(blank=True, db_default="", default="", max_length=24)),
                ("identity_digest", models.CharField(blank=True, db_default="", default="", max_length=24)),
                ("conversation", models.CharField(blank=True, max_length=255)),
                ("project", models.CharField(blank=True, max_length=255)),
                ("context_items", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("background", models.BooleanField(default=False, verbose_name="job")),
                ("idempotency_key", models.CharField(blank=True, max_length=255)),
                ("fingerprint", models.CharField(max_length=64)),
                ("request_id", models.CharField(blank=True, max_length=64)),
                ("traceparent", models.CharField(blank=True, max_length=64)),
                ("joinable", models.BooleanField(default=False)),
                ("undelivered", models.BooleanField(default=False)),
                ("listener", models.CharField(blank=True, db_default="", default="", max_length=40)),
                ("listener_seen_at", models.DateTimeField(null=True)),
                ("twin_number", models.PositiveIntegerField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("awaiting_approval", "Awaiting approval"),
                            ("awaiting_authorization", "Awaiting consent"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("denied", "Denied"),
                            ("cancelled", "Cancelled"),
                            ("expired", "Expired"),
                        ],
                        max_length=24,
                    ),
                ),
                ("version", models.PositiveIntegerField(default=0)),
                ("attempt", models.PositiveIntegerField(default=0)),
                ("retries_used", models.PositiveSmallIntegerField(default=0)),
                ("not_before", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("blocked_on", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("memory", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("provider", models.CharField(blank=True, max_length=64)),
                ("wanted_key", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("wanted_scopes", tools_app.models.fields.VerbatimJSONField(null=True)),
                (
                    "approver",
                    models.CharField(blank=True, choices=[("user", "User"), ("reviewer", "Reviewer")], max_length=10),
                ),
                ("other_groups", models.TextField(blank=True, db_default="", default="")),
                ("approved", models.BooleanField(null=True)),
                (
                    "basis",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("person", "Decided by a person"),
                            ("remembered", "Remembered for the conversation"),
                            ("direct", "Direct execution stands in for the user's approval"),
                        ],
                        max_length=10,
                    ),
                ),
                ("decided_by_name", models.CharField(blank=True, max_length=255)),
                ("decided_at", models.DateTimeField(null=True)),
                ("reason", models.TextField(blank=True)),
                ("decisions", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("rules", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("demands", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("counted", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("edits", models.PositiveIntegerField(db_default=0, default=0)),
                ("original_inputs", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("corrections", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("settings_used", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("shaping", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("progress", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("progress_count", models.PositiveIntegerField(default=0)),
                ("progress_truncated", models.BooleanField(default=False)),
                ("result", models.TextField(null=True)),
                ("truncated", models.BooleanField(default=False)),
                ("whole_result", models.TextField(blank=True)),
                ("items", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("items_truncated", models.BooleanField(db_default=False, default=False)),
                ("whole_items", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("files", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("stand_ins", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("source_reply", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("short_fields", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("job", models.TextField(blank=True)),
                ("error_code", models.CharField(blank=True, max_length=40)),
                ("error_message", models.TextField(blank=True)),
                ("traceback", models.TextField(blank=True)),
                ("timeline", tools_app.models.fields.VerbatimJSONField(default=list)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "decided_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="children",
                        to="tools_app.call",
                    ),
                ),
                (
                    "reviewer_group",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "permissions": (
                    ("view_call_contents", "Can view the inputs, progress and results of calls"),
                    ("cancel_call", "Can cancel any call"),
                ),
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(fields=["created_at"], name="exulu_call_created"),
                    models.Index(fields=["user", "created_at"], name="exulu_call_user"),
                    models.Index(condition=models.Q(("finished_at", None)), fields=["due_at"], name="exulu_call_due"),
                    models.Index(
                        condition=models.Q(("finished_at", None)),
                        fields=["user", "fingerprint"],
                        name="exulu_call_open",
                    ),
                    models.Index(
                        condition=models.Q(("conversation__gt", "")),
                        fields=["user", "conversation"],
                        name="exulu_call_conversation",
                    ),
                    models.Index(
                        condition=models.Q(("reviewer_group__isnull", False)),
                        fields=["reviewer_group", "created_at"],
                        name="exulu_call_reviewer",
                    ),
                    models.Index(
                        condition=models.Q(("other_groups__gt", "")),
                        fields=["other_groups"],
                        name="exulu_call_other_groups",
                    ),
                    models.Index(
                        condition=models.Q(("version__gt", 1)),
                        fields=["user", "finished_at"],
                        name="exulu_call_ran_later",
                    ),
                    models.Index(
                        condition=models.Q(("parent__isnull", False)), fields=["parent"], name="exulu_call_parent"
                    ),
                    models.Index(
                        condition=models.Q(("error_code__gt", "")),
                        fields=["error_code", "created_at"],
                        name="exulu_call_error",
                    ),
                    models.Index(fields=["tool_id", "created_at"], name="exulu_call_tool"),
                    models.Index(fields=["agent_id", "created_at"], name="exulu_call_agent"),
                    models.Index(
                        condition=models.Q(("status__in", ["failed", "denied", "cancelled", "expired"])),
                        fields=["status", "created_at"],
                        name="exulu_call_unsuccessful",
                    ),
                    models.Index(
                        condition=models.Q(("user", None), ("username__gt", "")),
                        fields=["created_at"],
                        name="exulu_call_orphaned",
                    ),
                    models.Index(
                        condition=models.Q(("finished_at__isnull", False)),
                        fields=["finished_at"],
                        name="exulu_call_finished",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("due_at__isnull", False),
                                ("finished_at", None),
                                ("status__in", ("awaiting_approval", "awaiting_authorization", "queued", "running")),
                            ),
                            models.Q(
                                ("due_at", None),
                                ("finished_at__isnull", False),
                                ("status__in", ("succeeded", "failed", "denied", "cancelled", "expired")),
                            ),
                            _connector="OR",
                        ),
                        name="exulu_call_is_final_or_due",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("idempotency_key__gt", "")),
                        fields=("user", "idempotency_key"),
                        name="exulu_call_one_per_key",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("joinable", True)), fields=("fingerprint",), name="exulu_call_one_waiting"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("step__gt", 0)), fields=("parent", "step"), name="exulu_call_one_per_step"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("undelivered", True)),
                        fields=("fingerprint", "twin_number"),
                        name="exulu_call_one_per_twin",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(db_index=True)),
                ("username", models.CharField(blank=True, max_length=255)),
                ("door", models.CharField(blank=True, max_length=10)),
                ("kind", models.CharField(max_length=30)),
                ("values", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("action", models.CharField(blank=True, max_length=10)),
                ("subject_model", models.CharField(blank=True, max_length=200)),
                ("subject_key", models.CharField(blank=True, max_length=255)),
                ("subject_name", models.CharField(blank=True, max_length=255)),
                ("person_key", models.CharField(blank=True, db_index=True, max_length=255)),
                ("differences", tools_app.models.fields.VerbatimJSONField(default=dict)),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["subject_model", "subject_key"], name="exulu_change_subject")],
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.CharField(max_length=64)),
                ("bound_to", models.CharField(blank=True, db_default="", default="", max_length=32)),
                ("ciphertext", models.TextField(blank=True, editable=False)),
                ("scopes", tools_app.models.fields.VerbatimJSONField(default=list)),
                ("expires_at", models.DateTimeField(null=True, verbose_name="token expires")),
                ("version", models.PositiveIntegerField(default=0)),
                ("lease_until", models.DateTimeField(null=True)),
                ("last_error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="connected")),
                ("renewed_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="renewed")),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": ("view", "delete"),
                "constraints": [models.UniqueConstraint(fields=("user", "provider"), name="exulu_one_connection")],
            },
        ),
        migrations.CreateModel(
            name="ConsentAttempt",
            fields=[
                ("state_hash", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("browser_hash", models.CharField(max_length=64)),
                ("provider", models.CharField(max_length=64)),
                ("bound_to", models.CharField(blank=True, db_default="", default="", max_length=32)),
                ("scopes", tools_app.models.fields.VerbatimJSONField(default=list)),
                ("call_ids", tools_app.models.fields.VerbatimJSONField(default=list)),
                ("returned", models.BooleanField(default=False)),
                ("code_hash", models.CharField(blank=True, db_index=True, max_length=64)),
                ("ciphertext", models.TextField(blank=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="DailyTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("tool_id", models.CharField(max_length=64, verbose_name="tool")),
                ("calls", models.PositiveBigIntegerField(default=0)),
                ("failures", models.PositiveBigIntegerField(default=0)),
                ("runs", models.PositiveBigIntegerField(default=0)),
                ("run_time", models.DurationField(default=datetime.timedelta)),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("day", "tool_id"), name="exulu_one_total_per_day")],
            },
        ),
        migrations.CreateModel(
            name="GroupLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "from_provider",
                    models.CharField(blank=True, max_length=255, verbose_name="follows the provider's group"),
                ),
                (
                    "group",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="exulu_link", to="auth.group"
                    ),
                ),
            ],
            options={"default_permissions": ("view", "change")},
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("issuer", models.CharField(max_length=255)),
                ("subject", models.CharField(max_length=255)),
                ("vouched_at", models.DateTimeField(verbose_name="last vouched for")),
                ("domain", models.CharField(blank=True, db_default="", default="", max_length=255)),
                ("unverified", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("named_groups", tools_app.models.fields.VerbatimJSONField(default=list)),
                ("named_at", models.DateTimeField(null=True)),
                ("tokens_name_groups", models.BooleanField(default=False)),
                ("gave_staff_status", models.BooleanField(default=False)),
                ("given_groups", models.ManyToManyField(related_name="+", to="auth.group")),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exulu_identity",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "sign-on identity",
                "verbose_name_plural": "sign-on identities",
                "default_permissions": ("view",),
                "constraints": [
                    models.UniqueConstraint(fields=("issuer", "subject"), name="exulu_one_user_per_subject")
                ],
            },
        ),
        migrations.CreateModel(
            name="OutcomeTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool_id", models.CharField(max_length=64, verbose_name="tool")),
                ("status", models.CharField(max_length=24)),
                ("bucket", models.PositiveIntegerField()),
                ("calls", models.PositiveBigIntegerField(default=0)),
                ("run_time", models.DurationField(default=datetime.timedelta)),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("tool_id", "status", "bucket"), name="exulu_one_total_per_outcome")
                ],
            },
        ),
        migrations.CreateModel(
            name="Role",
            fields=[
                ("name", models.CharField(max_length=150, primary_key=True, serialize=False)),
                ("granted", tools_app.models.fields.VerbatimJSONField(default=list)),
                (
                    "group",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="auth.group"
                    ),
                ),
            ],
            options={"default_permissions": ()},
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
                (
                    "reviewer_group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
            ],
            options={"ordering": ("id",)},
        ),
        migrations.CreateModel(
            name="SignInLink",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="StoredFile",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("had_owner", models.BooleanField()),
                ("agent_id", models.CharField(blank=True, db_default="", default="", max_length=64)),
                ("name", models.CharField(max_length=255)),
                ("media_type", models.CharField(max_length=255)),
                ("size", models.BigIntegerField()),
                ("sha256", models.CharField(max_length=64)),
                ("is_whole", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["owner", "sha256", "created_at"], name="exulu_file_same"),
                    models.Index(fields=["owner", "created_at"], name="exulu_file_newest"),
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="exulu_file_due"
                    ),
                ],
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
                "constraints": [
                    models.UniqueConstraint(
                        fields=("rule", "tool_id", "key", "expires_at"), name="exulu_one_sum_per_period"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Tool",
            fields=[],
            options={
                "verbose_name_plural": "tool catalog",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("tools_app.suspension",),
        ),
        migrations.CreateModel(
            name="Ticket",
            fields=[
                ("call_id", models.UUIDField(primary_key=True, serialize=False)),
                ("queue", models.CharField(blank=True, max_length=255)),
                ("user_key", models.CharField(blank=True, max_length=255)),
                ("lane", models.CharField(max_length=64)),
                ("asked_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["queue", "user_key", "asked_at", "lane"], name="exulu_ticket_turn")],
            },
        ),
        migrations.CreateModel(
            name="TokenName",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                (
                    "token",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exulu_name",
                        to=oauth2_settings.ACCESS_TOKEN_MODEL,
                    ),
                ),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="ApplicationUser",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("external_id", models.CharField(blank=True, help_text="Empty for the service user.", max_length=255)),
                (
                    "application",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=oauth2_settings.APPLICATION_MODEL,
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exulu_owner",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("application", "external_id"), name="exulu_one_user_per_id")
                ]
            },
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.CharField(
                        help_text="It begins the id of each of its tools, as in notes_search, and can't be changed later.",
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z][A-Za-z0-9_-]*\\Z", "Use a letter, then letters, digits, '_' and '-'."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("mcp", "MCP server"), ("openapi", "HTTP API with an OpenAPI document")],
                        default="mcp",
                        max_length=10,
                    ),
                ),
                ("url", models.CharField(blank=True, max_length=2000, verbose_name="address")),
                ("server", models.CharField(blank=True, max_length=100, verbose_name="program")),
                ("document", models.CharField(blank=True, max_length=2000)),
                (
                    "timeout",
                    models.PositiveIntegerField(
                        default=300,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="time limit in seconds",
                    ),
                ),
                (
                    "allowed_origins",
                    models.TextField(
                        blank=True,
                        help_text="Where else its operations and redirects may go. One on each line, such as https://files.example.com.",
                        verbose_name="other origins",
                    ),
                ),
                (
                    "shared",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="Tick this if no call depends on an earlier one. All conversations then share a session, and no call fails because it was lost.",
                        verbose_name="keeps no state",
                    ),
                ),
                ("headers", tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict)),
                (
                    "auth",
                    models.CharField(
                        choices=[
                            ("none", "No sign-in"),
                            ("key", "One key for everybody"),
                            ("user_key", "Each user enters their own key"),
                            ("oauth", "Each user connects their own account (OAuth)"),
                            ("client_credentials", "One token that we fetch (OAuth client credentials)"),
                        ],
                        default="none",
                        max_length=20,
                        verbose_name="sign-in",
                    ),
                ),
                (
                    "key_place",
                    models.CharField(
                        choices=[
                            ("header", "In a header"),
                            ("query", "In a query parameter"),
                            ("basic", "As HTTP Basic"),
                        ],
                        default="header",
                        max_length=10,
                        verbose_name="the key is sent",
                    ),
                ),
                (
                    "key_name",
                    models.CharField(
                        blank=True,
                        default="Authorization",
                        max_length=200,
                        verbose_name="header, parameter or user name",
                    ),
                ),
                (
                    "key_prefix",
                    models.CharField(blank=True, default="Bearer ", max_length=200, verbose_name="text before the key"),
                ),
                ("key_label", models.CharField(blank=True, max_length=200, verbose_name="what users are asked for")),
                (
                    "key_help_url",
                    models.CharField(blank=True, max_length=2000, verbose_name="where users find their key"),
                ),
                ("preset", models.CharField(blank=True, max_length=30, verbose_name="provider")),
                ("authorization_url", models.CharField(blank=True, max_length=2000, verbose_name="authorization URL")),
                ("token_url", models.CharField(blank=True, max_length=2000, verbose_name="token URL")),
                ("client_id", models.CharField(blank=True, max_length=500)),
                (
                    "scopes",
                    models.TextField(
                        blank=True, help_text="Separated by spaces. Empty asks for those that the source names."
                    ),
                ),
                (
                    "client_secret",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tools_app.variable",
                    ),
                ),
                (
                    "key",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tools_app.variable",
                    ),
                ),
            ],
            options={"ordering": ("id",)},
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.SlugField(
                        help_text="It can't be changed later.",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                        verbose_name="name",
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="switched on")),
                (
                    "format",
                    models.CharField(
                        choices=[("standard", "Signed JSON (Standard Webhooks)"), ("slack", "A Slack message")],
                        default="standard",
                        max_length=10,
                    ),
                ),
                ("url", models.CharField(blank=True, max_length=1000, verbose_name="address")),
                ("events", tools_app.models.fields.VerbatimJSONField(blank=True, default=list)),
                (
                    "agents",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, default=list, verbose_name="only for the agents"
                    ),
                ),
                (
                    "tools",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, default=list, verbose_name="only for the tools"
                    ),
                ),
                (
                    "secret",
                    models.ForeignKey(
                        blank=True,
                        help_text="A variable that holds whsec_ and then base64. Slack needs none.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tools_app.variable",
                        verbose_name="signing secret",
                    ),
                ),
                (
                    "url_variable",
                    models.ForeignKey(
                        blank=True,
                        help_text="Use this instead if the address is itself a secret, as Slack's is.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tools_app.variable",
                        verbose_name="variable with the address",
                    ),
                ),
            ],
            options={"ordering": ("id",)},
        ),
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.SlugField(
                        help_text="The agent's name in addresses and code. It can't be changed later.",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("description", models.TextField(blank=True)),
                (
                    "open_to_all",
                    models.BooleanField(default=False, help_text="Every person who can sign in here may use it."),
                ),
                (
                    "tool_search",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="Over MCP and in chat, a model searches for the tools that it needs, and isn't given the whole list.",
                        verbose_name="search for tools",
                    ),
                ),
                (
                    "instructions",
                    models.TextField(blank=True, help_text="What the model is told before each conversation."),
                ),
                (
                    "step_limit",
                    models.PositiveSmallIntegerField(
                        default=10,
                        help_text="How many times the model may speak or call tools, for one message.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                    ),
                ),
                (
                    "model_provider",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("openai-compatible", "openai-compatible"),
                            ("openai", "openai"),
                            ("anthropic", "anthropic"),
                            ("google", "google"),
                        ],
                        help_text="openai-compatible covers Ollama, vLLM and llama.cpp.",
                        max_length=20,
                        verbose_name="provider",
                    ),
                ),
                ("model_name", models.CharField(blank=True, max_length=200, verbose_name="model")),
                (
                    "model_base_url",
                    models.CharField(
                        blank=True,
                        help_text="Such as http://127.0.0.1:11434/v1. Only openai-compatible needs it.",
                        max_length=500,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\Ahttps?://[^\\s/@?#]+(/[^\\s?#]*)?\\Z", "Enter a URL with no password or query."
                            )
                        ],
                        verbose_name="base URL",
                    ),
                ),
                (
                    "applications",
                    models.ManyToManyField(
                        blank=True,
                        help_text="They may use it, as themselves and for their own users.",
                        limit_choices_to={"registration_source": "manual"},
                        related_name="exulu_agents",
                        to=oauth2_settings.APPLICATION_MODEL,
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Their members may use it. Superusers always may.",
                        related_name="exulu_agents",
                        to="auth.group",
                    ),
                ),
                (
                    "toolsets",
                    models.ManyToManyField(
                        blank=True,
                        help_text="It gets their tools, and follows their changes.",
                        related_name="agents",
                        to="tools_app.toolset",
                    ),
                ),
                (
                    "model_key",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="keyed_agents",
                        to="tools_app.variable",
                        verbose_name="key",
                    ),
                ),
            ],
            options={"ordering": ("id",)},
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
        migrations.CreateModel(
            name="Progress",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("data", tools_app.models.fields.VerbatimJSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "call",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="tools_app.call",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("call", "number"), name="exulu_progress_numbered_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="HistoricalAgent",
            fields=[
                (
                    "id",
                    models.SlugField(
                        help_text="The agent's name in addresses and code. It can't be changed later.", max_length=64
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("description", models.TextField(blank=True)),
                (
                    "open_to_all",
                    models.BooleanField(default=False, help_text="Every person who can sign in here may use it."),
                ),
                (
                    "tool_search",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="Over MCP and in chat, a model searches for the tools that it needs, and isn't given the whole list.",
                        verbose_name="search for tools",
                    ),
                ),
                (
                    "instructions",
                    models.TextField(blank=True, help_text="What the model is told before each conversation."),
                ),
                (
                    "step_limit",
                    models.PositiveSmallIntegerField(
                        default=10,
                        help_text="How many times the model may speak or call tools, for one message.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                    ),
                ),
                (
                    "model_provider",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("openai-compatible", "openai-compatible"),
                            ("openai", "openai"),
                            ("anthropic", "anthropic"),
                            ("google", "google"),
                        ],
                        help_text="openai-compatible covers Ollama, vLLM and llama.cpp.",
                        max_length=20,
                        verbose_name="provider",
                    ),
                ),
                ("model_name", models.CharField(blank=True, max_length=200, verbose_name="model")),
                (
                    "model_base_url",
                    models.CharField(
                        blank=True,
                        help_text="Such as http://127.0.0.1:11434/v1. Only openai-compatible needs it.",
                        max_length=500,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\Ahttps?://[^\\s/@?#]+(/[^\\s?#]*)?\\Z", "Enter a URL with no password or query."
                            )
                        ],
                        verbose_name="base URL",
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
                    "model_key",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.variable",
                        verbose_name="key",
                    ),
                ),
            ],
            options={
                "verbose_name": "historical agent",
                "verbose_name_plural": "historical agents",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalApplicationGrant",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "may_approve",
                    models.BooleanField(
                        default=False,
                        help_text="The scope tools:approve. Keep such tokens away from models, or they could approve their own calls.",
                        verbose_name="may approve calls",
                    ),
                ),
                (
                    "may_delegate",
                    models.BooleanField(
                        default=False,
                        help_text="The scope users:delegate, for the Exulu-User header.",
                        verbose_name="may act for its own users",
                    ),
                ),
                (
                    "may_configure",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="The scope config:manage. What it may change still depends on its user's permissions.",
                        verbose_name="may read and apply manifests",
                    ),
                ),
                (
                    "consent_return_url",
                    models.URLField(
                        blank=True,
                        help_text="Where its own users come back to, with a code, after connecting an account.",
                        max_length=500,
                        validators=[django.core.validators.URLValidator(["https", "http"])],
                        verbose_name="consent return URL",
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
                    "application",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=oauth2_settings.APPLICATION_MODEL,
                    ),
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
                "verbose_name": "historical application grant",
                "verbose_name_plural": "historical application grants",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalGroupLink",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "from_provider",
                    models.CharField(blank=True, max_length=255, verbose_name="follows the provider's group"),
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
                    "group",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="auth.group",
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
                "verbose_name": "historical group link",
                "verbose_name_plural": "historical group links",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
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
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="auth.group",
                    ),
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
            name="HistoricalSkill",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("name", models.SlugField(help_text="What the model asks for, such as handle-returns.", max_length=64)),
                (
                    "description",
                    models.CharField(help_text="When to use it. The model chooses by this.", max_length=500),
                ),
                ("instructions", models.TextField()),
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
                "verbose_name": "historical skill",
                "verbose_name_plural": "historical skills",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalSuspension",
            fields=[
                ("tool_id", models.CharField(db_index=True, max_length=64, verbose_name="tool")),
                ("reason", models.CharField(max_length=500)),
                ("created_at", models.DateTimeField(blank=True, editable=False)),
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
                "verbose_name": "historical suspension",
                "verbose_name_plural": "historical suspensions",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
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
            name="HistoricalVariable",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        db_index=True,
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_.-]+\\Z", "Use letters, digits, '_', '.' and '-'."
                            )
                        ],
                    ),
                ),
                ("description", models.CharField(blank=True, max_length=500)),
                (
                    "secret",
                    models.BooleanField(
                        default=True,
                        help_text="A secret is encrypted, never shown again, and masked in what tools give back.",
                    ),
                ),
                ("plain_value", models.TextField(blank=True, editable=False, verbose_name="value")),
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
                "verbose_name": "historical variable",
                "verbose_name_plural": "historical variables",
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
            name="HistoricalWebhook",
            fields=[
                ("id", models.SlugField(help_text="It can't be changed later.", max_length=64, verbose_name="name")),
                ("enabled", models.BooleanField(default=True, verbose_name="switched on")),
                (
                    "format",
                    models.CharField(
                        choices=[("standard", "Signed JSON (Standard Webhooks)"), ("slack", "A Slack message")],
                        default="standard",
                        max_length=10,
                    ),
                ),
                ("url", models.CharField(blank=True, max_length=1000, verbose_name="address")),
                ("events", tools_app.models.fields.VerbatimJSONField(blank=True, default=list)),
                (
                    "agents",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, default=list, verbose_name="only for the agents"
                    ),
                ),
                (
                    "tools",
                    tools_app.models.fields.VerbatimJSONField(
                        blank=True, default=list, verbose_name="only for the tools"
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
                    "secret",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        help_text="A variable that holds whsec_ and then base64. Slack needs none.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.variable",
                        verbose_name="signing secret",
                    ),
                ),
                (
                    "url_variable",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        help_text="Use this instead if the address is itself a secret, as Slack's is.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.variable",
                        verbose_name="variable with the address",
                    ),
                ),
            ],
            options={
                "verbose_name": "historical webhook",
                "verbose_name_plural": "historical webhooks",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalSource",
            fields=[
                (
                    "id",
                    models.CharField(
                        db_index=True,
                        help_text="It begins the id of each of its tools, as in notes_search, and can't be changed later.",
                        max_length=32,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z][A-Za-z0-9_-]*\\Z", "Use a letter, then letters, digits, '_' and '-'."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("mcp", "MCP server"), ("openapi", "HTTP API with an OpenAPI document")],
                        default="mcp",
                        max_length=10,
                    ),
                ),
                ("url", models.CharField(blank=True, max_length=2000, verbose_name="address")),
                ("server", models.CharField(blank=True, max_length=100, verbose_name="program")),
                ("document", models.CharField(blank=True, max_length=2000)),
                (
                    "timeout",
                    models.PositiveIntegerField(
                        default=300,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="time limit in seconds",
                    ),
                ),
                (
                    "allowed_origins",
                    models.TextField(
                        blank=True,
                        help_text="Where else its operations and redirects may go. One on each line, such as https://files.example.com.",
                        verbose_name="other origins",
                    ),
                ),
                (
                    "shared",
                    models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="Tick this if no call depends on an earlier one. All conversations then share a session, and no call fails because it was lost.",
                        verbose_name="keeps no state",
                    ),
                ),
                ("headers", tools_app.models.fields.VerbatimJSONField(blank=True, db_default={}, default=dict)),
                (
                    "auth",
                    models.CharField(
                        choices=[
                            ("none", "No sign-in"),
                            ("key", "One key for everybody"),
                            ("user_key", "Each user enters their own key"),
                            ("oauth", "Each user connects their own account (OAuth)"),
                            ("client_credentials", "One token that we fetch (OAuth client credentials)"),
                        ],
                        default="none",
                        max_length=20,
                        verbose_name="sign-in",
                    ),
                ),
                (
                    "key_place",
                    models.CharField(
                        choices=[
                            ("header", "In a header"),
                            ("query", "In a query parameter"),
                            ("basic", "As HTTP Basic"),
                        ],
                        default="header",
                        max_length=10,
                        verbose_name="the key is sent",
                    ),
                ),
                (
                    "key_name",
                    models.CharField(
                        blank=True,
                        default="Authorization",
                        max_length=200,
                        verbose_name="header, parameter or user name",
                    ),
                ),
                (
                    "key_prefix",
                    models.CharField(blank=True, default="Bearer ", max_length=200, verbose_name="text before the key"),
                ),
                ("key_label", models.CharField(blank=True, max_length=200, verbose_name="what users are asked for")),
                (
                    "key_help_url",
                    models.CharField(blank=True, max_length=2000, verbose_name="where users find their key"),
                ),
                ("preset", models.CharField(blank=True, max_length=30, verbose_name="provider")),
                ("authorization_url", models.CharField(blank=True, max_length=2000, verbose_name="authorization URL")),
                ("token_url", models.CharField(blank=True, max_length=2000, verbose_name="token URL")),
                ("client_id", models.CharField(blank=True, max_length=500)),
                (
                    "scopes",
                    models.TextField(
                        blank=True, help_text="Separated by spaces. Empty asks for those that the source names."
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
                    "client_secret",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.variable",
                    ),
                ),
                (
                    "key",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.variable",
                    ),
                ),
            ],
            options={
                "verbose_name": "historical source",
                "verbose_name_plural": "historical sources",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="RuleCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField(db_index=True)),
                ("problem", models.CharField(blank=True, max_length=300)),
                ("calls", models.PositiveBigIntegerField(default=0)),
                ("is_current", models.BooleanField(default=True)),
                (
                    "rule",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tools_app.rule",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("rule", "day", "problem"), name="exulu_one_count_per_rule")
                ],
            },
        ),
        migrations.CreateModel(
            name="FileUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_input", models.BooleanField()),
                (
                    "call",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="file_uses",
                        to="tools_app.call",
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uses",
                        to="tools_app.storedfile",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("call", "file", "is_input"), name="exulu_file_used_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="SourceDocument",
            fields=[
                (
                    "source",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="tools_app.source",
                    ),
                ),
                ("content", models.BinaryField()),
                ("path", models.TextField(blank=True)),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="SourceState",
            fields=[
                (
                    "source",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="state",
                        serialize=False,
                        to="tools_app.source",
                    ),
                ),
                ("stamp", models.UUIDField(default=uuid.uuid4)),
                ("target", models.CharField(blank=True, max_length=24)),
                (
                    "health",
                    models.CharField(
                        choices=[
                            ("unknown", "Not tried yet"),
                            ("working", "Working"),
                            ("failing", "Failing"),
                            ("needs_sign_in", "Needs a sign-in"),
                        ],
                        default="unknown",
                        max_length=16,
                    ),
                ),
                ("problem", models.TextField(blank=True)),
                (
                    "call_problem",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("unavailable", "Calls don't reach it, or it turns them away."),
                            ("rejected", "It rejects our credential."),
                            ("no_token", "We get no token for it from its provider."),
                            ("errors", "It answers calls with server errors."),
                            ("no_reply", "Calls get no usable reply from it."),
                            ("hanging", "Calls wait for it, and get no answer."),
                        ],
                        db_default="",
                        default="",
                        max_length=16,
                    ),
                ),
                ("checked_at", models.DateTimeField(null=True)),
                ("synced_at", models.DateTimeField(null=True)),
                ("syncing_until", models.DateTimeField(null=True)),
                ("next_sync_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("left_out", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("other_origins", tools_app.models.fields.VerbatimJSONField(default=list)),
                ("routes", tools_app.models.fields.VerbatimJSONField(db_default=[], default=list)),
                ("sign_in", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("proposed_sign_in", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("ciphertext", models.TextField(blank=True)),
                (
                    "synced_as",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="ProposedTool",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=500)),
                ("title", models.CharField(max_length=200)),
                ("description", models.TextField()),
                ("read_only", models.BooleanField(default=False)),
                ("tags", tools_app.models.fields.VerbatimJSONField(default=list)),
                ("route", models.CharField(blank=True, max_length=500)),
                ("schema", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("shown", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("detail", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("digest", models.CharField(max_length=24)),
                (
                    "difference",
                    models.CharField(choices=[("new", "New"), ("changed", "Changed"), ("gone", "Gone")], max_length=10),
                ),
                ("is_declined", models.BooleanField(default=False)),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="proposals", to="tools_app.source"
                    ),
                ),
            ],
            options={
                "ordering": ("name",),
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("source", "name"), name="exulu_one_proposal_per_tool")],
            },
        ),
        migrations.CreateModel(
            name="SourceSession",
            fields=[
                ("id", models.CharField(max_length=24, primary_key=True, serialize=False)),
                ("conversation", models.CharField(blank=True, db_default="", db_index=True, default="", max_length=24)),
                ("ciphertext", models.TextField()),
                ("lost_at", models.DateTimeField(null=True)),
                ("used_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="tools_app.source"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="SourceTool",
            fields=[
                ("name", models.CharField(max_length=500)),
                ("title", models.CharField(max_length=200)),
                ("description", models.TextField()),
                ("read_only", models.BooleanField(default=False)),
                ("tags", tools_app.models.fields.VerbatimJSONField(default=list)),
                ("route", models.CharField(blank=True, max_length=500)),
                ("schema", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("shown", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("detail", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("digest", models.CharField(max_length=24)),
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("is_gone", models.BooleanField(default=False)),
                ("accepted_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("accepted_by", models.CharField(blank=True, max_length=255)),
                (
                    "source",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="tools",
                        to="tools_app.source",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("source", "name"), name="exulu_one_id_per_source_tool")
                ],
            },
        ),
        migrations.CreateModel(
            name="WebhookPause",
            fields=[
                (
                    "webhook",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="tools_app.webhook",
                    ),
                ),
                ("expires_at", models.DateTimeField()),
            ],
            options={"default_permissions": ()},
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("event", models.CharField(max_length=40)),
                ("state", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now, null=True)),
                ("give_up_at", models.DateTimeField()),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("tried_at", models.DateTimeField(null=True)),
                ("problem", models.CharField(blank=True, max_length=300)),
                (
                    "call",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tools_app.call",
                    ),
                ),
                (
                    "reviewer",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "webhook",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="tools_app.webhook",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["webhook", "due_at"],
                        name="exulu_delivery_due",
                    ),
                    models.Index(fields=["webhook", "created_at"], name="exulu_delivery_log"),
                    models.Index(fields=["webhook", "tried_at"], name="exulu_delivery_tried"),
                    models.Index(
                        condition=models.Q(("problem__gt", "")), fields=["webhook"], name="exulu_delivery_troubled"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="RememberedApproval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool_id", models.CharField(max_length=64)),
                ("conversation", models.CharField(max_length=255)),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="tools_app.agent"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("user", "agent", "tool_id", "conversation"), name="exulu_remembered_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Skill",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.SlugField(
                        help_text="What the model asks for, such as handle-returns.", max_length=64, unique=True
                    ),
                ),
                (
                    "description",
                    models.CharField(help_text="When to use it. The model chooses by this.", max_length=500),
                ),
                ("instructions", models.TextField()),
                (
                    "agents",
                    models.ManyToManyField(
                        blank=True,
                        help_text="They need the tool Use skill.",
                        related_name="skills",
                        to="tools_app.agent",
                    ),
                ),
            ],
            options={"ordering": ("name",)},
        ),
        migrations.CreateModel(
            name="HistoricalAgentTool",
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
                    "agent",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.agent",
                    ),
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
                    "from_toolset",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.toolset",
                    ),
                ),
            ],
            options={
                "verbose_name": "historical agent tool",
                "verbose_name_plural": "historical agent tools",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="AgentTool",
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
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tools", to="tools_app.agent"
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
                    "from_toolset",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="copies",
                        to="tools_app.toolset",
                    ),
                ),
            ],
            options={
                "ordering": ("agent_id", "tool_id"),
                "constraints": [
                    models.UniqueConstraint(fields=("agent", "tool_id"), name="exulu_one_row_per_agent_tool"),
                    models.UniqueConstraint(
                        condition=models.Q(("alias__gt", "")),
                        fields=("agent", "alias"),
                        name="exulu_one_tool_per_alias",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="HistoricalAgent_applications",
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
                    "application",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_tablespace="",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=oauth2_settings.APPLICATION_MODEL,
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
            ],
            options={"verbose_name": "HistoricalAgent_applications"},
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalAgent_groups",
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
                    "group",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_tablespace="",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="auth.group",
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
            ],
            options={"verbose_name": "HistoricalAgent_groups"},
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
            options={"verbose_name": "HistoricalAgent_toolsets"},
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalSkill_agents",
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
                        to="tools_app.historicalskill",
                    ),
                ),
                (
                    "skill",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        db_tablespace="",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tools_app.skill",
                    ),
                ),
            ],
            options={"verbose_name": "HistoricalSkill_agents"},
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
    ]
