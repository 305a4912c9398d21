"""The drill's scripted model. It goes by the request alone, so it answers the same after a crash or a regeneration.

A user's message is a tool's name and an order, such as "chat_pay 12". With "talk" for the name, it calls no tool.
"""

import re
import threading
from typing import Any

from tests.support.model import Pause, Use

PAUSE_SECONDS = 0.4  # Long enough for half a reply to be stored, and to be killed in.
NEWS = "A call has ended."


def opening(order: int) -> str:
    return f"Looking at {order}. "


def closing(order: int) -> str:
    return f"Done with {order}."


def reply(request: dict[str, Any]) -> list[object]:
    said = [each["content"] for each in request["messages"] if each["role"] == "user"][-1]
    asked = re.fullmatch(r"(\w+) (\d+)", said)
    if asked is None:  # It is the platform's note that a call of an earlier reply has ended.
        return [NEWS]
    tool, order = asked[1], int(asked[2])
    if request["messages"][-1]["role"] == "tool":
        return [_pause(), closing(order)]
    if tool == "talk":
        return [opening(order), _pause(), closing(order)]
    return [opening(order), _pause(), Use(tool, {"order": order})]


def _pause() -> Pause:
    pause = Pause()
    threading.Timer(PAUSE_SECONDS, pause.go_on.set).start()
    return pause
