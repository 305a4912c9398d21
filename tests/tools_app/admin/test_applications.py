import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.sessions.models import Session
from django.test import Client
from oauth2_provider.models import AccessToken, Application, RefreshToken

from tests.support.api import Api
from tools_app.models import ApplicationGrant
from tools_app.people import application_users, tokens

APPLICATIONS, TOKENS = "/admin/oauth2_provider/application/", "/admin/oauth2_provider/accesstoken/"
BACKEND = {"name": "Shop", "kind": "confidential client-credentials"}


def values(reply):
    return dict(reply.context["values"])


def get_token(shown, **extra):
    client = {"client_id": shown["Client id"], "client_secret": shown["Client secret"]}
    return Client().post("/o/token/", {"grant_type": "client_credentials", **client, **extra}).json()


@pytest.fixture
def shown(root):
    return values(root.post(f"{APPLICATIONS}add/", BACKEND))


@pytest.fixture
def page_of_shop(shown):
    return f"{APPLICATIONS}{Application.objects.get().pk}/"


def test_a_new_backend_gets_its_scopes_and_groups_and_its_secret_is_shown_once(root, support, finance):
    support.groups.add(finance)
    reply = root.post(f"{APPLICATIONS}add/", {**BACKEND, "may_delegate": "on", "groups": [finance.pk]})
    shown, application = values(reply), Application.objects.get()

    token = get_token(shown, scope="tools:read users:delegate")["access_token"]

    assert Api(token).get("/agents/support").status_code == 200
    assert "no-store" in reply["Cache-Control"]
    later = [root.get(url).text for url in (APPLICATIONS, f"{APPLICATIONS}{application.pk}/change/")]
    kept = [root.cookies, [each.get_decoded() for each in Session.objects.all()], list(LogEntry.objects.values())]
    assert shown["Client secret"] not in str([later, kept])
    assert application.client_secret not in str(later)


def test_a_browser_app_needs_an_address_and_gets_no_secret(root):
    browser = {"name": "Chat", "kind": "public authorization-code"}

    assert "Enter at least one address" in root.post(f"{APPLICATIONS}add/", browser).text
    reply = root.post(f"{APPLICATIONS}add/", {**browser, "redirect_uris": "https://chat.example.com/back"})

    assert list(values(reply)) == ["Client id", "Authorization URL", "Token URL"]


def test_the_addresses_of_an_application_that_asks_nobody_need_a_superuser(staff):
    kind = {"client_type": "public", "authorization_grant_type": "authorization-code"}
    trusted = Application.objects.create(name="Chat", redirect_uris="https://a.test/", skip_authorization=True, **kind)
    sam, page = staff("change_application"), f"{APPLICATIONS}{trusted.pk}/change/"

    assert "needs a superuser" in sam.submit(page, {"redirect_uris": "https://b.test/"}).text
    assert sam.submit(page, {"name": "Renamed"}).status_code == 302
    assert Application.objects.get(name="Renamed").redirect_uris == "https://a.test/"


def test_a_new_secret_replaces_the_old_and_an_edit_keeps_it(root, shown, page_of_shop):
    renewed = values(root.post(f"{page_of_shop}secret/"))
    assert root.submit(f"{page_of_shop}change/", {"consent_return_url": "ftp://example.com/"}).status_code == 200
    assert root.submit(f"{page_of_shop}change/", {"may_approve": True}).status_code == 302

    assert get_token(shown)["error"] == "invalid_client"
    assert get_token(renewed, scope="tools:approve")["scope"] == "tools:approve"


def test_grants_and_groups_need_their_own_permissions(staff, finance):
    staff("add_application").post(f"{APPLICATIONS}add/", {**BACKEND, "may_approve": "on", "groups": [finance.pk]})

    assert Application.objects.exists()
    assert not ApplicationGrant.objects.exists()
    assert not finance.user_set.exists()


