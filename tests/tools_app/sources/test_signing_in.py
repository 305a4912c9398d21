"""The five ways to sign in to a source."""

import io
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from tests.support.provider import Provider
from tests.support.waiting import wait_for
from tests.tools_app.sources.conftest import error_of
from tools_app.calls.consent import is_no_longer_needed
from tools_app.models import AgentTool, Call, Connection, ProposedTool, SourceState
from tools_app.setup import manifest
from tools_app.setup.sources import syncing


def browser_of(user):
    browser = Client()
    browser.force_login(user)
    return browser


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def protected(server, provider):
    """It lists its tools to anybody, runs them for the provider's tokens, and says where to get one."""
    revoked = server.revoked = set()

    def refuse(http, message):
        tokens = {f"Bearer {each['access_token']}" for each in provider.issued} - revoked
        if is_refused := message["method"] == "tools/call" and http.headers["Authorization"] not in tokens:
            http.reply(401, {}, {"WWW-Authenticate": "Bearer"})
        return is_refused

    server.add("look")
    server.interferes = refuse
    server.documents = {
        "/.well-known/oauth-protected-resource/mcp": {
            "resource": server.address,
            "authorization_servers": [server.url],
            "scopes_supported": ["notes"],
        },
        "/.well-known/oauth-authorization-server": {
            "issuer": server.url,
            "authorization_endpoint": f"{provider.url}/authorization",
            "token_endpoint": f"{provider.url}/token",
            "registration_endpoint": f"{provider.url}/register",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        },
    }
    return server


def consent(user, call, provider):
    browser = browser_of(user)
    url = browser.post(call["action"]["url"]).url
    browser.get("/oauth/callback", provider.agree(url))
    return dict(parse_qsl(urlsplit(url).query))


@pytest.mark.parametrize(
    ("sending", "header", "value"),
    [
        ({}, "Authorization", "Bearer sk-1234"),
        ({"prefix": "token "}, "Authorization", "token sk-1234"),
        ({"header": "X-Api-Key"}, "X-Api-Key", "sk-1234"),
        ({"basic": "robot"}, "Authorization", "Basic cm9ib3Q6c2stMTIzNA=="),
    ],
)
def test_a_key_is_sent_as_the_administrator_says(server, connect, variable, api, sending, header, value):
    variable("key", "sk-1234\n")
    server.add("look")
    server.admits = lambda http: http.headers[header] == value
    connect(server.address, auth={"type": "key", "variable": "key", **sending})
    assert api.call("notes_look")["result"] == "done"


def test_an_agent_may_use_another_key_and_a_wrong_one_says_who_must_act(server, connect, variable, api):
    variable("key", "sk-1234")
    server.add("look")
    server.admits = lambda http: http.headers["Authorization"] == "Bearer sk-1234"
    connect(server.address, auth={"type": "key", "variable": "key"})
    AgentTool.objects.update(variables={"key": variable("other", "sk-5678").pk})

    call = api.call("notes_look")

    assert (error_of(call), server.calls) == ("source_unavailable", [])
    assert "An administrator must correct it" in call["model_output"]


def test_the_administrator_is_told_which_sign_in_a_server_wants(protected, connect):
    protected.admits = lambda http: False
    with pytest.raises(manifest.ManifestError, match="wants a sign-in by OAuth"):
        connect(protected.address)
    protected.documents = {}
    with pytest.raises(manifest.ManifestError, match="wants a sign-in with a key"):
        connect(protected.address)


def test_users_with_keys_of_their_own_share_no_session(server, connect, api, ada, bob):
    server.stateful = True
    server.add("look")
    connect(server.address, auth={"type": "user_key", "label": "Your notes key"})
    for user in (ada, bob):
        waiting = api.of(user).call("notes_look")
        assert waiting["status"] == "awaiting_authorization"
        browser_of(user).post(waiting["action"]["url"], {"key": f"key-of-{user}"})
        assert api.of(user).read(waiting, wait=30)["result"] == "done"

    assert [each.headers["Authorization"] for each in server.calls] == ["Bearer key-of-ada", "Bearer key-of-bob"]
    assert server.calls[0].state is not server.calls[1].state

    server.admits = lambda http: False
    rejected = api.call("notes_look")
    assert rejected["status"] == "awaiting_authorization"
    assert "rejected the user's key" in rejected["model_output"]


