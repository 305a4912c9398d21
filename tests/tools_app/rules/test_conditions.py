"""Whether a rule applies, and what then happens to the call."""

from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import SecretStr

from tests.support.api import Api, problem
from tools_app import Refusal, testing
from tools_app.calls.checking import rate_limit
from tools_app.models import Agent, AgentTool, Call, RefusedCall, Rule, RuleCount


def test_a_denied_call_is_refused_with_the_reason_and_nothing_runs(api, rule, refund, paid):
    rule(when="inputs.amount > 100", then="deny", reason="Refunds stop at 100 EUR.")

    reply = api.execute(refund, {"amount": "100.01"})

    assert problem(reply) == (403, "rule_denied")
    assert "Refunds stop at 100 EUR." in reply.json()["model_output"]
    assert RefusedCall.objects.get().reason == "Denied by large: Refunds stop at 100 EUR."
    assert (api.call(refund, {"amount": 100})["rules"], paid) == ([], [100])
    assert RuleCount.objects.get().calls == 1


@pytest.mark.parametrize(
    ("when", "inputs", "applies"),
    [
        ('inputs.to == "eve"', {"to": "ann"}, False),
        ('inputs.to == "eve"', {"to": None}, False),
        ('inputs.to == "eve"', {"to": ["eve"]}, True),
        ('"eve" == inputs.to', {"to": {"name": "eve"}}, True),
        ('inputs.to in ["eve"]', {"to": ["eve"]}, True),
        ('inputs.to.endsWith("@evil")', {"to": ["eve@evil"]}, True),
        ('inputs.to.exists(each, each == "eve")', {"to": [["eve"]]}, True),
        ('type(inputs.to) == list ? "eve" in inputs.to : inputs.to == "eve"', {"to": ["ann"]}, False),
        ('(inputs.to) == "eve"', {"to": ["eve"]}, True),
        ('inputs.`to` == "eve"', {"to": ["eve"]}, True),
        ('"eve" in inputs.to', {"to": [["eve"]]}, True),
        ('"eve" in inputs.to', {"to": ["ann"]}, False),
        ('"eve" in inputs.to', {"to": {"ann": 1}}, False),
        ("!missing(inputs.to.count) && inputs.to.count > 1", {"to": [{"count": 5}]}, True),
        ("!missing(inputs.to.count) && inputs.to.count > 1", {"to": {}}, False),
        ("inputs.amount / inputs.to > 0.2", {"amount": 50, "to": 100}, True),
        ("inputs.amount / inputs.to > 0.2", {"amount": 20, "to": 100}, False),
        ("inputs.amount / inputs.to > 0.2", {"amount": 20, "to": 0}, True),
        ("(inputs.amount + 1) / 100 > 1", {"amount": "150.00"}, True),
        ('int(inputs.amount / 100) == 1 && inputs.price == "a/b"', {"amount": 150, "price": "a/b"}, True),
        ("inputs.to == 7", {"to": "7"}, True),
        ("inputs.force == true", {"force": "true"}, True),
        ("inputs.force", {"force": 0}, True),
        ("inputs.amount > 100", {}, True),
        ("inputs.amount > 100", {"amount": None}, True),
        ("inputs.amount > 100", {"amount": "99.5"}, False),
        ("inputs.amount > 100", {"amount": "1,000"}, True),
        ("inputs.amount > 100", {"amount": "NaN"}, True),
        ("inputs.amount > 100", {"amount": "100.000000000000000001"}, True),
        ("inputs.amount > 100", {"amount": 10**30}, True),
        ("inputs.amount > 100", {"amount": 1, "to": 10**30}, False),
        ("inputs.amount > 100", {"amount": 1, "Amount": 5000}, True),
        ("inputs.amount > 100", {"amount": 1, "body": {"Amount": 5000}}, False),
        ("inputs.lines.exists(it, it.price > 100)", {"lines": [{"price": 1, "Price": 5000}]}, True),
        ("has(inputs.amount) && inputs.amount > 100", {"AMOUNT": 5000}, True),
        ("has(inputs.amount) && inputs.amount > 100", {}, False),
        ("double(inputs.price) > 100.0", {"price": "99.50"}, False),
        ("double(inputs.price) > 100.0", {"price": "nan"}, True),
        ("inputs.lines.exists(it, it.price * it.count > 100)", {"lines": [{"price": 2.5, "count": 3}]}, False),
        ("inputs.lines.exists(it, it.price * it.count > 100)", {"lines": [{"price": 50.5, "count": 2}]}, True),
        ("inputs.lines.exists(it, size(it) > 0)", {"lines": [{}] * 10_001}, True),
        ('missing(inputs.body["x-id"])', {"body": {"x-id": 0}}, False),
        ('!missing(inputs.body["x-id"])', {"body": None}, False),
        ("missing(inputs.body.`x-id`)", {"body": {"x-id": 0}}, False),
        ("!missing(inputs.price)", {"price": " "}, False),
    ],
)
def test_no_input_gets_past_a_rule_by_breaking_it(api, rule, loose, when, inputs, applies):
    rule(tools=["loose"], when=when, then="deny")

    assert api.execute(loose, inputs).status_code == (403 if applies else 200)


