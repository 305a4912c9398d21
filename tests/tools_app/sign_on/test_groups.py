import io
import json

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command

from tests.support.sign_on import CLIENT_ID, new_key
from tools_app.models import Call, GroupLink


def names(user):
    return sorted(user.groups.values_list("name", flat=True))


def test_groups_follow_the_claim_and_those_given_by_hand_stay(browser, nina, finance):
    nina.groups.add(Group.objects.create(name="by hand"), Group.objects.create(name="both"))
    GroupLink.objects.create(group=Group.objects.get(name="both"), from_provider="both")

    browser.sign_on(groups=["finance", "both", "unknown here", 7, "\0"])
    assert names(nina) == ["both", "by hand", "finance"]

    browser.sign_on(groups=[])
    assert names(nina) == ["both", "by hand"]
    assert not Group.objects.filter(name="unknown here").exists()


def test_the_claim_may_have_another_name_be_one_string_and_be_in_the_profile(browser, issuer, finance, settings):
    settings.EXULU_OIDC_GROUPS_CLAIM, issuer.profile = "roles", {"roles": "finance"}

    browser.sign_on()

    assert names(browser.user) == ["finance"]


@pytest.mark.parametrize(
    ("name", "claims", "groups"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["finance"]}}, ["finance"]),
        ("access.tools.example.roles", {"access": {"tools.example": {"roles": ["finance"]}}}, ["finance"]),
        ("https://example.com/groups", {"https://example.com/groups": ["finance"]}, ["finance"]),
        ("roles", {"roles": {"finance": {"1": "example.com"}}}, ["finance"]),
        ("roles", {"roles": {"finance": False}}, []),
    ],
)
def test_the_claim_may_be_inside_another_or_be_an_object(browser, finance, settings, name, claims, groups):
    settings.EXULU_OIDC_GROUPS_CLAIM = name
    browser.sign_on(**claims)
    assert names(browser.user) == groups


def test_a_signed_profile_counts_only_with_the_providers_key(browser, issuer, finance):
    profile = {"groups": ["finance"], "aud": CLIENT_ID, "iat": None, "exp": None}
    for forged in issuer.signed(profile, key=new_key()), issuer.signed(profile | {"aud": "another"}):
        issuer.answers["userinfo"] = 200, forged.encode()
        browser.sign_on(groups=None)
        assert not User.objects.filter(username="nina").exists()

    issuer.answers["userinfo"] = 200, issuer.signed(profile).encode()
    browser.sign_on(groups=None)
    assert names(browser.user) == ["finance"]


def test_a_profile_that_is_refused_leaves_what_the_id_token_says(browser, issuer, finance):
    issuer.answers["userinfo"] = 401, b""
    browser.sign_on(groups=["finance"], email=None)
    assert names(browser.user) == ["finance"]


def test_a_client_that_is_registered_for_basic_signs_in_though_both_ways_are_offered(browser, issuer):
    issuer.document["token_endpoint_auth_methods_supported"] = ["client_secret_basic", "client_secret_post"]
    issuer.takes_only_basic = True
    browser.sign_on()
    assert browser.user.username == "nina"


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"groups": None}, "named no groups for you"),
        ({"groups": 7}, "named no groups for you"),
        ({"groups": None, "_claim_names": {"groups": "src1"}}, "too many groups"),
        ({"groups": None, "hasgroups": True}, "too many groups"),
    ],
)
def test_a_missing_claim_takes_the_providers_groups_away_and_says_so(browser, finance, claims, words):
    browser.sign_on(groups=["finance"])

    browser.sign_on(**claims)

    assert words in browser.get("/approvals").text
    assert names(browser.user) == []


def test_with_the_claim_switched_off_nothing_is_given_or_said(browser, finance, settings):
    settings.EXULU_OIDC_GROUPS_CLAIM = "none"

    browser.sign_on(groups=["finance"], none=["finance"])

    assert "groups" not in browser.get("/approvals").text
    assert names(browser.user) == []


def test_somebody_who_left_the_group_can_no_longer_approve(api, browser, offer, finance):
    call = api.call(offer(lambda: "paid", id="pay", needs_approval="reviewer", row={"reviewer_group": finance}))
    browser.sign_on(groups=["finance"])
    assert browser.get(call["action"]["url"]).status_code == 200

    browser.sign_on(groups=[])

    assert browser.post(call["action"]["url"], {"decision": "approve"}).status_code == 404
    assert Call.objects.get().status == "awaiting_approval"


def test_a_matching_name_alone_makes_nobody_a_member_or_a_reviewer(api, browser, offer, administrators):
    payments = Group.objects.create(name="payments")
    GroupLink.objects.create(group=Group.objects.create(name="unlinked"), from_provider="")
    call = api.call(offer(lambda: "paid", id="pay", needs_approval="reviewer", row={"reviewer_group": payments}))

    browser.sign_on(groups=["payments", "unlinked", "Tool administrator", "Auditor", ""])

    assert (names(browser.user), browser.user.is_staff) == ([], False)
    assert browser.post(call["action"]["url"], {"decision": "approve"}).status_code == 404


def test_the_admin_group_gives_the_right_and_takes_it_away(browser, administrators, settings):
    settings.EXULU_OIDC_ADMIN_GROUP = "platform"
    Group.objects.filter(pk=administrators.pk).update(name="Renamed")

    browser.sign_on(groups=["platform"])
    assert browser.get("/admin/tools_app/agent/").status_code == 200
    assert not browser.user.is_superuser

    browser.sign_on(groups=[])
    assert (names(browser.user), browser.user.is_staff) == ([], False)


def test_an_administrator_made_by_hand_stays_one(browser, nina, administrators, settings):
    settings.EXULU_OIDC_ADMIN_GROUP = "platform"
    User.objects.update(is_staff=True)
    nina.groups.add(administrators)

    browser.sign_on(groups=["platform"])
    browser.sign_on(groups=[])

    assert browser.get("/admin/tools_app/agent/").status_code == 200


def test_what_the_provider_gives_and_takes_is_in_the_audit_export(browser, finance, administrators, settings):
    settings.EXULU_OIDC_ADMIN_GROUP = "platform"
    for groups in ["finance", "platform"], ["finance", "platform"], ["finance"]:
        browser.sign_on(groups=groups)

    call_command("audit", stdout=(printed := io.StringIO()))

    entries = [each for each in map(json.loads, printed.getvalue().splitlines()) if each["object"] == "user nina"]
    assert [(each["user"], each["origin"], each["action"]) for each in entries] == [
        (None, "sign_on", action) for action in ("created", "changed", "changed")
    ]
    both = "Tool administrator, finance"
    assert [each["details"] for each in entries[1:]] == [
        {"Groups": {"old": "none", "new": both}, "Staff status": {"old": "no", "new": "yes"}},
        {"Groups": {"old": both, "new": "finance"}, "Staff status": {"old": "yes", "new": "no"}},
    ]
