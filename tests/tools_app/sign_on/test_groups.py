import io
import json

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command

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
    ("claims", "words"),
    [
        ({"groups": None}, "named no groups for you"),
        ({"groups": {"finance": True}}, "named no groups for you"),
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
