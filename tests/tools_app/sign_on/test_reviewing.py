"""To decide for others, a reviewer needs the provider's word from the last twelve hours."""

import uuid
from urllib.parse import urlencode

import pytest

from tests.support.api import Api, problem
from tools_app.models import Call
from tools_app.people.sign_on import people


@pytest.fixture
def call(api, offer, finance, browser):
    """Ada's call, which Nina may review."""
    browser.sign_on(groups=["finance"])
    return api.call(offer(lambda: "paid", id="pay", needs_approval="reviewer", row={"reviewer_group": finance}))


@pytest.mark.parametrize("decision", ["approve", "deny"])
def test_rest_refuses_a_decision_until_the_reviewer_signs_in_again(call, browser, let_pass, decision):
    reviewer = Api.of(browser.user)
    let_pass(hours=11)
    assert reviewer.read(call)["action"]["can_decide"]

    let_pass(hours=2)

    assert not reviewer.read(call)["action"]["can_decide"]
    assert problem(reviewer.decide(decision, call)) == (403, "sign_in_needed")
    by_session = browser.post(f"/api/v1/calls/{call['id']}/{decision}", {}, "application/json")
    assert problem(by_session) == (403, "sign_in_needed")
    browser.sign_on(groups=["finance"])
    assert reviewer.decide(decision, call).json()["decision"]["by"] == "nina"


@pytest.mark.parametrize("is_a_batch", [False, True])
@pytest.mark.parametrize(("groups", "approved"), [(["finance"], True), ([], None)])
def test_a_page_leads_through_the_provider_whose_word_then_counts(
    call, browser, let_pass, is_a_batch, groups, approved
):
    url = "/approvals" if is_a_batch else f"/approvals/{call['id']}"
    form = {"decision": "approve", "call": call["id"]}
    let_pass(hours=13)
    assert "Sign in again to decide" in browser.get(url).text

    at_the_provider = browser.get(browser.post(url, form).url).url

    assert (browser.come_back(at_the_provider, groups=groups).url, Call.objects.get().approved) == (url, None)
    browser.post(url, form)
    assert Call.objects.get().approved is approved


def test_an_access_token_that_names_no_groups_does_not_renew_a_reviewer(call, browser, issuer, let_pass):
    let_pass(hours=13)

    assert Api(issuer.access_token()).get("/agents").status_code == 200

    assert problem(Api.of(browser.user).decide("approve", call)) == (403, "sign_in_needed")


def test_a_link_that_a_superuser_made_is_not_the_providers_word(call, rita):
    people.link(rita, "id-of-rita")

    assert problem(Api.of(rita).decide("approve", call)) == (403, "sign_in_needed")


def test_ones_own_call_needs_no_new_sign_in(transactional_db, nina, offer, let_pass):
    api = Api.of(nina)
    own = api.call(offer(lambda: "sent", id="send", needs_approval=True))
    let_pass(days=2)

    assert api.decide("approve", own).json()["result"] == "sent"


def test_a_call_that_is_not_found_offers_to_sign_in_again_and_come_back(call, browser):
    path = f"/approvals/{uuid.uuid4()}"

    assert f'/sign-on/start?{urlencode({"next": path})}">sign in again' in browser.get(path).text


def test_somebody_with_no_password_gets_no_form_to_change_it(call, browser):
    for path in "/accounts/password_change/", "/admin/password_change/":
        page = browser.get(path).text
        assert ("no password" in page, "old_password" in page) == (True, False)
