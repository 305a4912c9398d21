"""Naming the provider's group on a group, through each door."""

import importlib
import io
import json

import pytest
import yaml
from django.apps import apps
from django.contrib.auth.models import Group, Permission, User
from django.core.management import call_command
from django.db import connection
from django.db.models.signals import pre_save
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tools_app.definition.errors import Forbidden
from tools_app.models import GroupLink, Identity, changes
from tools_app.people.sign_on import groups
from tools_app.setup import manifest

LINK = "groups: {payments: {from_provider: 'acme:pay'}}"


@pytest.fixture
def payments(issuer):
    return Group.objects.create(name="payments")


@pytest.fixture
def keeper(client, bob):
    """Bob looks after groups, and is no superuser."""
    User.objects.filter(pk=bob.pk).update(is_staff=True)
    codenames = ["add_group", "change_group", "view_agent", "view_grouplink", "change_grouplink"]
    bob.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    client.force_login(bob)
    return client


def a_permission():
    return Permission.objects.get(codename="view_call")


def opened(client, group):
    """Opens the group's page, and gives a function that saves it with some entries changed."""
    url = f"/admin/auth/group/{group.pk}/change/"
    form = client.get(url).context["adminform"].form
    shown = {name: form[name].value() or "" for name in ("name", "from_provider", "version")}
    shown["permissions"] = form["permissions"].value()
    return lambda **entries: client.post(url, shown | entries)


def undo_the_last_change(client):
    url = f"/admin/tools_app/grouplink/history/{GroupLink.history.latest('pk').pk}/undo/"
    return client.post(url, {"version": client.get(url).context.get("version", "")}, follow=True)


def test_a_linked_group_goes_on_following_when_it_is_renamed_and_given_permissions(payments, admin_client, browser):
    opened(admin_client, payments)(from_provider=" acme:pay ")
    opened(admin_client, payments)(name="treasury", permissions=[a_permission().pk])

    browser.sign_on(groups=["acme:pay"])
    assert browser.user.has_perm("tools_app.view_call")

    browser.sign_on(groups=["treasury", "payments"])
    assert not payments.user_set.exists()


@pytest.mark.parametrize("name", ["null", "another"])
def test_the_providers_members_leave_as_soon_as_the_link_changes(payments, browser, ada, name):
    manifest.apply(LINK)
    payments.user_set.add(ada)
    browser.sign_on(groups=["acme:pay"])
    assert payments.user_set.count() == 2

    manifest.apply(f"groups: {{payments: {{from_provider: {name}}}}}")

    assert list(payments.user_set.all()) == [ada]


def test_the_page_says_which_members_came_from_the_provider(payments, browser, ada, admin_client):
    url = f"/admin/auth/group/{payments.pk}/change/"
    assert "It has no members." in admin_client.get(url).text
    manifest.apply(LINK)
    payments.user_set.add(ada)
    browser.sign_on(groups=["acme:pay"])

    page = admin_client.get(url).text

    in_order = ["From the sign-on provider: 1", ">nina</a>", "Added by hand: 1", ">ada</a>"]
    assert sorted(in_order, key=page.index) == in_order
    assert "Changing or clearing it removes the members who came from the provider." in page


def test_the_members_names_need_the_permission_to_view_users(payments, keeper, ada):
    payments.user_set.add(ada)

    page = keeper.get(f"/admin/auth/group/{payments.pk}/change/").text

    assert "Added by hand: 1" in page
    assert ">ada<" not in page


def test_a_manifest_links_exports_and_prunes(issuer):
    assert manifest.apply(LINK) == ['+ groups.payments.from_provider: "acme:pay"']
    assert manifest.apply(LINK) == manifest.apply("groups: {payments: {}}") == []
    assert yaml.safe_load(manifest.export())["groups"] == {"payments": {"from_provider": "acme:pay"}}

    assert manifest.apply("{groups: {}}", prune=True) == ['- groups.payments.from_provider: "acme:pay"']
    assert groups.followed_by(Group.objects.get(name="payments")) == ""


def test_each_link_is_in_the_audit_export_and_can_be_undone(payments, keeper):
    opened(keeper, payments)(from_provider="acme:pay")
    assert "acme:pay" in keeper.get(f"/admin/tools_app/grouplink/{payments.exulu_link.pk}/history/").text

    undo_the_last_change(keeper)

    call_command("audit", stdout=(printed := io.StringIO()))
    entries = [json.loads(line) for line in printed.getvalue().splitlines()]
    assert [
        (each["user"], *each["details"].values()) for each in entries if each["object"] == "group link payments"
    ] == [
        ("bob", {"old": "none", "new": "acme:pay"}),
        ("bob", {"old": "acme:pay", "new": "none"}),
    ]


