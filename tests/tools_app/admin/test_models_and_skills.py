import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tools_app.models import Agent, AgentTool, Skill

AGENTS, SKILLS = "/admin/tools_app/agent/", "/admin/tools_app/skill/"
PAGE = f"{AGENTS}support/change/"
MODEL = {"model_provider": "openai-compatible", "model_name": "small", "model_base_url": "http://127.0.0.1:1/v1"}
ELSEWHERE = "http://127.0.0.1:2/v1"


@pytest.fixture
def key(variable):
    return variable("model_key", "sk-12345678")


@pytest.fixture
def sam(staff):
    """May do anything to agents but use variables."""
    return staff("add_agent", "change_agent", "add_agenttool", "change_agenttool", "change_variable")


def stored(*names):
    return Agent.objects.values_list(*names).get(pk="support")


def revert(client, record):
    url = f"/admin/tools_app/{record.instance_type._meta.model_name}/history/{record.pk}/revert/"
    page = client.get(url)
    return page.context.get("problem") or client.submit(page).status_code


def test_a_model_is_saved_with_its_key_which_then_counts_as_used(root, sam, support, key):
    assert "needs a base URL" in root.submit(PAGE, {**MODEL, "model_base_url": ""}).text

    root.submit(PAGE, {**MODEL, "model_key": key.pk, "instructions": "Be\r\nbrief.", "step_limit": 3})

    assert stored("model_name", "model_key", "instructions", "step_limit") == ("small", key.pk, "Be\nbrief.", 3)
    variable = f"/admin/tools_app/variable/{key.pk}/"
    assert f'<a href="{PAGE}">the model of support</a>' in root.get(f"{variable}change/").text
    assert "the model of support" in root.post(f"{variable}delete/", {"post": "yes"}).text
    assert (
        "Tools use this variable, so you need the permission"
        in sam.submit(f"{variable}change/", {"new_value": "other"}).text
    )


def test_without_use_variable_a_model_can_be_set_but_gets_no_key(sam, support, key):
    sam.submit(PAGE, {**MODEL, "model_key": key.pk})
    sam.submit(f"{AGENTS}add/", {"id": "new", "name": "New", **MODEL, "model_key": key.pk})

    assert list(Agent.objects.values_list("model_name", "model_key")) == [("small", None)] * 2


def test_without_use_variable_a_key_cannot_be_sent_elsewhere_by_any_page(root, sam, support, key):
    root.submit(PAGE, {**MODEL, "model_key": key.pk, "model_base_url": ELSEWHERE})
    sent_elsewhere = Agent.history.latest()
    root.submit(PAGE, MODEL)
    before_sams = Agent.history.latest()

    sam.submit(PAGE, {"model_base_url": ELSEWHERE, "model_key": "", "instructions": "Be brief."})
    assert stored("model_base_url", "model_key", "instructions") == (MODEL["model_base_url"], key.pk, "Be brief.")
    assert "a model that has a key" in revert(sam, sent_elsewhere)
    assert (revert(sam, before_sams), stored("instructions")) == (302, ("",))
    for client, name in (sam, "sams"), (root, "roots"):
        client.post(f"{AGENTS}support/duplicate/", {"id": name, "name": name})
    copies = Agent.objects.exclude(pk="support").values_list("model_name", "model_key")
    assert list(copies) == [("small", key.pk), ("", None)]

    support.delete()
    assert "a model that has a key" in revert(sam, Agent.history.latest())


def test_other_agents_with_a_model_are_tools_but_never_the_agent_itself(root, support):
    Agent.objects.create(id="billing", name="Billing")
    Agent.objects.update(**MODEL)

    root.edit_tools({"ask_billing": {"enabled": True}})
    root.post("/admin/tools_app/tool/grid/", {"on": "ask_support support"})
    refused = root.post("/admin/tools_app/agenttool/add/", {"agent": "support", "tool_id": "ask_support"})

    assert "ask itself" in refused.text
    assert "ask_support" not in root.get(PAGE).text
    assert list(AgentTool.objects.values_list("tool_id", "enabled")) == [("ask_billing", True)]


@pytest.mark.parametrize("page", [PAGE, AGENTS, SKILLS, "/admin/tools_app/tool/grid/", "/admin/tools_app/variable/"])
def test_more_agents_with_models_and_skills_take_no_more_queries(root, support, key, page):
    def queries_after_adding(*names):
        for name in names:
            agent = Agent.objects.create(id=name, name=name, model_key=key, **MODEL)
            support.tools.create(tool_id=f"ask_{name}", enabled=True)
            Skill.objects.create(name=name).agents.add(agent)
        root.get(page)
        with CaptureQueriesContext(connection) as queries:
            assert root.get(page).status_code == 200
        return len(queries)

    assert queries_after_adding("a") == queries_after_adding("b", "c", "d")


@pytest.mark.parametrize("mcp", [True, False])
def test_an_agents_page_gives_its_addresses(root, support, settings, mcp):
    settings.EXULU_MCP = mcp

    page = root.get(PAGE).text

    assert all(f"http://testserver/api/v1/agents/support/{route}" in page for route in ("tools", "chat"))
    assert ("http://testserver/mcp/support" in page) == mcp


@pytest.mark.parametrize(
    ("permission", "is_open", "status"),
    [("change_agent", True, 200), ("change_agent", False, 403), ("view_agent", True, 403)],
)
def test_the_chat_page_is_for_those_who_may_change_and_use_the_agent(staff, support, permission, is_open, status):
    Agent.objects.update(open_to_all=is_open, **MODEL)
    sam, chat = staff(permission), f"{AGENTS}support/chat/"

    assert sam.get(chat).status_code == status
    assert (chat in sam.get(PAGE).text) == (status == 200)


def test_a_skill_is_written_given_copied_and_reverted(root, support):
    written = {"name": "returns", "description": "For returns.", "instructions": "Ask\r\nfirst.", "agents": "support"}
    assert "need the tool Use skill" in root.post(f"{SKILLS}add/", written, follow=True).text
    skill, first = Skill.objects.get(), Skill.history.latest()
    page = root.get(f"{SKILLS}{skill.pk}/change/")

    root.submit(page, {"name": "refunds", "instructions": "Refuse."})
    assert "Somebody changed this" in root.submit(page, {"instructions": "Mine."}).text
    root.post(f"{AGENTS}support/duplicate/", {"id": "copy", "name": "Copy"})
    assert (skill.agents.count(), Skill.history.latest().history_user.username) == (2, "root")
    assert "Refuse." in root.get(f"{SKILLS}{skill.pk}/history/").text

    other = Skill.objects.create(name="returns")
    assert "Another skill is named returns" in revert(root, first)
    other.delete()
    revert(root, first)
    assert Skill.objects.values_list("name", "instructions", "agents").get() == ("returns", "Ask\nfirst.", "support")
