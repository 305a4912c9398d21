"""An HTTP API on loopback that notes each request, and answers as it is told."""

import email
from dataclasses import dataclass
from email.message import Message

from tests.support.loopback import LoopbackServer, Replying


@dataclass
class Received:
    method: str
    path: str  # With its query, exactly as it was sent.
    headers: Message
    body: bytes

    def parts(self):
        """Of a multipart body: each part's field, file name, type and content."""
        whole = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + self.body)
        return [
            (
                each.get_param("name", header="Content-Disposition"),
                each.get_filename(),
                each["Content-Type"],
                each.get_payload(decode=True),
            )
            for each in whole.get_payload()
        ]


class HttpApi(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.received = []
        self.answer = lambda http: http.reply(200, {"ok": True})

    def handle_error(self, request, client_address):
        """A client that leaves early is part of many tests."""


class _Handler(Replying):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(Received(self.command, self.path, self.headers, body))
        self.server.answer(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_QUERY = do_COPY = answer  # noqa: N815