def test_a_users_key_does_not_follow_the_source_to_another_address(server, connect, api, ada):
    server.add("look")
    connect(server.address, auth="user_key")
    browser_of(ada).post((waiting := api.call("notes_look"))["action"]["url"], {"key": "key-of-ada"})
    assert api.read(waiting, wait=30)["result"] == "done"

    connect(f"{server.address}?elsewhere", auth="user_key")

    assert api.call("notes_look")["status"] == "awaiting_authorization"
    assert not Connection.objects.exists()


def test_oauth_is_discovered_and_registered_once(protected, provider, connect, api, ada):
    connect(protected.address, auth="oauth")
    connect(protected.address, auth="oauth")
    syncing.sync("notes")

    asked = consent(ada, waiting := api.call("notes_look"), provider)

    assert api.read(waiting, wait=30)["result"] == "done"
    assert [each.path for each in provider.received] == ["/register", "/token"]
    assert (asked["client_id"], asked["scope"]) == ("registered-id", "notes")
    assert asked["resource"] == provider.received[-1].body["resource"] == protected.address


@pytest.mark.parametrize(("url", "kind"), [("http://localhost:8000", "native"), ("https://tools.example.com", "web")])
def test_we_register_as_the_kind_of_client_that_may_redirect_to_us(protected, provider, connect, settings, url, kind):
    settings.EXULU_PUBLIC_URL = url
    connect(protected.address, auth="oauth")
    assert provider.received[0].body["application_type"] == kind


def test_metadata_that_names_another_issuer_is_not_used(protected, provider, connect):
    protected.documents["/.well-known/oauth-authorization-server"]["issuer"] = "https://another.example.com"

    with pytest.raises(manifest.ManifestError, match="names another issuer"):
        connect(protected.address, auth="oauth")
    assert provider.received == []


def test_a_rejected_token_is_renewed_and_the_call_runs_once(protected, provider, connect, api, ada):
    connect(protected.address, auth="oauth")
    consent(ada, waiting := api.call("notes_look"), provider)
    api.read(waiting, wait=30)
    protected.revoked.add(protected.calls[0].headers["Authorization"])

    assert (api.call("notes_look")["result"], provider.refreshes, len(protected.calls)) == ("done", 1, 2)


@pytest.mark.parametrize(("granted", "status"), [(None, "succeeded"), ("notes", "denied")])
def test_a_call_that_needs_more_scopes_asks_for_them(protected, provider, connect, api, ada, granted, status):
    def save(request):
        if len(provider.issued) > 1:
            return "saved"
        challenge = 'Bearer realm="a, b", error="insufficient_scope", scope="notes:write"'
        return request.http.reply(403, {}, {"WWW-Authenticate": challenge})

    protected.add("save", save)
    connect(protected.address, auth="oauth")
    consent(ada, first := api.call("notes_look"), provider)
    api.read(first, wait=30)
    provider.reply = lambda tokens: {**tokens, "scope": granted}

    waiting = api.call("notes_save")
    assert (waiting["status"], api.call("notes_look")["result"]) == ("awaiting_authorization", "done")
    assert not is_no_longer_needed(Call.objects.get(pk=waiting["id"]))

    assert consent(ada, waiting, provider)["scope"] == "notes notes:write"
    assert api.read(waiting, wait=30)["status"] == status


def test_scopes_that_were_granted_are_not_asked_for_again(protected, provider, connect, api, ada):
    challenge = {"WWW-Authenticate": "Bearer error=insufficient_scope, scope=notes"}
    protected.add("save", lambda request: request.http.reply(403, {}, challenge))
    connect(protected.address, auth="oauth")
    consent(ada, waiting := api.call("notes_save"), provider)

    call = api.read(waiting, wait=30)

    assert error_of(call) == "source_unavailable"
    assert "wants the scopes: notes" in call["model_output"]


