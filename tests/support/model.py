"""A scripted model behind an OpenAI-compatible Chat Completions server on loopback."""

import itertools
import json
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import LoopbackServer


@dataclass
class Use:
    """A tool call. `arguments` as a string is sent as it is."""

    name: str
    arguments: object = None
    id: str | None = None


class CutOff(str):
    """Text that ends because the model has reached its limit of length."""


class Ending:
    """The finish reason of the reply that has it among its parts. With None, the stream ends without one."""

    def __init__(self, reason):
        self.reason = reason


class Model(LoopbackServer):
    """Each request takes the next step of `script`: text, a `Use`, a list of those, an HTTP status, or a function of
    the request that gives one of them. With the script used up, it repeats the last message that it was sent.
    """

    def __init__(self, *script: object) -> None:
        self.script = list(script)
        self.requests = []
        self.keys = []
        self.ending = None
        self._ids = itertools.count(1)
        super().__init__(_Handler)
        self.url += "/v1"

    def tool_results(self):
        """What the latest request told it of tool calls."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    def answer(self, request):
        step = self.script.pop(0) if self.script else lambda request: str(request["messages"][-1]["content"])
        step = step(request) if callable(step) else step
        if isinstance(step, int):
            return step
        parts = step if isinstance(step, list) else [step]
        calls = [self._call(index, use) for index, use in enumerate(each for each in parts if isinstance(each, Use))]
        text = "".join(each for each in parts if isinstance(each, str))
        self.ending = next((each for each in parts if isinstance(each, Ending)), None)
        if any(isinstance(each, CutOff) for each in parts):
            self.ending = Ending("length")
        return {"role": "assistant", "content": text or None, **({"tool_calls": calls} if calls else {})}

    def _call(self, index, use):
        arguments = use.arguments if isinstance(use.arguments, str) else json.dumps(use.arguments or {})
        function = {"name": use.name, "arguments": arguments}
        return {"index": index, "id": use.id or f"call_{next(self._ids)}", "type": "function", "function": function}

    def handle_error(self, request, client_address):
        """A client that has left is no fault of the script's."""


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        model, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append(request)
        model.keys.append(key := self.headers.get("Authorization", "").removeprefix("Bearer "))
        message = model.answer(request)
        if isinstance(message, int):
            return self._send(message, "application/json", json.dumps({"error": {"message": f"Refused {key}."}}))
        head = {"id": "scripted", "created": 1, "model": request["model"]}
        end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        if model.ending:
            end["finish_reason"] = model.ending.reason
        if not request.get("stream"):
            completion = {**head, "object": "chat.completion", "choices": [{**end, "message": message}]}
            return self._send(200, "application/json", json.dumps(completion))
        choices = [{"index": 0, "delta": message, "finish_reason": None}, {**end, "delta": {}}]
        chunks = [json.dumps({**head, "object": "chat.completion.chunk", "choices": [each]}) for each in choices]
        return self._send(200, "text/event-stream", "".join(f"data: {each}\n\n" for each in [*chunks, "[DONE]"]))

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass
