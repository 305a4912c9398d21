"""The provider's access tokens, and the lapse of ours."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from django.contrib.auth.models import User
from django.core import checks
from oauth2_provider.models import AccessToken, Application, RefreshToken, set_token_value

from tests.support.api import Api, problem
from tests.support.sign_on import CLIENT_ID, new_key
from tools_app.people.sign_on import provider

NOW = int(time.time())


@pytest.fixture
def status(issuer):
    return lambda **claims: Api(issuer.access_token(**claims)).get("/agents").status_code


def test_a_token_works_on_rest_and_mcp_with_the_default_scopes(served, issuer, offer):
    api = Api(issuer.access_token(scope="tools:read tools:call tools:approve users:delegate"))
    offer(lambda: "hello", id="greet")
    call = api.call(offer(lambda: "paid", id="pay", needs_approval=True))

    assert problem(api.decide("approve", call)) == (403, "insufficient_scope")
    assert problem(api.get("/agents", {"Exulu-User": "a"})) == (403, "insufficient_scope")
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "greet"}}
    headers = {**api.headers, "Accept": "application/json, text/event-stream"}
    assert "hello" in httpx2.post(f"{served}/mcp/support", json=message, headers=headers, trust_env=False).text
    assert User.objects.get().username == "nina"


def test_a_new_persons_first_requests_at_once_make_one_account(served, issuer, finance):
    headers = Api(issuer.access_token(groups=["finance"])).headers

    with httpx2.Client(headers=headers, trust_env=False) as client, ThreadPoolExecutor(6) as pool:
        statuses = {reply.status_code for reply in pool.map(client.get, [f"{served}/api/v1/agents"] * 6)}

    assert (statuses, User.objects.count(), finance.user_set.count()) == ({200}, 1, 1)
    assert issuer.asked.count("keys") == 1


def test_without_an_audience_no_token_of_the_providers_works(status, issuer, settings):
    settings.EXULU_OIDC_AUDIENCE = ""

    assert (status(), issuer.asked) == (401, [])


@pytest.mark.parametrize(
    "claims",
    [
        {"iss": "https://other.example"},
        {"aud": "https://other.example"},
        {"aud": None},
        {"exp": 1},
        {"exp": None},
        {"iat": None},
        {"iat": 1},
        {"key": new_key()},
        {"nonce": "of an ID token"},
        {"typ": "ID"},
        {"cnf": {"jkt": "a"}},
        {"preferred_username": "ada"},
    ],
    ids=lambda claims: "-".join(claims),
)
def test_a_wrong_token_is_refused(status, ada, claims):
    assert status(**claims) == 401


@pytest.mark.parametrize(
    "claims",
    [
        {"client_id": "id-of-nina"},
        {"sub": "robot@clients"},
        {"gty": "client-credentials"},
        {"gty": ["client_credentials"]},
        {"grant_type": "client_credentials"},
        {"idtyp": "app"},
        {"preferred_username": "service-account-robot"},
        {"clientHost": "127.0.0.1"},
        {"aut": "APPLICATION"},
        {"jti": "AT.1", "cid": "robot"},
    ],
    ids=lambda claims: "-".join(claims),
)
def test_a_programs_token_is_no_person_even_if_its_client_is_listed(status, settings, claims):
    settings.EXULU_OIDC_CLIENTS = ["robot"]

    assert (status(azp="robot", **claims), User.objects.count()) == (401, 0)


def test_a_persons_token_may_name_its_grant(status):
    assert status(gty="password") == status(gty=["refresh_token", "password"]) == 200


@pytest.mark.parametrize("scope", ["openid", "tools:approve", "tools:reader", None, [{}], 7])
def test_another_apps_token_is_refused_and_makes_no_account(status, settings, scope):
    settings.EXULU_OIDC_CLIENTS = ["desk", "none"]

    assert {status(scope=scope, azp=client) for client in ("wiki", "des", "none", None, ["desk"])} == {401}
    assert not User.objects.exists()


@pytest.mark.parametrize("claim", ["client_id", "azp", "cid", "appid"])
def test_a_listed_clients_token_needs_no_scope_of_ours(status, settings, claim):
    settings.EXULU_OIDC_CLIENTS = "desk, chat"

    assert status(scope="openid", **{claim: "chat"}) == 200


@pytest.mark.parametrize("claims", [{"scope": "openid tools:read"}, {"scope": None, "scp": ["tools:read"]}])
def test_a_token_allows_only_the_scopes_that_it_has(issuer, offer, claims):
    api = Api(issuer.access_token(**claims))

    assert api.get("/agents").status_code == 200
    assert problem(api.execute(offer(lambda: "hello", id="greet"))) == (403, "insufficient_scope")


def test_start_up_asks_which_clients_need_no_scope(issuer, settings):
    assert "tools_app.W030" in {each.id for each in checks.run_checks()}

    settings.EXULU_OIDC_CLIENTS = ["none"]

    assert "tools_app.W030" not in {each.id for each in checks.run_checks()}


@pytest.mark.parametrize("text", ["..", "a.b.c", "é.é.é", "W10.W10.W10", "eyJhbGciOltdfQ.e30.", "e30.e30.e30"])
def test_a_malformed_token_is_refused(issuer, text):
    assert problem(Api(text).get("/agents")) == (401, "unauthenticated")


def test_an_id_token_is_no_access_token_even_with_the_same_audience(status, settings):
    settings.EXULU_OIDC_AUDIENCE, settings.EXULU_OIDC_CLIENTS = CLIENT_ID, [CLIENT_ID]

    assert status(aud=CLIENT_ID, scope=None, azp=CLIENT_ID) == status(aud=CLIENT_ID, at_hash="a") == 401
    assert status(aud=CLIENT_ID, scp="use", tid="tenant") == status(aud=CLIENT_ID, header={"typ": "at+jwt"}) == 200


def test_oktas_token_names_the_person_by_their_id_and_not_their_login(status, nina):
    assert status(sub="nina@example.com", uid="id-of-nina", cid="app", jti="AT.1") == 200
    assert list(User.objects.all()) == [nina]


def test_a_deactivated_persons_token_is_refused(status, nina):
    User.objects.update(is_active=False)

    assert status() == 401


def test_keys_are_kept_and_a_new_one_is_fetched_but_not_for_every_stranger(status, issuer):
    assert (status(), status(), issuer.asked.count("keys")) == (200, 200, 1)

    old, issuer.keys = issuer.keys[0], [new_key()]
    assert (status(), status(key=old)) == (200, 401)

    assert {status(key=new_key()) for _ in range(5)} == {401}
    assert issuer.asked.count("keys") == 2


def test_a_withdrawn_key_stops_working_without_a_new_one_being_seen(status, issuer, monkeypatch):
    assert status(key=(old := issuer.keys[0])) == 200

    issuer.keys = [new_key()]
    monkeypatch.setattr(provider, "FRESH_SECONDS", 0)

    assert status(key=old) == 401


def test_known_keys_outlast_an_outage_but_not_for_ever(status, issuer, monkeypatch):
    assert status() == 200
    issuer.answers["keys"] = 500, b""
    monkeypatch.setattr(provider, "FRESH_SECONDS", 0)

    assert (status(), status(key=new_key())) == (200, 503)
    monkeypatch.setattr(provider, "USABLE_SECONDS", 0)
    assert status() == 503


@pytest.mark.parametrize("left", [[], None], ids=["empty", "left out"])
def test_a_token_sets_the_groups_and_an_older_one_brings_none_back(status, finance, left):
    status(groups=["finance"], iat=NOW - 10)
    assert finance.user_set.count() == 1

    status(groups=left, iat=NOW - 5)

    assert (status(groups=["finance"], iat=NOW - 10), finance.user_set.count()) == (200, 0)


def test_tokens_that_never_name_groups_leave_those_of_a_sign_in_until_it_is_too_old(status, browser, finance, let_pass):
    browser.sign_on(groups=["finance"])

    let_pass(days=29)
    assert (status(), finance.user_set.count()) == (200, 1)
    let_pass(days=2)
    assert (status(), finance.user_set.count()) == (200, 0)


def test_tokens_and_sessions_lapse_until_the_person_signs_in_again(browser, nina, bob, let_pass):
    api = Api.of(nina)
    let_pass(days=29)
    assert (api.get("/agents").status_code, browser.user) == (200, nina)

    let_pass(days=2)

    assert problem(refused := api.get("/agents")) == (401, "unauthenticated")
    assert "last 30 days" in refused.json()["detail"]
    assert browser.get("/api/v1/agents").status_code == 401
    assert "more than 30 days ago" in browser.get("/accounts/login/").text
    assert Api.of(bob).get("/agents").status_code == 200
    browser.sign_on()
    assert (api.get("/agents").status_code, browser.user) == (200, nina)


def test_a_password_is_no_way_round_the_lapse(browser, ada, let_pass):
    browser.force_login(ada)
    browser.link()
    browser.logout()
    let_pass(days=31)

    browser.post("/accounts/login/", {"username": "ada", "password": "ada's password"})

    assert browser.user is None


def test_a_refresh_token_lapses_too(client, browser, nina, let_pass):
    application = Application.objects.create(client_type="public", authorization_grant_type="authorization-code")
    theirs = {"user": nina, "application": application}
    access = AccessToken.objects.create(**theirs, token="old", scope="tools:read", expires=nina.date_joined)
    set_token_value(refresh := RefreshToken(**theirs, access_token=access), "refresh")
    refresh.save()
    form = {"grant_type": "refresh_token", "refresh_token": "refresh", "client_id": application.client_id}
    let_pass(days=31)

    refused = client.post("/o/token/", form).json()

    assert (refused["error"], "last 30 days" in refused["error_description"]) == ("invalid_grant", True)
    browser.sign_on()
    assert client.post("/o/token/", form).status_code == 200


def test_the_lapse_costs_no_statement_and_without_sign_on_no_join(nina, statements, settings):
    def made():
        statements.clear()
        assert api.get("/agents").status_code == 200
        return len(statements), "identity" in str(statements)

    api = Api.of(nina)
    count, _ = made()
    settings.EXULU_OIDC_ISSUER = ""

    assert made() == (count, False)
