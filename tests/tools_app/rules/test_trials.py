"""What a rule would have done to past calls."""

import pytest
from django.contrib.auth.models import Group

from tests.support.api import Api
from tools_app.models import Call, Rule, RuleCount, Sum
from tools_app.setup import manifest, rule_trials


@pytest.fixture
def past(api, refund, offer, bob, finance):
    """Ada has refunded 20, 200, 300 and 90, and has read her inbox before the third. Bob has refunded 400."""
    offer(lambda: "A page.", id="inbox_read")
    bob.groups.add(finance)
    for amount in 20, 200, 300, 90:
        if amount == 300:
            api.call("inbox_read", conversation="c")
        api.call(refund, {"amount": amount}, conversation="d" if amount == 90 else "c")
    Api.of(bob).call(refund, {"amount": 400, "note": "a"})


@pytest.mark.parametrize(
    ("keys", "amounts"),
    [
        ({"when": "inputs.amount > 100"}, [400, 300, 200]),
        ({"when": '"finance" in user.groups'}, [400]),
        ({"when": 'inputs.order == "A-1"', "agents": ["sales"]}, []),
        ({"after": ["inbox_*"]}, [300]),
        ({"total_of": "inputs.amount", "total_over": "500", "total_per": "day", "total_by": "user.username"}, [300]),
        ({"total_of": "inputs.amount", "total_over": "500", "total_per": "day", "then": "ask"}, [400, 90, 300]),
    ],
)
def test_a_trial_finds_the_calls_that_the_rule_would_have_applied_to(past, keys, amounts):
    trial = rule_trials.of(Rule(pk="new", tools=["ref*"], **{"then": "deny", **keys}))

    assert [hit.call.inputs["amount"] for hit in trial.newest] == amounts
    assert (Sum.objects.count(), RuleCount.objects.count()) == (0, 0)


def test_a_call_with_no_conversation_is_tried_against_the_past_hour(past):
    Call.objects.update(conversation="")

    trial = rule_trials.of(Rule(pk="new", tools=["refund"], after=["inbox_read"]))

    assert [hit.call.inputs["amount"] for hit in trial.newest] == [90, 300]


def test_a_dry_run_says_what_each_changed_rule_would_have_done(past, bob):
    def notes(by=None):
        said = []
        text = "rules: {noted: {tools: [refund], when: 'inputs.note.size() > 5', then: deny}}"
        manifest.apply(text, dry_run=True, say=said.append, by=by)
        return " ".join(said)

    assert "noted: It would have denied 4 of the last 5 calls. For 4 of those it could not be evaluated." in notes()
    assert f"/admin/tools_app/call/{Call.objects.get(inputs={'amount': 90}).pk}/change/" in notes()
    assert not Rule.objects.exists()

    bob.groups.add(Group.objects.get(name="Tool administrator"))
    assert notes(bob) == "Trying rules on past calls needs the permission to view their contents."
