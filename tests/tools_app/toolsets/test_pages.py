import json

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.tools_app.admin.test_history import words
from tests.tools_app.toolsets.conftest import ADMIN, PAGE, apply, edit, everywhere, held, limits
from tools_app.admin.tools.form import switch_version
from tools_app.models import AgentTool, Toolset, ToolsetTool
from tools_app.setup import manifest

pytestmark = pytest.mark.usefixtures("basics")

SUPPORT = f"{ADMIN}/agent/support/change/"


def own_page(tool="greet"):
    return f"{ADMIN}/agenttool/{AgentTool.objects.get(agent='support', tool_id=tool).pk}"


def test_one_edit_changes_three_agents_and_is_undone(api, live_server, page, root):
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": live_server.url}])
    page.goto(f"{live_server.url}{PAGE}")
    expect(page.locator(".exulu-reach")).to_have_text("A save reaches 3 agents: legal, sales, Customer support.")
    page.get_by_role("button", name="Settings of Site search").click()
    page.locator("[name=tool-search-config-limit]").fill("7")
    assert_accessible(page)
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.locator(".messagelist")).to_contain_text("was changed")
    assert limits(api) == [7, 7, 7]

    page.get_by_role("link", name="History", exact=True).click()
    page.get_by_role("link", name="Undo this").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".messagelist")).to_contain_text("was put back")
    assert limits(api) == [3, 3, 3]


def test_an_edit_on_an_agent_makes_the_tool_its_own_until_it_is_given_up(root):
    assert words(root.get(SUPPORT)).count("From basics") == 2
    root.edit_tools({"greet": {"approval": "user"}})
    edit("greet", description="New.")
    assert held("greet", "description") == everywhere("New.") | {"support": "Shared."}
    assert "in place of the one in basics" in root.get(SUPPORT).text
    assert "Customer support (except 1 tool of its own)" in words(root.get(PAGE))

    stale = root.get(f"{own_page()}/use-toolset/")
    assert "Description: Shared. > New." in words(stale)
    edit("greet", description="Newer.")
    again = root.submit(stale)
    assert "Somebody changed this" in again.text
    root.submit(again)
    assert held("greet", "description") == everywhere("Newer.")
    assert held("greet", "approval") == everywhere("default")


def test_a_stale_page_that_changes_nothing_leaves_a_tool_with_its_toolset(root):
    stale = root.get(f"{own_page()}/change/")
    edit("greet", description="New.")

    assert root.submit(stale).status_code == 302
    assert held("greet", "from_toolset") == everywhere("basics")


def test_only_an_agents_own_tool_can_be_deleted_and_the_toolsets_then_holds(root):
    assert root.get(f"{own_page()}/delete/").status_code == 403
    root.submit(f"{own_page()}/change/", {"enabled": False})
    root.submit(f"{own_page()}/delete/")

    assert held("greet", "enabled") == everywhere(True)


def test_a_switch_in_the_grid_makes_the_tool_the_agents_own(root):
    assert "no longer follows the toolset" in root.get(f"{ADMIN}/tool/grid/").text
    root.post(f"{ADMIN}/tool/grid/", {"was_on": "greet sales"})

    assert held("greet", "from_toolset") == everywhere("basics") | {"sales": None}


def test_a_clash_keeps_what_was_entered_and_saves_nothing(root):
    apply(toolsets={"more": {"tools": {"greet": {"enabled": True}}}})
    before = manifest.export()

    reply = root.edit_tools({"search": {"description": "Typed."}}, fields={"toolsets": ["basics", "more"]})

    assert "basics and more would both give greet" in reply.text
    assert "Typed." in reply.text
    assert manifest.export() == before


def test_a_new_toolset_is_saved_with_its_tools(root):
    edits = json.dumps({"greet": f"tool-greet-enabled=on&tool-greet-version={switch_version(ToolsetTool())}"})
    root.submit(f"{ADMIN}/toolset/add/", {"id": "more", "tool_edits": edits})

    assert Toolset.objects.get(pk="more").tools.get().enabled


def test_a_toolsets_tool_has_a_page_of_its_own_that_needs_the_right_to_change_agents_tools(root, staff):
    page = f"{ADMIN}/toolsettool/{ToolsetTool.objects.get(tool_id='greet').pk}/change/"

    assert "Can change agent tool" in staff("change_toolsettool").submit(page, {"approval": "never"}).text
    assert held("greet", "approval") == everywhere("default")
    root.submit(page, {"approval": "user"})
    assert held("greet", "approval") == everywhere("user")


def test_an_agents_own_tools_become_a_toolset(root):
    tools = {"search": {"enabled": True, "config": {"limit": 5}}, "greet": {"description": "Off."}}
    apply(agents={"solo": {"tools": tools}})
    rows = AgentTool.objects.filter(agent="solo")
    before = [row.settings for row in rows.all()]

    assert "already exists" in root.submit(f"{ADMIN}/agent/solo/make-toolset/", {"id": "basics"}).text
    root.submit(f"{ADMIN}/agent/solo/make-toolset/")

    assert [row.settings for row in rows.all()] == before
    assert [row.from_toolset_id for row in rows.all()] == [None, "solo_tools"]
    assert "no tool of its own" in root.get(f"{ADMIN}/agent/solo/make-toolset/").text


@pytest.mark.parametrize("page", ["toolset/", "toolset/basics/change/", "toolset/history/", "toolsettool/"])
def test_the_pages_need_the_permission_to_view(staff, page):
    assert staff("view_toolset", "view_toolsettool").get(f"{ADMIN}/{page}").status_code == 200
    assert staff("view_agent", name="other").get(f"{ADMIN}/{page}").status_code == 403


def test_a_tool_is_found_by_its_alias(live_server, page, root):
    edit("greet", alias="welcome_them")
    assert 'data-tool="greet"' in root.get(f"{ADMIN}/agent/tool-list/?agent=support&q=Welcome_them").text
    assert 'data-tool="greet"' not in root.get(f"{ADMIN}/agent/tool-list/?agent=support&q=welcome&category=no").text
    assert root.get(f"{ADMIN}/agenttool/?q=welcome_them").context["cl"].result_count == 3

    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": live_server.url}])
    page.goto(f"{live_server.url}{SUPPORT}")
    page.get_by_label("Search tools").fill("welcome_them")
    expect(page.locator("[data-tool=search]")).to_be_hidden()
    expect(page.locator("[data-tool=greet]")).to_be_visible()


def test_switching_a_toolsets_tool_for_one_agent_warns_that_it_becomes_the_agents_own(root):
    for enabled in False, True:
        root.edit_tools({"greet": {"enabled": enabled}})

        assert "no longer following the toolset even if switched back: greet." in root.get(SUPPORT).text


def test_a_quota_that_a_toolset_clears_starts_anew_unless_an_agent_has_its_own(api):
    quota = {"calls": 1, "per": "day"}
    edit("greet", enabled=True, quota=quota)
    apply(agents={"sales": {"tools": {"greet": {"enabled": True, "quota": quota, "description": "Ours."}}}})
    assert [api.execute("greet", agent=agent).status_code for agent in ("support", "sales")] == [200, 200]

    edit("greet", enabled=True, quota=None)
    edit("greet", enabled=True, quota=quota)

    assert [api.execute("greet", agent=agent).status_code for agent in ("support", "sales")] == [200, 429]
