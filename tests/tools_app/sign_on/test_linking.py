import pytest
from django.contrib.auth.models import Permission, User

from tests.support.api import Api
from tools_app.models import Change, Identity, SignInLink
from tools_app.people import application_users
from tools_app.people.sign_on import links

ADMIN = "/admin/tools_app/identity/"


def test_a_person_links_their_own_account_while_signed_in(browser, other_browser, ada):
    browser.force_login(ada)

    assert browser.link()["Location"] == browser.link()["Location"] == "/account/sign-on"

    assert "id-of-nina" in browser.get("/account/sign-on").text
    other_browser.sign_on()
    assert (other_browser.user, other_browser.user.email) == (ada, "ada@example.com")


def test_signing_on_while_signed_in_links_nothing(browser, ada):
    browser.force_login(ada)

    browser.sign_on()

    assert Identity.objects.get().user == browser.user != ada


def test_a_link_is_not_made_for_whoever_has_signed_in_meanwhile(browser, ada, bob):
    browser.force_login(ada)
    url = browser.post("/account/sign-on")["Location"]
    browser.force_login(bob)

    assert (browser.come_back(url).status_code, Identity.objects.count()) == (403, 0)


def test_a_link_never_moves(nina, browser, other_browser, ada):
    other_browser.force_login(ada)

    assert "has another account here" in other_browser.link().text
    assert "linked to somebody else" in browser.link(sub="another").text
    assert list(Identity.objects.values_list("user", "subject")) == [(nina.pk, "id-of-nina")]


def test_a_link_to_a_former_provider_is_replaced(browser, ada):
    Identity.objects.create(user=ada, issuer="https://former.example", subject="a", vouched_at=ada.date_joined)
    browser.force_login(ada)

    browser.link()

    assert Identity.objects.get(user=ada).subject == "id-of-nina"


def test_a_superuser_links_and_unlinks(admin_client, browser, ada, finance):
    admin_client.post(f"{ADMIN}add/", {"user": "ada", "subject": "id-of-nina"})
    browser.sign_on(groups=["finance"], email="ada@example.com")
    api, page = Api.of(ada), f"{ADMIN}{Identity.objects.get().pk}"
    assert browser.user == ada
    assert "id-of-nina" in admin_client.get(ADMIN, {"q": "ada"}).text
    assert "finance" in admin_client.get(f"{page}/change/").text

    for _ in range(2):
        assert admin_client.post(f"{page}/delete/").status_code == 302

    assert (browser.user, ada.groups.count(), api.get("/agents").status_code) == (None, 0, 401)
    recorded = Change.objects.filter(subject_model="tools_app.identity").order_by("pk")
    assert list(recorded.values_list("username", "action", "differences")) == [
        ("admin", "created", {"user": [None, "ada"]}),
        ("admin", "deleted", {"user": ["ada", None]}),
    ]


def test_an_applications_user_cannot_be_linked(admin_client, issuer, shop):
    name = application_users.user_of(shop, "customer").username

    assert "never signs in here" in admin_client.post(f"{ADMIN}add/", {"user": name, "subject": "s"}).text


def test_no_permission_lets_anybody_else_link_an_account_or_unlink_their_own(browser, nina, ada):
    User.objects.update(is_staff=True)
    nina.user_permissions.set(Permission.objects.all())

    assert browser.post(f"{ADMIN}add/", {"user": "ada", "subject": "mine"}).status_code == 403
    for action in "change", "delete":
        assert browser.post(f"{ADMIN}{nina.exulu_identity.pk}/{action}/", {"user": ada.pk}).status_code == 403


@pytest.mark.usefixtures("finance")
def test_deleting_a_user_leaves_nothing_of_their_sign_on(browser):
    browser.sign_on(groups=["finance"])
    links.issue(browser.user)

    browser.user.delete()

    assert [model.objects.count() for model in (Identity, Identity.given_groups.through, SignInLink)] == [0, 0, 0]
