import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tools_app import ConfigParam, ExuluTool
from tools_app.models import Agent, AgentTool, Suspension

AGENTS = "/admin/tools_app/agent/"
SUPPORT = f"{AGENTS}support/change/"


def tool(tool_id, **options):
    return ExuluTool(id=tool_id, description="A tool.", execute=lambda inputs: None, **options)


def test_the_page_gives_each_tools_state(root, row, register, support):
    register(tool("unset", config=[ConfigParam("url")]))
    register(tool("paused"))
    Suspension.objects.create(tool_id="paused", reason="It leaks.")
    AgentTool.objects.create(agent=support, tool_id="retired")

    page = root.get(SUPPORT)

    lines = [line for _, lines, *_ in page.context["tools"]["categories"] for line in lines]
    states = {"search": "ready", "unset": "needs-settings", "paused": "suspended", "retired": "gone"}
    assert {line.id: line.standing.state for line in lines}.items() >= states.items()
    assert "It leaks." in page.text
    assert "Finds &lt;b&gt;pages" in page.text


def test_switching_on_a_tool_that_needs_settings_saves_with_a_warning(root, support, register):
    register(tool("unset", config=[ConfigParam("url")]))

    reply = root.edit_tools({"unset": {"enabled": True}})

    assert "not offered until set up: Unset." in root.get(reply.url).text
    assert support.tools.get().enabled


def test_a_tool_that_left_the_code_keeps_its_settings(root, support):
    row = AgentTool.objects.create(agent=support, tool_id="retired", enabled=True, config={"limit": 3})

    root.edit_tools({"retired": {"enabled": False, "approval": "user"}})

    row.refresh_from_db()
    assert (row.enabled, row.approval, row.config) == (False, "user", {"limit": 3})


def test_the_id_cannot_be_changed(root, support, finance):
    root.submit(SUPPORT, {"id": "other", "name": "Help desk", "groups": finance.pk})

    assert list(Agent.objects.values_list("id", "name", "groups")) == [("support", "Help desk", finance.pk)]


def test_an_error_anywhere_saves_nothing(root, row, support):
    assert root.edit_tools({"search": {"enabled": False}}, fields={"name": ""}).status_code == 200
    assert "Write 1000 or 1." in root.edit_tools({"search": {"config-limit": "1.000"}}).text
    assert root.edit_tools({"search": {"config-limit": "x"}}, fields={"name": "New"}).status_code == 200

    assert (row.history.count(), support.history.count()) == (1, 1)


@pytest.mark.parametrize("packed", ["{", "[]", '{"search": 1}', '{"nothing": ""}', '{"\\ud800": ""}'])
def test_unreadable_tool_edits_are_a_form_error(root, support, search, packed):
    assert root.submit(SUPPORT, {"tool_edits": packed}).context["adminform"].form.non_field_errors()


def test_a_save_over_a_colleagues_is_refused_once(root, support):
    mine = root.get(SUPPORT)
    root.submit(SUPPORT, {"name": "Theirs"})

    refused = root.submit(mine, {"name": "Mine"})
    assert "Somebody changed this" in refused.text
    assert Agent.objects.get().name == "Theirs"

    root.submit(refused)
    assert Agent.objects.get().name == "Mine"


def test_a_switch_keeps_a_colleagues_other_changes_to_the_tool(root, support, search, register):
    register(tool("other"))
    mine = root.get(SUPPORT)
    root.edit_tools({"search": {"approval": "user"}})

    assert root.edit_tools({"search": {"enabled": True}}, page=mine).status_code == 302
    assert root.edit_tools({"other": {"enabled": True}}, page=mine).status_code == 302
    assert list(support.tools.values_list("enabled", "approval")) == [(True, "default"), (True, "user")]


def test_500_tools_are_saved_at_once_and_shown_with_no_more_queries(root, row, register, support):
    def queries(url):
        with CaptureQueriesContext(connection) as captured:
            assert root.get(url).status_code == 200
        return len(captured)

    urls = [SUPPORT, f"{AGENTS}add/", AGENTS, "/admin/tools_app/agenttool/"]
    root.get(SUPPORT)  # Fills the cache of content types.
    few = [queries(url) for url in urls]
    many = [register(tool(f"tool_{number}")) for number in range(500)]

    assert root.edit_tools({each.id: {"enabled": True} for each in many}).status_code == 302

    assert support.tools.filter(enabled=True).count() == 501
    assert all(queries(url) <= count + 1 for url, count in zip(urls, few, strict=True))  # One is for paging.


def test_view_only_staff_can_look_and_change_nothing(staff, row):
    sam = staff("view_agent", "view_agenttool")
    own_page = f"/admin/tools_app/agenttool/{row.pk}/change/"

    assert "Site search" in sam.get(SUPPORT).text
    assert "data-may-change" not in sam.get(SUPPORT).text
    assert sam.controls(sam.get(f"{AGENTS}tool-settings/?agent=support&tool=search")) == {}
    assert "config-limit" in sam.get(own_page).text
    assert [sam.post(url).status_code for url in (SUPPORT, own_page, f"{AGENTS}add/")] == [403, 403, 403]


def test_changing_an_agent_gives_no_right_to_change_its_tools(staff, row):
    reply = staff("change_agent", "view_agenttool").edit_tools({"search": {"enabled": False}})

    assert "permission to change this tool" in reply.text
    assert AgentTool.objects.get().enabled


@pytest.mark.parametrize("permissions", [(), ("change_agent",), ("change_agenttool",)])
def test_a_tools_settings_are_shown_only_to_those_who_may_see_both_models(staff, row, permissions):
    assert staff(*permissions).get(f"{AGENTS}tool-settings/?agent=support&tool=search").status_code == 403


@pytest.mark.parametrize("query", ["agent=nobody&tool=search", "agent=support&tool=%00", "agent=%00", ""])
def test_settings_of_something_unknown_are_not_found(root, row, query):
    assert root.get(f"{AGENTS}tool-settings/?{query}").status_code == 404
