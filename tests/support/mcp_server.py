"""An MCP server of the 2025 protocol, on loopback, that can be told to misbehave. It is written without the SDK."""

import json
import secrets
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import LoopbackServer, Replying


@dataclass
class Request:
    """A call of a tool. A tool's function may write the reply itself, to `http`, and return None."""

    name: str
    arguments: dict
    headers: dict
    path: str
    state: dict  # The session's.
    http: BaseHTTPRequestHandler
    id: object


class McpServer(LoopbackServer):
    def __init__(self, *, stateful=False, port=0):
        super().__init__(_Handler, port)
        self.address = f"{self.url}/mcp"
        self.stateful, self.sessions = stateful, {}
        self.tools, self.functions = [], {}
        self.calls, self.methods = [], []
        self.page_size = 100
        self.admits = lambda request: True  # It is given the HTTP request. If it says no, the answer is 401.
        self.documents = {}  # By path, what a GET is answered with.
        self.interferes = lambda request, message: False  # If it says yes, it has answered by itself.
        self.ends = lambda request: None  # It is given the HTTP request that ends a session.

    def add(self, name, function=lambda request: "done", *, read_only=False, fields=None, **definition):
        """Add a tool, or replace one. `function` gives text, or a whole result as a dict."""
        tool = {
            "name": name,
            "description": f"Does {name}.",
            "inputSchema": {"type": "object", "properties": fields or {}},
            "annotations": {"readOnlyHint": read_only},
            **definition,
        }
        self.remove(name)
        self.tools.append(tool)
        self.functions[name] = function

    def remove(self, name):
        self.tools = [each for each in self.tools if each["name"] != name]

    def handle_error(self, request, client_address):
        """A client that leaves early is part of many tests."""


class _Handler(Replying):
    def do_POST(self):  # noqa: N802
        server, message = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.methods.append(method := message.get("method"))
        session = self.headers.get("Mcp-Session-Id")
        if server.interferes(self, message):
            return
        if not server.admits(self):
            self.reply(401, {"error": "invalid_token"}, {"WWW-Authenticate": "Bearer"})
        elif method == "initialize":
            server.sessions[session := secrets.token_hex(8)] = {}
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
            headers = {"Mcp-Session-Id": session} if server.stateful else {}
            self._result(message, {"protocolVersion": "2025-06-18", **about}, headers)
        elif server.stateful and session not in server.sessions:
            self.reply(404 if session else 400, {})
        elif "id" not in message:
            self.reply(202, b"")
        elif method == "tools/list":
            end = (start := int(message.get("params", {}).get("cursor", 0))) + server.page_size
            more = {"nextCursor": str(end)} if end < len(server.tools) else {}
            self._result(message, {"tools": server.tools[start:end], **more})
        elif method == "tools/call":
            self._call(message, server.sessions.get(session, {}))
        else:
            self.reply(200, {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "Unknown"}})

    def _call(self, message, state):
        name, arguments = message["params"]["name"], message["params"].get("arguments")
        request = Request(name, arguments, dict(self.headers), self.path, state, self, message["id"])
        self.server.calls.append(request)
        if (result := self.server.functions[name](request)) is None:
            self.close_connection = True
        else:
            self._result(message, {"content": [{"type": "text", "text": result}]} if type(result) is str else result)

    def do_GET(self):  # noqa: N802
        found = self.server.documents.get(self.path)
        self.reply(200 if found else 404 if "well-known" in self.path else 405, found or {})

    def do_DELETE(self):  # noqa: N802
        self.server.ends(self)
        self.server.sessions.pop(self.headers.get("Mcp-Session-Id"), None)
        self.reply(200, {})

    def _result(self, message, result, headers=None):
        self.reply(200, {"jsonrpc": "2.0", "id": message["id"], "result": result}, headers)
