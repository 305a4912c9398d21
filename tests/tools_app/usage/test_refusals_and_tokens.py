from django.test import Client
from pydantic import BaseModel

from tests.support.model import Use
from tests.tools_app.usage.conftest import ended
from tools_app.models import RefusedCall, UsageTotal


class Line(BaseModel):
    sku: str


def order(customer: int, lines: list[Line], first: Line | None = None): ...


def test_refusals_count_by_cause_and_by_declared_input_and_outlive_their_log(usage, api, offer):
    offer(order, row={"alias": "buy"})
    api.execute("buy", {"customer": "Ada", "lines": [{}, {}]})
    api.execute("order", {"lines": [], "first": {"sku": []}, "surprise": 1})
    api.execute("order", "[1]")
    api.execute("nothing")

    RefusedCall.objects.all().delete()

    page = usage(agent_id="support")
    assert dict(page["refusals"]) == {"invalid_inputs": 3, "not_found": 1}
    wrong = {each.field: each.count for each in page["wrong_inputs"]}
    assert wrong == {"customer": 2, "lines": 1, "first.sku": 1, "(undeclared)": 1, "(whole)": 1}


def test_what_callers_make_up_is_not_stored_and_adds_no_rows(api, offer):
    offer(order)

    def misuse(word):
        api.execute("order", {"customer": 1, "lines": [{"sku": "a", word: 1}], word: 1, f"customer.{word}": 1})
        api.execute(word)
        api.execute("order", agent=word)
        return UsageTotal.objects.count()

    assert misuse("made_up") == misuse("made_up_too")
    assert "made_up" not in str(list(UsageTotal.objects.values()))


def test_tokens_count_for_the_agent_whose_model_used_them(usage, chat, model, billing):
    model.script = [Use("ask_billing", {"message": "Hello"}), "Hello to you.", "It says hello."]

    chat.say("Greet billing")

    tokens = {line.scope.agent_id: line.tally.tokens for line in usage()["agents"]["shown"]}
    assert tokens == {"support": {"input": 40, "output": 10}, "billing": {"input": 20, "output": 5}}


def test_the_metrics_have_failures_refusals_approvals_and_tokens(api, offer, chat, model, paid, count_all, settings):
    settings.EXULU_METRICS_TOKEN = "t" * 32
    offer(order)
    api.execute("order", {"lines": []})
    api.decide("deny", api.call("pay"))
    ended(status="failed", error_code="timeout", days_ago=500)
    chat.say("Hello")
    count_all()

    text = Client().get("/metrics", headers={"Authorization": f"Bearer {'t' * 32}"}).text

    assert set(text.splitlines()) >= {
        'exulu_failures_total{code="timeout",tool="work"} 1.0',
        'exulu_refusals_total{code="invalid_inputs",tool="order"} 1.0',
        'exulu_invalid_inputs_total{field="customer",tool="order"} 1.0',
        'exulu_approvals_total{answer="denied",tool="pay"} 1.0',
        'exulu_approval_wait_seconds_count{tool="pay"} 1.0',
        'exulu_model_tokens_total{agent="support",kind="input"} 20.0',
    }
