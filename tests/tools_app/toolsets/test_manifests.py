import pytest
import yaml
from django.contrib.auth.models import Group, User
from django.db.models import ProtectedError

from tests.tools_app.toolsets.conftest import AGENTS, apply, edit, everywhere, held, limits
from tools_app.definition.errors import Forbidden
from tools_app.models import Agent, AgentTool, Call, Toolset, ToolsetTool
from tools_app.setup import duplicating, manifest

pytestmark = pytest.mark.usefixtures("basics")

VIEWING = ("view_toolset", "view_toolsettool", "view_agent", "view_agenttool")
ON = {"enabled": True}


def test_one_edit_reaches_every_agent(api):
    assert edit("search", config={"limit": 7}) == ["~ toolsets.basics.tools.search.config.limit: 3 -> 7"]

    assert limits(api) == [7, 7, 7]


def test_a_call_costs_no_more_statements_than_with_an_agents_own_tool(api, statements):
    apply(agents={"sales": {"tools": {"greet": ON}}})
    counts = []
    for agent in "legal", "support", "sales":  # The first call fills the caches.
        statements.clear()
        api.call("greet", agent=agent)
        counts.append(len(statements))

    assert counts[1] == counts[2]


def test_every_setting_reaches_the_agents(variable):
    variable("key", "hush-hush-hush")
    edit("search", config={"key": "key"}, groups=["finance"], quota={"calls": 2, "per": "hour"}, hidden=True)
    edit("greet", from_user={"name": "username"}, result={"redact": ["card"]}, alias="hello")
    apply(agents={"new": {"toolsets": ["basics"]}})

    shared = [entry.settings for entry in ToolsetTool.objects.all()]
    assert [row.settings for row in AgentTool.objects.all()] == shared * 4


def test_a_dry_run_changes_nothing():
    assert apply(dry_run=True, toolsets={"basics": {"tools": {"gre*": {"enabled": False}}}})

    assert held("greet", "enabled") == everywhere(True)


def test_an_agents_own_entry_replaces_the_toolsets_whole_until_it_is_pruned():
    apply(agents={"sales": {"tools": {"greet": {"enabled": True, "approval": "user"}}}})
    edit("greet", description="New.")
    assert held("greet", "description") == everywhere("New.") | {"sales": ""}

    apply(prune=True, agents={agent: {"tools": {}} for agent in AGENTS})
    assert held("greet", "description") == everywhere("New.")
    assert held("greet", "approval") == everywhere("default")


def test_an_export_keeps_toolsets_and_sets_up_the_same_again():
    apply(agents={"sales": {"tools": {"greet": {"enabled": False}}}})
    exported, rows = manifest.export(), [(row.agent_id, row.settings) for row in AgentTool.objects.all()]
    sales = yaml.safe_load(exported)["agents"]["sales"]
    assert (sales["toolsets"], list(sales["tools"])) == (["basics"], ["greet"])
    assert manifest.apply(exported, prune=True) == []

    apply(prune=True, toolsets={}, agents={})
    assert not AgentTool.objects.exists()
    manifest.apply(exported)
    assert [(row.agent_id, row.settings) for row in AgentTool.objects.all()] == rows


@pytest.mark.parametrize(
    ("sections", "left"),
    [
        ({"toolsets": {"basics": {"tools": {"se*": {}}}}}, 3),
        ({"toolsets": {}}, 0),
        ({"agents": {"sales": {"toolsets": []}, "support": {}}}, 2),
    ],
)
def test_what_is_pruned_leaves_the_agents(sections, left):
    apply(prune=True, **sections)

    assert AgentTool.objects.count() == left


@pytest.mark.parametrize("first", ["toolsets", "agents"])
def test_two_toolsets_that_give_one_tool_are_refused_from_either_side(first):
    sections = {"toolsets": {"more": {"tools": {"greet": ON}}}, "agents": {"sales": {"toolsets": ["basics", "more"]}}}
    apply(toolsets={"more": {}}, agents={"sales": {"tools": {"greet": ON}}})
    apply(**{first: sections.pop(first)})
    before = manifest.export()

    with pytest.raises(
        manifest.ManifestError, match=r"Line 1, .*basics and more would both give greet to the agent sales"
    ):
        apply(**sections)
    assert manifest.export() == before


def test_one_file_can_move_a_tool_to_another_toolset():
    toolsets = {"more": {"tools": {"greet": ON}}, "basics": {"tools": {"greet": {"enabled": False}}}}
    apply(toolsets=toolsets, agents={"sales": {"toolsets": ["basics", "more"]}})

    assert held("greet", "from_toolset") == everywhere("basics") | {"sales": "more"}
    assert held("greet", "enabled") == everywhere(False) | {"sales": True}


def test_a_toolset_may_ask_an_agent_of_the_same_file_which_never_asks_itself():
    model = {"provider": "openai", "name": "m"}
    apply(toolsets={"basics": {"tools": {"ask_new": ON}}}, agents={"new": {"model": model, "toolsets": "basics"}})

    assert held("ask_new", "enabled") == everywhere(True)


