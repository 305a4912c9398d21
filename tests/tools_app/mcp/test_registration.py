"""Clients that register themselves."""

import base64
import hashlib
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.test import Client
from django.utils import timezone
from oauth2_provider.models import AccessToken, Application

from tests.support.api import Api
from tools_app.models import ApplicationGrant, ApplicationUser

METADATA = {"redirect_uris": ["http://127.0.0.1:1/back"], "token_endpoint_auth_method": "none"}
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
PROOF = {"code_challenge": CHALLENGE, "code_challenge_method": "S256"}

pytestmark = pytest.mark.usefixtures("mcp_on")


def sign_up(**metadata):
    return Client().post("/o/register/", METADATA | metadata, content_type="application/json")


@pytest.fixture
def authorize(client, ada):
    """Ada answers a client's request. This gives the address that she is sent back to, and its parameters."""
    client.force_login(ada)

    def authorize(registered, *, allow=True, **asked):
        query = {"client_id": registered["client_id"], "response_type": "code", "state": "s", **PROOF, **asked}
        reply = client.get("/o/authorize/", query)
        if reply.status_code == 200:
            form = {name: value for name, value in reply.context["form"].initial.items() if value}
            reply = client.post("/o/authorize/", form | ({"allow": "true"} if allow else {}))
        return reply.url.partition("?")[0], dict(parse_qsl(urlsplit(reply.url).query))

    return authorize


def token_for(registered, grant_type, **form):
    return Client().post("/o/token/", {"client_id": registered["client_id"], "grant_type": grant_type, **form}).json()


@pytest.mark.parametrize("scope", ["tools:approve", "users:delegate"])
def test_it_gets_only_the_default_scopes_even_with_a_grant(client, ada, scope):
    query = {"client_id": sign_up(scope=scope).json()["client_id"], "response_type": "code", **PROOF}
    ApplicationGrant.objects.create(application=Application.objects.get(), may_approve=True, may_delegate=True)
    client.force_login(ada)

    refused, asked = client.get("/o/authorize/", query | {"scope": scope}), client.get("/o/authorize/", query)

    assert dict(parse_qsl(urlsplit(refused.url).query))["error"] == "invalid_scope"
    assert asked.context["scopes"] == ["tools:read", "tools:call"]
    advertised = client.get("/.well-known/oauth-protected-resource/mcp/support").json()["scopes_supported"]
    assert advertised == ["tools:call", "tools:read"]


def test_it_never_acts_without_a_person(client):
    own_token = {"grant_types": ["client_credentials"], "token_endpoint_auth_method": "client_secret_post"}
    assert sign_up(**own_token).status_code == 401
    registered = sign_up(token_endpoint_auth_method="client_secret_post").json()
    manager = Api(registered["registration_access_token"])
    assert manager.get("/agents").status_code == 401

    changed = client.put(
        registered["registration_client_uri"], METADATA | own_token, "application/json", headers=manager.headers
    )
    form = {name: registered[name] for name in ("client_id", "client_secret")}
    refused = client.post("/o/token/", {"grant_type": "client_credentials", **form})

    assert (changed.status_code, refused.json().get("error")) == (200, "invalid_scope")
    assert not ApplicationUser.objects.exists()


def test_registrations_are_limited_and_unused_ones_are_deleted(ada, monkeypatch):
    monkeypatch.setattr("tools_app.people.registered_clients.AN_HOUR", 2)
    used, _ = sign_up().json(), sign_up()
    assert sign_up().status_code == 401
    AccessToken.objects.create(
        user=ada, application=Application.objects.get(client_id=used["client_id"]), token="t", expires=timezone.now()
    )

    Application.objects.update(created=timezone.now() - timedelta(days=8))
    new = sign_up().json()

    assert {each.client_id for each in Application.objects.all()} == {used["client_id"], new["client_id"]}


@pytest.mark.parametrize("setting", ["EXULU_MCP", "OAUTH2_PROVIDER"])
def test_clients_that_register_by_a_projects_own_rules_are_not_deleted(rows, settings, setting):
    settings.EXULU_MCP = setting != "EXULU_MCP"
    if setting == "OAUTH2_PROVIDER":
        settings.OAUTH2_PROVIDER = {**settings.OAUTH2_PROVIDER, "DCR_REGISTRATION_PERMISSION_CLASSES": []}
    Application.objects.create(name="old", registration_source="dcr")
    Application.objects.update(created=timezone.now() - timedelta(days=8))

    Application.objects.create(name="new", registration_source="dcr")

    assert Application.objects.count() == 2


