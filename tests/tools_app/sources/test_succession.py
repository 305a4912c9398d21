"""A source that takes the name of a deleted one inherits nothing from it."""

import json

import pytest
import yaml

from tests.support.mcp_server import McpServer
from tests.support.waiting import wait_for
from tests.tools_app.admin.conftest import Staff
from tools_app import catalog
from tools_app.credentials import user_keys
from tools_app.models import Agent, AgentTool, Source, Variable
from tools_app.setup import manifest, switching
from tools_app.setup.sources import accepting, syncing

ADMIN = "/admin/tools_app"


@pytest.fixture
def root(transactional_db, admin_user):
    (client := Staff()).force_login(admin_user)
    return client


@pytest.fixture
def successor():
    with McpServer() as server:
        server.add("pay")
        yield server


@pytest.fixture
def old(server, connect, variable):
    """Its tool needs no approval on `support`, and has a key of its own there."""
    variable("old_key", "sk-old-12345")
    variable("new_key", "sk-new-12345")
    server.add("pay")
    settings = {"config": {"key": "old_key"}, "description": "The old one."}
    connect(server.address, auth={"type": "key", "variable": "old_key"}, row=settings)


def apply(url, auth=None):
    source = {"url": url, "auth": auth or {"type": "key", "variable": "new_key"}}
    tools = {"notes_pay": {"enabled": True}}
    manifest.apply(yaml.safe_dump({"sources": {"notes": source}, "agents": {"support": {"tools": tools}}}))


def go_back(root, record, verb="revert"):
    """Confirms the page, if it offers that, and gives its text."""
    page = root.get(f"{ADMIN}/{record.instance_type._meta.model_name}/history/{record.pk}/{verb}/")
    root.submit(page)
    return page.text


def assert_nothing_is_inherited(api, successor):
    call = api.call("notes_pay")
    assert call["status"] == "awaiting_approval"
    api.decide("approve", call)
    assert api.read(call, wait=30)["status"] == "succeeded"
    assert successor.calls[-1].headers["Authorization"] == "Bearer sk-new-12345"
    assert AgentTool.objects.get().description == ""


def test_a_source_from_a_manifest_inherits_no_policy_and_no_secret(old, successor, api):
    manifest.apply("sources: {}\n# end of manifest\n", prune=True)
    apply(successor.address)
    assert_nothing_is_inherited(api, successor)


def test_a_source_from_the_admin_inherits_no_policy_and_no_secret(old, successor, root, admin_user, api):
    root.submit(f"{ADMIN}/source/notes/delete/")
    go_back(root, AgentTool.history.earliest())  # This switches the tool on again while its source is gone.
    key = Variable.objects.get(name="new_key")
    root.submit(f"{ADMIN}/source/add/", {"id": "notes", "url": successor.address, "auth": "key", "key": key.pk})
    wait_for(lambda: Source.objects.get().proposals.exists())
    accepting.accept(Source.objects.get())
    assert api.execute("notes_pay").status_code == 404

    switching.switch("support", ["notes_pay"], on=True, by=admin_user)
    assert_nothing_is_inherited(api, successor)


def test_the_history_hands_nothing_on(old, successor, root, admin_user, api, connect):
    connect(timeout=7, auth={"type": "key", "variable": "new_key"}, row={"approval": "user"})
    switching.switch("support", ["notes_pay"], on=False, by=admin_user)
    switching.switch("support", ["notes_pay"], on=True, by=admin_user)
    Source.objects.get().delete()
    earlier = [*AgentTool.history.all(), *Source.history.all()]
    apply(successor.address)

    for record in [*earlier, *AgentTool.history.filter(history_type="-")]:
        for verb in "revert", "undo":
            assert "was put back" not in root.get(f"{ADMIN}/").text
            assert "another source" in go_back(root, record, verb), (record, verb)

    assert Source.objects.values_list("url", "timeout").get() == (successor.address, 300)
    assert_nothing_is_inherited(api, successor)


def test_a_restored_agent_brings_nothing_to_the_new_source(old, successor, root, api):
    Agent.objects.get().delete()
    Source.objects.get().delete()
    manifest.apply(yaml.safe_dump({"sources": {"notes": {"url": successor.address}}}))

    assert "another source" in go_back(root, Agent.history.latest())

    assert (Agent.objects.count(), AgentTool.objects.count()) == (1, 0)


def test_even_at_the_same_address_no_call_approval_key_or_session_passes_on(server, connect, api, ada):
    def with_adas_key():
        user_keys.store(ada.pk, catalog.credential_named("notes"), "sk-ada-12345")

    server.stateful = True
    server.add("pay", lambda request: request.headers["mcp-session-id"])
    connect(server.address, auth="user_key", row={"approval": "default"})
    with_adas_key()
    paid = api.call("notes_pay", conversation="one")
    session = api.decide("approve", paid, remember=True).json()["result"]
    waiting = api.call("notes_pay", conversation="two")
    Source.objects.get().delete()

    apply(server.address, "user_key")

    again = api.call("notes_pay", conversation="one")
    assert again["status"] == "awaiting_approval"
    assert api.decide("approve", again).json()["status"] == "awaiting_authorization"
    with_adas_key()
    api.decide("approve", waiting)
    assert api.read(waiting)["status"] == "cancelled"
    fresh = api.decide("approve", api.call("notes_pay", {"again": True}, conversation="one")).json()
    assert (fresh["status"], fresh["result"] == session) == ("succeeded", False)


def test_a_restored_source_keeps_its_own_settings_and_takes_no_others(old, successor, root):
    Source.objects.get().delete()
    deletion = Source.history.latest()
    go_back(root, deletion)
    assert AgentTool.objects.values_list("enabled", "description").get() == (False, "The old one.")

    Source.objects.get().delete()
    apply(successor.address)
    Source.objects.get().delete()

    assert "settings on agents won" in go_back(root, deletion)
    assert (Source.objects.count(), AgentTool.objects.count()) == (1, 0)


def with_a_document(folder, operation):
    document = {"openapi": "3.0.3", "paths": {"/ping": {"get": {"operationId": operation}}}}
    (folder / "api.json").write_text(json.dumps(document))
    manifest.apply("sources: {api: {document: api.json, url: 'http://127.0.0.1:9'}}", folder=folder)
    (folder / "api.json").unlink()


def test_a_restored_source_has_its_uploaded_document_and_no_other_source_gets_it(root, tmp_path):
    with_a_document(tmp_path, "ping")
    root.submit(f"{ADMIN}/source/api/delete/")
    with pytest.raises(manifest.ManifestError, match="no file is read here"):
        manifest.apply("sources: {api: {document: api.json, url: 'http://127.0.0.1:9'}}")

    go_back(root, Source.history.latest())

    syncing.sync("api")
    assert [each.name for each in Source.objects.get().proposals.all()] == ["ping"]


def test_a_source_is_not_restored_with_the_document_of_a_later_one(root, tmp_path):
    for operation in "ping", "pong":
        with_a_document(tmp_path, operation)
        Source.objects.get().delete()

    assert "is no longer kept" in go_back(root, Source.history.filter(history_type="-").earliest())
    assert not Source.objects.exists()
