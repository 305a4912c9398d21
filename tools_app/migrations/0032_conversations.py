import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import tools_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tools_app", "0031_headers_and_user_tokens"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="agent",
            name="instructions",
            field=models.TextField(
                blank=True,
                help_text="What the model is told before each conversation. It may hold {{user.name}} and {{today}}.",
            ),
        ),
        migrations.AlterField(
            model_name="historicalagent",
            name="instructions",
            field=models.TextField(
                blank=True,
                help_text="What the model is told before each conversation. It may hold {{user.name}} and {{today}}.",
            ),
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=255, verbose_name="id")),
                ("agent_id", models.CharField(max_length=64, verbose_name="agent")),
                ("title", models.CharField(blank=True, max_length=100)),
                ("project", models.CharField(blank=True, max_length=255)),
                ("context_items", tools_app.models.fields.VerbatimJSONField(null=True)),
                ("is_confined", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[("idle", "Idle"), ("running", "Running"), ("waiting", "Waiting")],
                        default="idle",
                        max_length=10,
                    ),
                ),
                ("due_at", models.DateTimeField(null=True)),
                ("awaited", tools_app.models.fields.VerbatimJSONField(default=dict)),
                ("cut_calls", tools_app.models.fields.VerbatimJSONField(default=list)),
                ("first_for_model", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "files",
                    models.ManyToManyField(
                        db_constraint=False, related_name="conversations", to="tools_app.storedfile"
                    ),
                ),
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
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="delivery",
            name="conversation",
            field=models.ForeignKey(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="tools_app.conversation",
            ),
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("key", models.CharField(max_length=255)),
                ("role", models.CharField(choices=[("user", "User"), ("assistant", "Assistant")], max_length=10)),
                ("digest", models.CharField(blank=True, max_length=64)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        default="done",
                        max_length=10,
                    ),
                ),
                ("attempt", models.PositiveIntegerField(default=0)),
                ("interruptions", models.PositiveSmallIntegerField(default=0)),
                ("is_unprompted", models.BooleanField(default=False)),
                ("chars", models.PositiveIntegerField(default=0)),
                ("ciphertext", models.TextField(blank=True)),
                ("content", models.TextField()),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="tools_app.conversation",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["user", "agent_id", "updated_at"], name="exulu_conversation_newest"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["updated_at"], name="exulu_conversation_updated"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="exulu_conversation_due"
            ),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.UniqueConstraint(
                fields=("user", "agent_id", "key"), name="exulu_conversation_one_per_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.CheckConstraint(
                condition=models.Q(("status", "idle"), ("due_at__isnull", False), _connector="OR"),
                name="exulu_conversation_is_idle_or_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("conversation", "number"), name="exulu_message_numbered_once"),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("conversation", "key"), name="exulu_message_one_per_key"),
        ),
    ]
