"""`nina` has an account at the provider, and none here yet."""

from datetime import timedelta

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import Group
from django.db.models import F
from django.test import Client

from tests.support.sign_on import AUDIENCE, Issuer
from tools_app.models import GroupLink, Identity
from tools_app.people import roles


class Browser(Client):
    def __init__(self, issuer):
        super().__init__()
        self.issuer = issuer

    @property
    def user(self):
        """Who is signed in after one more page, or None."""
        user = get_user(self.get("/approvals").wsgi_request)
        return user if user.is_authenticated else None

    def leave(self, next_url="/approvals"):
        return self.get("/sign-on/start", {"next": next_url})["Location"]

    def come_back(self, url, **claims):
        return self.get("/sign-on/callback", self.issuer.agree(url, **claims))

    def sign_on(self, **claims):
        return self.come_back(self.leave(), **claims)

    def link(self, **claims):
        return self.come_back(self.post("/account/sign-on")["Location"], **claims)


@pytest.fixture
def issuer(rows, settings):
    with Issuer() as issuer:
        for name, value in {**issuer.settings, "EXULU_OIDC_AUDIENCE": AUDIENCE}.items():
            setattr(settings, name, value)
        yield issuer


@pytest.fixture
def browser(issuer):
    return Browser(issuer)


@pytest.fixture
def other_browser(issuer):
    return Browser(issuer)


@pytest.fixture
def nina(browser):
    browser.sign_on()
    return browser.user


@pytest.fixture
def finance(finance):
    """Here it follows the provider's group of the same name."""
    GroupLink.objects.create(group=finance, from_provider="finance")
    return finance


@pytest.fixture
def administrators(rows):
    roles.create()
    return Group.objects.get(name=roles.ADMINISTRATOR)


@pytest.fixture
def let_pass():
    def let_pass(**length):
        time = timedelta(**length)
        Identity.objects.update(vouched_at=F("vouched_at") - time, named_at=F("named_at") - time)

    return let_pass
