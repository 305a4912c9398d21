"""The drill's tools. Each writes to the ledger before anything else, and most are careless with their secrets."""

import base64
import json
import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from django.db import connection

from tools_app import ConfigParam, OAuthConfig, ToolContext, ToolError, exulu
from tools_app.calls.notifying import posting
from tools_app.calls.repeating.listeners import GRACE_SECONDS
from tools_app.runtime import compiled

KEY = [ConfigParam("key", type="variable")]


def note_run(order: int, what: str = "ran") -> None:
    with Path("ledger").open("a") as ledger:
        ledger.write(f"{what} {order}\n")


def act(order: int, ctx: ToolContext) -> str:
    note_run(order)
    said = blab(order, ctx)
    if order % 17 == 0:
        raise (ToolError if order % 2 else OSError)(said)
    return said


def blab(order: int, ctx: ToolContext) -> str:
    key = ctx.config["key"]
    said = f"order {order}: ?key={quote(key, safe='')} Basic {base64.b64encode(f'user:{key}'.encode()).decode()} {key}"
    said += f" Bearer {ctx.oauth.access_token}" if ctx.oauth else ""
    logging.getLogger("drill").warning("Sending %s", said)
    time.sleep(order % 5 / 50)  # Long enough to be killed in.
    return said


def slowly(answer: bool) -> Any:
    """Holds each claim open for a moment between its reading and its writing, so that rivals really meet."""

    def needs_approval(inputs: object, ctx: ToolContext) -> bool:
        time.sleep(0.02)
        return answer

    return needs_approval


@exulu.tool(config=KEY, needs_approval=False)
def inline(order: int, ctx: ToolContext) -> str:
    """Runs in a web process."""
    return act(order, ctx)


@exulu.tool(config=KEY, needs_approval=slowly(False), background=True)
def job(order: int, ctx: ToolContext) -> str:
    """Runs on a worker."""
    return act(order, ctx)


@exulu.tool(config=KEY, needs_approval=slowly(True))
def gated(order: int, ctx: ToolContext) -> str:
    """Needs its user's approval."""
    return act(order, ctx)


@exulu.tool(config=KEY, needs_approval=slowly(False))
def ruled(order: int, amount: int, ctx: ToolContext) -> str:
    """Is under a total, and needs two reviewers."""
    return act(order, ctx)


@exulu.tool(config=KEY, needs_approval=False, oauth=OAuthConfig(**json.loads(os.environ["DRILL_PROVIDER"])))
def oauth(order: int, ctx: ToolContext) -> str:
    """Needs its user's account."""
    return act(order, ctx)


@exulu.tool(config=KEY, needs_approval=False)
def streaming(order: int, ctx: ToolContext) -> Iterator[str]:
    """Yields five times."""
    said = act(order, ctx)
    for _ in range(5):
        time.sleep(0.02)
        yield said


@exulu.tool(config=KEY, needs_approval=slowly(False))
def by_mcp(order: int, ctx: ToolContext) -> str:
    """Outlasts the connections that its client drops. So its outcome isn't written to one that still looks open."""
    said = blab(order, ctx)
    note_run(order)
    while not Path(f"stays {order}").exists():
        time.sleep(0.02)
    time.sleep(GRACE_SECONDS)
    return said


@exulu.tool(config=KEY, needs_approval=slowly(False))
def chat_pay(order: int, ctx: ToolContext) -> str:
    """Is called by the model."""
    note_run(order, "chat_ran")
    return blab(order, ctx)


@exulu.tool(config=KEY, needs_approval=slowly(True))
def chat_gated(order: int, ctx: ToolContext) -> str:
    """Is called by the model, and needs its user's approval."""
    note_run(order, "chat_ran")
    return blab(order, ctx)


@exulu.tool(config=KEY, needs_approval=slowly(False))
def chat_reviewed(order: int, ctx: ToolContext) -> str:
    """Is called by the model, and needs a reviewer."""
    note_run(order, "chat_ran")
    return blab(order, ctx)


@exulu.tool(config=KEY, needs_approval=False)
def step_1(order: int, ctx: ToolContext) -> str:
    """Runs beside its parent."""
    note_run(order, "step_1")
    return blab(order, ctx)


@exulu.tool(config=KEY, needs_approval=slowly(True))
def step_2(order: int, ctx: ToolContext) -> str:
    """Needs its user's approval."""
    note_run(order, "step_2")
    return blab(order, ctx)


@exulu.tool(config=KEY, needs_approval=slowly(False), background=True)
def step_3(order: int, ctx: ToolContext) -> str:
    """Runs on a worker."""
    note_run(order, "step_3")
    return blab(order, ctx)


@exulu.tool(needs_approval=False, resumable=True)
def stepped(order: int, ctx: ToolContext) -> list[str | None]:
    """Makes the three steps."""
    return [ctx.step(step, {"order": order}).result for step in (step_1, step_2, step_3)]


@exulu.tool(needs_approval=False, resumable=True)
def doomed(order: int, ctx: ToolContext) -> None:
    """Makes them too, and waits to be killed after each, and again when the news of its end is about to be sent."""
    for step in step_1, step_2, step_3:
        ctx.step(step, {"order": order})
        wait_to_be_killed(f"after {step.id}")
    Path(f"doomed {ctx.call_id}").touch()


def wait_to_be_killed(moment: str) -> None:
    """The first process that gets to this moment leaves its id for the drill, and goes no further."""
    if not (note := Path(moment)).exists():
        note.write_text(str(os.getpid()))
        threading.Event().wait()


def _send(delivery: Any, webhook: Any, send: Any = posting.send) -> str:
    if Path(f"doomed {delivery.call_id}").exists():
        wait_to_be_killed("before a delivery")
    return str(send(delivery, webhook))


posting.send = _send


@exulu.tool(needs_approval=False, timeout=1)
def never_returns(order: int) -> None:
    """Keeps its thread for good."""
    note_run(order)
    threading.Event().wait()


@exulu.tool(needs_approval=False, timeout=1)
def holds_a_connection(order: int) -> None:
    """Keeps its thread and a database connection for good."""
    note_run(order)
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
        threading.Event().wait()


@exulu.tool(needs_approval=False)
def backtracks(order: int) -> None:
    """Keeps the interpreter's lock for good, so that its whole process freezes."""
    note_run(order)
    re.fullmatch("(a+)+", "a" * 80 + "b")


if os.environ.get("DRILL_WITHOUT_CLAIM_GUARD"):
    _guarded = compiled.update

    def _unguarded(model: Any, values: Any, *, where: Any) -> int:
        where = {"id": where["id"]} if values.get("status") == "running" else where
        return _guarded(model, values, where=where)

    compiled.update = _unguarded
