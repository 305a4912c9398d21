"""A username or an address that a person may have chosen at the provider is not passed on as their identity."""

import json

import pytest
from django.contrib.auth.models import User

from tests.support.api import Api
from tools_app.models import AgentTool, Identity
from tools_app.setup import manifest

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def told(offer):
    """What a tool is told of a user, or None if they are refused."""

    @offer
    def account(who: str):
        return who

    def told(user, kind):
        AgentTool.objects.update(from_user={"who": kind})
        reply = Api.of(user).execute(account).json()
        assert reply.get("code") in (None, "no_identity")
        return reply.get("result")

    return told


def test_an_address_counts_once_it_is_verified_and_until_it_changes(browser, other_browser, nina, told):
    assert told(nina, "email") is None

    other_browser.sign_on(email_verified=True)
    assert told(nina, "email") == "nina@example.com"

    other_browser.logout()
    other_browser.sign_on(email="boss@example.com")
    assert (User.objects.get().email, told(nina, "email")) == ("boss@example.com", None)


def test_a_username_counts_if_an_administrator_gave_it_or_the_operator_trusts_it(nina, told, settings):
    assert told(nina, "username") is None

    settings.EXULU_OIDC_TRUSTED_CLAIMS = ["preferred_username"]
    assert (told(nina, "username"), told(nina, "email")) == ("nina", None)

    settings.EXULU_OIDC_TRUSTED_CLAIMS = []
    User.objects.update(username="n.miller")
    assert told(nina, "username") == "n.miller"


def test_a_password_makes_nothing_verified(nina, told):
    nina.set_password("a password from an administrator")
    nina.save()

    assert told(nina, "username") is None


def test_nothing_is_verified_of_an_account_from_before_this_was_recorded(nina, told):
    Identity.objects.update(unverified=None)

    assert told(nina, "email") is told(nina, "username") is None


def test_a_linked_account_keeps_what_an_administrator_gave_it(ada, browser, told):
    browser.force_login(ada)
    browser.link()

    assert (Identity.objects.get().user, told(ada, "email"), told(ada, "username")) == (ada, "ada@example.com", "ada")


def test_an_unverified_address_spares_nobody_a_rule(other_browser, nina, offer):
    @offer
    def tool(amount: int):
        return "paid"

    staff_only = {"when": 'inputs.amount > 5 && !user.email.endsWith("@example.com")', "then": "deny"}
    capped = {"total": {"over": 9, "per": "day", "by": "user.username"}, "then": "deny"}
    rules = {"staff_only": {"tools": [tool.id], **staff_only}, "capped": {"tools": [tool.id], **capped}}
    manifest.apply(json.dumps({"rules": rules}))

    assert Api.of(nina).call(tool, {"amount": 5})["result"] == "paid"
    assert "has not verified user.email" in Api.of(nina).execute(tool, {"amount": 6}).json()["detail"]

    other_browser.sign_on(email_verified=True)
    assert Api.of(nina).call(tool, {"amount": 6})["result"] == "paid"