def test_endpoints_that_change_get_nothing_until_they_are_accepted(protected, provider, connect, api, ada):
    connect(protected.address, auth="oauth")
    protected.documents["/.well-known/oauth-authorization-server"]["token_endpoint"] = f"{provider.url}/elsewhere"

    call_command("sync", "notes", stdout=(out := io.StringIO()))

    assert f'~ sign-in, token_url: "{provider.url}/elsewhere"' in out.getvalue()
    consent(ada, waiting := api.call("notes_look"), provider)
    assert api.read(waiting, wait=30)["result"] == "done"
    call_command("sync", "notes", "--accept", stdout=out)
    assert api.call("notes_look")["status"] == "awaiting_authorization"


def test_client_credentials_fetch_one_token_and_renew_it(protected, provider, connect, variable, api, bob):
    variable("secret", "our-secret")
    connect(protected.address, auth={"type": "client_credentials", "client_id": "our-id", "client_secret": "secret"})
    results = [client.call("notes_look")["result"] for client in (api, api.of(bob))]
    [token] = {each.headers["Authorization"] for each in protected.calls}
    protected.revoked.add(token)

    assert [*results, api.call("notes_look")["result"]] == ["done"] * 3
    assert provider.issued[-1]["access_token"] not in SourceState.objects.get().ciphertext


def test_a_source_whose_client_secret_is_wrong_is_failing(protected, provider, connect, variable, api, admin_client):
    secret = variable("secret", "our-secret")
    connect(protected.address, auth={"type": "client_credentials", "client_id": "our-id", "client_secret": "secret"})
    protected.revoked.add(provider.issued[-1]["access_token"])
    provider.reply = lambda tokens: (401, {"error": "invalid_client"})

    assert [api.call("notes_look")["error"]["code"] for _ in range(3)] == ["token_unavailable"] * 3
    assert f"/variable/{secret.pk}/change/" in admin_client.get("/admin/").text


def test_two_users_call_another_instance_of_the_platform_each_as_themselves(deploy, connect, api, ada, bob):
    """The other instance has its own users, and takes clients that register themselves."""
    tools = '''
        from tools_app import ToolContext, exulu

        @exulu.tool(needs_approval=False)
        def whoami(ctx: ToolContext) -> str:
            """Says who is calling."""
            return ctx.user.username
    '''
    other = deploy(tools=tools, env={"EXULU_MCP": "true", "EXULU_WORKERS": "false"})
    sessions = other.python(
        "from django.contrib.auth.models import User\n"
        "from django.test import Client\n"
        "from tools_app.setup import manifest\n"
        "manifest.apply('agents: {main: {open_to_all: true, tools: {whoami: {enabled: true}}}}')\n"
        "for name in ('their-ada', 'their-bob'):\n"
        "    (browser := Client()).force_login(User.objects.create_user(name))\n"
        "    print(browser.cookies['sessionid'].value)"
    ).split()
    other.serve()

    def agree(user, session, start):
        browser, there = browser_of(user), other.client()
        there.cookies.update({"sessionid": session, "csrftoken": "c" * 32})
        asked = dict(parse_qsl(urlsplit(url := start(browser).url).query))
        back = there.post(url, data={**asked, "allow": "yes"}, headers={"X-CSRFToken": "c" * 32})
        browser.get("/oauth/callback", dict(parse_qsl(urlsplit(back.headers["Location"]).query)))

    connect(f"{other.url}/mcp/main", auth="oauth")
    assert SourceState.objects.get().health == "needs_sign_in"
    ada.is_staff = ada.is_superuser = True
    ada.save()
    page = reverse("admin:tools_app_source_overview", args=["notes"])
    button = reverse("tools_app:connect_source", args=["notes"])
    assert f'action="{button}"' in browser_of(ada).get(page).text
    agree(ada, sessions[0], lambda browser: browser.post(button))
    wait_for(lambda: SourceState.objects.get().health == "working")
    browser_of(ada).post(page, {"do": "accept", "proposal": ProposedTool.objects.get(name="whoami").pk})
    connect(f"{other.url}/mcp/main", auth="oauth")

    waiting = api.of(bob).call("notes_whoami")
    agree(bob, sessions[1], lambda browser: browser.post(waiting["action"]["url"]))

    assert api.of(bob).read(waiting, wait=30)["result"] == "their-bob"
    assert [client.call("notes_whoami")["result"] for client in (api, api.of(bob))] == ["their-ada", "their-bob"]