def test_of_two_keys_with_one_name_the_rule_and_the_tool_get_the_same(api, rule, refund, paid):
    rule(when="inputs.amount > 100", then="deny")

    for text in '{"amount": 5000, "amount": 1}', '{"amount": 1, "amount": 5000}':
        api.execute(refund, text)

    assert 5000 not in paid


def test_a_rule_that_cannot_be_evaluated_says_so_without_any_value(api, rule, loose):
    rule(tools=["loose"], when="inputs.amount > 100", then="deny", reason="Too much.")

    reply = api.execute(loose, {"to": "private"})

    assert "could not be evaluated, so it applies. inputs.amount is missing." in reply.json()["detail"]
    assert RuleCount.objects.get().problem == "inputs.amount is missing."


def test_a_rule_that_was_stored_broken_applies(api, refund):
    Rule.objects.create(pk="broken", tools=["refund"], when="inputs.amount >", then="deny")

    assert problem(api.execute(refund, {"amount": 1})) == (403, "rule_denied")


def test_a_rule_sees_defaults_fixed_inputs_and_stars_for_secrets(api, rule, offer):
    @offer(row={"fixed": {"region": "eu"}})
    def pay(password: SecretStr, region: str, amount: Decimal = Decimal("500.50")):
        return "paid"

    rule(tools=["pay"], when='inputs.amount == 500.5 && inputs.region == "eu" && inputs.password == "***"', then="deny")

    assert api.execute(pay, {"password": "hunter22"}).status_code == 403
    assert api.execute(pay, {"password": "hunter22", "amount": 1}).status_code == 200


def test_a_rule_sees_who_calls_and_how(api, rule, refund, ada, finance, shop):
    facts = (
        'user.username == "ada" && user.email == "ada@example.com" && "finance" in user.groups && agent == "support"'
        ' && tool.id == "refund" && tool.source == "" && !tool.read_only && origin == "rest"'
        ' && now > timestamp("2020-01-01T00:00:00Z")'
    )
    rule(when=facts, then="deny")
    rule("own_orders", when='user.external_id != "" && inputs.order != user.external_id', then="deny")

    assert api.execute(refund, {"amount": 1}).status_code == 200
    ada.groups.add(finance)
    assert api.execute(refund, {"amount": 1}).status_code == 403
    customer = Api.of_application(shop, "A-1")
    assert [customer.execute(refund, {"amount": 1, "order": it}).status_code for it in ("A-1", "A-2")] == [200, 403]


def test_a_pattern_covers_later_tools_and_a_rule_keeps_to_its_agents(api, rule, offer):
    Agent.objects.create(id="sales", name="Sales", open_to_all=True)
    rule(tools=["erp_*"], agents=["sales"], then="deny")
    offer(lambda: "done", id="erp_later")
    AgentTool.objects.create(agent_id="sales", tool_id="erp_later", enabled=True)

    assert [api.execute("erp_later", agent=agent).status_code for agent in ("support", "sales")] == [200, 403]


def test_a_watched_rule_only_records(api, rule, refund, paid):
    rule(when="inputs.amount > 100", then="deny", watch=True)

    call = api.call(refund, {"amount": 200})

    assert (call["status"], call["rules"], paid) == ("succeeded", ["large"], [200])
    assert RuleCount.objects.get().calls == 1


