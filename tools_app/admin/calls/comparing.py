"""A tried call's result before it is shaped. It goes from the run to one reply, and is stored nowhere."""

import threading

from tools_app.agents import shaping
from tools_app.calls import submit
from tools_app.calls.order import Order
from tools_app.calls.running import dispatch, pool
from tools_app.calls.running.values import Value
from tools_app.definition import plain_json
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Call

WAIT_SECONDS = 30


def is_possible(row: AgentTool, tool: ExuluTool) -> bool:
    """A job runs in another process, from which nothing reaches a page without being stored."""
    return not (tool.background or shaping.problems(row.result)) and shaping.Shaping.of(row.result) is not None


def run(order: Order) -> tuple[Call, str | None]:
    """Make the call. There is a result only if it runs at once, and gives one in time. Raises `Refusal`."""
    last, is_done = Value(), threading.Event()

    def note(value: Value) -> None:
        nonlocal last
        last = value

    with pool.reserved(order.user and order.user.pk) as slot:
        call, attempt = submit.submit_direct(order)
        if attempt is None:
            return call, None
        attempt.on_unshaped = note
        attempt.when_done(is_done.set)
        dispatch.perform(attempt, slot)
    if not (is_done.wait(WAIT_SECONDS) and call.is_final and call.error_code in ("", "result_withheld")):
        return call, None
    before = last.result or ""
    if last.items:
        before += f"\n\n{plain_json.dumps(last.items)}"
    return call, before.strip()
