"""A scripted model behind an OpenAI-compatible Chat Completions server on loopback."""

import itertools
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import LoopbackServer
from tests.support.waiting import wait_for

USAGE = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}  # For each reply.


@dataclass
class Use:
    """A tool call. `arguments` as a string is sent as it is."""

    name: str
    arguments: object = None
    id: str | None = None


class CutOff(str):
    """Text that ends because the model has reached its limit of length."""


class Pause:
    """The text before it is sent at once, and the rest of the reply when `go_on` is set."""

    def __init__(self) -> None:
        self.go_on = threading.Event()


class Refusing(str):
    """The model's words as it declines to answer."""


class Ending:
    """The finish reason of the reply that has it among its parts. With None, the stream ends without one."""

    def __init__(self, reason):
        self.reason = reason


def _repeat(request):
    return str(request["messages"][-1]["content"])


class Model(LoopbackServer):
    """Each request takes the next step of `script`: text, a `Use`, a list of those and of `Pause`s, an HTTP status, or
    a function of the request that gives one of them. With the script used up, each request takes `otherwise`, which
    by default repeats the last message that it got.
    """

    def __init__(self, *script: object, otherwise: object = _repeat) -> None:
        self.script = list(script)
        self.otherwise = otherwise
        self.requests = []
        self.keys = []
        self._ids = itertools.count(1)
        super().__init__(_Handler)
        self.url += "/v1"

    def tool_results(self):
        """What the latest request told it of tool calls."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    def answer(self, request):
        """An HTTP status, or the deltas of a reply with any `Pause` between them, and its finish reason."""
        step = self.script.pop(0) if self.script else self.otherwise
        step = step(request) if callable(step) else step
        if isinstance(step, int):
            return step
        parts = step if isinstance(step, list) else [step]
        deltas = [_delta(each) for each in parts if isinstance(each, str | Pause)]
        calls = [self._call(index, use) for index, use in enumerate(each for each in parts if isinstance(each, Use))]
        reason = "stop"
        if calls:
            deltas.append({"tool_calls": calls})
            reason = "tool_calls"
        for each in parts:
            if isinstance(each, Ending):
                reason = each.reason
            elif isinstance(each, CutOff):
                reason = "length"
        return deltas, reason

    def _call(self, index, use):
        arguments = use.arguments if isinstance(use.arguments, str) else json.dumps(use.arguments or {})
        function = {"name": use.name, "arguments": arguments}
        return {"index": index, "id": use.id or f"call_{next(self._ids)}", "type": "function", "function": function}

    def handle_error(self, request, client_address):
        """A client that has left is no fault of the script's."""


def _delta(part):
    if isinstance(part, Pause):
        return part
    return {"refusal" if isinstance(part, Refusing) else "content": part}


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        model, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append(request)
        model.keys.append(key := self.headers.get("Authorization", "").removeprefix("Bearer "))
        answer = model.answer(request)
        head = {"id": "scripted", "created": 1, "model": request["model"]}
        if isinstance(answer, int):
            self._send(answer, "application/json", json.dumps({"error": {"message": f"Refused {key}."}}))
        elif request.get("stream"):
            self._stream({**head, "object": "chat.completion.chunk"}, *answer)
        else:
            self._whole({**head, "object": "chat.completion"}, *answer)

    def _whole(self, head, deltas, reason):
        text = "".join(each.get("content", "") for each in deltas)
        message = {"role": "assistant", **deltas[-1], "content": text or None}
        choice = {"index": 0, "finish_reason": reason, "message": message}
        self._send(200, "application/json", json.dumps({**head, "choices": [choice], "usage": USAGE}))

    def _stream(self, head, deltas, reason):
        def send(choice, **more):
            self.wfile.write(f"data: {json.dumps({**head, 'choices': [{'index': 0, **choice}], **more})}\n\n".encode())

        self._send(200, "text/event-stream", "")
        for delta in deltas:
            if isinstance(delta, Pause):
                wait_for(lambda pause=delta: pause.go_on.is_set() or self.server.closing.is_set())
            else:
                send({"delta": {"role": "assistant", **delta}, "finish_reason": None})
        send({"delta": {}, "finish_reason": reason}, usage=USAGE)
        self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass
