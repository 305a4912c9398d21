import pytest

from tests.tools_app.admin.test_history import words
from tests.tools_app.company.test_audit import audit
from tests.tools_app.toolsets.conftest import ADMIN, apply, edit, everywhere, go_back, held
from tools_app.models import Agent, AgentTool, Toolset, ToolsetTool
from tools_app.setup import manifest, switching

pytestmark = pytest.mark.usefixtures("basics")


def own_entry():
    apply(agents={"sales": {"tools": {"greet": {"enabled": True, "description": "Mine."}}}})
    return AgentTool.history.first()


def test_an_edit_is_recorded_once_and_undone_everywhere(root):
    edit("greet", description="New.")

    assert "Description: Shared. > New." in words(root.get(f"{ADMIN}/toolset/basics/history/"))
    assert audit()[-1]["object"] == "toolset tool greet in basics"
    assert not AgentTool.history.exists()
    go_back(root, ToolsetTool.history.first())
    assert held("greet", "description") == everywhere("Shared.")


def test_undoing_an_agents_own_entry_follows_the_toolset_as_it_is_now(root):
    record = own_entry()
    assert "Description: Shared. > Mine." in words(root.get(f"{ADMIN}/agent/sales/history/"))
    assert [entry["action"] for entry in audit() if entry["object"] == "agent tool greet on sales"] == ["changed"]
    edit("greet", description="New.")

    go_back(root, record)
    assert held("greet", "description") == everywhere("New.")
    assert held("greet", "from_toolset") == everywhere("basics")

    edit("greet", approval="never")
    go_back(root, AgentTool.history.first())
    row = AgentTool.objects.get(from_toolset=None)
    assert (row.description, row.approval) == ("Mine.", "default")


def test_a_bulk_switch_on_an_agent_and_on_a_toolset_can_be_undone(root, admin_user):
    before = manifest.export()
    switching.switch("sales", ["greet", "search"], on=False, by=admin_user)
    switching.switch("basics", ["greet"], on=False, by=admin_user, of=Toolset)
    assert held("greet", "enabled") == everywhere(False)
    assert held("search", "config") == everywhere({"limit": 3})

    go_back(root, AgentTool.history.first())
    go_back(root, ToolsetTool.history.first())
    assert manifest.export() == before
    assert held("greet", "enabled") == everywhere(True)


def test_reverting_an_agent_brings_back_its_toolsets_and_gives_up_later_entries(root):
    before, record = manifest.export(), Agent.history.filter(id="sales").first()
    own_entry()
    apply(agents={"sales": {"toolsets": []}})

    go_back(root, record, "revert-agent")

    assert manifest.export() == before
    assert held("greet", "description") == everywhere("Shared.")


def test_reverting_a_toolset_takes_its_tools_back(root):
    before, record = manifest.export(), ToolsetTool.history.first()
    apply(prune=True, toolsets={"basics": {"description": "Less.", "tools": {"greet": {"approval": "user"}}}})

    go_back(root, record, "revert-agent")

    assert manifest.export() == before
    assert held("search", "enabled") == everywhere(True)


@pytest.mark.parametrize(("model", "key", "left"), [(Toolset, "basics", 1), (Agent, "sales", 4)])
def test_what_is_deleted_comes_back_whole(root, model, key, left):
    own_entry()
    before = manifest.export()
    root.submit(f"{ADMIN}/{model._meta.model_name}/{key}/delete/")
    assert AgentTool.objects.count() == left

    go_back(root, model.history.first(), "revert")

    assert manifest.export() == before
    assert held("greet", "description") == everywhere("Shared.") | {"sales": "Mine."}
    assert held("search", "enabled") == everywhere(True)


def test_going_back_to_a_clash_is_refused(root):
    edit("greet", enabled=False)
    record = ToolsetTool.history.first()
    apply(
        toolsets={"more": {"tools": {"greet": {"enabled": True}}}}, agents={"sales": {"toolsets": ["basics", "more"]}}
    )

    assert "would both give greet" in go_back(root, record).text
    assert held("greet", "enabled") == everywhere(False) | {"sales": True}


def test_the_page_that_restores_a_toolset_does_not_call_it_deleted_afterwards(root):
    root.submit(f"{ADMIN}/toolset/basics/delete/")

    said = words(root.get(f"{ADMIN}/toolset/history/{Toolset.history.first().pk}/revert/"))

    assert ("> basics" in said, "basics (deleted)" in said) == (True, False)
