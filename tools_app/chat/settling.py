"""Follows the calls of one step until the model can be told of them, or a person is needed."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence

from tools_app.calls.telling import model_output
from tools_app.calls.watching import waits
from tools_app.chat.content import ToolCall
from tools_app.chat.tool_calls import BUDGET_CHARS, observe, refresh
from tools_app.models import Call
from tools_app.runtime import database

JOB_SECONDS = 30  # After that the model is told that the job goes on.
CALL_SECONDS = 660
QUIET_SECONDS = 5


async def settle(tool_calls: Sequence[ToolCall], calls: dict[str, Call], changed: Callable[[], None]) -> None:
    """`calls` has each tool call's call by its id, and is kept up to date.

    A call that waits is followed too while the others run, since somebody may decide it meanwhile.
    """
    unsettled = {each.id for each in tool_calls}
    all_settled = asyncio.Event()

    def note(tool_call: ToolCall, *, is_settled: bool) -> None:
        changed()
        if is_settled:
            unsettled.discard(tool_call.id)
        else:
            unsettled.add(tool_call.id)
        if not unsettled:
            all_settled.set()

    async def follow(tool_call: ToolCall) -> None:
        call = calls[tool_call.call_id]
        deadline = _deadline(call)
        async with contextlib.aclosing(waits.follow(call, after=0, quiet_seconds=QUIET_SECONDS)) as news:
            async for each in news:
                if isinstance(each, waits.Event):
                    tool_call.progress = model_output.cut(each.data["result"] or "", BUDGET_CHARS)
                    changed()
                    continue
                if tool_call.is_waiting:
                    deadline = _deadline(call)
                if each:
                    call = calls[tool_call.call_id] = await _observed(tool_call, each)
                is_late = asyncio.get_running_loop().time() > deadline
                note(tool_call, is_settled=waits.is_settled(call) or is_late)
        note(tool_call, is_settled=True)  # It has ended, or this process is stopping.

    if not tool_calls:
        return
    async with asyncio.TaskGroup() as group:
        followers = [group.create_task(follow(each)) for each in tool_calls]
        await all_settled.wait()
        for follower in followers:
            follower.cancel()


async def _observed(tool_call: ToolCall, call: Call) -> Call:
    observe(tool_call, call)
    if not any(each.is_behind for each in tool_call.nested):
        return call
    copy = tool_call.model_copy(deep=True)  # The query goes on even if this task is cancelled.
    found: Mapping[str, Call] = await database.query(refresh, [copy], call.user_id)
    vars(tool_call).update(vars(copy))
    return found.get(tool_call.call_id, call)


def _deadline(call: Call) -> float:
    seconds = CALL_SECONDS
    if call.background:
        seconds = JOB_SECONDS
    return asyncio.get_running_loop().time() + seconds
