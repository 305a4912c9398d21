"""The admin's pages when a source has more tools than a page can show."""

import json
import re
from unittest.mock import patch

import pytest
import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.tools_app.admin.conftest import Controls
from tests.tools_app.admin.test_browser_setup import press
from tests.tools_app.openapi.conftest import TEXT, document
from tools_app import catalog
from tools_app.models import AgentTool, Source, Variable
from tools_app.setup import manifest, switching
from tools_app.templatetags.exulu_pages import beyond

pytestmark = pytest.mark.django_db(transaction=True)

OURS = "/admin/tools_app/"
SUPPORT, LIST = f"{OURS}agent/support/change/", f"{OURS}agent/tool-list/?agent=support"


@pytest.fixture(autouse=True)
def shop(support, variable, tmp_path):
    """`shop_get0` to `shop_get349`, and as many of `shop_post`. Each seventh of them has the same tag."""
    owner = [{"name": "owner", "in": "query", "schema": TEXT}]
    paths = {
        f"/shelf{n}": {
            method: {"operationId": f"{method}{n}", "tags": [f"aisle{n % 7}"], "parameters": owner}
            for method in ("get", "post")
        }
        for n in range(350)
    }
    (tmp_path / "api").write_text(json.dumps(document(paths)))
    variable("shop_key", "sk-secret")
    source = {"document": "api", "url": "http://127.0.0.1:9", "auth": {"type": "key", "variable": "shop_key"}}
    manifest.apply(yaml.safe_dump({"sources": {"shop": source}}), folder=tmp_path)


def switched_on():
    return set(AgentTool.objects.filter(enabled=True, tool_id__startswith="shop_").values_list("tool_id", flat=True))


def seen(page):
    return re.search(r'(?:data-seen|name="seen" value)="(\w+)"', page.text)[1]


def switch(client, url, way="on"):
    if not url.startswith(LIST):  # The catalog asks on a page of its own.
        url += f"&for=support&switch={way}"
    return client.post(url, {"switch": way, "seen": seen(client.get(url)), "for": "support"}, follow=True)


@pytest.mark.parametrize("page", [f"{LIST}&", f"{OURS}tool/?", f"{OURS}tool/grid/?"])
def test_a_selection_is_switched_as_one_change_that_can_be_undone(root, staff, page):
    AgentTool.objects.create(agent_id="support", tool_id="shop_get0", enabled=True)
    url = f"{page}category=shop&tag=aisle0&method=GET"
    assert "has changed" in root.post(url, {"switch": "on", "seen": "old", "for": "support"}, follow=True).text
    assert "Can add agent tool" in switch(staff("change_agent", "change_agenttool"), url).text
    assert "Switched 49 tools on" in switch(root, url).text
    assert switched_on() == {f"shop_get{n}" for n in range(0, 350, 7)}
    assert "all on already" in switch(root, url).text
    undo = re.search(r'href="([^"]+/undo/)"', root.get(f"{OURS}agent/support/history/").text)[1]
    with CaptureQueriesContext(connection) as queries:
        assert root.submit(undo).status_code == 302
    assert (switched_on(), len(queries) < 49) == ({"shop_get0"}, True)
    assert "49 tools of support were put back." in root.get(SUPPORT).text


def test_undoing_a_switch_keeps_later_edits_and_stops_at_a_deleted_tool(root, staff):
    switch(root, f"{LIST}&category=shop&tag=aisle0")
    undo = re.search(r'href="([^"]+/undo/)"', root.get(f"{OURS}agent/support/history/").text)[1]
    stale = root.get(undo)
    AgentTool.objects.filter(tool_id="shop_get7").update(description="Mine.")
    assert "Somebody changed this" in root.submit(stale).text
    assert "Can change agent tool" in staff("add_agenttool", "view_agenttool").get(undo).text
    root.submit(undo)
    assert (switched_on(), AgentTool.objects.get(tool_id="shop_get7").description) == (set(), "Mine.")
    assert "would change nothing" in root.get(undo).text
    AgentTool.objects.get(tool_id="shop_get14").delete()
    assert "has been deleted since" in root.get(undo).text


def test_no_page_grows_with_the_tools_and_what_is_on_comes_first(root, staff):
    AgentTool.objects.create(agent_id="support", tool_id="shop_post99", enabled=True)
    assert Controls(root.get(SUPPORT)).switches["shop_post99"]
    switch(root, f"{LIST}&category=shop")
    pages = ("change", "history", "delete", "duplicate")
    for url in (*(f"{OURS}agent/support/{each}/" for each in pages), f"{OURS}agenttool/add/", "/admin/"):
        assert len(set(re.findall(r"shop_(?:get|post)\d+", root.get(url).text))) <= 50
    assert "have permission" in staff("delete_agent").get(f"{OURS}agent/support/delete/").text
    assert "shop_get349" in root.submit(f"{OURS}agenttool/add/", {"agent": "support", "tool_id": "get shelf349"}).text
    Variable.objects.filter(name="shop_key").update(ciphertext="")
    assert "of 700" in root.get(f"{LIST}&show=needs-settings").text
    assert "700" in root.get("/admin/").text
    switch(root, f"{LIST}&category=shop&tag=aisle0", "off")
    assert "100 of them won&#x27;t be offered" in switch(root, f"{LIST}&category=shop").text
    Source.objects.get().delete()
    gone = root.get(f"{LIST}&show=gone").text
    assert "Gone from its source" in gone
    assert "the code" not in gone
    assert "Switch all 700 on" not in gone
    assert not switched_on()


