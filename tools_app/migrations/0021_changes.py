import json
import re
from collections.abc import Iterator
from typing import Any

import django.db.models.deletion
from django.apps import apps as installed
from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import migrations, models
from django.db.models import OuterRef, Subquery

import tools_app.models.fields

BATCH = 1000
WITH_HISTORY = (
    *("agent", "agenttool", "applicationgrant", "grouplink", "skill"),
    *("source", "suspension", "variable", "webhook"),
)
KINDS = {
    "Applied from a manifest": "manifest",
    "New value": "new_value",
    "Undone": "undone",
    "Reverted": "reverted",
    "Restored": "restored",
    "Its agent was restored": "agent_restored",
    "Deleted with its agent": "deleted_with_agent",
    "Its source was deleted": "source_deleted",
    "Another source took its source's name": "source_replaced",
    "Accepted where to sign in": "sign_in_accepted",
}
ACTIONS = {1: "created", 2: "changed", 3: "deleted"}


def as_fact(reason: str) -> tuple[str, dict[str, Any]]:
    """A reason that isn't one of ours stays on its record as text."""
    switched = re.fullmatch(r"Switched ([\d,]+) (on|off)", reason)
    if switched:
        return "switched", {"count": int(switched[1].replace(",", "")), "on": switched[2] == "on"}
    unlisted = re.fullmatch(r"The (agent|group|application) (.*) was deleted", reason, re.DOTALL)
    if unlisted:
        return "listed_row_deleted", {"model": unlisted[1], "name": unlisted[2]}
    if reason.startswith("Duplicated from "):
        return "duplicated", {"agent": reason.removeprefix("Duplicated from ")}
    if reason.startswith("Accepted tools: "):
        return "tools_accepted", {name: int(count) for count, name in re.findall(r"(\d+) (\w+)", reason)}
    return KINDS.get(reason, "edited"), {}


def give_records_their_changes(apps: Any, schema_editor: Any) -> None:
    """Records that have the same date, user and reason get the same change."""
    database = schema_editor.connection.alias
    changes = apps.get_model("tools_app", "Change").objects.using(database)
    username = f"history_user__{get_user_model().USERNAME_FIELD}"
    made = set()
    for model in WITH_HISTORY:
        records = apps.get_model("tools_app", f"historical{model}").objects.using(database).order_by()
        for user, name, reason in list(
            records.values_list("history_user", username, "history_change_reason").distinct()
        ):
            kind, values = as_fact(reason or "")
            fact = {"user_id": user, "kind": kind, "values": values}
            alike = records.filter(history_user=user, history_change_reason=reason)
            new = []
            for date in alike.values_list("history_date", flat=True).distinct():
                key = (date, user, kind, json.dumps(values))
                if key not in made:
                    made.add(key)
                    new.append(changes.model(at=date, username=name or "", **fact))
            changes.bulk_create(new, BATCH)
            alike.update(change=Subquery(changes.filter(at=OuterRef("history_date"), **fact).values("pk")[:1]))


def copy_the_admins_log(apps: Any, schema_editor: Any) -> None:
    """A project need not have the admin, so we can't depend on its migrations. We ask whether its table is there."""
    connection = schema_editor.connection
    if installed.is_installed("django.contrib.admin") and "django_admin_log" in connection.introspection.table_names():
        change = apps.get_model("tools_app", "Change")
        copies = [change(**fields) for fields in logged(connection.alias)]
        change.objects.using(connection.alias).bulk_create(copies, BATCH)


def logged(database: str) -> Iterator[dict[str, Any]]:
    log, users = installed.get_model("admin", "LogEntry"), get_user_model()
    entries = log.objects.using(database).exclude(content_type=None).order_by("action_time", "pk")
    if not entries.exists():
        return
    entries = entries.exclude(content_type__app_label="tools_app", content_type__model__in=WITH_HISTORY)
    username = f"user__{users.USERNAME_FIELD}"
    related = ("user", username, "content_type__app_label", "content_type__model")
    for entry in entries.values("action_time", "action_flag", "object_id", "object_repr", "change_message", *related):
        model = f"{entry['content_type__app_label']}.{entry['content_type__model']}"
        key = (entry["object_id"] or "")[:255]
        yield {
            "at": entry["action_time"],
            "user_id": entry["user"],
            "username": entry[username],
            "door": "admin",
            "kind": "logged",
            "values": {"text": str(log(change_message=entry["change_message"]).get_change_message())},
            "action": ACTIONS.get(entry["action_flag"], "changed"),
            "subject_model": model,
            "subject_key": key,
            "subject_name": entry["object_repr"],
            "person_key": key if model == users._meta.label_lower else "",
        }


class Migration(migrations.Migration):
    dependencies = [
        ("tools_app", "0020_resolved_inputs_and_facts"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="sourcedocument",
            name="source",
            field=models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                primary_key=True,
                related_name="+",
                serialize=False,
                to="tools_app.source",
            ),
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
            },
        ),
        *(
            migrations.AddField(
                model_name=f"historical{model}",
                name="change",
                field=models.ForeignKey(
                    db_constraint=False,
                    default=0,
                    on_delete=django.db.models.deletion.DO_NOTHING,
                    related_name="+",
                    to="tools_app.change",
                ),
                preserve_default=False,
            )
            for model in WITH_HISTORY
        ),
        migrations.AddIndex(
            model_name="change",
            index=models.Index(fields=["subject_model", "subject_key"], name="exulu_change_subject"),
        ),
        migrations.RunPython(give_records_their_changes, migrations.RunPython.noop),
        migrations.RunPython(copy_the_admins_log, migrations.RunPython.noop),
    ]
