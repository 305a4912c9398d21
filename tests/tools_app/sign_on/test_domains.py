"""`EXULU_OIDC_DOMAINS`, which keeps out the rest of Google's accounts."""

import pytest
from django.contrib.auth.models import User

from tests.support.api import Api
from tools_app.people.sign_on import setup


@pytest.mark.parametrize("hd", [None, "other.example", "sub.example.com", "ample.com", ["example.com"]])
def test_an_account_of_another_domain_is_turned_away_whatever_its_address(browser, issuer, settings, hd):
    settings.EXULU_OIDC_DOMAINS = ["example.com"]

    refused = browser.sign_on(hd=hd, email="nina@example.com", email_verified=True)

    assert (refused.status_code, "none of the domains" in refused.text) == (403, True)
    assert Api(issuer.access_token(hd=hd)).get("/agents").status_code == 401
    assert not User.objects.exists()


def test_whoever_came_in_before_the_domains_were_set_is_out_until_their_domain_is_confirmed(browser, nina, settings):
    api = Api.of(nina)

    settings.EXULU_OIDC_DOMAINS = "Example.com, example.org"

    assert "a domain that may sign in" in api.get("/agents").json()["detail"]
    assert browser.user is None
    browser.sign_on(hd="example.com")
    assert (api.get("/agents").status_code, browser.user) == (200, nina)


def test_with_its_domains_google_can_be_the_issuer(issuer, settings):
    settings.EXULU_OIDC_ISSUER, settings.EXULU_OIDC_DOMAINS = "https://accounts.google.com", ["example.com"]

    setup.require_complete()

    assert setup.is_on()
