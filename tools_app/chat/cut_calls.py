"""The calls of messages that were cut, by an edit or by regenerating. What they have done stays done.

The model is told of them. If it asks for one of them again all the same, it gets that call, and no second one.
"""

import time
from collections.abc import Iterable
from typing import Any

from tools_app.calls import timing
from tools_app.calls.repeating import repeats
from tools_app.chat import tool_calls
from tools_app.chat.content import ToolCall
from tools_app.models import Call, Conversation


def add(conversation: Conversation, cut: Iterable[ToolCall]) -> None:
    """One that has no call yet counts too, since its submission may be under way."""
    until = time.time() + timing.LONGEST_WAIT.total_seconds()
    for each in cut:
        if each.call_id or (each.key and not each.status):
            entry = {"name": each.name, "call_id": each.call_id, "key": each.key, "fingerprint": each.fingerprint}
            conversation.cut_calls.append(entry | {"until": until})


class CutCalls:
    """Those of a conversation's cut calls that have run, or still may."""

    def __init__(
        self, entries: Iterable[dict[str, Any]] = (), user_id: object = None, *, in_sight: Iterable[ToolCall] = ()
    ) -> None:
        """A stopped reply's call is here only until it is on record. The model then has it `in_sight`."""
        looked_up = [(entry, ToolCall(type="tool", id="", **entry)) for entry in entries]
        self.calls = tool_calls.refresh([tool_call for _, tool_call in looked_up], user_id)
        keys_in_sight = {each.key for each in in_sight if each.key}
        self._kept = []
        for entry, tool_call in looked_up:
            call = self.calls.get(tool_call.call_id)
            if self._counts(entry, call) and not (call and tool_call.key in keys_in_sight):
                self._kept.append((entry, tool_call))

    @staticmethod
    def _counts(entry: dict[str, Any], call: Call | None) -> bool:
        if call and not call.is_final:
            return True
        if call and not call.started_at:
            return False
        return bool(entry["until"] > time.time())

    @property
    def entries(self) -> list[dict[str, Any]]:
        return [entry for entry, _ in self._kept]

    @property
    def made(self) -> list[ToolCall]:
        return [each for _, each in self._kept if each.status]

    def hand_over(self, tool_call: ToolCall) -> None:
        """If the tool call repeats a cut one, it now stands for that one's call. Each is handed over once."""
        for entry, earlier in self._kept:
            if repeats.is_same_request(tool_call.fingerprint, entry["fingerprint"]):
                self._kept.remove((entry, earlier))
                tool_call.key = earlier.key or tool_call.key
                if earlier.status:
                    tool_call.call_id = earlier.call_id
                    tool_call.is_repeat = not earlier.is_waiting
                return
