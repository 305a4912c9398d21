"""A call's JSON as an MCP result."""

from typing import Any

import mcp_types as types

from tools_app.calls.telling import model_output
from tools_app.models import Approver, Status

Described = dict[str, Any]

# No ExuluTool can have this name, because it has a hyphen.
JOB_RESULT = types.Tool(
    name="job-result",
    title="Job result",
    description="Waits a while for a job that another tool started, and gives its result or how it stands.",
    input_schema={
        "type": "object",
        "properties": {"job": {"type": "string", "description": "The job's id."}},
        "required": ["job"],
    },
    annotations=types.ToolAnnotations(read_only_hint=True),
)

_AGAIN = "call this tool again with the same arguments. That gives this call's outcome, and runs nothing twice."


def text(*texts: str, is_error: bool, **more: Any) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=each) for each in texts], is_error=is_error, **more)


def of(call: Described, *, is_job: bool = False, is_earlier: bool = False) -> types.CallToolResult:
    meta = {"exulu/call": {name: call[name] for name in ("id", "status", "job", "action", "error", "rules")}}
    if call["action"]:
        held = "has"
        if call["action"].get("call"):
            held = "is under way, but a call that it made has"
        why = model_output.why_held(call["action"].get("reasons", []))
        words = f"The call {held} not run yet. {_what_to_do(call)} Afterwards, {_AGAIN}{why}"
        return text(words, is_error=True, meta=meta)
    if call["finished_at"] is None:
        if is_job:
            return text(
                f"Started job {call['id']}. For its result, call {JOB_RESULT.name} with that id.",
                is_error=False,
                meta=meta,
            )
        return text(f"The call is still running. To go on waiting, {_AGAIN}", is_error=True, meta=meta)
    if is_earlier:
        note = [f"(This is the outcome of the earlier call, which ended at {call['finished_at']}.)"]
    else:
        note = []
    if call["items"] is None:
        found = None
    else:
        found = {"result": call["result"], "items": call["items"]}
    return text(
        call["model_output"], *note, is_error=call["status"] != Status.SUCCEEDED, structured_content=found, meta=meta
    )


def needs_the_user(call: Described) -> bool:
    """Whether the call waits for its user to open a page of ours."""
    action = call["action"]
    return bool(action and action["url"] and action.get("approver") != Approver.REVIEWER)


def elicitation(call: Described) -> types.ElicitRequest:
    action = call["action"]
    if action["type"] == "approval":
        need = "your approval"
    else:
        need = f"your {action['provider']} {_credential(action)}"
    return types.ElicitRequest(
        params=types.ElicitRequestURLParams(message=f"{call['tool']} needs {need}.", url=action["url"])
    )


def _what_to_do(call: Described) -> str:
    action = call["action"]
    if action.get("key"):
        where = "in their application, and"
        if action["url"]:
            where = f"at {action['url']} , and"
        return f"Ask the user to enter their {action['provider']} key {where} never in this chat."
    if action["type"] == "authorization":
        return f"Ask the user to connect their {action['provider']} account at {action['url']} ."
    if action["approver"] == Approver.REVIEWER:
        waits = f"It waits for {model_output.approval_needed(action['approver'], action.get('approvals'))}."
        if action["url"]:
            return f"{waits} Its page is {action['url']} ."
        return waits
    if action["url"]:
        return f"Ask the user to approve it at {action['url']} ."
    return "It waits for the user's approval."


def _credential(action: dict[str, Any]) -> str:
    return "key" if action.get("key") else "account"
