"""`refund` notes what it has really paid in `paid`. `rita` and `ravi` review for `finance`."""

import json
from decimal import Decimal

import pytest

from tests.support.api import Api
from tests.tools_app.admin.conftest import root, staff  # noqa: F401 (fixtures)
from tools_app import ExuluTool
from tools_app.setup import manifest

ANYTHING = {
    "type": "object",
    "properties": {
        "to": {},
        "amount": {"anyOf": [{"type": "number"}, {"type": "string"}, {"type": "null"}]},
        "price": {"type": "string"},
        "force": {},
        "lines": {"type": "array", "items": {"type": "object"}},
        "body": {"type": ["object", "null"], "properties": {"x-id": {"type": "integer"}}},
    },
}


@pytest.fixture
def loose(offer):
    options = {"description": "Takes nearly anything.", "needs_approval": False, "input_schema": ANYTHING}
    return offer(ExuluTool(id="loose", execute=lambda inputs, ctx: "done", **options))


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(offer, paid):
    @offer(row={"editable": ["amount", "note"]})
    def refund(amount: Decimal, order: str = "A-1", note: str | None = None):
        paid.append(amount)
        return f"Refunded {amount}."

    return refund


@pytest.fixture
def rule(rows):
    """Saves a rule as a manifest gives it. It covers `refund` unless it names other tools."""

    def rule(name="large", **keys):
        if keys.get("then") == "review":
            keys.setdefault("reviewer_group", "finance")
        return manifest.apply(json.dumps({"rules": {name: {"tools": ["refund"], **keys}}}))

    return rule


@pytest.fixture
def ravi(finance, django_user_model):
    ravi = django_user_model.objects.create_user("ravi", "ravi@example.com", "ravi's password")
    ravi.groups.add(finance)
    return ravi


@pytest.fixture
def reviewers(api, rita, ravi):
    """The REST clients of `rita` and `ravi`."""
    return Api.of(rita), Api.of(ravi)


@pytest.fixture
def two_for_large(rule, refund, finance):
    rule(when="inputs.amount > 100", then="review", approvals=2, reason="Large refunds need finance.")