@pytest.mark.parametrize(
    ("sections", "problem"),
    [
        ({"agents": {"sales": {"toolsets": ["basic"]}}}, "unknown toolset 'basic'. Did you mean 'basics'"),
        ({"toolsets": {"no good": {}}}, "slug"),
        ({"toolsets": {"basics": {"tools": {"greet": {"editable": ["nothing"]}}}}}, "can't correct 'nothing'"),
    ],
)
def test_a_mistake_is_named(sections, problem):
    with pytest.raises(manifest.ManifestError, match=problem):
        apply(**sections)


def test_an_alias_must_be_free_on_every_agent_once_the_whole_file_is_applied():
    apply(agents={"sales": {"tools": {"search": {"alias": "hello"}}}})
    with pytest.raises(manifest.ManifestError, match="hello is also the alias of search on sales"):
        edit("greet", alias="hello")

    for own, shared in ("find", "hello"), ("hello", "find"):
        apply(
            toolsets={"basics": {"tools": {"greet": {"alias": shared}}}},
            agents={"sales": {"tools": {"search": {"alias": own}}}},
        )
        assert held("greet", "alias") == everywhere(shared)


def test_a_toolsets_tools_can_swap_aliases_but_not_share_one():
    for one, other in ("a", "b"), ("b", "a"):
        apply(toolsets={"basics": {"tools": {"greet": {"alias": one}, "search": {"alias": other}}}})
        assert held("greet", "alias") == everywhere(one)

    with pytest.raises(manifest.ManifestError, match="also the alias"):
        apply(toolsets={"unused": {"tools": {"greet": {"alias": "a"}, "search": {"alias": "a"}}}})


@pytest.mark.parametrize(
    ("sections", "needed"),
    [
        ({"toolsets": {"basics": {"tools": {"greet": {"approval": "never"}}}}}, "change_toolsettool change_agenttool"),
        (
            {"toolsets": {"basics": {"tools": {"search": {"config": {"prefix": "x"}}}}}},
            "change_toolsettool change_agenttool use_variable",
        ),
        ({"agents": {"new": {"toolsets": ["basics"]}}}, "add_agent add_agenttool use_variable"),
        ({"agents": {"sales": {"toolsets": []}}}, "change_agent delete_agenttool use_variable"),
        (
            {"toolsets": {}, "prune": True},
            "delete_toolset delete_toolsettool change_agent delete_agenttool use_variable",
        ),
    ],
)
def test_it_needs_the_permissions_of_the_same_edits_on_each_agent(staff, sections, needed):
    for lacking in needed.split():
        staff(*VIEWING, *set(needed.split()) - {lacking}, name=lacking)
        with pytest.raises(Forbidden):
            apply(by=User.objects.get(username=lacking), **sections)

    staff(*VIEWING, *needed.split())
    assert apply(by=User.objects.get(username="sam"), **sections)


@pytest.mark.parametrize(("more", "toolsets", "count"), [(["use_variable"], ["basics"], 2), ([], [], 1)])
def test_a_duplicate_gets_the_toolsets_that_its_maker_may_set_up(staff, more, toolsets, count):
    apply(agents={"sales": {"tools": {"greet": ON}}})
    staff("add_agent", "add_agenttool", *more)

    copy, left_out = duplicating.duplicate(Agent.objects.get(pk="sales"), agent_id="c", name="C", by=User.objects.get())

    assert [each.pk for each in copy.toolsets.all()] == toolsets
    assert (copy.tools.count(), bool(left_out)) == (count, not toolsets)
    assert not copy.tools.get(tool_id="greet").is_a_copy


def test_what_a_toolset_refers_to_cannot_be_deleted(variable):
    key = variable("key", "hush-hush-hush")
    apply(toolsets={"unused": {"tools": {"search": {"config": {"key": "key"}, "reviewer_group": "finance"}}}})

    with pytest.raises(ProtectedError):
        Group.objects.get(name="finance").delete()
    with pytest.raises(ProtectedError, match="search in unused"):
        key.delete()


def test_deleting_an_agent_leaves_the_toolset():
    Agent.objects.get(pk="sales").delete()

    assert (Toolset.objects.get().agents.count(), ToolsetTool.objects.count()) == (2, 2)


def test_a_waiting_call_follows_the_toolsets_reviewer_group(api, rita):
    edit("greet", approval="reviewer", reviewer_group="others")
    call = api.call("greet")
    edit("greet", reviewer_group="finance")

    assert api.of(rita).decide("approve", call).status_code in {200, 202}
    assert api.read(call, wait=10)["result"] == "Hello you"


def test_a_waiting_call_is_outdated_by_the_toolsets_fixed_input(api):
    edit("greet", approval="user", fixed={"name": "Ada"})
    call = api.call("greet")
    edit("greet", fixed={"name": "Bob"})

    api.decide("approve", call)
    api.read(call, wait=10)
    assert Call.objects.get().error_code == "tool_changed"
