"""One save is one change in the history, and it can be undone alone and whole."""

import pytest
from django.contrib.auth.models import Group

from tools_app import ExuluTool
from tools_app.models import Agent, AgentTool, Skill

AGENTS = "/admin/tools_app/agent/"
SUPPORT, HISTORY = f"{AGENTS}support/change/", f"{AGENTS}support/history/"


def entries(client, url=HISTORY):
    return client.get(url).context["entries"]


@pytest.fixture
def bulk(register):
    return [register(ExuluTool(id=f"t{n}", description="A.", execute=lambda inputs: None)).id for n in range(25)]


@pytest.fixture
def returns(support):
    skill = Skill.objects.create(name="returns", description="Goods sent back.", instructions="Ask why.")
    skill.agents.add(support)
    return skill


def test_a_save_of_fields_groups_and_tools_is_one_change_and_is_undone_whole(root, row, support, finance):
    support.groups.add(old := Group.objects.create(name="old"))
    before = len(entries(root))
    root.edit_tools({"search": {"config-limit": "3"}}, fields={"name": "Renamed", "groups": finance.pk})

    [newest, *earlier] = entries(root)
    root.submit(newest.undo_url)

    assert len(earlier) == before
    assert [it.label for part in newest.parts for it in part.differences] == ["Name", "Groups", "Setting limit"]
    assert list(Agent.objects.values_list("name", "groups", "tools__config")) == [("Customer support", old.pk, {})]
    assert [entry.what for entry in entries(root)][:2] == ["Undone", "Changed"]


def test_undoing_an_older_change_keeps_what_a_colleague_did_since(root, row, support, finance):
    root.edit_tools({"search": {"config-limit": "99"}}, fields={"groups": finance.pk})
    root.edit_tools({"search": {"approval": "user", "config-prefix": "new:"}})
    support.groups.add(later := Group.objects.create(name="later"))

    page = root.get(entries(root)[2].undo_url)
    root.submit(page)

    assert "changed again later" not in page.text
    assert AgentTool.objects.values_list("approval", "config").get() == ("user", {"prefix": "new:"})
    assert list(support.groups.all()) == [later]


def test_undoing_warns_if_the_same_setting_has_changed_since(root, row):
    root.edit_tools({"search": {"config-limit": "99"}})
    root.edit_tools({"search": {"config-limit": "5"}})
    assert "changed again later" in root.get(entries(root)[1].undo_url).text


def test_switching_all_on_is_undone_at_once(root, row, bulk):
    root.edit_tools({tool_id: {"enabled": True} for tool_id in bulk})

    assert "And 15 more tools" in root.get(HISTORY).text
    root.submit(entries(root)[0].undo_url)
    assert list(AgentTool.objects.filter(enabled=True)) == [row]


def test_a_save_of_the_grid_is_one_change_across_agents(root, support, search):
    Agent.objects.create(id="sales", name="Sales")
    root.post("/admin/tools_app/tool/grid/", {"on": ["search support", "search sales"]})

    root.submit(entries(root)[0].undo_url)

    assert list(AgentTool.objects.values_list("enabled", flat=True)) == [False, False]


def test_an_undo_needs_the_permission_for_every_row_of_the_change(root, staff, row):
    root.edit_tools({"search": {"enabled": False}}, fields={"name": "Renamed"})
    sam = staff("change_agent")

    assert "Can change agent tool" in sam.get(entries(root)[0].undo_url).text
    assert "Switched on" not in sam.get(HISTORY).text


def test_an_undo_that_would_leave_half_a_model_is_refused(root, support):
    root.submit(SUPPORT, {"model_provider": "openai", "model_name": "one"})
    root.submit(SUPPORT, {"model_provider": "openai", "model_name": "two", "model_base_url": "http://127.0.0.1/v1"})
    root.submit(SUPPORT, {"model_provider": "openai-compatible"})
    assert "needs a base URL" in root.get(entries(root)[1].undo_url).text


def test_reverting_an_agent_takes_its_tools_back_too(root, row, bulk):
    root.edit_tools({"search": {"config-limit": "3"}})
    root.edit_tools({"search": {"config-limit": "4"}, "t0": {"enabled": True}}, fields={"name": "Renamed"})

    root.submit(entries(root)[1].revert_url)

    stored = Agent.objects.order_by("tools__tool_id").values_list("name", "tools__enabled", "tools__config")
    assert list(stored) == [("Customer support", True, {"limit": 3}), ("Customer support", False, {})]


@pytest.mark.parametrize("by_code", [False, True])
def test_a_restored_agent_has_its_skills_and_its_page_lists_them(root, support, returns, by_code):
    Skill.objects.create(name="other", description="A.", instructions="B.")
    support.delete() if by_code else root.submit(f"{AGENTS}support/delete/")

    root.submit(entries(root, f"{AGENTS}history/?deleted")[0].revert_url)

    assert list(Agent.objects.get().skills.all()) == [returns]
    assert "Goods sent back." in root.get(SUPPORT).text
    assert not entries(root, f"{AGENTS}history/?deleted")


def test_reusing_a_deleted_agents_id_warns_and_it_can_still_be_restored(root, row, returns, bulk):
    root.submit(f"{AGENTS}support/delete/")
    added = root.submit(f"{AGENTS}add/", {"id": "support", "name": "Another"})
    assert "A deleted agent, “Customer support”, had the id support" in root.get(added.url).text
    root.edit_tools({"t0": {"enabled": True}})

    page = root.get(entries(root, f"{AGENTS}history/?deleted")[0].revert_url)
    root.submit(page)

    assert "Restoring replaces it" in page.text
    on = Agent.objects.filter(tools__enabled=True).values_list("name", "tools__tool_id", "skills")
    assert list(on) == [("Customer support", "search", returns.pk)]
    assert not entries(root, f"{AGENTS}history/?deleted")


def test_reverting_a_deleted_agent_brings_back_its_skills(root, row, returns):
    root.submit(f"{AGENTS}support/delete/")

    root.submit(entries(root)[-1].revert_url)

    assert list(Agent.objects.get().skills.all()) == [returns]


@pytest.mark.parametrize("version", [0, -1])
def test_an_agent_that_comes_back_over_a_reused_id_has_none_of_the_others_skills(root, row, returns, version):
    root.submit(f"{AGENTS}support/delete/")
    way_back = entries(root)[version].revert_url
    theirs = Skill.objects.create(name="theirs", description="A.", instructions="B.")
    theirs.agents.add(Agent.objects.create(id="support", name="Another"))

    page = root.get(way_back)
    root.submit(page)

    assert "Restoring replaces it" in page.text
    assert list(Agent.objects.values_list("name", "skills")) == [("Customer support", returns.pk)]


def test_a_change_is_told_by_its_kind_whatever_its_record_says(root, row, bulk):
    row.description = "Mine"
    row._change_reason = "Switched 1 on"
    row.save()

    root.submit(entries(root)[0].undo_url)

    assert AgentTool.objects.values_list("enabled", "description").get() == (True, "")
