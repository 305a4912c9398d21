"""MCP requests on connections of their own, so that a test decides the moment at which a connection breaks."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support.waiting import PATIENCE

REVISIONS = ("2026-07-28", "2025-11-25")


class McpRequest:
    """A request to the agent `support`. It is sent at once."""

    def __init__(self, url, token, revision, message):
        self.connection = HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE + 30)
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": revision,
            "Mcp-Method": message["method"],
            "Mcp-Name": message["params"].get("name", ""),
        }
        self.connection.request("POST", "/mcp/support", json.dumps({"jsonrpc": "2.0", **message}), headers)

    @classmethod
    def call(cls, url, token, revision, tool, inputs=None, request_id=1):
        params = {"name": tool, "arguments": inputs or {}}
        if revision >= "2026":
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": revision,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
        return cls(url, token, revision, {"id": request_id, "method": "tools/call", "params": params})

    def drop(self):
        self.connection.close()

    def reply(self):
        """The JSON-RPC reply, which comes as JSON or as a stream's last event. It is `{}` if there is none."""
        try:
            lines = self.connection.getresponse().read().decode().splitlines()
        finally:
            self.drop()
        messages = [line.removeprefix("data: ") for line in lines if line.startswith(("{", "data: {"))]
        return json.loads(messages[-1]) if messages else {}

    def call_id(self):
        return self.reply()["result"]["_meta"]["exulu/call"]["id"]
