"""An MCP server that is a program. It has no port, so its address is the same in every test run."""

import json
import sys

TOOL = {
    "name": "print",
    "description": "Prints a label.",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}, "copies": {"default": 1}}},
}


def result_of(method, params):
    if method == "initialize":
        about = {"name": "printer", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": f"Printed {json.dumps(params['arguments'])}."}]}
    return None


if __name__ == "__main__":
    for line in sys.stdin:
        message = json.loads(line)
        if "id" not in message:
            continue
        reply = {"result": result_of(message["method"], message.get("params"))}
        if reply["result"] is None:
            reply = {"error": {"code": -32601, "message": "There is no such method."}}
        sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}) + "\n")
        sys.stdout.flush()
