"""A chat frontend with an impatient user, on a bad connection."""

import time
from contextlib import suppress
from typing import Any

import httpx2

from drill.caller import PATIENCE_SECONDS, Client, Transcript
from drill.site import USERS

PATH = "/agents/talker/chat"
TOOLS = ("talk", "chat_pay", "chat_gated", "chat_reviewed")
HABITS = ("regenerates afterwards", "drops and resends", "regenerates meanwhile", "writes on", "waits")


class Chatter(Client):
    """Its `order` is the number of its conversation. Any five in a row try each tool with each habit."""

    def talk(self) -> None:
        self.transcript = self.evidence.conversations[self.order] = Transcript()
        for place in self.dice.sample(range(len(TOOLS)), len(TOOLS)):
            self.deadline = time.monotonic() + PATIENCE_SECONDS
            self._say(TOOLS[place], self.order * len(TOOLS) + place, HABITS[(self.order + place) % len(HABITS)])
        self._see_to_its_rest()

    def _say(self, tool: str, order: int, habit: str) -> None:
        message = {"id": f"message-{order}", "role": "user", "parts": [{"type": "text", "text": f"{tool} {order}"}]}
        self._post(message, leave_after=self._events_to_read(habit))
        self.transcript.sent.append(message)
        if habit == "writes on":
            return
        if habit == "drops and resends":
            self._post(message, leave_after=self._events_to_read(habit))
            self._post(message)
        if habit == "regenerates afterwards":
            self._see_to_its_rest()
        if habit.startswith("regenerates"):
            self._post(message, trigger="regenerate-message")
        self._see_to_its_rest()

    def _events_to_read(self, habit: str) -> int | None:
        if habit in ("waits", "regenerates afterwards"):
            return None
        return self.dice.randint(1, 8)

    def _post(self, message: dict[str, Any], leave_after: int | None = None, **more: str) -> None:
        """Sends it again until a stream has been read to its end, or as far as `leave_after` events."""
        body = {"id": f"chat-{self.order}", "messages": [message], **more}
        headers = {"Authorization": f"Bearer {self.token}"}
        while self._has_time():
            with (
                suppress(httpx2.TransportError),
                self.http.stream("POST", f"/api/v1{PATH}", json=body, headers=headers) as reply,
            ):
                if reply.status_code not in (429, 502, 503, 504):
                    events = (line for line in reply.raise_for_status().iter_lines() if line.startswith("data: "))
                    for count, event in enumerate(events, start=1):
                        self.evidence.replies.append(event)
                        if count == leave_after or event == "data: [DONE]":
                            return
            time.sleep(0.2)
        raise TimeoutError(f"Conversation {self.order} got no answer to {body}.")

    def _see_to_its_rest(self) -> None:
        """Answers what needs a person, and retries a reply that the platform has given up after too many crashes."""
        while self._has_time():
            stored = self.transcript.stored = self._api("GET", f"{PATH}/chat-{self.order}")
            last = stored["messages"][-1]
            if (last["metadata"]["error"] or {}).get("code") == "interrupted":
                self._post(last)
            elif stored["status"] == "idle":
                return
            for message in stored["messages"]:
                for part in message["parts"]:
                    if part.get("state") == "approval-requested":
                        self._answer(message, part)
            time.sleep(0.3)

    def _answer(self, message: dict[str, Any], part: dict[str, Any]) -> None:
        order, is_approved = part["input"]["order"], self.order % 3 != 2
        if is_approved:
            self.site.note(f"chat_approve {order}")
        if part["type"] == "tool-chat_reviewed":
            call_id = part["approval"]["id"].partition(":")[0]
            decision = "approve" if is_approved else "deny"
            reviewer, _ = self.site.logins[USERS]
            self._api("POST", f"/calls/{call_id}/{decision}", reviewer, json={"wait": 0})
            return
        answered = part | {"state": "approval-responded", "approval": part["approval"] | {"approved": is_approved}}
        for leave_after in 1, None:  # A double click.
            self._post(message | {"parts": [answered]}, leave_after, messageId=message["id"])
