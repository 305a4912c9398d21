import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tools_app import ExuluTool, OAuthConfig
from tools_app import Variable as Named
from tools_app.models import Agent, AgentTool, Suspension, Variable

TOOLS, GRID = "/admin/tools_app/tool/", "/admin/tools_app/tool/grid/"
SUPPORT = "/admin/tools_app/agent/support/"


def switches():
    return set(AgentTool.objects.values_list("tool_id", "agent_id", "enabled"))


@pytest.fixture
def diary(offer):
    urls = {"authorization_url": "http://127.0.0.1/authorize", "token_url": "http://127.0.0.1/token"}
    oauth = OAuthConfig("diary", client_id="id", client_secret=Named("diary_secret"), scopes=["days:read"], **urls)
    return offer(ExuluTool(id="diary", name="Diary", description="Reads.", oauth=oauth, execute=lambda inputs: None))


def test_the_catalog_is_searched_and_keeps_markup_as_text(root, row, diary):
    found = root.get(TOOLS, {"q": "FINDS site"}).text

    assert "Finds &lt;b&gt;pages" in found
    assert "On 1 agent" in found
    assert "Diary" not in found
    assert "How many &lt;i&gt;pages" in root.get(f"{TOOLS}search/change/").text
    assert "days:read" in root.get(f"{TOOLS}diary/change/").text
    assert root.get(f"{TOOLS}no%00thing/change/").status_code == 404


def test_the_grid_writes_only_the_cells_that_were_changed(root, row, diary):
    Agent.objects.create(id="sales", name="Sales")
    was_on = root.get(GRID).context["was_on"]
    AgentTool.objects.filter(tool_id="diary").update(enabled=False)  # A colleague's change.

    root.post(GRID, {"was_on": was_on, "on": ["diary support", "search sales", "gone sales", "search \0"]})

    assert switches() == {("search", "support", False), ("search", "sales", True), ("diary", "support", False)}
    written = AgentTool.history.filter(history_user__username="root")
    assert sorted(written.values_list("agent_id", "history_type")) == [("sales", "+"), ("support", "~")]


def test_the_grid_needs_the_permission_to_add_a_row(staff, row, diary):
    Agent.objects.create(id="sales", name="Sales")
    before = switches()

    reply = staff("change_agenttool").post(GRID, {"was_on": "search support", "on": ["search sales"]})

    assert (reply.status_code, switches()) == (403, before)


def test_queries_do_not_grow_with_tools_and_agents_and_a_full_page_saves(root, row, register):
    def queries():
        with CaptureQueriesContext(connection) as seen:
            for url in (TOOLS, GRID, f"{TOOLS}search/change/", "/admin/tools_app/agenttool/history/"):
                assert root.get(url).status_code == 200
        return len(seen)

    few = queries()
    for number in range(50):
        register(ExuluTool(id=f"t{number}", name="T", description="A.", execute=lambda inputs: None))
    Agent.objects.bulk_create(Agent(id=f"a{number}", name="A") for number in range(25))
    reply = root.post(GRID, {"on": [f"t{tool} a{agent}" for tool in range(40) for agent in range(20)]})

    assert (reply.status_code, len(switches())) == (302, 801)
    assert queries() == few


@pytest.mark.parametrize(("cancel", "status"), [(True, "cancelled"), (False, "awaiting_approval")])
def test_a_suspension_stops_new_calls_until_it_is_lifted(api, root, offer, cancel, status):
    tool = offer(lambda: "sent", id="send", needs_approval=True)
    waiting = api.call(tool)

    root.submit(f"{TOOLS}send/suspend/", {"reason": "Sends twice", "cancel_calls": cancel})
    assert api.execute(tool).status_code == 404
    assert api.read(waiting)["status"] == status

    root.post(f"{TOOLS}send/lift/")
    assert api.execute(tool).status_code == 202
    assert list(Suspension.history.values_list("history_user__username", flat=True)) == ["root", "root"]


def test_suspending_needs_a_reason_and_cancelling_its_own_permission(staff, row):
    sam, url = staff("view_agenttool", "add_suspension"), f"{TOOLS}search/suspend/"

    assert "cancel_calls" not in sam.controls(sam.get(url))
    assert sam.post(url, {"reason": " "}).status_code == 200
    assert sam.post(url, {"reason": "Broken", "cancel_calls": "on"}).status_code == 403
    assert not Suspension.objects.exists()


def test_a_tool_with_oauth_needs_its_variable_and_then_consent(root, diary, variable):
    assert "Needs a value in the variable &#x27;diary_secret&#x27;" in root.get(f"{SUPPORT}change/").text

    variable("diary_secret", "hush-hush")

    assert 'data-state="needs-consent"' in root.get(f"{SUPPORT}change/").text


def test_a_variable_that_code_names_is_not_deleted_or_renamed(root, diary, variable):
    page = f"/admin/tools_app/variable/{variable('diary_secret', 'hush-hush').pk}/"

    assert "diary (OAuth client)" in root.post(f"{page}delete/", {"post": "yes"}).text
    assert "must keep it" in root.submit(f"{page}change/", {"name": "other"}).text
    assert Variable.objects.get().name == "diary_secret"


def test_giving_a_secret_the_name_that_code_asks_for_needs_use_variable(staff, diary, variable):
    page = f"/admin/tools_app/variable/{variable('other', 'hush-hush').pk}/change/"

    assert "Tools use the variable of this name" in staff("change_variable").submit(page, {"name": "diary_secret"}).text


def test_a_duplicate_has_the_tools_and_is_closed_to_users(root, support, row, finance, variable):
    support.groups.add(finance)
    Agent.objects.update(description="Helps.")
    AgentTool.objects.update(config={"limit": 3}, variables={"key": (key := variable("key", "hush-hush").pk)})

    assert "already exists" in root.submit(f"{SUPPORT}duplicate/", {"id": "support"}).text
    root.submit(f"{SUPPORT}duplicate/", {"id": "sales"})

    copy = Agent.objects.get(pk="sales")
    assert (copy.description, copy.open_to_all, copy.groups.count()) == ("Helps.", False, 0)
    assert list(copy.tools.values_list("enabled", "config", "variables")) == [(True, {"limit": 3}, {"key": key})]
    assert "Duplicated from support" in root.get(f"/admin/tools_app/agent/{copy.pk}/history/").text


def test_a_duplicate_gets_no_settings_that_its_maker_could_not_enter(staff, row, variable):
    AgentTool.objects.update(config={"limit": 3}, variables={"key": variable("key", "hush-hush").pk})
    sam = staff("view_agent", "add_agent", "view_agenttool", "add_agenttool")

    assert "off and unset: search" in sam.get(sam.submit(f"{SUPPORT}duplicate/").url).text

    copied = AgentTool.objects.get(agent="support-copy")
    assert (copied.enabled, copied.config, copied.variables) == (False, {}, {})
