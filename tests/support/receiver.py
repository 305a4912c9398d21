"""A webhook's receiver on loopback, which checks each request with the standardwebhooks verifier."""

import base64
import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

SECRET = "whsec_" + base64.b64encode(b"a signing key of thirty-two bytes").decode()


class Receiver(ThreadingHTTPServer):
    """`answer` is a status, or "hang", "drip" (headers without end) or "flood" (a body without end)."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, answer=200):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.got, self.closing = answer, [], threading.Event()
        self.headers = b""  # Further lines of each answer.
        self.url = f"http://127.0.0.1:{self.server_port}/hook"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def events(self):
        return [(each["body"]["type"], each["body"]["data"].get("tool")) for each in self.got if each["is_signed"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, raw = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if len(raw) < int(self.headers["Content-Length"]):  # The sender was killed.
            return
        try:
            is_signed = bool(Webhook(SECRET).verify(raw, dict(self.headers)))
        except WebhookVerificationError:
            is_signed = False
        answer = server.answer
        server.got.append({"id": self.headers["webhook-id"], "body": json.loads(raw), "is_signed": is_signed})
        if answer == "hang":
            server.closing.wait()
            return
        with contextlib.suppress(OSError):
            self.wfile.write(b"HTTP/1.0 %d X\r\nLocation: /hook\r\n" % (answer if isinstance(answer, int) else 200))
            self.wfile.write(server.headers)
            self.wfile.write(b"X-Slow: " if answer == "drip" else b"\r\n")
            while answer in ("drip", "flood") and not server.closing.wait(0.02):
                self.wfile.write(b"x" * (1 if answer == "drip" else 2**16))

    def log_message(self, *arguments):
        pass
