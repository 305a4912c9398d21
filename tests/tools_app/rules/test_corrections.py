"""An approver corrects the inputs of a waiting call."""

import uuid

import pytest
from pydantic import BaseModel, Field, SecretStr

from tests.support.api import problem
from tests.tools_app.steps.helpers import ended, step_of, waits_at
from tools_app import ExuluTool, ToolContext, exulu, testing
from tools_app.calls.checking import resolving
from tools_app.models import AgentTool, Call
from tools_app.setup import manifest


@pytest.fixture
def held(api, refund, two_for_large):
    return api.call(refund, {"amount": 200}, key="k")


def test_a_correction_makes_earlier_approvals_lapse_and_the_model_is_told(api, refund, held, reviewers, paid):
    rita, ravi = reviewers
    rita.decide("approve", held)

    corrected = ravi.decide("approve", held, changes={"amount": 150}).json()

    assert (corrected["inputs"], corrected["original_inputs"]) == ({"amount": 150}, {"amount": 200})
    assert (corrected["edits"], corrected["action"]["approvals"]) == (1, {"given": 1, "needed": 2})
    assert ravi.decide("approve", held, changes={"amount": 150}).json()["edits"] == 1  # It was sent twice.
    for stale in {}, {"edits": 0}, {"edits": 2}, {"changes": {"amount": 120}}:
        assert problem(rita.decide("approve", held, **stale)) == (409, "call_edited")
    assert api.call(refund, {"amount": 200})["id"] == held["id"]  # The model asks for the same again.
    assert paid == []

    rita.decide("approve", held, edits=1)

    done = api.call(refund, {"amount": 200}, key="k")
    assert (done["id"], done["result"], paid) == (held["id"], "Refunded 150.", [150])
    assert "amount is 150, and not 200." in done["model_output"]
    assert [each["by"] for each in done["decisions"]] == ["rita", "ravi", "rita"]


def test_a_corrected_call_is_judged_anew(api, rule, held, reviewers, paid):
    rule("ceiling", when="inputs.amount > 1000", then="deny")
    rita = reviewers[0]

    assert problem(rita.decide("approve", held, changes={"amount": 5000})) == (403, "rule_denied")
    assert problem(rita.decide("approve", held, changes={"amount": "much"})) == (422, "invalid_inputs")
    assert problem(rita.decide("approve", held, changes={"order": "B-2"})) == (422, "invalid_inputs")
    assert api.read(held) == held

    assert rita.decide("approve", held, changes={"amount": 80}).json()["status"] == "succeeded"
    assert paid == [80]


def test_a_user_cannot_correct_their_way_past_the_reviewers(api, refund, two_for_large, paid):
    AgentTool.objects.update(approval="user")
    call = api.call(refund, {"amount": 20})

    raised = api.decide("approve", call, changes={"amount": 5000}).json()

    assert (raised["action"]["approver"], raised["rules"], paid) == ("reviewer", ["large"], [])


def test_after_a_reviewers_correction_the_user_is_asked_again(api, refund, two_for_large, reviewers, paid):
    AgentTool.objects.update(approval="user")
    call = api.call(refund, {"amount": 200})
    api.decide("approve", call)

    corrected = reviewers[0].decide("approve", call, changes={"amount": 80}).json()

    assert (corrected["action"]["approver"], corrected["action"]["can_decide"], paid) == ("user", False, [])
    assert reviewers[0].read(call)["edits"] == 1
    assert problem(api.decide("approve", call)) == (409, "call_edited")
    assert api.decide("approve", call, edits=1).json()["result"] == "Refunded 80."


def test_the_same_value_is_no_correction(held, reviewers):
    assert reviewers[0].decide("approve", held, changes={"amount": 200}).json()["edits"] == 0


def test_a_correction_keeps_secrets_and_the_other_defaults(api, offer):
    class Body(BaseModel):
        amount: int = 500
        currency: str = "EUR"

    class Inputs(BaseModel):
        password: SecretStr
        body: Body = Body(currency="USD")
        token: uuid.UUID = Field(default_factory=uuid.uuid4)

    seen = []

    def pay(inputs, ctx):
        seen.append((inputs.password.get_secret_value(), inputs.body, str(inputs.token)))

    tool = ExuluTool(id="pay", description="Pays.", input_schema=Inputs, execute=pay)
    call = api.call(offer(tool, row={"editable": ["body.amount"]}), {"password": "hunter22"})
    token = resolving.on_record(Call.objects.get())["token"]

    done = api.decide("approve", call, changes={"body.amount": "80"}).json()

    assert seen == [("hunter22", Body(amount=80, currency="USD"), token)]
    assert "body.amount is 80, and not 500." in done["model_output"]
    assert "hunter22" not in str(Call.objects.values().get())


def test_a_corrected_step_is_replayed_and_its_parent_tells_the_model(
    api, offer, refund, two_for_large, reviewers, paid
):
    @offer(resumable=True)
    def close(ctx: ToolContext):
        return ctx.step("refund", {"amount": 200}).corrections[0]["new"]

    call = waits_at(api, api.call(close), 1)
    assert call["action"]["reasons"] == ["Large refunds need finance."]

    reviewers[0].decide("approve", step_of(call), changes={"amount": 150})
    reviewers[1].decide("approve", step_of(call), edits=1)

    done = ended(api, call)
    assert (done["result"], done["edits"], paid) == ("150", 0, [150])
    assert "amount of refund is 150, and not 200." in done["model_output"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("editable: [amont]", "no such input"),
        ("editable: [password]", "It is a secret"),
        ("editable: [amount], fixed: {amount: 1}", "It is fixed"),
    ],
)
def test_only_an_input_that_an_approver_can_judge_may_be_editable(offer, keys, cause):
    @offer
    def pay(amount: int, password: SecretStr):
        return "paid"

    with pytest.raises(manifest.ManifestError, match=cause):
        manifest.apply(f"agents: {{support: {{tools: {{pay: {{{keys}}}}}}}}}")


def test_a_tools_own_tests_can_use_rules(refund, paid):
    testing.add_rule(refund, when="inputs.amount > 100", then="review", approvals=2)

    call = testing.submit(refund, {"amount": 200}, editable=["amount"])
    call = testing.approve(call, changes={"amount": 150})
    assert (call.status, call.rules) == ("awaiting_approval", ["rule_1"])

    assert (testing.approve(call).result, paid) == ("Refunded 150.", [150])


def test_an_input_that_is_cleared_does_not_fall_back_to_a_default_unseen(api, offer, paid):
    @offer(row={"approval": "user", "editable": ["amount", "note"]})
    def credit(amount: int = 500, note: str | None = None):
        paid.append((amount, note))

    call = api.call(credit, {"amount": 20, "note": "Sorry"})

    refused = api.decide("approve", call, changes={"amount": None})
    assert (paid, problem(refused)) == ([], (422, "invalid_inputs"))
    assert "500" in refused.json()["detail"]
    api.decide("approve", call, changes={"note": None})
    assert paid == [(20, None)]


def test_a_correction_does_not_approve_a_default_that_a_deployment_has_added(api, offer, register, paid):
    @offer(row={"approval": "user", "editable": ["amount"]}, id="credit")
    def before(amount: int):
        paid.append(amount)

    def after(amount: int, monthly: bool = True):
        paid.append(amount)

    call = api.call(before, {"amount": 20})
    exulu.unregister("credit")
    register(after, id="credit")

    reply = api.decide("approve", call, changes={"amount": 10})

    assert (paid, problem(reply)) == ([], (409, "tool_changed"))
