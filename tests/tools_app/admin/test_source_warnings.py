"""What the pages say before a sync, a deletion or a switch does something that is hard to see."""

import io
import json

import pytest
import yaml
from django.core.management import call_command
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.tools_app.admin.test_sources import PAGE, SOURCES, press
from tests.tools_app.openapi.conftest import document
from tests.tools_app.sources.conftest import connect, no_links_left, server  # noqa: F401 (fixtures)
from tools_app import catalog
from tools_app.models import AgentTool, ProposedTool
from tools_app.setup import manifest
from tools_app.setup.sources import input_changes, syncing

# ruff: noqa: F811

pytestmark = pytest.mark.django_db(transaction=True)

TEXT = {"type": "string"}
LONG = "Creates an [issue](https://example.com/a) in a `repository`. " + "**Note:** it notifies people.\n\n" * 60


@pytest.mark.parametrize(
    ("fields", "problem"),
    [({"drawer": TEXT}, "no such input"), ({"folder": {**TEXT, "enum": ["sales"]}}, "sales")],
    ids=["renamed", "no longer allowed"],
)
def test_a_sync_that_breaks_a_fixed_input_says_so_before_and_after(server, connect, root, api, fields, problem):
    server.add("save", fields={"folder": TEXT})
    server.add("look", fields={"folder": TEXT})
    connect(server.address, row={"fixed": {"folder": "support"}})
    server.add("save", fields=fields)
    server.add("look", fields={"folder": TEXT, "words": TEXT})
    call_command("sync", "notes", stdout=(printed := io.StringIO()))
    settings_page = f"/admin/tools_app/agenttool/{AgentTool.objects.get(tool_id='notes_save').pk}/change/"

    page = root.get(PAGE).text
    assert page.count("it stops working in these places") == 1
    assert f'<a href="{settings_page}">support</a>: Its fixed input folder would not fit.' in page
    assert "words is added. It is text, and optional." in page
    assert "! notes_save would stop working on support." in printed.getvalue()

    press(root, "accept-all")

    page = root.get(settings_page).text
    assert "Needs settings" in page
    assert problem in page.partition("folder is fixed to &quot;support&quot;")[2].partition("</p>")[0]
    assert [tool["id"] for tool in api.get("/agents/support/tools").json()["results"]] == ["notes_look"]


def test_a_tool_in_code_that_has_outgrown_a_fixed_value_needs_settings(offer, root):
    @offer(row={"fixed": {"count": "many"}})
    def order(count: int): ...

    assert "another value for its fixed input" in root.get("/admin/").text


def test_changed_inputs_are_put_into_words():
    def schema(*required, **fields):
        return {"type": "object", "properties": fields, "required": list(required)}

    old = schema("id", id=TEXT, gone=TEXT, body=schema(state={"enum": ["open", "shut"]}, size={"maximum": 5}))
    body = schema("state", state={"enum": ["open", "closed"]}, size={"maximum": 9})
    new = schema("tags", id={"type": "integer"}, body=body, tags={"type": "array"})

    assert input_changes.between(old, new) == [
        "id is no longer required.",
        "id is now a whole number, and was text.",
        "gone is removed.",
        "body.state is now required.",
        'body.state no longer takes "shut".',
        'body.state now also takes "closed".',
        "body.size now has the maximum 9, in place of 5.",
        "tags is added. It is a list, and required.",
    ]


def test_the_delete_page_names_the_agents_and_the_waiting_calls(server, connect, root, staff, api):
    server.add("save")
    connect(server.address, row={"approval": "user"})
    call = api.call("notes_save")

    page = root.get(f"{SOURCES}notes/delete/").text
    assert "Customer support</a> loses 1 tool" in page
    assert f'{call["id"]}/change/">notes_save</a> for ada on support, awaiting approval' in page

    page = staff("view_source", "delete_source").get(f"{SOURCES}notes/delete/").text
    assert "will be cancelled: 1" in page
    assert call["id"] not in page


@pytest.fixture
def tracker(support, tmp_path):
    """An API of 121 operations. Two have one title, and many have "get" inside a word."""

    def operation(name, summary, tag):
        return {"operationId": name, "summary": summary, "tags": [tag]}

    paths = {f"/widgets{n}": {"delete": operation(f"drop{n}", "Drop a widget issue", "widgets")} for n in range(118)}
    paths["/issues/comments"] = {"get": operation("a", "Get a comment on an issue", "issues")}
    paths["/issues/one"] = {"get": operation("b", "Get an issue", "issues")}
    paths["/orgs/issues/one"] = {"get": operation("c", "Get an issue", "issues")}
    (tmp_path / "api").write_text(json.dumps(document(paths)))
    source = {"document": "api", "url": "http://127.0.0.1:9"}
    manifest.apply(yaml.safe_dump({"sources": {"notes": source}}), folder=tmp_path)


