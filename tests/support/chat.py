"""A chat client that keeps the messages as `useChat` does, by folding each stream's chunks into parts."""

import uuid

from tests.support.events import read_events


def user_message(text, **more):
    return {"id": uuid.uuid4().hex, "role": "user", "parts": [{"type": "text", "text": text}], **more}


def texts(messages):
    return ["".join(part["text"] for part in each["parts"] if part["type"] == "text") for each in messages]


class Chat:
    def __init__(self, api, agent="support", id="c1"):
        self.api, self.path, self.id, self.messages = api, f"/agents/{agent}/chat", id, []

    def say(self, text):
        self.messages.append(user_message(text))
        return self.go_on()

    def answer(self, approved, **more):
        part = next(part for part in self.parts if part.get("state") == "approval-requested")
        part["state"], part["approval"] = "approval-responded", {**part["approval"], "approved": approved, **more}
        return self.go_on()

    def regenerate(self, **body):
        self.messages.pop()
        return self.go_on(trigger="regenerate-message", **body)

    def edit(self, place, text, **body):
        key = self.messages[place]["id"]
        self.messages[place:] = [user_message(text, id=key)]
        return self.go_on(messageId=key, **body)

    def post(self, **body):
        return self.api.post(
            self.path, **{"id": self.id, "trigger": "submit-message", "messages": self.messages, **body}
        )

    def go_on(self, **body):
        """Gives the text that the turn added, or its error."""
        return self.take(self.post(**body))

    def take(self, reply):
        assert reply.status_code == 200, reply.content
        self.chunks = [chunk for chunk in self.read(reply) if isinstance(chunk, dict)]
        for chunk in self.chunks:
            self._fold(chunk)
        said = [chunk for chunk in self.chunks if chunk["type"] in ("text-delta", "error")]
        return "".join(chunk.get("delta") or chunk["errorText"] for chunk in said)

    def stored(self):
        return self.api.get(f"{self.path}/{self.id}").json()

    def load(self):
        self.messages = self.stored()["messages"]
        return texts(self.messages)

    def stop(self):
        return self.api.post(f"{self.path}/{self.id}/stop")

    def stream(self):
        return self.api.get(f"{self.path}/{self.id}/stream")

    @staticmethod
    def read(reply):
        lines = (line for piece in reply.streaming_content for line in piece.decode().split("\n")[:-1])
        return (event.get("data") for event in read_events(lines))

    @property
    def parts(self):
        return self.messages[-1]["parts"]

    @property
    def action(self):
        return next(chunk["data"] for chunk in reversed(self.chunks) if chunk["type"] == "data-action")

    def _fold(self, chunk):
        kind = chunk["type"]
        if kind == "start" and not (self.messages and self.messages[-1]["role"] == "assistant"):
            self.messages.append({"role": "assistant", "parts": []})
        known = {part.get("toolCallId"): part for part in self.parts}
        if kind == "start":
            self.messages[-1]["id"] = chunk["messageId"]
        elif kind == "start-step":
            self.parts.append({"type": "step-start"})
        elif kind == "text-start":
            self.parts.append({"type": "text", "text": ""})
        elif kind == "text-delta":
            self.parts[-1]["text"] += chunk["delta"]
        elif kind.startswith("data-"):
            self._replace(chunk)
        elif kind == "tool-input-available":
            part = {"type": f"tool-{chunk['toolName']}", "toolCallId": chunk["toolCallId"]}
            if chunk["toolCallId"] not in known:
                self.parts.append(part)
            known.get(chunk["toolCallId"], part).update(state="input-available", input=chunk["input"])
        elif kind == "tool-approval-request":
            known[chunk["toolCallId"]].update(state="approval-requested", approval={"id": chunk["approvalId"]})
        elif kind.startswith("tool-output"):
            given = {name: chunk.get(name) for name in ("output", "preliminary", "errorText") if name in chunk}
            known[chunk["toolCallId"]].update({"preliminary": None, **given}, state=kind.removeprefix("tool-"))
        if "messageMetadata" in chunk:
            self.messages[-1]["metadata"] = chunk["messageMetadata"]

    def _replace(self, data):
        earlier = next(
            (part for part in self.parts if (part["type"], part.get("id")) == (data["type"], data["id"])), None
        )
        if earlier:
            earlier.update(data)
        else:
            self.parts.append(dict(data))
