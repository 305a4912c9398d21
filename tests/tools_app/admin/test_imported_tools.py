"""What the other pages say about sources, users' own keys and fixed inputs."""

from urllib.parse import quote

import pytest
from django.urls import reverse

from tests.tools_app.admin.test_trying import entered, finished
from tests.tools_app.sources.conftest import connect, no_links_left, server  # noqa: F401 (fixtures)
from tools_app import UserKey
from tools_app.models import AgentTool, Call, Source
from tools_app.setup.sources import accepting, syncing

OURS = "/admin/tools_app/"
FIELDS = {
    "owner": {"type": "string"},
    "count": {"type": ["integer", "null"]},
    "any thing": True,
    "body": {"type": "object", "properties": {"labels": {"type": "array"}, "title": {"type": "string"}}},
}

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def remote(server):  # noqa: F811
    server.add("write", fields=FIELDS)
    return server


@pytest.fixture
def imported(remote, connect):  # noqa: F811
    def imported(**options):
        connect(remote.address, **options)
        return AgentTool.objects.get(tool_id="notes_write")

    return imported


def test_the_front_page_names_waiting_differences_and_failing_sources(root, staff, remote, imported):
    imported()
    assert "Sources that need you" not in root.get("/admin/").text
    remote.add("read")
    syncing.sync("notes")
    assert "Tools wait to be accepted: 1 new." in root.get("/admin/").text
    accepting.accept(Source.objects.get())
    remote.interferes = lambda request, message: not request.reply(500, {})
    syncing.sync("notes")
    assert all(">Failing<" in root.get(each).text for each in ("/admin/", f"{OURS}source/"))
    assert "notes" not in staff("view_agenttool").get("/admin/").text


def test_the_catalog_names_a_tools_source_and_says_when_code_hides_it(root, imported, register):
    imported()
    assert "From the source notes" in root.get(f"{OURS}tool/").text
    assert f"{OURS}source/notes/overview/" in root.get(f"{OURS}tool/notes_5Fwrite/change/").text
    register(lambda: "ours", id="notes_write")
    assert "Hides an imported tool" in root.get(f"{OURS}tool/").text
    assert "That one is hidden" in root.get(f"{OURS}tool/notes_5Fwrite/change/").text
    assert "Hidden by a tool in code" in root.get(f"{OURS}source/notes/overview/").text


def test_a_deleted_sources_tool_says_where_it_went(root, imported):
    imported()
    Source.objects.get().delete()
    assert "Its source has dropped it" in root.get(f"{OURS}agent/support/change/").text
    assert "It came from the source notes" in root.get(f"{OURS}tool/notes_5Fwrite/change/").text


def test_every_page_speaks_of_a_key_as_a_key(root, imported, offer, api, ada, client):
    imported(auth="user_key")
    offer(lambda: "done", id="tracker", user_key=UserKey("desk", "Desk token"))
    assert "Each user enters their own desk key" in root.get(f"{OURS}agent/support/change/").text
    assert "Each user's notes key" in root.get(f"{OURS}tool/").text
    assert "Desk token" in root.get(f"{OURS}tool/tracker/change/").text
    assert root.get(f"{OURS}connection/").text.count("each user enters their own key") == 2

    call = api.call("notes_write")
    client.force_login(ada, "django.contrib.auth.backends.ModelBackend")
    page = client.get(f"/approvals/{call['id']}").text
    assert ("Enter your notes key" in page, "to enter a key for notes" in page) == (True, True)
    assert "<strong>notes</strong> key." in client.get("/approvals").text
    assert "to enter a key for notes" in root.get(f"{OURS}call/{call['id']}/change/").text
    client.post(f"/oauth/consent/{call['id']}", {"key": "sk-adas-own"})
    assert finished().status == "succeeded"
    assert "You entered your key" in client.get("/connections").text
    assert "Key entered" in root.get(f"{OURS}connection/").text


