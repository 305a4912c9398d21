"""What the operator gives to a program as a secret doesn't come back from it."""

import json
import sys

import pytest

from tests.tools_app.files.conftest import content_of
from tools_app.models import Call
from tools_app.sources.programs import Program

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


@pytest.mark.parametrize(
    ("given", "secret"),
    [
        ({"env": {"DB_PASSWORD_PROD": "Hunter22"}}, "Hunter22"),
        ({"env": {"TOKEN_GITHUB": "correct-horse-battery"}}, "correct-horse-battery"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "/wJalrXUtnFEMI"}}, "/wJalrXUtnFEMI"),
        ({"args": ["-t", "ghp_x7Kq9ZpL2mVb"]}, "ghp_x7Kq9ZpL2mVb"),
        ({"args": ["mcp-remote", "https://mcp.example/s/Zk3x9QpL2mVb77/mcp"]}, "Zk3x9QpL2mVb77"),
        ({"env": {"SLACK_CHANNEL_IDS": "C01234567,C76543210", "JIRA_PROJECT_KEY": "SHOP"}}, None),
        ({"env": {"DOCS": "/srv/k8s/docs", "ACCOUNT": "123456789012", "TOKEN_FILE": "token.json"}}, None),
        ({"args": ["--no-auth", "/srv/reports2026", "@modelcontextprotocol/server-everything@2025.1.14"]}, None),
        ({"env": {"CLUSTER": "eu1x7k2prod"}, "args": ["--key=title"], "not_secret": ["CLUSTER", "--key"]}, None),
    ],
)
def test_what_counts_as_a_secret_among_a_programs_settings(given, secret):
    assert Program(command="any", **given).secrets == ([secret] if secret else [])
