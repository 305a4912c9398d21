"""MCP programs are bounded in number, replaced when they fail, and ended when they are idle."""

import json
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.deployment import wait_until_final
from tests.support.process import has_ended, own_programs
from tests.support.waiting import wait_for
from tests.tools_app.sources.conftest import error_of
from tools_app.sources.mcp import pool, stdio

PROGRAM = """
    import json, os, sys, time

    for line in sys.stdin:
        message = json.loads(line)
        method, reply = message.get("method"), {"error": {"code": -32601, "message": "Unknown"}}
        if method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
            reply = {"result": {"protocolVersion": "2025-06-18", **about}}
        elif method == "tools/list":
            names = ("pid", "die", "babble", "hang")
            reply = {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}}
        elif method == "tools/call":
            if message["params"]["name"] == "die":
                sys.exit("Out of luck")
            while message["params"]["name"] == "babble":
                print("Still working")
            time.sleep(60 if message["params"]["name"] == "hang" else 0.02)
            reply = {"result": {"content": [{"type": "text", "text": str(os.getpid())}]}}
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
    time.sleep(float(os.environ.get("LINGER", 0)))
"""
COMMAND = [sys.executable, "-S", "-c", textwrap.dedent(PROGRAM)]
SMALL = {"command": COMMAND[0], "args": COMMAND[1:]}


@pytest.fixture
def program(programs, connect):
    programs(small=SMALL)
    connect(server="small")


def children():
    return own_programs("-S")


def test_many_conversations_at_once_leave_a_bounded_number_of_children(program, api, monkeypatch):
    monkeypatch.setattr(pool, "MAX_PROGRAMS", 4)  # One user may have two.
    with ThreadPoolExecutor(6) as callers:
        calls = list(callers.map(lambda number: api.call("notes_pid", conversation=str(number)), range(6)))

    assert len({call["result"] for call in calls}) == 6
    assert len(children()) <= 2


def test_many_conversations_at_once_start_a_shared_program_once(programs, connect, api):
    programs(small={"shared": True, "command": "sh", "args": ["-c", 'sleep 0.3; exec "$@"', "-", *COMMAND]})
    connect(server="small")
    with ThreadPoolExecutor(4) as callers:
        calls = list(callers.map(lambda number: api.call("notes_pid", conversation=str(number)), range(4)))

    assert len({call["result"] for call in calls}) == 1


def test_a_program_that_is_stuck_in_a_call_is_replaced(programs, connect, api, monkeypatch):
    monkeypatch.setattr(stdio, "RECOVERY_SECONDS", 0.1)
    monkeypatch.setattr(stdio, "EXIT_SECONDS", 0.1)
    programs(small={**SMALL, "shared": True})
    connect(server="small", timeout=1)
    pid = int(api.call("notes_pid")["result"])

    assert error_of(api.call("notes_hang")) == "timeout"

    wait_for(lambda: not psutil.pid_exists(pid))
    assert api.call("notes_pid")["status"] == "succeeded"


def test_programs_run_on_workers_too_and_end_with_the_platform(deploy, tmp_path):
    """This program doesn't end when its input does."""
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"small": {**SMALL, "env": {"LINGER": 90}}}}))
    deployment = deploy(env={"EXULU_MCP_SERVERS": str(file)})
    token = deployment.offer_all()
    tools = "{notes_pid: {enabled: true, approval: never}}"
    deployment.apply(f"sources: {{notes: {{server: small}}}}\nagents: {{support: {{tools: {tools}}}}}")
    platform = deployment.serve()
    client = deployment.client(token)

    def child(**body):
        made = client.post("/api/v1/agents/support/tools/notes_pid/execute", json=body)
        return psutil.Process(int(wait_until_final(client, made.json()["id"])["result"]))

    started = {child(), child(background=True, conversation="a job's")}
    assert len(started) == 2
    platform.stop()
    wait_for(lambda: all(map(has_ended, started)))


def test_an_idle_child_is_ended_and_reaped(program, api, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.1)
    monkeypatch.setattr(pool, "IDLE_SECONDS_WITH_STATE", 0.1)
    pid = int(api.call("notes_pid")["result"])
    wait_for(lambda: not psutil.pid_exists(pid))


@pytest.mark.parametrize("tool", ["die", "babble"])
def test_a_program_that_dies_or_babbles_is_replaced(program, api, tool):
    assert error_of(api.call(f"notes_{tool}")) == "outcome_unknown"
    assert error_of(api.call("notes_pid")) == "state_lost"
    assert api.call("notes_pid")["status"] == "succeeded"
