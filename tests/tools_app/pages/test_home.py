"""The pages of a person who isn't staff."""

import logging
import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.core.cache import cache
from django.utils import timezone
from oauth2_provider.models import AccessToken, Application, RefreshToken
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import sign_in
from tests.support.mail import smtp_server
from tools_app.people import application_users, tokens

NEW = {"new_password1": "a much better one", "new_password2": "a much better one"}


@pytest.fixture
def mails(settings):
    cache.clear()
    with smtp_server() as (port, received):
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT, settings.EMAIL_USE_TLS = "127.0.0.1", port, False
        yield received


def test_every_page_fits_a_phone_and_a_call_that_waits_for_a_reviewer_can_be_cancelled(api, pay, support, page, site):
    support.tools.update(approval="reviewer")
    call = api.call(pay, {"to": "Eve"})
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(site)
    sign_in(page, "ada")

    for name in "Calls", "Connections", "Apps", "Tokens", "Password", "Approvals":
        page.get_by_role("link", name=name, exact=True).click()
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert_accessible(page)
    page.get_by_role("button", name="Cancel").click()

    expect(page.get_by_text("The call is cancelled. It did not run.")).to_be_visible()
    assert api.read(call)["status"] == "cancelled"


def test_recent_calls_are_only_ones_own(api, pay, ada, bob, client):
    call = api.call(pay, {"to": "Eve"})

    for user in ada, bob:
        client.force_login(user)
        assert (call["id"] in client.get("/account/calls").text) == (user == ada)


def test_staff_with_no_rights_get_their_own_pages_and_the_admin_links_to_them(ada, admin_client, client):
    ada.is_staff = True
    ada.save()
    client.force_login(ada)

    assert (client.get("/").url, admin_client.get("/").url) == ("/approvals", "/admin/")
    assert '<a href="/approvals">Your pages</a>' in client.get("/admin/").text


def test_withdrawing_an_app_ends_its_tokens_for_that_person_alone(ada, bob, client):
    app = Application.objects.create(name="Editor", client_type="public", authorization_grant_type="authorization-code")
    for user in ada, bob:
        theirs = {"user": user, "application": app, "token": user.username}
        lapsed = AccessToken.objects.create(**theirs, scope="tools:read", expires=timezone.now() - timedelta(days=1))
        RefreshToken.objects.create(**theirs, access_token=lapsed)
    client.force_login(ada)
    assert "See your agents" in client.get("/account/apps").text

    for _ in "once", "twice":
        assert "No app may use" in client.post("/account/apps", {"application": app.pk}, follow=True).text

    assert [RefreshToken.objects.get(revoked=None).user, AccessToken.objects.get().user] == [bob, bob]


def test_a_personal_token_needs_the_permission_and_is_made_once(ada, bob, client):
    client.force_login(ada)
    form = {"name": "Report", "days": 7, "scopes": "tools:approve"}
    assert client.post("/account/tokens", form).status_code == 403
    ada.user_permissions.add(Permission.objects.get(codename="add_accesstoken"))

    text = client.post("/account/tokens", form).context["issued"]
    again = client.post("/account/tokens", form).text

    token = AccessToken.objects.get()
    assert (tokens.find(text), token.scope, token.exulu_name.name) == (token, "tools:read tools:call", "Report")
    assert "of this name already" in again
    assert text not in again
    for user in bob, ada:
        client.force_login(user)
        client.post("/account/tokens", {"revoke": token.pk})
        assert AccessToken.objects.exists() == (user == bob)


def test_changing_ones_password(ada, client):
    client.force_login(ada)

    shown = client.post("/accounts/password_change/", {"old_password": "ada's password", **NEW}, follow=True)

    ada.refresh_from_db()
    assert "Password changed" in shown.text
    assert ada.check_password(NEW["new_password1"])


def test_a_reset_by_mail_lifts_the_lock_out(ada, client, mails, settings):
    settings.EXULU_PUBLIC_URL = "https://tools.example.com"
    for _ in range(5):
        locked = client.post("/accounts/login/", {"username": "ada", "password": "wrong"})
    assert "reset your password" in locked.text

    for _ in "once", "twice":
        client.post("/accounts/password_reset/", {"email": "ada@example.com"})
    [mail] = mails
    link = re.search(r"https://tools\.example\.com(/\S+)", mail.get_content())[1]
    client.post(client.get(link).url, NEW)

    assert client.post("/accounts/login/", {"username": "ada", "password": NEW["new_password1"]}).url == "/"
    assert "be used" in client.get(link, follow=True).text


def test_an_applications_user_gets_no_reset(shop, client, mails):
    user = application_users.user_of(shop, "17")
    user.email = "customer@example.com"
    user.set_password("given by mistake")
    user.save()

    assert "Check your mail" in client.post("/accounts/password_reset/", {"email": user.email}, follow=True).text
    assert mails == []


def test_with_no_mail_the_reset_page_says_whom_to_ask(rows, client, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"

    assert "Ask an administrator" in client.get("/accounts/password_reset/").text


def test_the_access_log_holds_no_reset_link():
    record = logging.makeLogRecord({"msg": "%s", "args": ("/accounts/reset/MQ/secret/",)})

    logging.getLogger("uvicorn.access").filter(record)

    assert record.getMessage() == "/accounts/reset/"


def test_the_admins_login_and_the_reset_pages_are_no_dead_ends(ada, mails, page, site):
    page.goto(f"{site}/admin/")
    page.get_by_role("link", name="Forgot your password?").click()
    page.get_by_label("Email").fill("nobody@example.com")
    page.get_by_role("button", name="Send the link").click()
    expect(page.get_by_role("heading", name="Check your mail")).to_be_visible()
    page.get_by_role("link", name="Sign in").click()
    sign_in(page, "ada")
    expect(page.get_by_role("heading", name="Waiting for you")).to_be_visible()

    page.goto(f"{site}/admin/")
    page.get_by_role("link", name="Go to your pages").click()

    expect(page.get_by_role("heading", name="Waiting for you")).to_be_visible()
