"""An agent that waits for a person keeps its reply so far in `Call.memory`. That was pydantic-ai's list of messages,
and becomes the content of a stored reply.
"""

import secrets
from typing import Any

from django.db import migrations

ECHOED = ("id", "signature", "provider_name", "provider_details")
KINDS = {"text": "text", "thinking": "reasoning"}
STATUSES = {"failed": "failed", "denied": "denied"}


def convert(apps: Any, schema_editor: Any) -> None:
    calls = apps.get_model("tools_app", "Call").objects.using(schema_editor.connection.alias)
    for key, memory in list(calls.filter(finished_at=None, memory__isnull=False).values_list("pk", "memory")):
        if isinstance(memory, dict) and "history" in memory:
            calls.filter(pk=key).update(memory=as_reply(memory))


def as_reply(memory: dict[str, Any]) -> dict[str, Any]:
    parts = [part for message in memory["history"] for part in message["parts"]]
    # Some servers number the calls from 0 in each reply, so the results are matched by their order.
    outcomes = [told(part) for part in parts if part["part_kind"] == "tool-return"]
    outcomes += [untold(use) for use in memory["uses"]]
    steps = []
    for message in memory["history"]:
        if message["kind"] != "response":
            continue
        speaker = {name: message.get(name) for name in ("provider_name", "canonical_system", "model_name")}
        step: dict[str, Any] = {"id": secrets.token_hex(8), "speaker": speaker, "parts": []}
        for part in message["parts"]:
            echo = {name: part.get(name) for name in ECHOED}
            if part["part_kind"] in KINDS:
                step["parts"].append({"type": KINDS[part["part_kind"]], "text": part["content"], "echo": echo})
            elif part["part_kind"] == "tool-call":
                asked = {"id": part["tool_call_id"], "name": part["tool_name"], "args": part["args"], "echo": echo}
                step["parts"].append({"type": "tool", **asked, **outcomes.pop(0)})
        steps.append(step)
    return {"role": "assistant", "steps": steps}


def told(result: dict[str, Any]) -> dict[str, Any]:
    return {"status": STATUSES.get(result.get("outcome", ""), "succeeded"), "text": result["content"], "is_told": True}


def untold(use: dict[str, Any]) -> dict[str, Any]:
    """The status of a call is read from its row when the agent goes on."""
    if use["call"]:
        return {"call_id": use["call"], "status": "queued"}
    if use.get("found"):
        return {"status": "succeeded", "text": use["found"]}
    return {"status": "failed", "text": use["refusal"]}


class Migration(migrations.Migration):
    dependencies = (("tools_app", "0032_conversations"),)

    operations = (migrations.RunPython(convert, migrations.RunPython.noop),)
