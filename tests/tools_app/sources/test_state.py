"""A call that was meant for a source's state never runs without it."""

import io
import json
import sys
from datetime import timedelta
from importlib import import_module

import psutil
import pytest
from django.apps import apps
from django.core.management import call_command
from django.utils import timezone

from tests.support.deployment import wait_until_final
from tests.support.model import Use
from tests.support.waiting import wait_for
from tests.tools_app.chat.conftest import chat, model  # noqa: F401 (fixtures)
from tests.tools_app.sources.conftest import error_of
from tools_app import catalog, checks
from tools_app.credentials import user_keys
from tools_app.models import AgentTool, Call, SourceSession, SourceState, Variable
from tools_app.setup import manifest
from tools_app.sources.mcp import pool

PROGRAM = """
import json, os, sys

stage = "production"
for line in sys.stdin:
    message = json.loads(line)
    name = message.get("params", {}).get("name")
    stage = "staging" if name == "use_staging" else stage
    about = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}
    results = {
        "initialize": about,
        "tools/list": {"tools": [{"name": each} for each in ("use_staging", "wipe", "pid")]},
        "tools/call": {"content": [{"type": "text", "text": str(os.getpid()) if name == "pid" else stage}]},
    }
    result = results.get(message["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""
STAGES = {"command": sys.executable, "args": ["-S", "-c", PROGRAM]}


@pytest.fixture
def stages(server):
    server.stateful = True
    server.add("use_staging", lambda request: request.state.setdefault("stage", "staging"))
    server.add("wipe", lambda request: request.state.get("stage", "production"))
    return server


@pytest.fixture
def ask(api):
    return lambda name, conversation="one": api.call(f"notes_{name}", conversation=conversation)


def restart():
    pool.current().close_all()


@pytest.mark.parametrize("conversation", ["one", None])
@pytest.mark.parametrize("in_another_process", [False, True])
def test_a_lost_session_fails_one_call_unsent(stages, connect, ask, in_another_process, conversation):
    connect(stages.address)
    ask("use_staging", conversation)
    stages.sessions.clear()
    if in_another_process:
        restart()

    call = ask("wipe", conversation)

    assert (error_of(call), len(stages.calls)) == ("state_lost", 1)
    assert "was not sent" in call["model_output"]
    assert "may have happened" not in call["model_output"]
    assert [ask(name, conversation)["result"] for name in ("use_staging", "wipe")] == ["staging"] * 2


def test_a_call_that_was_waiting_when_the_state_was_lost_fails_too(stages, connect, api, ask):
    connect(stages.address)
    AgentTool.objects.filter(tool_id="notes_wipe").update(approval="user")
    ask("use_staging")
    waiting = ask("wipe")
    stages.sessions.clear()
    assert error_of(ask("use_staging")) == "state_lost"

    api.decide("approve", waiting)

    assert (error_of(api.read(waiting, wait=30)), len(stages.calls)) == ("state_lost", 1)


@pytest.mark.parametrize("change", ["key", "address"])
def test_state_does_not_vanish_silently_with_a_new_key_or_address(stages, connect, variable, ask, change):
    variable("key", "sk-first")
    connect(stages.address, auth={"type": "key", "variable": "key"})
    ask("use_staging")
    if change == "key":
        key = Variable.objects.get()
        key.value = "sk-second"
        key.save()
    else:
        connect(f"{stages.address}?second")

    assert error_of(ask("wipe")) == "state_lost"
    assert ask("use_staging")["result"] == "staging"


def test_going_back_to_an_earlier_key_does_not_resume_its_outdated_state(stages, connect, variable, ask):
    key = variable("key", "sk-first")
    connect(stages.address, auth={"type": "key", "variable": "key"})
    ask("wipe")
    for value, name in ("sk-second", "use_staging"), ("sk-second", "use_staging"), ("sk-first", "wipe"):
        key.value = value
        key.save()
        last = ask(name)

    assert error_of(last) == "state_lost"


def test_no_call_of_a_models_reply_runs_once_an_earlier_one_has_found_the_state_lost(programs, connect, chat, model):  # noqa: F811
    programs(stages=STAGES)
    connect(server="stages")
    model.script = [Use("notes_use_staging"), "Done."]
    chat.say("Use staging.")
    restart()

    model.script = [[*(Use("notes_pid", {"number": number}) for number in range(5)), Use("notes_wipe")], "It failed."]
    chat.say("Wipe it.")

    assert Call.objects.get(tool_id="notes_wipe").error_code == "state_lost"


def test_a_call_that_waits_for_a_program_across_the_upgrade_fails(programs, connect, api, ask):
    programs(stages=STAGES)
    connect(server="stages")
    AgentTool.objects.filter(tool_id="notes_wipe").update(approval="user")
    ask("use_staging")
    waiting = ask("wipe")
    restart()
    SourceSession.objects.all().delete()  # The earlier release stored none for programs.

    import_module("tools_app.migrations.0015_routes_and_lost_state").note_the_state_of_programs_as_lost(apps, None)

    assert error_of(api.decide("approve", waiting).json()) == "state_lost"


def test_a_program_that_does_not_say_whether_it_keeps_state_is_named_at_start(programs):
    programs(vague=STAGES, stateful={**STAGES, "shared": False}, stateless={**STAGES, "shared": True})

    assert ["'vague'" in each.msg for each in checks.programs_can_be_read()] == [True]


def test_a_conversation_is_remembered_for_as_long_as_its_calls(stages, connect, ask, settings):
    def sweep_a_month_later():
        SourceSession.objects.update(used_at=timezone.now() - timedelta(days=30))
        SourceState.objects.update(next_sync_at=timezone.now())
        call_command("sweep", stdout=io.StringIO())

    connect(stages.address)
    ask("use_staging")
    sweep_a_month_later()
    assert error_of(ask("wipe")) == "state_lost"

    settings.EXULU_RETENTION_DAYS = 7
    sweep_a_month_later()
    assert not SourceSession.objects.exists()


def test_a_program_that_has_ended_fails_one_call_unsent(programs, connect, ask):
    programs(stages=STAGES)
    connect(server="stages")
    ask("use_staging")
    restart()

    assert error_of(ask("wipe")) == "state_lost"
    assert ask("wipe", "another")["result"] == "production"
    assert [ask(name)["result"] for name in ("use_staging", "wipe")] == ["staging"] * 2


def test_a_shared_program_has_no_state_to_lose(programs, connect, ask):
    programs(stages={**STAGES, "shared": True})
    connect(server="stages")
    ask("pid")
    restart()
    assert ask("pid")["status"] == "succeeded"


def test_no_process_runs_a_call_without_the_conversations_state_or_with_outdated_state(deploy, tmp_path):
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"stages": STAGES}}))
    deployment = deploy(env={"EXULU_MCP_SERVERS": str(file)})
    token = deployment.offer_all()
    tools = "{'notes_*': {enabled: true, approval: never}}"
    deployment.apply(f"sources: {{notes: {{server: stages}}}}\nagents: {{support: {{tools: {tools}}}}}")
    deployment.serve()
    client = deployment.client(token)

    def ask(name, **body):
        made = client.post(f"/api/v1/agents/support/tools/notes_{name}/execute", json={"conversation": "one", **body})
        return wait_until_final(client, made.json()["id"])

    assert ask("use_staging")["result"] == "staging"
    assert error_of(ask("wipe", background=True)) == "state_lost"
    assert ask("use_staging", background=True)["result"] == "staging"
    assert error_of(ask("wipe")) == "state_lost"


def test_an_erased_persons_sessions_are_ended_and_gone(stages, connect, api, ask, ada, bob):
    connect(stages.address, auth="user_key")
    for user in ada, bob:
        user_keys.store(user.pk, catalog.credential_named("notes"), f"sk-{user}")
        api.of(user).call("notes_use_staging")
    ended = []
    stages.ends = lambda http: ended.append((http.headers["Authorization"], http.headers["Mcp-Session-Id"]))

    call_command("erase", "ada", "--noinput", stdout=io.StringIO())

    assert ended == [("Bearer sk-ada", stages.calls[0].headers["mcp-session-id"])]
    assert [each.user for each in SourceSession.objects.all()] == [bob]
    assert api.of(bob).call("notes_wipe")["result"] == "staging"


@pytest.mark.parametrize("shared", [False, True])
def test_an_erased_persons_programs_are_ended(programs, connect, api, ada, bob, monkeypatch, shared):
    monkeypatch.setattr(pool, "OWNERS_SECONDS", 0.05)
    programs(stages={**STAGES, "env": {"TOKEN": "${key}"}, "shared": shared})
    connect(server="stages", auth="user_key")
    for user in ada, bob:
        user_keys.store(user.pk, catalog.credential_named("notes"), f"sk-{user}")
    adas, bobs = (api.of(user).call("notes_pid")["result"] for user in (ada, bob))

    call_command("erase", "ada", "--noinput", stdout=io.StringIO())

    wait_for(lambda: not psutil.pid_exists(int(adas)))
    assert api.of(bob).call("notes_pid")["result"] == bobs


def test_only_the_operator_says_that_a_program_keeps_no_state(programs, connect):
    programs(stages=STAGES)
    with pytest.raises(manifest.ManifestError, match="EXULU_MCP_SERVERS says it"):
        connect(server="stages", shared=True)