def test_the_first_steps_count_imported_tools(root):
    with patch.object(catalog, "in_code", dict):
        assert "your sources have 700" in root.get("/admin/").text


def test_a_list_shows_an_operations_summary_once():
    assert beyond("Get a pet\n\nBy its id.", "Get a pet") == "By its id."
    assert beyond("Search the web.", "Search") == "Search the web."


def test_edits_outlive_paging_searching_a_whole_switch_and_an_error(live_server, page, root, django_user_model):
    switching.switch("support", ["shop_get1"], on=True, by=django_user_model.objects.get(username="root"))
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": live_server.url}])
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{live_server.url}{SUPPORT}#tools=shop")
    expect(page.get_by_text("Tools 1\N{EN DASH}50 of 700")).to_be_visible()
    page.locator("#switch-shop_get1").uncheck()
    page.get_by_role("button", name="Next tools").click()
    expect(page.locator("#switch-shop_get1")).to_be_hidden()
    page.get_by_label("Search tools").fill("post343")
    expect(page.locator(".exulu-tool:visible")).to_have_count(1)
    page.get_by_role("button", name="Settings of").click()
    page.get_by_text("Fixed inputs").click()
    page.locator("[name$=-fixed-owner]").fill("acme")
    assert_accessible(page)
    page.get_by_label("Search tools").fill("")
    page.get_by_label("Tag").select_option("aisle0")
    page.get_by_label("Method").select_option("POST")
    page.get_by_role("button", name="Switch all 50 on").click()
    expect(page.get_by_text("Switched 50 tools on")).to_be_visible()
    expect(page.locator("[name$=-fixed-owner]")).to_have_value("acme")
    page.get_by_label("Name:", exact=True).fill("")
    press(page, "button", "Save")
    expect(page.get_by_text("2 not saved yet")).to_be_visible()
    expect(page.locator(".errornote")).to_be_in_viewport()
    page.get_by_label("Name:", exact=True).fill("Support")
    press(page, "button", "Save")
    assert switched_on() == {f"shop_post{n}" for n in range(0, 350, 7)}
    assert AgentTool.objects.get(tool_id="shop_post343").fixed == {"owner": "acme"}


def test_open_settings_keep_their_place_and_the_focus_when_a_search_arrives(live_server, page, root):
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": live_server.url}])
    page.goto(f"{live_server.url}{SUPPORT}#tools=shop")
    expect(page.get_by_text("Tools 1\N{EN DASH}50 of 700")).to_be_visible()
    held = []
    page.route(re.compile("tool-list"), lambda route: held.append(route))
    with page.expect_request(re.compile("tool-list")):
        page.get_by_label("Search tools").fill("get100")
    page.locator("[data-tool=shop_get100] [data-open]").click()
    page.get_by_label("Description for the model").focus()
    held[0].continue_()
    expect(page.locator(".exulu-tool:visible")).to_have_count(1)
    expect(page.get_by_label("Description for the model")).to_be_focused()
    page.keyboard.type("Mine.")
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.get_by_text("was changed successfully")).to_be_in_viewport()
    assert AgentTool.objects.get(tool_id="shop_get100").description == "Mine."


def test_neither_a_whole_switch_nor_a_search_is_lost_while_the_other_is_on_its_way(live_server, page, root):
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": live_server.url}])
    page.on("dialog", lambda dialog: dialog.accept())
    held = []
    page.route(re.compile("tool-list"), lambda route: held.append(route))
    switch_on = page.get_by_role("button", name=re.compile(r"Switch all \d+ on"))
    with page.expect_request(re.compile("tool-list")):
        page.goto(f"{live_server.url}{SUPPORT}#tools=shop")
    expect(switch_on).to_be_disabled()
    held[0].continue_()
    with page.expect_request(re.compile("tool-list")):
        switch_on.click()
    page.get_by_label("Search tools").click()
    page.keyboard.type("post343")
    with page.expect_request(re.compile("q=post343")):
        held[1].continue_()
    expect(page.get_by_label("Search tools")).to_be_focused()
    held[2].continue_()
    expect(page.locator(".exulu-tool:visible")).to_have_count(1)
    expect(page.get_by_text("Switched 700 tools on")).to_be_visible()
    assert len(switched_on()) == 700
