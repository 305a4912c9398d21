"""An imported tool is a tool like any other, whoever calls it."""

import io
import json

import pytest
from django.core.management import call_command

from tests.support.deployment import wait_until_final
from tests.support.model import Use
from tests.tools_app.chat.conftest import chat, model  # noqa: F401 (fixtures)
from tools_app import ToolContext, catalog
from tools_app.definition import dialects
from tools_app.definition.errors import NotFound
from tools_app.models import AgentTool

FIELDS = {"text": {"type": "string"}, "due": {"type": ["string", "null"], "default": "today"}}


@pytest.fixture
def notes(server):
    server.add("save", lambda request: f"Saved {json.dumps(request.arguments)}", fields=FIELDS)
    return server


def test_null_is_passed_on_and_the_sources_defaults_are_its_own(notes, connect, api):
    connect(notes.address)
    assert api.call("notes_save", {"text": None, "due": None})["result"] == 'Saved {"due": null}'
    assert api.call("notes_save", {"text": "a"})["result"] == 'Saved {"text": "a"}'


@pytest.mark.parametrize("dialect", dialects.DIALECTS)
def test_it_is_listed_in_each_dialect(notes, connect, api, dialect):
    connect(notes.address)
    listed = api.get("/agents/support/tools", dialect=dialect).json()
    assert "notes_save" in str(listed["results"])


def test_a_chat_calls_it_after_approval(notes, connect, chat, model):  # noqa: F811
    connect(notes.address, row={"approval": "default"})
    model.script = [Use("notes_save", {"text": "milk"}), "It is saved."]

    chat.say("Note milk.")
    assert notes.calls == []

    assert (chat.answer(True), notes.calls[0].arguments) == ("It is saved.", {"text": "milk"})


def test_python_and_the_command_line_call_it(notes, connect, ada):
    connect(notes.address)
    outcome = catalog.find("notes_save").execute(agent="support", user=ada, inputs={"text": "a"})
    call_command("call", "support", "notes_save", '{"text": "b"}', user="ada", stdout=io.StringIO())

    assert outcome.result == 'Saved {"text": "a"}'
    assert notes.calls[1].arguments == {"text": "b"}


def test_a_worker_goes_on_in_the_conversations_session_and_starts_without_the_source(server, deploy):
    def count(request):
        request.state["count"] = request.state.get("count", 0) + 1
        return str(request.state["count"])

    server.stateful = True
    server.add("count", count, read_only=True)
    deployment = deploy()
    token = deployment.offer_all()
    tools = "{notes_count: {enabled: true}}"
    deployment.apply(f"sources: {{notes: {{url: '{server.address}'}}}}\nagents: {{support: {{tools: {tools}}}}}")
    server.methods.clear()
    deployment.serve()
    client = deployment.client(token)
    assert (client.get("/api/v1/agents/support/tools").status_code, server.methods) == (200, [])

    def call(**body):
        made = client.post("/api/v1/agents/support/tools/notes_count/execute", json={"conversation": "one", **body})
        return wait_until_final(client, made.json()["id"])["result"]

    assert [call(), call(background=True), call()] == ["1", "2", "3"]


def test_neither_python_nor_a_step_runs_one_that_nobody_has_switched_on(notes, connect, api, ada, offer):
    connect(notes.address)
    AgentTool.objects.all().delete()

    @offer(resumable=True)
    def remind(ctx: ToolContext):
        return ctx.step("notes_save", {"text": "a"}).result

    with pytest.raises(NotFound):
        catalog.find("notes_save").execute(agent="support", user=ada)
    assert "No tool 'notes_save' is available" in api.call(remind)["error"]["message"]
    assert notes.calls == []
