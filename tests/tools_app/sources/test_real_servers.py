"""Other people's MCP servers, over each transport."""

import contextlib
import subprocess
import sys

import pytest

from benchmarks import ceiling
from tests.support import everything
from tests.support.api import problem
from tests.support.process import own_programs
from tests.support.waiting import wait_for
from tests.tools_app.files.conftest import content_of
from tests.tools_app.sources.conftest import error_of
from tools_app.models import SourceSession, SourceState
from tools_app.sources.mcp import pool


@pytest.fixture
def start(node, connect, programs, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(transport):
            if transport == "stdio":
                programs(everything=everything.as_program(node))
                return connect(name="demo", server="everything")
            process = stack.enter_context(everything.serving(node, tmp_path / "everything.log", transport))
            connect(process.url, name="demo")
            return process

        yield start


@pytest.mark.parametrize("transport", ["streamableHttp", "sse", "stdio"])
def test_the_reference_server_works_over_each_transport(start, api, transport):
    start(transport)
    listed = {each["id"]: each for each in api.get("/agents/support/tools").json()["results"]}
    assert listed["demo_get_sum"]["input_schema"]["required"] == ["a", "b"]
    assert list(SourceState.objects.get().left_out) == ["simulate-research-query"]

    assert api.call("demo_echo", {"message": "hello"})["result"] == "Echo: hello"
    assert api.call("demo_get_sum", {"a": "2", "b": 3})["result"] == "The sum of 2 and 3 is 5."
    assert problem(api.execute("demo_get_sum", {"a": "two", "b": 3})) == (422, "invalid_inputs")
    assert api.call("demo_get_structured_content", {"location": "Chicago"})["result"].count("humidity") == 1

    [picture] = api.call("demo_get_tiny_image")["files"]
    assert (picture["name"], content_of(api, picture)[:4]) == ("image.png", b"\x89PNG")
    [resource] = api.call("demo_get_resource_reference", {"resourceType": "Blob"})["files"]
    assert content_of(api, resource).startswith(b"Resource 1")

    call = api.call("demo_trigger_long_running_operation", {"duration": 0.3, "steps": 3})
    progress = [each["data"]["result"] for each in api.events(call) if each["event"] == "progress"]
    assert progress[:2] == ["1 of 3", "2 of 3"]
    assert "completed" in call["result"]


@pytest.mark.parametrize("transport", ["streamableHttp", "sse", "stdio"])
def test_state_lasts_for_one_users_conversation(start, api, bob, transport):
    start(transport)

    def toggle(client, conversation):
        return client.call("demo_toggle_subscriber_updates", conversation=conversation)["result"].split()[0]

    asked = [(api, "one"), (api, "two"), (api.of(bob), "one"), (api, "one")]
    assert [toggle(*each) for each in asked] == ["Started", "Started", "Started", "Stopped"]


def test_another_process_goes_on_in_the_same_session(start, api):
    start("streamableHttp")
    assert api.call("demo_toggle_subscriber_updates", conversation="one")["result"].startswith("Started")
    pool.current().close_all()
    assert api.call("demo_toggle_subscriber_updates", conversation="one")["result"].startswith("Stopped")


@pytest.mark.parametrize("transport", ["streamableHttp", "sse"])
def test_a_server_that_is_killed_and_comes_back_needs_nobodys_help(start, api, transport):
    process = start(transport)
    assert api.call("demo_echo", {"message": "before"})["result"] == "Echo: before"
    process.kill()
    assert error_of(api.call("demo_echo", {"message": "meanwhile"}, conversation="new")) == "source_unavailable"
    process.start()
    assert error_of(api.call("demo_echo", {"message": "after"})) == "state_lost"
    assert api.call("demo_echo", {"message": "after"})["result"] == "Echo: after"


def test_a_program_that_has_died_is_started_again(start, api):
    start("stdio")
    of_the_sync = own_programs("stdio")  # It may still be stopping.
    api.call("demo_echo", {"message": "before"})
    [child] = [each for each in own_programs("stdio") if each not in of_the_sync]
    child.kill()
    wait_for(lambda: not child.is_running())
    assert error_of(api.call("demo_echo", {"message": "after"})) == "state_lost"
    assert api.call("demo_echo", {"message": "after"})["result"] == "Echo: after"


def test_a_program_gets_its_key_and_none_of_our_environment(node, connect, programs, variable, api, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "ours-alone")
    variable("demo_key", "sk-demo-12345")
    programs(everything={**everything.as_program(node), "env": {"TOKEN": "${key}"}})
    connect(name="demo", server="everything", auth={"type": "key", "variable": "demo_key"})
    result = api.call("demo_get_env")["result"]
    assert '"TOKEN": "***"' in result
    assert "ours-alone" not in result


@pytest.mark.slow
def test_git_over_stdio(connect, programs, api, tmp_path):
    subprocess.run(["git", "init", "--quiet", repository := tmp_path / "repository"], check=True)
    (repository / "notes.txt").write_text("Hello")
    programs(git={"command": sys.executable, "args": ["-m", "mcp_server_git"], "shared": True})
    connect(name="git", server="git", row={"approval": "default", "fixed": {"repo_path": str(repository)}})

    assert "Untracked" in api.call("git_git_status")["result"]
    waiting = api.call("git_git_add", {"files": ["notes.txt"]})
    assert (waiting["status"], waiting["inputs"]["repo_path"]) == ("awaiting_approval", str(repository))
    assert api.decide("approve", waiting).json()["status"] == "succeeded"
    assert "new file" in api.call("git_git_status")["result"]


@pytest.mark.parametrize("transport", ["streamableHttp", "sse"])
def test_a_source_that_keeps_no_state_has_none_to_lose(start, connect, api, transport):
    process = start(transport)
    connect(process.url, name="demo", shared=True)

    def restart_it():
        process.kill()
        process.start()

    for event in pool.current().close_all, pool.current().close_all, restart_it:
        event()
        assert api.call("demo_echo", {"message": "hello"}, conversation="one")["result"] == "Echo: hello"


@pytest.mark.slow
def test_fastmcp(connect, api):
    with ceiling.fastmcp() as port:
        connect(f"http://127.0.0.1:{port}/mcp", name="fast")
        assert api.call("fast_echo", {"text": "héllo"})["result"] == "héllo"
        assert not SourceSession.objects.exists()
