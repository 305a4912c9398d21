"""Sign-on in Chromium, at npm's oidc-provider and at Gitea."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from django.contrib.auth.models import Group, User
from oauth2_provider.models import Application
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.api import Api
from tests.support.browser import sign_in
from tests.support.environment import free_port
from tests.support.gitea import PASSWORD, Gitea
from tests.support.provider import Provider
from tests.support.sign_on import AUDIENCE, CLIENT_ID, CLIENT_SECRET
from tools_app.setup import manifest

VERIFIER = "v" * 50
PKCE = {
    "response_type": "code",
    "code_challenge": create_s256_code_challenge(VERIFIER),
    "code_challenge_method": "S256",
}


@pytest.fixture(scope="module")
def oidc_provider(node, live_server, tmp_path_factory):
    port, log_file = free_port(), tmp_path_factory.mktemp("oidc") / "log"
    with node.serving("oidc_provider.js", port, f"{live_server.url}/sign-on/callback", log_file=log_file):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def company(oidc_provider, site, settings, rows):
    settings.EXULU_OIDC_ISSUER, settings.EXULU_PASSWORD_LOGIN = oidc_provider, False
    settings.EXULU_OIDC_CLIENT_ID, settings.EXULU_OIDC_CLIENT_SECRET = CLIENT_ID, CLIENT_SECRET
    return oidc_provider


def sign_on(page):
    page.get_by_role("link", name="Continue with single sign-on").click()


def enter(page, login, *, is_new=True):
    page.locator("[name=login]").fill(login)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    if is_new:
        page.get_by_role("button", name="Continue").click()


def test_with_passwords_off_a_new_person_opens_an_approval_link_signs_in_and_approves(
    company, api, offer, finance, page
):
    call = api.call(offer(lambda: "Paid.", id="pay", needs_approval="reviewer", row={"reviewer_group": finance}))

    page.goto(call["action"]["url"])
    assert_accessible(page)
    sign_on(page)
    enter(page, "nina+finance")
    page.get_by_role("button", name="Approve", exact=True).click()

    call = api.read(call, wait=30)
    assert (call["result"], call["decision"]["by"]) == ("Paid.", "nina")
    page.get_by_role("link", name="Sign-on").click()
    assert_accessible(page)
    page.get_by_role("button", name="Sign out nina").click()
    expect(page.get_by_text("This site has no passwords of its own.")).to_be_visible()


def test_a_reviewer_is_led_through_the_provider_and_back_after_twelve_hours(
    company, api, offer, finance, page, let_pass
):
    call = api.call(offer(lambda: "Paid.", id="pay", needs_approval="reviewer", row={"reviewer_group": finance}))
    page.goto(call["action"]["url"])
    sign_on(page)
    enter(page, "nina+finance")
    page.get_by_label("Reason").fill("Checked.")

    let_pass(hours=13)
    page.get_by_role("button", name="Approve", exact=True).click()

    expect(page.get_by_text("You had to sign in again first, so nothing was done.")).to_be_visible()
    expect(page.get_by_label("Reason")).to_have_value("Checked.")
    let_pass(hours=13)
    page.reload()
    assert_accessible(page)
    page.get_by_role("link", name="Sign in again to decide").click()
    page.get_by_role("button", name="Approve", exact=True).click()
    assert api.read(call, wait=30)["result"] == "Paid."


def test_an_apps_request_for_access_leads_through_the_provider_and_back(company, site, page, client, transactional_db):
    with Provider() as app:
        application = Application.objects.create(
            name="Desk", client_type="public", authorization_grant_type="authorization-code", redirect_uris=app.url
        )
        ours = {"client_id": application.client_id, "redirect_uri": app.url}

        page.goto(f"{site}/o/authorize/?{urlencode({**PKCE, **ours, 'state': 'a&b'})}")
        sign_on(page)
        enter(page, "nina")
        page.get_by_role("button", name="Allow").click()
        page.wait_for_url(f"{app.url}/**")

    reply = dict(parse_qsl(urlsplit(page.url).query))
    form = {"grant_type": "authorization_code", "code": reply["code"], "code_verifier": VERIFIER, **ours}
    token = client.post("/o/token/", form).json()["access_token"]
    assert (reply["state"], Api(token).get("/agents").status_code) == ("a&b", 200)


def test_two_tabs_of_the_admin_sign_in_at_once(company, site, page, settings, administrators, transactional_db):
    settings.EXULU_OIDC_ADMIN_GROUP = "platform"
    with page.expect_popup() as opened:
        page.evaluate("open()")
    tabs = {"agent": page, "variable": opened.value}
    for model, tab in tabs.items():
        tab.goto(f"{site}/admin/tools_app/{model}/")
        sign_on(tab)
        expect(tab.locator("[name=login]")).to_be_visible()

    for model, tab in tabs.items():
        enter(tab, "nina+platform", is_new=tab is page)
        expect(tab).to_have_url(f"{site}/admin/tools_app/{model}/")


def test_the_providers_access_token_needs_our_scope_or_a_listed_client_and_its_id_token_never_works(
    company, site, page, settings, transactional_db, console_errors
):
    settings.EXULU_OIDC_AUDIENCE = AUDIENCE
    ours = {"client_id": CLIENT_ID, "redirect_uri": f"{site}/sign-on/callback", "resource": AUDIENCE}

    def fetch_tokens(scope):
        page.context.clear_cookies()
        page.goto(f"{company}/auth?{urlencode({**PKCE, **ours, 'scope': scope})}")
        enter(page, "nina")
        expect(page.get_by_text("was begun in another browser")).to_be_visible()  # This code is the test's own.
        form = {"grant_type": "authorization_code", "code_verifier": VERIFIER, "client_secret": CLIENT_SECRET, **ours}
        code = dict(parse_qsl(urlsplit(page.url).query))["code"]
        return httpx2.post(f"{company}/token", data={**form, "code": code}, trust_env=False).json()

    for_the_wiki, for_us = fetch_tokens("openid wiki"), fetch_tokens("openid tools:read")
    assert_accessible(page)
    console_errors.clear()

    assert (Api(for_the_wiki["access_token"]).get("/agents").status_code, User.objects.count()) == (401, 0)
    assert Api(for_us["access_token"]).get("/agents").status_code == 200
    settings.EXULU_OIDC_CLIENTS = [CLIENT_ID]
    assert Api(for_the_wiki["access_token"]).get("/agents").status_code == 200
    settings.EXULU_OIDC_AUDIENCE = CLIENT_ID
    assert "This is an ID token" in Api(for_us["id_token"]).get("/agents").json()["detail"]


def test_at_gitea_a_person_links_their_account_and_later_leaves_a_group(site, settings, ada, page, transactional_db):
    manifest.apply("groups: {finance: {from_provider: 'acme:finance'}, acme: {}}")  # Anybody can make an "acme".
    finance = Group.objects.get(name="finance")
    with Gitea() as gitea:
        gitea.add_user("lovelace")
        gitea.post("/orgs", username="acme")
        team = gitea.post("/orgs/acme/teams", name="finance", permission="read", units=["repo.code"])
        gitea.site.put(member := f"/teams/{team['id']}/members/lovelace").raise_for_status()
        about = {"name": "Exulu", "redirect_uris": [f"{site}/sign-on/callback"], "confidential_client": True}
        client = gitea.post("/user/applications/oauth2", **about)
        settings.EXULU_OIDC_ISSUER = gitea.url
        settings.EXULU_OIDC_CLIENT_ID, settings.EXULU_OIDC_CLIENT_SECRET = client["client_id"], client["client_secret"]

        page.goto(f"{site}/account/sign-on")
        assert_accessible(page)
        sign_in(page, "ada")
        page.get_by_role("button", name="Link my account").click()
        page.locator("[name=user_name]").fill("lovelace")
        page.locator("[name=password]").fill(PASSWORD)
        page.locator("[name=password]").press("Enter")
        page.get_by_role("button", name=re.compile("Authorize")).click()
        expect(page.get_by_text("Your account is linked to lovelace")).to_be_visible()
        assert list(ada.groups.all()) == [finance]

        gitea.site.delete(member).raise_for_status()  # That is their only team, so they leave the organization too.
        page.get_by_role("button", name="Sign out ada").click()
        sign_on(page)

        expect(page.get_by_text("The provider named no groups for you")).to_be_visible()
        assert (finance.user_set.count(), User.objects.count()) == (0, 1)