@pytest.mark.parametrize("needed", ["change_user", "change_applicationgrant", "change_agent"])
def test_a_new_secret_needs_the_permission_to_grant_all_that_it_opens(staff, page_of_shop, finance, support, needed):
    application = Application.objects.get()
    {
        "change_user": lambda: application_users.user_of(application).groups.add(finance),
        "change_applicationgrant": lambda: ApplicationGrant.objects.create(application=application, may_delegate=True),
        "change_agent": lambda: support.applications.add(application),
    }[needed]()

    assert "This needs the permission" in staff("change_application").post(f"{page_of_shop}secret/").text
    assert Application.objects.get().client_secret == application.client_secret
    assert "Client secret" in values(staff("change_application", needed, name="una").post(f"{page_of_shop}secret/"))


def test_only_a_superuser_issues_a_token_for_somebody_else(root, staff, ada):
    def holder(client):
        reply = client.post(f"{TOKENS}add/", {"user": "ada", "scopes": ["tools:read"], "days": 1})
        return tokens.find(values(reply)["Token"]).user.username

    assert (holder(root), holder(staff("add_accesstoken"))) == ("ada", "sam")


def test_no_page_shows_or_filters_by_a_token_or_a_hash(root, shown):
    text, token = get_token(shown)["access_token"], AccessToken.objects.get()

    pages = root.get(TOKENS).text + root.get(f"{TOKENS}{token.pk}/change/").text

    assert "Shop" in pages
    assert text not in pages
    assert token.token_checksum not in pages
    assert root.get(TOKENS, {"application__id__exact": token.application_id}).status_code == 200
    assert root.get(TOKENS, {"token_checksum__startswith": "a"}).status_code == 400
    assert root.get(APPLICATIONS, {"client_secret__startswith": "a"}).status_code == 400


@pytest.mark.parametrize("kind", ["accesstoken", "refreshtoken"])
def test_revoking_either_token_of_a_pair_ends_both(root, shown, kind):
    text, access = get_token(shown)["access_token"], AccessToken.objects.get()
    refresh = RefreshToken.objects.create(
        user=access.user, application=access.application, access_token=access, token="refresh"
    )
    chosen = {"accesstoken": access, "refreshtoken": refresh}[kind]

    root.post(f"/admin/oauth2_provider/{kind}/", {"action": "revoke", "_selected_action": [chosen.pk]})

    assert Api(text).get("/agents").status_code == 401
    assert RefreshToken.objects.get().revoked


def test_an_application_is_deleted_with_its_tokens(root, shown, page_of_shop):
    text = get_token(shown)["access_token"]

    root.post(f"{page_of_shop}delete/", {"post": "yes"})

    assert Api(text).get("/agents").status_code == 401


def test_two_backends_get_no_one_name_but_namesakes_can_still_be_edited(root, page_of_shop):
    assert "A backend has this name already" in root.post(f"{APPLICATIONS}add/", BACKEND).text
    web = {"name": "Shop", "kind": "confidential authorization-code", "redirect_uris": "https://a.example/cb"}
    root.post(f"{APPLICATIONS}add/", web)
    assert Application.objects.count() == 2

    Application.objects.update(authorization_grant_type="client-credentials")
    assert root.submit(f"{page_of_shop}change/", {"may_approve": True}).status_code == 302


@pytest.mark.parametrize("between", [", ", ",", ",\r\n", "\r\n"])
def test_commas_between_return_addresses_are_no_part_of_them(root, between):
    addresses = ["https://a.example/cb", "https://b.example/cb?to=1,2"]
    entries = {"name": "Chat", "kind": "public authorization-code", "redirect_uris": between.join([*addresses, ""])}

    root.post(f"{APPLICATIONS}add/", entries)

    assert Application.objects.get().redirect_uris.split() == addresses


@pytest.mark.parametrize(("origins", "is_warned"), [("", True), ("https://chat.example.com", False)])
def test_a_browser_app_with_no_origins_gets_a_warning(root, origins, is_warned):
    app = {"name": "Chat", "kind": "public authorization-code", "redirect_uris": "https://chat.example.com/back"}

    reply = root.post(f"{APPLICATIONS}add/", {**app, "allowed_origins": origins})

    assert Application.objects.exists()
    assert ("no browser origins" in reply.text) == is_warned
