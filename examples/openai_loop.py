"""A model loop on the OpenAI SDK, with an agent's tools.

export OPENAI_API_KEY=... EXULU_URL=http://127.0.0.1:8000
export EXULU_TOKEN=$(exulu issue_token admin --scope tools:read --scope tools:call --scope tools:approve)
python examples/openai_loop.py MODEL support "Refund 20 EUR on ORD-1001."
"""

import json
import os
import sys
import uuid
from typing import Any

import httpx2
from openai import OpenAI

MAX_STEPS = 10


def chat(exulu: httpx2.Client, model: str, agent: str, prompt: str) -> str:
    listed = exulu.get(f"/agents/{agent}/tools", params={"dialect": "openai", "strict": True})
    tools = listed.raise_for_status().json()["results"]
    messages: list[Any] = [{"role": "user", "content": prompt}]
    conversation = str(uuid.uuid4())  # A source that keeps state has a session for each.
    with OpenAI() as openai:
        for _ in range(MAX_STEPS):
            reply = openai.chat.completions.create(model=model, messages=messages, tools=tools).choices[0]
            if reply.finish_reason not in ("stop", "tool_calls"):
                return "The model's reply was cut off."
            message = reply.message
            if not message.tool_calls:
                return message.content or ""
            messages.append(message)
            for use in message.tool_calls:
                assert use.type == "function"
                output = run(exulu, agent, conversation, use.function.name, use.function.arguments)
                messages.append({"role": "tool", "tool_call_id": use.id, "content": output})
    return f"Stopped after {MAX_STEPS} steps."


def run(exulu: httpx2.Client, agent: str, conversation: str, tool: str, arguments: str) -> str:
    """What to tell the model. The arguments go as they came: a refusal has a `model_output` too."""
    if not tool.isidentifier():  # The model wrote it, and it is about to be part of a URL.
        return f"There is no tool {tool!r}."
    body = {"inputs": arguments, "conversation": conversation}
    call = exulu.post(f"/agents/{agent}/tools/{tool}/execute", json=body).json()
    while "id" in call and not call["finished_at"]:
        action = call["action"] or {}
        if action.get("can_decide"):
            agreed = input(f"Run {tool} with {json.dumps(call['inputs'])}? [y/N] ").lower() == "y"
            call = exulu.post(f"/calls/{call['id']}/{'approve' if agreed else 'deny'}").json()
        elif action.get("approver") == "reviewer":
            break  # That may take days. The call goes on by itself.
        else:
            if action:
                print(f"To go on, open {action['url']}", flush=True)
            call = exulu.get(f"/calls/{call['id']}", params={"wait": 60}).json()
    return str(call["model_output"])


if __name__ == "__main__":
    headers = {"Authorization": f"Bearer {os.environ['EXULU_TOKEN']}"}
    with httpx2.Client(base_url=f"{os.environ['EXULU_URL']}/api/v1", headers=headers, timeout=90) as client:
        print(chat(client, *sys.argv[1:4]))
