"""The chunks of the AI SDK's UI message stream that take a client from one view of a reply to the next."""

from collections.abc import Iterator
from typing import Any

from tools_app.chat.clients.client_messages import ClientMessage
from tools_app.chat.clients.showing import Shown

Chunk = dict[str, Any]


class Differ:
    """Remembers what one client has been sent of one reply."""

    def __init__(self, known: ClientMessage | None = None) -> None:
        """`known` is the reply as the client has it. The SDK adds to that, so it must not be sent again."""
        self._known = known
        self._sent: dict[tuple[str, str], Shown] = {}
        self._open_texts: dict[str, str] = {}  # The type of each text that has begun and not ended, by its id.
        self._step = ""  # The last step that the client has.
        self._is_step_open = False

    def chunks(self, view: Shown) -> Iterator[Chunk]:
        if self._known:
            self._skip_known(self._known, view["parts"])
            self._known = None
        step = ""
        asking = []
        for part in view["parts"]:
            if part["type"] == "step-start":
                step = part["id"]
            before = self._sent.get(_key(part))
            if part == before:
                continue
            self._sent[_key(part)] = part
            if part["type"] == "step-start":
                yield from self.end_step()
                self._step, self._is_step_open = step, True
                yield {"type": "start-step"}
            elif part["type"] in ("text", "reasoning"):
                yield from self._text(part, before)
            elif part["type"].startswith("data-"):
                yield part
            else:
                # The SDK looks for a call's input only in the last step, and would add a second part otherwise.
                if before is None or (step == self._step and _needs_its_input(part, before)):
                    yield _input(part)
                if part["state"] == "approval-requested":
                    asking.append(part)
                else:
                    yield from _outcome(part)
        for part in asking:  # These come last, so that a frontend has the `data-action` when it is asked.
            yield {
                "type": "tool-approval-request",
                "toolCallId": part["toolCallId"],
                "approvalId": part["approval"]["id"],
            }

    def end_step(self) -> Iterator[Chunk]:
        for text_id, kind in self._open_texts.items():
            yield {"type": f"{kind}-end", "id": text_id}
        self._open_texts = {}
        if self._is_step_open:
            yield {"type": "finish-step"}
        self._is_step_open = False

    def _text(self, part: Shown, before: Shown | None) -> Iterator[Chunk]:
        kind, text_id = part["type"], part["id"]
        said = before["text"] if before else ""
        if len(part["text"]) < len(said):  # The stored reply lags behind what its own process has shown.
            self._sent[_key(part)] = part | {"text": said}
        delta = part["text"][len(said) :]
        if delta and text_id not in self._open_texts:
            self._open_texts[text_id] = kind
            yield {"type": f"{kind}-start", "id": text_id}
        if delta:
            yield {"type": f"{kind}-delta", "id": text_id, "delta": delta}
        if part["state"] == "done" and self._open_texts.pop(text_id, None):
            yield {"type": f"{kind}-end", "id": text_id}

    def _skip_known(self, known: ClientMessage, parts: list[Shown]) -> None:
        """Take every step as sent up to the last that the client has. Only its tool calls are then told anew."""
        has = {part.tool_call_id: part for part in known.parts if part.tool}
        last_text = next((part.text for part in reversed(known.parts) if part.type == "text" or part.tool), "")
        matches = [place for place, each in enumerate(parts) if _is_known(each, has, last_text)]
        for place, part in enumerate(parts):
            if not matches or (place > matches[-1] and part["type"] == "step-start"):
                return
            if part["type"] == "step-start":
                self._step = part["id"]
            if part["type"] in ("step-start", "text", "reasoning"):
                self._sent[_key(part)] = part
            elif part.get("toolCallId") in has:
                theirs = has[part["toolCallId"]]
                self._sent[_key(part)] = {"input": theirs.input, "state": theirs.state}


def _key(part: Shown) -> tuple[str, str]:
    return part["type"], part.get("toolCallId") or part["id"]


def _is_known(part: Shown, tool_call_ids: dict[str, Any], last_text: str) -> bool:
    if part["type"] == "text":
        return bool(last_text) and part["text"] == last_text
    return part.get("toolCallId") in tool_call_ids


def _needs_its_input(part: Shown, before: Shown) -> bool:
    """Sending the input is also the only way to put a part back into the state `input-available`."""
    return bool(part["input"] != before["input"] or part["state"] == "input-available")


def _input(part: Shown) -> Chunk:
    named = {"toolCallId": part["toolCallId"], "toolName": part["type"].removeprefix("tool-")}
    return {"type": "tool-input-available", **named, "input": part["input"], "providerExecuted": True}


def _outcome(part: Shown) -> Iterator[Chunk]:
    if part["state"] != "input-available":
        details: Chunk = {name: part[name] for name in ("output", "preliminary", "errorText") if name in part}
        yield {"type": f"tool-{part['state']}", "toolCallId": part["toolCallId"], **details}
