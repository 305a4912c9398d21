"""Rules in manifests, and what is refused."""

from typing import Literal

import pytest
from django.contrib.auth.models import Group, Permission

from tools_app.agents.rules import picks, sentences
from tools_app.definition.errors import Conflict, Forbidden
from tools_app.models import Rule
from tools_app.setup import manifest, writer

RULES = """
rules:
  large_refunds:
    tools: [refund]
    agents: [support]
    when: inputs.amount > 100
    then: review
    reviewer_group: finance
    approvals: 2
    reason: Refunds over 100 EUR need finance.
  daily_refunds:
    tools: refund
    total: {of: inputs.amount, over: 500.5, per: day, by: user.username}
    then: deny
  after_reading:
    tools: [refund]
    after: ["in_*"]
    when: '!inputs.order.endsWith("-1")'
    then: ask
    watch: true
"""


def test_rules_are_exported_as_they_were_applied(refund):
    notes = []
    manifest.apply(RULES, say=notes.append)
    exported = manifest.export()

    assert manifest.apply(exported, prune=True) == []
    assert notes == [
        "large_refunds: The group finance has no active members, and a call needs 2, so held calls will wait.",
        "after_reading: No tool matches in_* yet.",
    ]
    manifest.apply("rules: {}\n# end of manifest", prune=True)
    assert not Rule.objects.exists()
    manifest.apply(exported)
    assert [sentences.in_words(rule) for rule in Rule.objects.all()] == [
        "A call of refund would need its user's approval if order doesn't end with “-1”, and in_* has run before it.",
        "A call of refund is denied if it takes the total of amount past 500.5 in a day for one user.",
        "A call of refund on support needs 2 approvals from finance if amount is more than 100.",
    ]


def test_a_key_that_is_taken_out_goes_back_to_its_default(rule, refund):
    rule(when="inputs.amount > 1", then="deny", watch=True)

    assert rule(then="deny") == ['- rules.large.when: "inputs.amount > 1"', "- rules.large.watch: true"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("when: inputs.amount >", r"large.when: In the expression's line 1, column 16: Syntax error"),
        ("when: user.name == 'a'", r"column 5: undeclared reference to 'user.name'"),
        ("when: 1 < 2 && inputs.amont > 1", r"column 10: none of its tools has the input inputs.amont. Did you mean"),
        ("when: inputs.amount.cents > 1", r"none of its tools has the input inputs.amount.cents"),
        ("when: inputs.amount > '100'", r"inputs.amount is compared with text, which it never is"),
        ("when: inputs.order > 100", r"Write double\(inputs.order\)"),
        ("when: user.username", r"must be true or false"),
        ("when: " + "1 + " * 600 + "1 > 0", r"may have 2,000 characters"),
        ("when: " + "(" * 50 + "true" + ")" * 50, r"recursion limit"),
        ("when: !inputs.note", r"Put quotes around text that starts with '!'"),
        ("total: {of: inputs.amont, over: 1, per: day}", r"large.total.of: .* none of its tools has"),
        ("total: {of: user.username, over: 1, per: day}", r"large.total.of: It must be a number"),
        ("total: {over: -1, per: day}", r"large.total.over: Give a number from 0"),
        ("total: {over: 1, per: week}", r"expected one of hour, day, month"),
        ("total: {of: inputs.amount}", r"expected `over` and `per`"),
        ("after: [refnd]", r"There is no tool 'refnd'. Did you mean 'refund'"),
        ("agents: [suport]", r"There is no agent 'suport'"),
        ("after: in_*, out_*", r"can match no id"),
        ("after: ['in_.*']", r"can match no id"),
        ("when: inputs.amount > 1,000", r"column 18: .* no unit or comma"),
        ("when: inputs.amount > 100 EUR", r"no unit or comma"),
        ("when: inputs.amount in [1,000]", r"no unit or comma"),
        ("when: inputs.amount < 1.500", r"Write 1500 or 1.5\."),
        ("total: {over: 5.000, per: day}", r"large.total.over: .*Write 5000 or 5\."),
        ("when: inputs.amount = 1", r"Compare with =="),
        ("when: inputs.amount > 1 and true", r"Write && for"),
        ("when: inputs.order == “A”", r"straight quotes"),
        ("when: amount > 1", r"If amount is an input, write inputs.amount"),
        ("when: inputs.amount > '5'", r"Write a number without quotes"),
        ("when: origin == 'REST'", r"origin is never 'REST'. Did you mean 'rest'"),
        ("wen: true", r"unknown key 'wen'. Did you mean 'when'"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line_and_the_cause(refund, line, cause):
    with pytest.raises(manifest.ManifestError, match=f"(?s)^Line 5.*{cause}"):
        manifest.apply(f"rules:\n  large:\n    tools: [refund]\n    then: deny\n    {line}\n")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "say what the rule does"),
        ({"then": "deny", "tools": []}, "at least one tool"),
        ({"then": "review", "reviewer_group": None}, "Name the group"),
        ({"then": "review", "approvals": 0}, "greater than or equal to 1"),
        ({"then": "ask", "approvals": 2}, "Only a rule that asks reviewers"),
        ({"then": "deny", "name": "large refunds"}, "its name"),
    ],
)
def test_a_rule_must_be_whole(rule, refund, keys, cause):
    with pytest.raises(manifest.ManifestError, match=cause):
        rule(**keys)


