"""The calls of messages that were cut, by an edit or by regenerating. What they have done stays done.

The model is told of them. If it asks for one of them again all the same, it gets that call, and no second one.
"""

import contextlib
import time
from collections.abc import Iterable, Mapping
from typing import Any

from tools_app.calls import timing
from tools_app.calls.repeating import repeats
from tools_app.calls.telling import model_output
from tools_app.chat import tool_calls
from tools_app.chat.content import ToolCall
from tools_app.definition import inputs, plain_json
from tools_app.definition.errors import InvalidInputs
from tools_app.models import Call, Conversation
from tools_app.runtime.masking import STARS

CALLS_NAMED = 20
INPUT_CHARS = 500


def add(conversation: Conversation, cut: Iterable[ToolCall]) -> None:
    """One that has no call yet counts too, since its submission may be under way."""
    until = time.time() + timing.LONGEST_WAIT.total_seconds()
    for each in cut:
        if each.call_id or (each.key and not each.status):
            entry = {"name": each.name, "call_id": each.call_id, "key": each.key, "fingerprint": each.fingerprint}
            conversation.cut_calls.append(entry | {"tool_id": each.tool_id, "until": until} | _as_asked(each))


def _as_asked(tool_call: ToolCall) -> dict[str, Any]:
    """The inputs as the model wrote them, less secrets. The call's own may have been fixed or corrected."""
    text = ""
    if tool_call.args is not None:
        with contextlib.suppress(InvalidInputs):
            text = plain_json.dumps(inputs.read(tool_call.args))
    is_exact = 0 < len(text) <= INPUT_CHARS and STARS not in text
    return {"inputs": model_output.cut(text, INPUT_CHARS), "is_exact": is_exact}


def counts(entry: dict[str, Any], call: Call | None) -> bool:
    """Whether the call may still run, or has run and was cut lately."""
    if call and not call.is_final:
        return True
    if call and not call.started_at:
        return False
    return bool(entry["until"] > time.time())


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
            if counts(entry, call) and not (call and tool_call.key in keys_in_sight):
                self._kept.append((entry, tool_call))

    @property
    def entries_by_call_id(self) -> dict[str, dict[str, Any]]:
        """An entry itself may have only the key, if it was cut just after its call was made."""
        return {each.call_id: entry for entry, each in self._kept if each.call_id}

    def store(self, conversation: Conversation) -> None:
        """Drop the entries that are used up. The others stay as they are stored, since `asking_again` adds to them."""
        kept = {_identity(entry) for entry, _ in self._kept}
        conversation.cut_calls = [entry for entry in conversation.cut_calls if _identity(entry) in kept]

    def note(self, aliases: Mapping[str, str]) -> str:
        """What the cut answers have done. It has no results, since the model takes it as the user's words."""
        made = [(entry, each) for entry, each in self._kept if each.status][-CALLS_NAMED:]
        if not made:
            return ""
        lines = ["An earlier answer has been removed, but its calls stand. Do not make them again in other words:"]
        lines += [f"- {each.name_among(aliases)} {entry.get('inputs', '')}: {each.status}" for entry, each in made]
        if all(entry.get("is_exact") for entry, _ in made):
            lines.append("To get the result of one, call the tool with exactly those inputs. It won't run twice.")
        return "\n".join(lines)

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


def _identity(entry: dict[str, Any]) -> tuple[str, str, float]:
    return entry["call_id"], entry["key"], entry["until"]
