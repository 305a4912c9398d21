"""Calls that need several people."""

import pytest
from django.contrib.auth.models import Group
from django.core import mail

from tests.support.api import Api, problem
from tests.support.waiting import wait_for
from tools_app.audit import entries, erasure
from tools_app.calls import decide
from tools_app.models import AgentTool, Call, Rule


@pytest.fixture
def lena(django_user_model):
    lena = django_user_model.objects.create_user("lena")
    lena.groups.add(Group.objects.create(name="legal"))
    return lena


def standing(call):
    return call["status"], call["action"] and call["action"]["approver"], call["action"] and call["action"]["approvals"]


def test_two_different_people_must_approve(api, refund, two_for_large, reviewers, paid):
    rita, ravi = reviewers
    assert api.call(refund, {"amount": 20})["status"] == "succeeded"

    call = api.call(refund, {"amount": 200})
    assert standing(call) == ("awaiting_approval", "reviewer", {"given": 0, "needed": 2})
    assert (call["rules"], call["action"]["reasons"]) == (["large"], ["Large refunds need finance."])
    assert "2 reviewers' approvals" in call["model_output"]
    assert "Large refunds need finance." in call["model_output"]
    assert problem(api.decide("approve", call)) == (403, "forbidden")

    for _ in range(2):
        once = rita.decide("approve", call, reason="Fine").json()
        assert standing(once) == ("awaiting_approval", "reviewer", {"given": 1, "needed": 2})
    assert (once["action"]["can_decide"], ravi.read(call)["action"]["can_decide"], paid) == (False, True, [20])
    assert api.call(refund, {"amount": 200})["id"] == call["id"]

    done = ravi.decide("approve", call).json()
    assert (done["status"], paid) == ("succeeded", [20, 200])
    assert [(each["by"], each["reason"]) for each in done["decisions"]] == [("rita", "Fine"), ("ravi", None)]
    assert done["decision"] == done["decisions"][-1]
    assert rita.decide("approve", call).json()["status"] == "succeeded"


def test_one_denial_ends_it(api, refund, two_for_large, reviewers, paid):
    rita, ravi = reviewers
    call = api.call(refund, {"amount": 200})
    rita.decide("approve", call)

    denied = ravi.decide("deny", call, reason="No").json()

    assert (denied["status"], [each["approved"] for each in denied["decisions"]], paid) == ("denied", [True, False], [])
    assert problem(rita.decide("approve", call)) == (409, "conflict")


def test_the_user_is_asked_first_and_then_every_group_at_once(api, rule, refund, reviewers, rita, lena, paid):
    AgentTool.objects.update(approval="user")
    rule("money", then="review")
    rule("law", then="review", reviewer_group="legal")
    call = api.call(refund, {"amount": 5})
    assert standing(call) == ("awaiting_approval", "user", {"given": 0, "needed": 1})
    assert problem(reviewers[0].decide("approve", call)) == (404, "not_found")

    for _ in range(2):
        assert standing(api.decide("approve", call).json()) == (
            "awaiting_approval",
            "reviewer",
            {"given": 0, "needed": 2},
        )
    for person in rita, lena:
        assert [str(each.pk) for each in decide.waiting_for(person)] == [call["id"]]
        assert [each["id"] for each in Api.of(person).get("/calls").json()["results"]] == [call["id"]]

    reviewers[0].decide("approve", call)
    assert standing(reviewers[1].decide("approve", call).json())[2] == {"given": 1, "needed": 2}
    assert (decide.waiting_for(rita).count(), decide.waiting_for(lena).count(), paid) == (0, 1, [])
    assert Api.of(lena).decide("approve", call).json()["status"] == "succeeded"


def test_an_approval_counts_only_while_its_giver_is_in_the_group(api, refund, two_for_large, reviewers, rita, paid):
    call = api.call(refund, {"amount": 200})
    reviewers[0].decide("approve", call)
    rita.groups.clear()

    after = reviewers[1].decide("approve", call).json()

    assert (standing(after)[2], paid) == ({"given": 1, "needed": 2}, [])


def test_a_reviewers_own_call_needs_two_others(refund, two_for_large, reviewers, paid):
    rita, ravi = reviewers
    call = rita.call(refund, {"amount": 200})

    assert problem(rita.decide("approve", call)) == (403, "forbidden")
    assert (ravi.decide("approve", call).json()["status"], paid) == ("awaiting_approval", [])


def test_waiting_calls_follow_their_rule(api, rule, refund, two_for_large, reviewers, lena, paid):
    call = api.call(refund, {"amount": 200})
    reviewers[0].decide("approve", call)

    rule(when="inputs.amount > 100", then="review", reviewer_group="legal", approvals=3)
    assert standing(Api.of(lena).read(call))[2] == {"given": 0, "needed": 3}
    assert problem(reviewers[1].decide("approve", call)) == (404, "not_found")

    rule(when="inputs.amount > 100", then="review")
    assert api.read(call)["status"] == "queued"
    assert Call.objects.values_list("approved", "decided_by_name").get() == (True, "rita")


def test_a_call_whose_rule_is_deleted_still_waits_for_one_person(api, refund, two_for_large, reviewers, paid):
    call = api.call(refund, {"amount": 200})

    Rule.objects.all().delete()

    assert (standing(api.read(call))[2], paid) == ({"given": 0, "needed": 1}, [])
    assert reviewers[0].decide("approve", call).json()["status"] == "succeeded"