def test_the_admin_finds_whole_words_in_the_order_that_models_get(tracker, root):
    for_models = catalog.rank("get issue", dict.fromkeys(catalog.select().ids, ("", "")), agent_id="support")
    best = [tool.id for tool in for_models][:3]
    assert catalog.select("get issue").ids == best
    assert best[-1] == "notes_a"

    for url in ("tool/?", "tool/grid/?", "agent/tool-list/?agent=support&", "source/notes/overview/?"):
        page = root.get(f"/admin/tools_app/{url}q=get+issue").text
        assert 0 < page.find("GET /orgs/issues/one") < page.find("GET /issues/comments"), url
        assert "DELETE /widgets" not in page


def test_switch_all_takes_what_is_chosen_and_asks_first(tracker, page, site, root):
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": site}])
    page.goto(f"{site}/admin/tools_app/tool/")

    page.get_by_label("Tag").select_option("issues")
    page.get_by_label("Switch all that match").select_option("support")
    page.get_by_role("button", name="Switch all on").click()

    expect(page.get_by_role("heading", name="Switch 3 tools on for Customer support?")).to_be_visible()
    assert_accessible(page)
    assert not AgentTool.objects.exists()
    page.get_by_role("button", name="Switch 3 on").click()
    expect(page.get_by_text("Switched 3 tools on")).to_be_visible()
    assert set(AgentTool.objects.values_list("tool_id", flat=True)) == {"notes_a", "notes_b", "notes_c"}


def test_accept_all_first_shows_the_list_that_was_chosen(server, connect, page, site, root):
    server.add("save")
    connect(server.address)
    server.add("look"), server.add("wipe")
    syncing.sync("notes")
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": site}])
    page.goto(f"{site}{PAGE}")

    page.get_by_role("searchbox", name="Search by name").fill("look")
    page.get_by_role("button", name="Accept all 2").click()

    expect(page.get_by_role("button", name="Accept all 1 that match")).to_be_visible()
    assert ProposedTool.objects.count() == 2


@pytest.mark.parametrize("waits_for", ["approval", "a key"])
def test_a_long_description_shows_its_first_sentence(server, connect, api, ada, client, waits_for):
    server.add("save", description=LONG)
    if waits_for == "approval":
        connect(server.address, row={"approval": "user"})
    else:
        connect(server.address, auth={"type": "user_key"})
    client.force_login(ada)

    page = client.get(api.call("notes_save")["action"]["url"], follow=True).text

    assert '<details class="description"><summary>Creates an issue in a repository. <' in page
    assert page.count("Note: it notifies people.") == 60


@pytest.mark.parametrize("fields", [{"total": {"type": "number"}}, {"amount": TEXT}], ids=["renamed", "retyped"])
def test_a_sync_that_breaks_a_rule_says_so_before_it_is_accepted(server, connect, root, fields):
    server.add("pay", fields={"amount": {"type": "number"}})
    connect(server.address)
    manifest.apply("rules: {large: {tools: ['notes_*'], when: inputs.amount > 100, then: deny}}")
    server.add("pay", fields=fields)

    call_command("sync", "notes", stdout=(printed := io.StringIO()))

    for told in root.get(PAGE).text, printed.getvalue():
        assert "The rule large reads inputs.amount, which would be gone or have another type." in told


def test_a_sync_that_breaks_an_input_of_the_callers_says_so_and_the_form_mends_it(server, connect, root):
    server.add("look", fields={"owner": TEXT})
    connect(server.address, row={"from_user": {"owner": "email"}})
    server.add("look", fields={"user": TEXT})
    call_command("sync", "notes", stdout=io.StringIO())
    row = f"/admin/tools_app/agenttool/{AgentTool.objects.get().pk}"

    assert "Its input owner could no longer be the caller&#x27;s." in root.get(PAGE).text
    press(root, "accept-all")
    assert "The tool has no such input." in root.get(f"{row}/change/").text
    root.submit(f"{row}/change/", {"from_user-owner": "", "from_user-user": "username"})

    assert AgentTool.objects.get().from_user == {"user": "username"}
    assert "the caller&#x27;s username" in root.get(f"{row}/history/").text
