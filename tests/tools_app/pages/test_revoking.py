"""A new password and a restore end what could act in a person's name."""

import io
from datetime import timedelta

import pytest
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.management import call_command
from django.test import Client
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode
from oauth2_provider.models import AccessToken, Application, Grant, RefreshToken, set_token_value

from tests.support.api import Api
from tools_app.models import RememberedApproval
from tools_app.people.sign_on import links

PASSWORD = "a much better one"
NEW = {"new_password1": PASSWORD, "new_password2": PASSWORD}
EVERYTHING = {"personal token", "app's token", "refresh token", "code", "link", "remembered approval"}


@pytest.fixture
def still_working(ada, support):
    """Gives Ada one of each, and returns a function that tries them."""
    soon, back = timezone.now() + timedelta(hours=1), "https://desk.example/back"
    app = Application.objects.create(
        client_type="public", authorization_grant_type="authorization-code", redirect_uris=back
    )
    theirs = {"user": ada, "application": app}
    access = AccessToken.objects.create(**theirs, token="access", scope="tools:read", expires=soon)
    set_token_value(refresh := RefreshToken(**theirs, access_token=access), "refresh")
    refresh.save()
    Grant.objects.create(**theirs, code="code", scope="tools:read", redirect_uri=back, expires=soon)
    RememberedApproval.objects.create(user=ada, agent=support, tool_id="pay", conversation="c", expires_at=soon)
    personal, link = Api.of(ada), links.issue(ada)

    def exchanges(**form):
        return Client().post("/o/token/", {"client_id": app.client_id, **form}).status_code == 200

    def still_working():
        tried = {
            "personal token": personal.get("/agents").status_code == 200,
            "app's token": Api("access").get("/agents").status_code == 200,
            "refresh token": exchanges(grant_type="refresh_token", refresh_token="refresh"),
            "code": Grant.objects.exists(),
            "link": Client().get(link).status_code == 200,
            "remembered approval": RememberedApproval.objects.exists(),
        }
        return {name for name, works in tried.items() if works}

    return still_working


def test_a_reset_revokes_all_of_that_persons_and_nobody_elses(still_working, ada, bob, client):
    bobs = Api.of(bob)
    link = f"/accounts/reset/{urlsafe_base64_encode(str(ada.pk).encode())}/{default_token_generator.make_token(ada)}/"

    client.post(client.get(link).url, NEW)

    assert (still_working(), bobs.get("/agents").status_code) == (set(), 200)


def test_a_password_that_an_administrator_sets_revokes(still_working, ada, admin_client):
    admin_client.post(f"/admin/auth/user/{ada.pk}/password/", {"password1": PASSWORD, "password2": PASSWORD})

    assert still_working() == set()


def test_the_command_changepassword_revokes(still_working, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: PASSWORD)

    call_command("changepassword", "ada", stdout=io.StringIO())

    assert still_working() == set()


@pytest.mark.parametrize("url", ["/accounts/password_change/", "/admin/password_change/"])
@pytest.mark.parametrize(("tick", "left", "words"), [({"revoke": "on"}, set(), "revoked"), ({}, EVERYTHING, "go on")])
def test_a_change_revokes_unless_the_person_unticks_that(still_working, ada, client, url, tick, left, words):
    client.force_login(ada)
    assert "checked" in str(client.get(url).context["form"]["revoke"])

    shown = client.post(url, {"old_password": "ada's password", **NEW, **tick}, follow=True)

    assert (still_working(), words in shown.text) == (left, True)


def test_a_login_that_only_strengthens_the_hash_revokes_nothing(still_working, client):
    User.objects.update(password=(weak := make_password("ada's password", salt="short")))

    client.post("/accounts/login/", {"username": "ada", "password": "ada's password"})

    assert User.objects.get().password != weak
    assert still_working() == EVERYTHING


def test_a_restore_revokes_everybodys_and_signs_them_out(still_working, ada, shop, client):
    backend = Api.of_application(shop)
    client.force_login(ada)

    call_command("after_restore", stdout=(printed := io.StringIO()))

    assert (still_working(), "Tokens revoked: 3." in printed.getvalue()) == (set(), True)
    assert (backend.get("/agents").status_code, client.get("/approvals").status_code) == (401, 302)
    assert Api.of_application(shop).get("/agents").status_code == 200