@pytest.mark.parametrize("held_by", ["a rule", "the policy"])
def test_a_waiting_call_does_not_run_after_its_retry_has(api, rule, refund, finance, reviewers, paid, held_by):
    if held_by == "a rule":
        rule(then="review")
    else:
        AgentTool.objects.update(approval="reviewer", reviewer_group=finance)
    first, another = api.call(refund, {"amount": 200}), api.call(refund, {"amount": 300})
    Rule.objects.all().delete()
    AgentTool.objects.update(approval="never")
    retry = api.call(refund, {"amount": 200})

    reviewers[0].decide("approve", first)

    ended = api.read(first)
    assert (ended["error"]["code"], paid) == ("repeated", [200])
    assert retry["id"] in ended["error"]["message"]
    assert reviewers[0].decide("approve", another).json()["status"] == "succeeded"


def test_a_reviewer_who_joins_the_other_group_is_asked_again(api, rule, refund, rita, lena, client, paid):
    rule(then="review")
    rule("legal", then="review", reviewer_group="legal")
    call = api.call(refund, {"amount": 200})
    Api.of(rita).decide("approve", call)
    client.force_login(rita)
    assert 'value="approve"' not in client.get(call["action"]["url"]).text

    rita.groups.add(*lena.groups.all())

    assert [str(each.pk) for each in decide.waiting_for(rita)] == [call["id"]]
    assert 'value="approve"' in client.get(call["action"]["url"]).text
    assert Api.of(rita).decide("approve", call).json()["status"] == "succeeded"


def test_a_rule_that_comes_later_adds_to_the_approvals_given(api, rule, refund, reviewers, finance, paid):
    AgentTool.objects.update(approval="reviewer", reviewer_group=finance)
    call = api.call(refund, {"amount": 200})
    rule(then="review", approvals=2)

    reviewers[0].decide("approve", call)

    waiting = wait_for(lambda: (now := api.read(call))["action"] and now, what="the call to wait again")
    assert (standing(waiting)[2], waiting["rules"], paid) == ({"given": 1, "needed": 2}, ["large"], [])
    assert reviewers[1].decide("approve", call).json()["status"] == "succeeded"


def test_reasons_without_a_full_stop_do_not_run_together(api, rule, refund):
    rule("first", then="ask", reason="Refunds are checked")
    rule("second", then="ask", reason="Is it the right order?")

    assert api.call(refund, {"amount": 5})["model_output"].endswith("Refunds are checked. Is it the right order?")


def test_the_mail_says_why_and_goes_to_those_who_have_yet_to_approve(api, refund, two_for_large, reviewers):
    call = api.call(refund, {"amount": 200})
    wait_for(lambda: len(mail.outbox) == 2, what="a mail for each reviewer")
    reviewers[0].decide("approve", call)

    wait_for(lambda: len(mail.outbox) == 3, what="the reminder")
    assert mail.outbox[-1].to == ["ravi@example.com"]
    assert "Large refunds need finance.\n\nIt needs 2 approvals, and has 1." in mail.outbox[-1].body


def test_the_audit_has_every_decision_and_finds_the_first_approver(api, refund, two_for_large, reviewers):
    call = api.call(refund, {"amount": 200})
    reviewers[0].decide("approve", call, changes={"amount": 150}, reason="Less")
    reviewers[1].decide("approve", call, edits=1)

    [entry] = entries.of(entries.Selection(username="rita", with_changes=False))

    assert [(each["by"], each["reason"]) for each in entry["decisions"]] == [("rita", "Less"), ("ravi", "")]
    assert (entry["rules"], entry["original_inputs"], entry["inputs"]) == (["large"], {"amount": 200}, {"amount": 150})
    [plain] = entries.of(entries.Selection(with_contents=False, with_changes=False))
    assert "Less" not in str(plain)
    assert "original_inputs" not in plain


def test_erasure_reaches_every_decision_and_both_versions(api, refund, two_for_large, reviewers, ada, rita):
    def stored():
        return str(Call.objects.values().get())

    call = api.call(refund, {"amount": 200, "note": "my first words"})
    reviewers[0].decide("approve", call, changes={"note": "other words"}, reason="I know her")
    reviewers[1].decide("approve", call, edits=1, reason="A good customer")

    erasure.erase(erasure.Person.of(rita))
    assert [each["by"] for each in api.read(call)["decisions"]] == ["(erased)", "ravi"]
    assert "rita" not in stored()
    assert "I know her" not in stored()

    erasure.erase(erasure.Person.of(ada))
    assert [text for text in ("'ada'", "words", "A good customer") if text in stored()] == []


def test_a_rule_can_be_changed_after_another_rule_and_its_group_are_gone(api, rule, refund, reviewers, lena, paid):
    rule("law", then="review", reviewer_group="legal")
    rule("money", then="review", approvals=2)
    call = api.call(refund, {"amount": 5})
    Rule.objects.get(pk="law").delete()
    Group.objects.get(name="legal").delete()

    rule("money", then="review")

    assert reviewers[0].decide("approve", call).json()["status"] == "succeeded"