@pytest.mark.parametrize("page", ["agent", "own"])
def test_fixed_inputs_are_checked_stored_and_in_the_history(root, imported, page):
    row = imported()

    def save(text, **rows):
        changes = {"fixed_inputs": text} | {f"fixed-{quote(name)}": entry for name, entry in rows.items()}
        own = f"{OURS}agenttool/{row.pk}/change/"
        reply = root.edit_tools({row.tool_id: changes}) if page == "agent" else root.submit(own, changes)
        row.refresh_from_db()
        return reply.text

    wrong = {
        "owner: acme": "This is not JSON",
        "[]": "in braces",
        '{"ownr": 1}': "ownr: The tool has no such input.",
        '{"count": "many"}': "count: ",
        '{"body": {}, "body.title": "a"}': "It lies inside body",
    }
    for text, error in wrong.items():
        assert error in save(text)
        assert row.fixed == {}
    assert "Enter a whole number" in save("", count="many")
    assert "also under" in save('{"owner": ""}', owner="acme")
    save('{"count": null}', **{"owner": " acme ", "body.labels": "bot\r\n7", "any thing": "so"})
    assert row.fixed == {"owner": "acme", "body.labels": ["bot", "7"], "any thing": "so", "count": None}
    save("", count="3", **{"any thing": ""})
    assert row.fixed == {"owner": "acme", "body.labels": ["bot", "7"], "count": 3}
    assert "Fixed input owner:</strong>\n    <del>not fixed</del>" in root.get(f"{OURS}agent/support/history/").text
    root.submit(f"{OURS}agent/support/duplicate/", {"id": "sales", "name": "Sales"})
    assert AgentTool.objects.get(agent="sales").fixed == row.fixed
    save("", **dict.fromkeys(row.fixed, ""))
    assert row.fixed == {}


def test_a_stale_page_keeps_a_colleagues_fixed_inputs_and_a_keyed_tools_are_guarded(root, staff, imported, variable):
    variable("notes_key", "sk-secret")
    row = imported(auth={"type": "key", "variable": "notes_key"})
    page = root.get(url := f"{OURS}agenttool/{row.pk}/change/")
    AgentTool.objects.update(fixed={"no_longer_there": 1})
    assert root.submit(page, {"enabled": False}).status_code == 302
    staff("change_agenttool").submit(url, {"fixed_inputs": "{}"})
    assert AgentTool.objects.values_list("enabled", "fixed").get() == (False, {"no_longer_there": 1})


def test_an_imported_tool_is_tried_without_its_fixed_inputs(root, imported, remote):
    row = imported(row={"fixed": {"owner": "acme", "body.labels": ["bot"]}})
    url = reverse("admin:tools_app_agenttool_try", args=[row.pk])
    assert list(root.get(url).context["form"].fields) == ["count", "any thing", "body"]

    reply = root.submit(url, entered(count="2", body='{"title": "Hi"}', **{"any thing": "[1]"}))
    assert finished().status == "succeeded"
    sent = {"count": 2, "any thing": [1], "body": {"title": "Hi"}}
    assert remote.calls[0].arguments == {**sent, "owner": "acme", "body": {"title": "Hi", "labels": ["bot"]}}
    again = root.get(reply.url)
    assert "bot" not in again.context["curl"]
    assert root.submit(again).status_code == 302


def test_an_approver_sees_what_is_fixed_and_when_a_call_is_outdated(imported, remote, api, ada, client):
    imported(row={"approval": "user", "fixed": {"owner": "acme", "body.labels": ["bot"]}})
    call = api.call("notes_write", {"count": 1})
    client.force_login(ada, "django.contrib.auth.backends.ModelBackend")

    def outdated():
        return ["is outdated" in client.get(each).text for each in (f"/approvals/{call['id']}", "/approvals")]

    page = client.get(f"/approvals/{call['id']}").text
    assert page.count("set by an administrator") == 1
    assert "an administrator has set labels." in page
    assert outdated() == [False, False]
    remote.add("write", fields=FIELDS, description="Now it does more.")
    syncing.sync("notes")
    assert outdated() == [False, False]
    accepting.accept(Source.objects.get())
    assert outdated() == [True, True]
    client.post(f"/approvals/{call['id']}", {"decision": "approve"})
    finished()
    assert (Call.objects.get().error_code, remote.calls) == ("tool_changed", [])