def test_a_changed_rule_holds_from_the_next_call_and_costs_no_statement(api, rule, refund, offer, statements):
    def counted(tool, inputs):
        api.call(tool, inputs)
        statements.clear()
        api.call(tool, inputs)
        return len(statements)

    other = offer(lambda: "done", id="other")
    before = counted(other, {})
    rule(when="inputs.amount > 100", then="deny")
    assert counted(other, {}) == counted(refund, {"amount": 60}) == before

    rule(when="inputs.amount > 50", then="deny")
    assert api.execute(refund, {"amount": 60}).status_code == 403
    Rule.objects.all().delete()
    assert api.execute(refund, {"amount": 60}).status_code == 200


def test_a_call_that_has_waited_is_judged_again(api, rule, refund, paid, jobs):
    job = api.call(refund, {"amount": 200}, background=True)
    rule(when="inputs.amount > 100", then="deny", reason="Too much.")

    jobs.run()

    failed = api.read(job)
    assert (failed["status"], failed["error"]["code"], failed["rules"], paid) == (
        "failed",
        "rule_denied",
        ["large"],
        [],
    )
    assert "Too much." in failed["model_output"]


def test_neither_a_remembered_approval_nor_python_stands_in_for_a_rule(api, rule, refund, ada, paid):
    AgentTool.objects.update(approval="user")
    rule(when="inputs.amount > 100", then="ask")
    api.decide("approve", api.call(refund, {"amount": 1}, conversation="c"), remember=True)

    assert api.call(refund, {"amount": 2}, conversation="c")["status"] == "succeeded"
    held = api.call(refund, {"amount": 200}, conversation="c")
    assert (held["status"], held["action"]["can_remember"]) == ("awaiting_approval", False)
    assert refund.execute(agent="support", user=ada, inputs={"amount": 3}).status == "succeeded"
    assert refund.execute(agent="support", user=ada, inputs={"amount": 300}).status == "awaiting_approval"
    assert paid == [1, 2, 3]
    assert api.decide("approve", held).json()["status"] == "succeeded"


def test_a_rule_that_asks_the_user_refuses_a_call_that_has_none(api, rule, refund):
    rule(then="ask")

    with pytest.raises(Refusal, match="no person is behind it"):
        refund.execute(agent="support", inputs={"amount": 1})


@pytest.mark.parametrize(
    ("keys", "approval"),
    [
        ({"when": "inputs.amount > 1", "then": "review"}, "depends"),
        ({"then": "review"}, "reviewer"),
        ({"then": "ask"}, "user"),
        ({"then": "ask", "watch": True}, "never"),
        ({"when": "inputs.amount > 1", "then": "deny"}, "never"),
    ],
)
def test_a_listing_says_who_approves(api, rule, refund, keys, approval):
    rule(**keys)

    [listed] = api.get("/agents/support/tools").json()["results"]
    assert (listed["approval"], listed["needs_approval"]) == (approval, approval != "never")


RULES = st.fixed_dictionaries(
    {
        "when": st.sampled_from(["", "inputs.amount > 50", "inputs.amount < 90", 'inputs.note.startsWith("a")']),
        "then": st.sampled_from(["deny", "ask", "review"]),
        "approvals": st.integers(1, 3),
        "watch": st.booleans(),
        "total_over": st.sampled_from(["", "", "70"]),
    }
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=25)
@given(
    rules=st.lists(RULES, min_size=1, max_size=4),
    amount=st.sampled_from([10, 60, 100]),
    note=st.sampled_from([None, "a", "b"]),
)
def test_adding_a_rule_never_lets_through_what_was_held_or_denied(refund, finance, rules, amount, note):
    def strictness():
        """Whether it is denied, whether its user is asked, and how many reviewers are."""
        try:
            call = testing.submit(refund, {"amount": amount, "note": note})
        except Refusal:
            return 1, 1, 99
        asked = []
        while call.action:
            asked.append(call.action["approver"])
            call = testing.approve(call)
        assert call.status == "succeeded"
        return 0, asked.count("user"), asked.count("reviewer")

    Rule.objects.all().delete()
    before = (0, 0, 0)
    for number, keys in enumerate(rules):
        total = {"total_of": "inputs.amount", "total_per": "day", "total_by": "string(now)"}
        Rule.objects.create(pk=f"r{number}", tools=["refund"], reviewer_group=finance, **total, **keys)
        now = strictness()
        assert all(each >= earlier for each, earlier in zip(now, before, strict=True))
        before = now
    Call.objects.all().delete()
    rate_limit._local().counts.clear()
