"""Pages name things so that they can be told apart, and forms catch what would fail later."""

import pytest
from django.core.management import call_command
from oauth2_provider.models import Application

from tools_app import ConfigParam, ExuluTool
from tools_app.models import Agent, AgentTool, Connection, Skill
from tools_app.people import application_users

SUPPORT = "/admin/tools_app/agent/support/change/"
BROWSER_APP = {"name": "Chat", "kind": "public authorization-code", "redirect_uris": "http://localhost:3000/back"}


def add_browser_app(root, **entries):
    return root.submit("/admin/oauth2_provider/application/add/", BROWSER_APP | entries)


def test_the_front_page_leads_to_every_tool_that_needs_settings(root, support, row, register):
    sales = Agent.objects.create(id="sales", name="Sales")
    for number in range(7):
        tool = register(ExuluTool(id=f"t{number}", description="A.", config=[ConfigParam("url")], execute=lambda it: 1))
        AgentTool.objects.create(agent=support, tool_id=tool.id, enabled=True)
    AgentTool.objects.create(agent=sales, tool_id="t0", enabled=True)
    AgentTool.objects.create(agent=sales, tool_id="t1", enabled=True, config={"url": "set"})
    AgentTool.objects.create(agent=sales, tool_id="t2")

    url = "/admin/tools_app/agenttool/?state=needs-settings"
    assert f'<a href="{url}">8 in all</a>' in root.get("/admin/").text
    assert root.get(url).context["cl"].result_count == 8


def test_a_clash_on_a_tool_is_explained_at_the_top_with_a_link(root, row):
    page = root.get(own_page := f"/admin/tools_app/agenttool/{row.pk}/change/")
    version = root.controls(page)["version"]
    root.submit(own_page, {"approval": "never"})

    [error] = (
        root.edit_tools({"search": {"approval": "user", "version": version}}).context["adminform"].non_field_errors()
    )

    assert error.startswith('<a href="#switch-search">Site search</a>, under Tools: Somebody changed this')
    assert "Approval is now “No approval”" in error


def test_long_names_that_differ_at_the_end_look_different(root, search):
    for end in ("north", "south"):
        Agent.objects.create(id=end, name=f"Customer support for enterprise accounts in the {end}")
    text = root.get("/admin/tools_app/tool/grid/").text
    assert all(f"…ccounts in the {end}"[-10:] + "<div" in text for end in ("north", "south"))


def test_delete_pages_name_the_links_that_go_too(root, support, finance, shop):
    support.groups.add(finance)
    Skill.objects.create(name="returns", description="A.", instructions="B.").agents.add(support)
    for url in ("/admin/tools_app/agent/support/delete/", f"/admin/auth/group/{finance.pk}/delete/"):
        assert "“Customer support” and “finance”" in (text := root.get(url).text)
        assert "object (" not in text


def test_a_delegated_users_connection_shows_their_own_id(root, shop):
    user = application_users.user_of(shop, "customer-42")
    key = Connection.objects.create(user=user, provider="mail").pk
    for page in ("?q=customer-42", f"{key}/change/", f"{key}/delete/"):
        assert "customer-42 of Shop" in (text := root.get(f"/admin/tools_app/connection/{page}").text)
        assert user.get_username() not in text


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        ("http://localhost:3000", "http://localhost:3000"),
        (" https://Chat.Example.com:443/, https://other.example", "https://chat.example.com"),
    ],
)
def test_a_browser_origin_works_from_the_form_alone(root, client, support, typed, origin):
    def allowed(path, origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return client.options(path, headers=headers).get("Access-Control-Allow-Origin")

    assert allowed("/api/v1/agents", origin) is None
    assert "People who sign in through it" in add_browser_app(root, allowed_origins=typed).text
    assert [allowed(path, origin) for path in ("/api/v1/agents", "/o/token/", "/admin/")] == [origin, origin, None]
    assert allowed("/api/v1/agents", "https://stranger.example") is None
    Application.objects.update(registration_source="dcr")
    assert allowed("/api/v1/agents", origin) is None


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"allowed_origins": "http://chat.example.com"}, "needs https"),
        ({"allowed_origins": "https://chat.example.com/app"}, "Enter https://chat.example.com."),
        ({"allowed_origins": "localhost:3000"}, "is not an origin"),
        ({"allowed_origins": "http://localhost:30o0"}, "mistyped"),
        ({"redirect_uris": "chat.example.com/back"}, "use “chat.example.com/back”"),
    ],
)
def test_an_address_that_would_not_work_is_explained(root, entries, message):
    assert message in add_browser_app(root, **entries).text
    assert not Application.objects.exists()


def test_only_backends_can_be_listed_on_an_agent(root, support, shop):
    add_browser_app(root)
    page = root.get(f"/admin/oauth2_provider/application/{Application.objects.get(name='Chat').pk}/change/")
    assert "Those that the person who signs in may use" in page.text
    assert list(root.get(SUPPORT).context["adminform"].form.fields["applications"].queryset) == [shop]


def test_a_token_has_a_name_and_says_whether_it_would_be_accepted(root, django_user_model, capsys):
    ada = django_user_model.objects.create_user("someone")
    call_command("issue_token", "someone", "--name", "Nightly report")
    url = "/admin/oauth2_provider/accesstoken/?q=nightly"
    assert "Nightly report" in (text := root.get(url).text)
    assert ">Active<" in text

    ada.is_active = False
    ada.save()
    assert "User deactivated" in root.get(url).text


@pytest.mark.parametrize("url", ["http://127.0.0.1:11434v1", "http://127.0.0.1:114344/v1", "http://[::1/v1"])
def test_a_mistyped_base_url_is_caught(root, support, url):
    model = {"model_provider": "openai-compatible", "model_name": "llama", "model_base_url": url}
    assert "host or port is mistyped" in root.submit(SUPPORT, model).text


@pytest.mark.parametrize(("engine", "missing"), [("searxng", "base_url"), ("brave", "api_key")])
def test_web_search_needs_what_its_engine_needs(root, support, api, engine, missing):
    reply = root.edit_tools({"web_search": {"enabled": True, "config-engine": engine}})
    assert f"This is required while engine is {engine}." in reply.text

    support.tools.create(tool_id="web_search", enabled=True, config={"engine": engine})
    assert f"Needs &#x27;{missing}&#x27;." in root.get(SUPPORT).text
    assert api.execute("web_search", {"query": "a"}).json()["code"] == "not_configured"
