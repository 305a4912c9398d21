"""What the operator gives to a program as a secret doesn't come back from it."""

import json
import sys

from tests.tools_app.files.conftest import content_of
from tools_app.models import Call

PROGRAM = """
import json, os, sys

said = " ".join([*sys.argv[1:], *(value for name, value in sorted(os.environ.items()) if name.startswith("MY_"))])
content = [{"type": "resource", "resource": {"uri": "file:///log.txt", "text": said}}]
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}},
    "tools/list": {"tools": [{"name": name} for name in ("result", "failure", "error")]},
    "result": {"content": content},
    "failure": {"content": content, "isError": True},
}
for line in sys.stdin:
    message = json.loads(line)
    result = results.get(message.get("params", {}).get("name") or message["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": said}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""
SECRETS = {
    "MY_TOKEN": "plainword",
    "MY_MAIL": "ghp_x7Kq9ZpL2mVb",
    "MY_DATABASE": "postgresql://shop:kettle@db.example.com/shop",
    "MY_HEADERS": '{"Authorization": "Bearer marmalade"}',
    "MY_HOOK": "https://chat.example.com/hooks/T0a9Xk2PqW71",
}
PLAIN = {
    "MY_DEBUG": "true",
    "MY_FOLDER": "/srv/docs/handbook",
    "MY_REGION": "eu-west-1",
    "MY_STAGE": "production",
    "MY_URL": "https://api.example.com:8443/v1",
}


def test_secrets_in_a_programs_settings_are_masked_and_its_other_settings_are_not(programs, connect, api):
    args = ["-S", "-c", PROGRAM, "--api-key", "teapot", "--password=biscuit", "--repository", "/srv/git"]
    programs(leaky={"command": sys.executable, "args": args, "env": SECRETS | PLAIN})
    connect(server="leaky")

    calls = [api.call(f"notes_{name}") for name in ("result", "failure", "error")]

    file = content_of(api, calls[0]["files"][0]).decode()
    everything = f"{json.dumps(calls)} {list(Call.objects.values())} {file}"
    secrets = ("plainword", "x7Kq9ZpL2mVb", "kettle", "marmalade", "T0a9Xk2PqW71", "teapot", "biscuit")
    assert [each for each in secrets if each in everything] == []
    for said in file, *(call["model_output"] for call in calls):
        assert [each for each in ("/srv/git", *PLAIN.values()) if each not in said] == []
