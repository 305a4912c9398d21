import io

import pytest
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode
from oauth2_provider.models import Application

from tests.support.environment import free_port
from tools_app import checks
from tools_app.models import SignInLink
from tools_app.people.sign_on import setup


@pytest.fixture
def passwords_off(issuer, settings):
    settings.EXULU_PASSWORD_LOGIN = False


@pytest.mark.parametrize("url", ["/accounts/login/", "/admin/login/"])
def test_a_login_page_offers_both_ways_and_then_only_one(browser, ada, settings, url):
    User.objects.update(is_staff=True)
    button = 'href="http://testserver/sign-on/start?next=%2Fconnections"'
    both = browser.get(url, {"next": "/connections"}).text

    settings.EXULU_PASSWORD_LOGIN = False

    one = browser.get(url, {"next": "/connections"}).text
    assert [(button in page, 'type="password"' in page) for page in (both, one)] == [(True, True), (True, False)]
    assert browser.post(url, {"username": "ada", "password": "ada's password"}).status_code == 403
    assert "_auth_user_id" not in browser.session


def test_a_session_that_a_password_began_ends(browser, ada, passwords_off):
    browser.force_login(ada)

    assert browser.user is None


def test_no_password_can_be_changed_or_reset(browser, nina, ada, passwords_off, mailoutbox):
    User.objects.update(is_staff=True, is_superuser=True)
    reset = f"/accounts/reset/{urlsafe_base64_encode(str(ada.pk).encode())}/{default_token_generator.make_token(ada)}/"
    pages = ["/accounts/password_change/", "/accounts/password_reset/", reset, "/admin/password_change/"]

    for url in *pages, f"/admin/auth/user/{ada.pk}/password/":
        assert "No passwords here" in browser.post(url, {"email": ada.email}).text
    assert mailoutbox == []


def test_the_admin_offers_no_change_of_password(browser, ada, issuer, settings):
    User.objects.update(is_staff=True, is_superuser=True)
    browser.post(link_for("ada"))
    assert "Change password" in browser.get("/admin/").text

    settings.EXULU_PASSWORD_LOGIN = False

    page = browser.get("/admin/").text
    assert ("Change password" in page, "Log out" in page) == (False, True)


def test_the_password_grant_ends_even_where_a_project_has_it_on(client, ada, issuer, settings):
    settings.OAUTH2_PROVIDER = {**settings.OAUTH2_PROVIDER, "COMPLIANT_BCP_RFC9700_PASSWORD_GRANT": False}
    application = Application.objects.create(client_type="public", authorization_grant_type="password")
    form = {"grant_type": "password", "username": "ada", "password": "ada's password"}
    form["client_id"] = application.client_id
    with pytest.warns(DeprecationWarning, match="password"):
        assert client.post("/o/token/", form).status_code == 200

    settings.EXULU_PASSWORD_LOGIN = False

    assert client.post("/o/token/", form).json()["error"] == "invalid_grant"


def test_signing_out_does_not_lead_straight_back_in(browser, nina, passwords_off):
    reply = browser.post("/accounts/logout/", {"next": "/approvals"}, follow=True)

    assert (reply.status_code, reply.request["PATH_INFO"], browser.user) == (200, "/accounts/login/", None)


def link_for(username):
    call_command("sign_in_link", username, stdout=(printed := io.StringIO()))
    return printed.getvalue().strip()


def test_a_link_signs_in_once_without_the_provider(nina, browser, other_browser, issuer, passwords_off, let_pass):
    let_pass(days=31)
    issuer.asked.clear()
    url = link_for("nina")

    assert "signs you in as nina" in other_browser.get(url).text
    assert other_browser.user is None
    other_browser.post(url)

    assert (other_browser.user, issuer.asked) == (nina, [])
    assert other_browser.session.get_expiry_age() <= 4 * 3600
    assert (browser.post(url).status_code, browser.user) == (404, None)


@pytest.mark.parametrize("change", ["expired", "deactivated"])
def test_a_link_ends_with_its_time_and_its_user(browser, ada, change):
    url = link_for("ada")
    if change == "expired":
        SignInLink.objects.update(expires_at=timezone.now())
    else:
        User.objects.update(is_active=False)

    assert browser.post(url).status_code == 404


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("CLIENT_SECRET", "", "also needs EXULU_OIDC_CLIENT_SECRET"),
        ("ISSUER", "http://login.example", "https URL"),
        ("ISSUER", "https://login.example/.well-known/openid-configuration", "before /.well-known/"),
        ("ISSUER", "https://accounts.google.com", "Set EXULU_OIDC_DOMAINS"),
        ("ISSUER", "https://Accounts.Google.com/", "Set EXULU_OIDC_DOMAINS"),
        ("MAX_DAYS", 10**9, "from 1 to 3650"),
    ],
)
def test_a_setting_that_cannot_work_is_named(issuer, settings, name, value, words):
    setattr(settings, f"EXULU_OIDC_{name}", value)

    with pytest.raises(ImproperlyConfigured, match=words):
        setup.require_complete()


def test_a_project_is_told_of_the_missing_middleware(issuer, settings):
    settings.MIDDLEWARE = [each for each in settings.MIDDLEWARE if "SignOn" not in each]

    assert [each.id for each in checks.sign_on_has_its_middleware()] == ["tools_app.E030"]


@pytest.mark.database("sqlite")
def test_start_up_needs_all_the_settings_but_not_the_provider(deploy, issuer):
    site = deploy(env={"EXULU_PASSWORD_LOGIN": "false", "EXULU_WORKERS": "false"})

    refused = site.manage("serve", "--port", free_port(), env={"EXULU_OIDC_ISSUER": issuer.name}, check=False)
    assert refused.returncode == 1
    assert refused.stderr.strip().endswith("also needs EXULU_OIDC_CLIENT_ID and EXULU_OIDC_CLIENT_SECRET.")
    assert "Traceback" not in refused.stderr

    site.serve(env=issuer.settings)
    assert "Continue with single sign-on" in site.client().get("/admin/login/").text
    assert issuer.asked == []