def test_by_no_door_does_anybody_but_a_superuser_link_a_group_that_has_permissions(payments, keeper, bob):
    manifest.apply(LINK)
    payments.permissions.add(a_permission())
    assert opened(keeper, payments)(from_provider="").status_code == 302

    assert "only a superuser" in undo_the_last_change(keeper).text
    assert "only a superuser" in opened(keeper, payments)(from_provider="mine").text
    with pytest.raises(Forbidden, match="only a superuser"):
        manifest.apply(LINK, by=bob)
    assert groups.followed_by(payments) == ""


def test_only_a_superuser_gives_permissions_to_a_linked_group(payments, keeper):
    both = {"from_provider": "mine", "permissions": [a_permission().pk]}
    assert "Only a superuser" in keeper.post("/admin/auth/group/add/", {"name": "new", **both}).text
    assert "Only a superuser" in opened(keeper, payments)(**both).text
    save = opened(keeper, payments)
    manifest.apply(LINK)

    assert "Only a superuser" in save(permissions=both["permissions"]).text
    assert not Group.objects.filter(name__in=["new", "payments"], permissions=a_permission()).exists()


def test_linking_needs_the_permission_to_change_groups(payments, ada, administrators):
    ada.groups.add(administrators)

    with pytest.raises(Forbidden, match="Can change group"):
        manifest.apply(LINK, by=ada)


def test_a_stale_page_does_not_bring_a_link_back(payments, admin_client):
    manifest.apply(LINK)
    save = opened(admin_client, payments)
    manifest.apply("groups: {payments: {from_provider: null}}")

    assert save(name="treasury").status_code == 302

    assert groups.followed_by(Group.objects.get(name="treasury")) == ""


def test_somebody_who_may_only_view_groups_sees_the_link(payments, keeper, bob):
    manifest.apply(LINK)
    bob.user_permissions.set(Permission.objects.filter(codename="view_group"))

    for url in "/admin/auth/group/", f"/admin/auth/group/{payments.pk}/change/":
        assert "acme:pay" in keeper.get(url).text


def test_a_linked_group_can_be_deleted(payments, admin_client):
    manifest.apply(LINK)

    admin_client.post(f"/admin/auth/group/{payments.pk}/delete/", {"post": "yes"})

    assert not Group.objects.filter(name="payments").exists()
    assert "A deleted group" in admin_client.get("/admin/tools_app/grouplink/history/").text


def test_without_sign_on_the_page_is_djangos(finance, admin_client):
    GroupLink.objects.all().delete()

    assert 'name="from_provider"' not in admin_client.get(f"/admin/auth/group/{finance.pk}/change/").text
    assert opened(admin_client, finance)(name="treasury").status_code == 302
    assert not GroupLink.objects.exists()


def test_the_upgrade_links_the_groups_that_followed_and_the_front_page_names_the_rest(
    nina, ada, support, administrators, admin_client
):
    made = {name: Group.objects.create(name=name) for name in ("plain", "tokens", "mighty", "renamed", "hand", "empty")}
    made["tokens"].permissions.add(Permission.objects.get(codename="add_accesstoken"))
    made["mighty"].permissions.add(a_permission())
    made["hand"].user_set.add(ada)
    support.groups.add(made["hand"], made["empty"])
    Identity.objects.update(named_groups=["plain", "tokens", "mighty", "former name", "hand", administrators.name])
    given = [administrators, *(made[name] for name in ("plain", "tokens", "mighty", "renamed"))]
    nina.groups.set(given)
    nina.exulu_identity.given_groups.set(given)

    migration = importlib.import_module("tools_app.migrations.0019_link_followers")

    def as_the_next_migrations_would(instance, **kwargs):
        instance.change = changes.current()

    pre_save.connect(as_the_next_migrations_would, sender=GroupLink.history.model)
    try:
        migration.link_followers(apps, connection.schema_editor())
    finally:
        pre_save.disconnect(as_the_next_migrations_would, sender=GroupLink.history.model)

    linked = yaml.safe_load(manifest.export())["groups"]
    assert linked == {name: {"from_provider": name} for name in ("plain", "tokens")}
    front_page = admin_client.get("/admin/").text
    assert [name for name in made if f">{name}</a>" in front_page] == ["mighty", "renamed", "empty"]


def test_the_front_page_names_programs_and_counts_people_of_no_known_domain(nina, admin_client, settings):
    assert "sign-on provider" not in admin_client.get("/admin/").text
    Identity.objects.update(subject="robot@clients")
    settings.EXULU_OIDC_DOMAINS = ["example.com"]

    front_page = admin_client.get("/admin/").text

    assert "their tokens are refused: nina." in front_page
    assert "confirm the domain of 1 user." in front_page


def test_a_browser_links_a_group_and_deletes_it(site, page, payments, ada, transactional_db):
    User.objects.update(is_staff=True, is_superuser=True)
    page.goto(f"{site}/accounts/login/?next=/admin/auth/group/{payments.pk}/change/")
    sign_in(page, "ada")

    page.get_by_label("Follows the provider's group").fill("acme:pay")
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.get_by_text("was changed successfully")).to_be_visible()
    assert groups.followed_by(payments) == "acme:pay"

    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("was deleted successfully")).to_be_visible()