@pytest.fixture
def pay(offer):
    @offer()
    def pay(currency: Literal["EUR", "USD"] | None, memo: Literal["rent"] | str, tags: list[Literal["new"]]): ...


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("inputs.currency in ['EUR', 'usd']", "inputs.currency is never 'usd'. Did you mean 'USD'"),
        ("'Dollar' != inputs.currency", "never 'Dollar'. It is one of: EUR, USD"),
        ("inputs.tags.exists(tag, tag == 'New')", "never 'New'"),
    ],
)
def test_a_value_that_an_input_never_has_is_refused(rule, pay, when, cause):
    with pytest.raises(manifest.ManifestError, match=cause):
        rule(tools=["pay"], when=when, then="deny")


@pytest.mark.parametrize(
    "when",
    [
        "inputs.currency.lowerAscii() == 'usd'",
        "inputs.currency == 'US' + 'D' || 'E' + 'UR' == inputs.currency",
        "inputs.currency == 'usd'.upperAscii()",
        "'x' + inputs.currency == 'xUSD'",
        "inputs.memo == 'food'",
        "size(inputs.memo) in [100,200] || double(inputs.memo) > 1.125",
    ],
)
def test_what_only_looks_like_a_slip_is_saved(rule, pay, when):
    assert rule(tools=["pay"], when=when, then="deny")


def test_a_condition_that_names_no_agent_or_tool_gets_a_note(refund):
    notes = []
    rule = "{tools: refund, then: deny, when: agent == 'suport' || tool.id == 'refnd'}"
    manifest.apply(f"rules: {{a: {rule}}}", say=notes.append)

    assert notes == ["a: No tool matches refnd yet.", "a: No agent matches suport yet."]


def test_changing_rules_needs_a_permission_that_tool_administrators_have(refund, bob, django_user_model):
    text = "rules: {none: {tools: [refund], then: deny}}"
    bob.user_permissions.set(Permission.objects.filter(codename__in=["view_rule", "change_agenttool"]))
    with pytest.raises(Forbidden, match="add rule"):
        manifest.apply(text, by=bob)

    bob.groups.add(Group.objects.get(name="Tool administrator"))
    manifest.apply(text, by=django_user_model.objects.get(pk=bob.pk))
    assert Rule.history.get().change.username == "bob"


def test_a_group_that_a_condition_names_keeps_its_name(rule, refund, finance):
    rule(when='"finance" in user.groups', then="deny")
    finance.name = "money"

    with pytest.raises(Conflict, match="The rule large names this group"), writer.change(None) as change:
        change.save(finance)


@pytest.mark.parametrize(
    ("when", "words"),
    [
        ("inputs.body.amount>-1000.5", ["body.amount is more than -1,000.5"]),
        ("!(inputs['x-y'] in ['a', \"b&&c\"])", ["x-y is none of “a”, “b&&c”"]),
        ('inputs.to.all(item, !item.endsWith("@a"))', ["every item of to doesn't end with “@a”"]),
        (
            "inputs.lines.exists(item, item.n > 2) && !inputs.dry",
            ["n of any item of lines is more than 2", "dry is false"],
        ),
        ("(missing(inputs.a) || double(inputs.a) > 1.0)", ["a is more than 1.0 (or is missing)"]),
        ('missing(inputs.a) && !("x" in user.groups)', ["a is missing", "the user is not in the group “x”"]),
        ("inputs.a > 1 || inputs.b > 1", None),
        ("inputs.a > 1 && inputs.b ? true : false", None),
        ("inputs.a >= 1", None),
    ],
)
def test_a_common_condition_is_read_back_in_words(when, words):
    picked = picks.read(when)

    assert words == (picked and [pick.in_words() for pick in picked])
