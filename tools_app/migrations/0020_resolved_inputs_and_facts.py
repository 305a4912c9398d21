import json
import re
from collections.abc import Iterator
from typing import Any

from django.db import migrations
from django.db.models import Q, TextField
from django.db.models.functions import Cast

import tools_app.models.fields

BATCH = 1000
RESUMED = "Its process stopped, so it will start again. No step is repeated."
DECISION = re.compile(r"(Approved|Cancelled) by (.+?)\.(?: (.*))?", re.DOTALL)


def in_batches(calls: Any, *fields: str) -> Iterator[list[Any]]:
    keys = list(calls.values_list("pk", flat=True))
    for start in range(0, len(keys), BATCH):
        yield list(calls.model.objects.filter(pk__in=keys[start : start + BATCH]).only(*fields))


def turn_notes_into_facts(apps: Any, schema_editor: Any) -> None:
    """These are the notes that code must understand. Any other stays a sentence."""
    calls = apps.get_model("tools_app", "Call").objects.alias(text=Cast("timeline", TextField()))
    noted = Q(text__contains='"Approved by ') | Q(text__contains='"Cancelled by ') | Q(text__contains=RESUMED)
    for batch in in_batches(calls.filter(noted), "timeline"):
        for call in batch:
            call.timeline = [[when, status, *as_fact(note)] for when, status, note in call.timeline]
        calls.bulk_update(batch, ["timeline"])


def as_fact(note: str) -> list[Any]:
    if note == RESUMED:
        return ["resumed"]
    found = DECISION.fullmatch(note)
    if found is None:
        return [note]
    if found[1] == "Approved":
        return ["approved", {"by": note.removeprefix("Approved by ").removesuffix(".")}]
    return ["cancelled", {"by": found[2], "reason": found[3] or ""}]


def decode_what_holds_defaults(apps: Any, schema_editor: Any) -> None:
    """A model may have sent an object as JSON text, and a default may have its place inside that object."""
    calls = apps.get_model("tools_app", "Call").objects
    for batch in in_batches(calls.filter(resolved__isnull=False), "inputs", "resolved"):
        for call in batch:
            for place, _ in call.resolved["defaults"]:
                container = call.inputs
                for step in place[:-1]:
                    if isinstance(container[step], str):
                        container[step] = json.loads(container[step])
                        call.resolved["tidied"] = call.inputs
                    container = container[step]
        calls.bulk_update([call for call in batch if "tidied" in call.resolved], ["resolved"])


def complete_memories(apps: Any, schema_editor: Any) -> None:
    """Each tool call that a paused agent remembers says what it has found, if it was a search."""
    calls = apps.get_model("tools_app", "Call").objects
    for batch in in_batches(calls.filter(finished_at=None, memory__isnull=False), "memory"):
        for call in batch:
            for use in call.memory["uses"]:
                use.setdefault("found", "")
        calls.bulk_update(batch, ["memory"])


class Migration(migrations.Migration):
    dependencies = [("tools_app", "0019_link_followers")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField(model_name="call", old_name="shown", new_name="resolved"),
                migrations.AlterField(
                    model_name="call",
                    name="resolved",
                    field=tools_app.models.fields.VerbatimJSONField(db_column="shown", null=True),
                ),
            ]
        ),
        migrations.RunPython(turn_notes_into_facts),
        migrations.RunPython(decode_what_holds_defaults),
        migrations.RunPython(complete_memories),
    ]