def test_a_further_grant_is_left_out_and_gives_no_token(client):
    both = {
        "grant_types": ["client_credentials", "authorization_code"],
        "token_endpoint_auth_method": "client_secret_post",
    }
    registered = sign_up(**both).json()
    manager = Api(registered["registration_access_token"]).headers

    changed = client.put(registered["registration_client_uri"], METADATA | both, "application/json", headers=manager)

    assert registered["grant_types"] == changed.json()["grant_types"] == ["authorization_code", "refresh_token"]
    refused = token_for(registered, "client_credentials", client_secret=registered["client_secret"])
    assert refused["error"] == "unauthorized_client"


@pytest.mark.parametrize(
    "odd", [{"client_name": None, "grant_types": None}, {"client_name": "a\0" * 300}, {"logo_uri": "", "scope": None}]
)
def test_nulls_and_odd_names_do_not_stop_it(odd):
    assert sign_up(**odd).status_code == 201


@pytest.mark.parametrize("uri", ["cursor://editor/callback", "vscode-insiders://a.b/back", "com.example.app:/back"])
@pytest.mark.parametrize(
    ("answer", "error"),
    [
        ({}, None),
        ({"allow": False}, "access_denied"),
        ({"scope": "tools:approve"}, "invalid_scope"),
        ({"resource": "nowhere"}, "invalid_target"),
    ],
)
def test_every_answer_reaches_a_native_app_and_names_the_issuer(client, authorize, uri, answer, error):
    address, reply = authorize(sign_up(redirect_uris=[uri]).json(), **answer)

    issuer = client.get("/.well-known/oauth-authorization-server").json()["issuer"]
    assert (address, reply.get("error"), reply["state"], reply["iss"]) == (uri, error, "s", issuer)


@pytest.mark.parametrize(
    "uri", ["javascript:alert(1)", "JavaScript://a/%0Aalert(1)", "\1javascript:/a", "data:/text,a", "file://a/b", "a/b"]
)
@pytest.mark.parametrize("beside", [[], METADATA["redirect_uris"]])
def test_an_address_that_a_browser_would_run_or_read_is_refused(uri, beside):
    assert sign_up(redirect_uris=[*beside, uri]).status_code == 400


def test_a_projects_own_list_of_schemes_holds(settings):
    settings.OAUTH2_PROVIDER = {**settings.OAUTH2_PROVIDER, "ALLOWED_REDIRECT_URI_SCHEMES": ["https", "zed"]}

    assert [sign_up(redirect_uris=[f"{each}://a/b"]).status_code for each in ("zed", "cursor")] == [201, 400]


def test_a_loopback_address_may_gain_its_slash(authorize):
    registered = sign_up(redirect_uris=["http://127.0.0.1:33418"]).json()

    assert "code" in authorize(registered, redirect_uri="http://127.0.0.1:5000/")[1]


@pytest.mark.parametrize(
    ("asked", "granted"),
    [
        ("tools:read offline_access", "tools:read"),
        ("offline_access", "tools:read tools:call"),
        ("openid  profile email tools:call", "tools:call"),
    ],
)
def test_customary_scopes_are_left_out_when_it_signs_in_and_when_it_refreshes(authorize, settings, asked, granted):
    settings.OAUTH2_PROVIDER = {**settings.OAUTH2_PROVIDER, "SCOPES": {"shop": "Shop"}, "DEFAULT_SCOPES": ["shop"]}
    registered = sign_up().json()
    code = authorize(registered, scope=asked)[1]["code"]

    first = token_for(registered, "authorization_code", code=code, code_verifier=VERIFIER)
    second = token_for(registered, "refresh_token", refresh_token=first["refresh_token"], scope=asked)
    wider = token_for(
        registered, "refresh_token", refresh_token=second["refresh_token"], scope=f"{asked} tools:approve"
    )

    assert (first["scope"], second["scope"], wider["error"]) == (granted, granted, "invalid_scope")
