"""The recipes of docs/guides/policies.md, applied to the demo as they are printed."""

import json
import re

import pytest

from tests.support.deployment import wait_until_final
from tests.support.docs import blocks
from tests.support.environment import CHECKOUT
from tests.support.waiting import wait_for

PAGE = "docs/guides/policies.md"
SECRET = "s" * 40


class Demo:
    def __init__(self, deployment):
        self.deployment = deployment
        self.admin = deployment.client(re.search(r"Bearer ([^']+)", deployment.serve().latest_log)[1])
        self.reviewers = [deployment.client(deployment.token(name)) for name in ("reviewer1", "reviewer2")]

    def apply(self, recipes, *, dry_run=False):
        self.deployment.python(
            "from tools_app.setup import manifest\n"
            f"for recipe in {recipes!r}:\n"
            f"    assert manifest.apply(recipe, dry_run={dry_run}), recipe"
        )

    def call(self, tool, agent="support", **inputs):
        return self.admin.post(f"/api/v1/agents/{agent}/tools/{tool}/execute", json={"inputs": inputs}).json()


def approve(client, call, **body):
    return client.post(f"/api/v1/calls/{call['id']}/approve", json=body).json()


def an_amount_threshold(demo):
    assert demo.call("refund_order", order_id="ORD-1001", amount=20)["status"] == "succeeded"
    held = demo.call("refund_order", order_id="ORD-1001", amount=80)
    assert (held["status"], held["rules"]) == ("awaiting_approval", ["large_refunds"])
    assert approve(demo.admin, held)["status"] == "succeeded"


def a_list_of_allowed_values(demo):
    denied = demo.call("warehouse_reserve", sku="PROD-001", quantity=1)
    assert denied["code"] == "rule_denied"
    assert "Only kettles and filters" in denied["detail"]
    assert demo.call("warehouse_reserve", sku="PROD-002", quantity=1)["status"] == "awaiting_approval"


def the_callers_own_id(demo):
    grant = {"grant_type": "client_credentials", "scope": "tools:call users:delegate"}
    token = demo.deployment.client().post("/o/token/", data=grant, auth=("webshop", SECRET)).json()["access_token"]
    webshop = demo.deployment.client(token)
    webshop.headers["Exulu-User"] = "C-1002"
    url = "/api/v1/agents/storefront/tools/shop_getCustomer/execute"

    assert "Tomas Okafor" in webshop.post(url, json={"inputs": {}}).json()["result"]
    assert webshop.post(url, json={"inputs": {"customer_id": "C-1001"}}).json()["code"] == "invalid_inputs"


def two_approvers(demo):
    held = demo.call("shop_cancelReservations", sku="PROD-002")
    assert [approve(each, held)["status"] for each in demo.reviewers] == ["awaiting_approval", "succeeded"]


def a_correction(demo):
    held = demo.call("refund_order", order_id="ORD-1002", amount=80)
    done = approve(demo.admin, held, changes={"amount": 60})
    assert (done["status"], done["inputs"]["amount"], done["original_inputs"]["amount"]) == ("succeeded", 60, 80)
    assert "60" in done["result"]


def redaction(demo):
    assert json.loads(demo.call("shop_getCustomer", customer_id="C-1001")["result"]) == {
        "id": "C-1001",
        "name": "Mara Lindqvist",
        "email": "[redacted-email]",
        "notes": "Prefers a coarse grind. Paid by phone with the card [redacted-card].",
    }


def trimming(demo):
    names = json.loads(demo.call("shop_listProducts")["result"])
    assert names == ["Espresso grinder", "Gooseneck kettle", "Paper filters, 100"]


def renaming(demo):
    listed = demo.admin.get("/api/v1/agents/support/tools").text
    assert all(words in listed for words in ('"give_credit"', "only after a complaint", "In EUR, with tax."))
    assert demo.call("give_credit", body={"order": "ORD-1001", "amount": 20})["status"] == "succeeded"
    assert demo.call("give_credit", body={"order": "ORD-1001", "amount": 200})["rules"] == ["large_credits"]


def a_shared_set(demo):
    for agent in "sales", "purchasing":
        assert "in stock" in demo.call("warehouse_stock", agent, sku="PROD-002")["result"]
        assert demo.call("warehouse_reserve", agent, sku="PROD-002", quantity=1)["action"]["approver"] == "reviewer"


def a_nightly_run(demo):
    due = demo.deployment.python(
        "from zoneinfo import ZoneInfo\n"
        "from django.utils import timezone\n"
        "from tools_app.models import ScheduleState\n"
        "state = ScheduleState.objects.filter(pk='nightly_stock')\n"
        "print(state.get().due_at.astimezone(ZoneInfo('Europe/Berlin')).time())\n"
        "state.update(due_at=timezone.now())"
    )
    assert due in ("02:00:00", "03:00:00")  # The night on which the clocks go forward has no two o'clock.
    find = (
        "from tools_app.models import Call\n"
        "print(*Call.objects.filter(origin='schedule', tool_id='warehouse_stock').values_list('pk', flat=True))"
    )
    call_id = wait_for(lambda: demo.deployment.python(find), what="the schedule's call")
    assert wait_until_final(demo.admin, call_id)["result"] == "Espresso grinder: 40 in stock."


EFFECTS = {
    "An amount threshold": an_amount_threshold,
    "A list of allowed values": a_list_of_allowed_values,
    "The caller's own id": the_callers_own_id,
    "Two approvers": two_approvers,
    "A correction": a_correction,
    "Redaction": redaction,
    "Trimming": trimming,
    "Renaming": renaming,
    "A shared set": a_shared_set,
    "A nightly run": a_nightly_run,
}


@pytest.mark.database("sqlite")
def test_each_recipe_applies_alone_and_has_its_effect_beside_the_others(deploy):
    recipes = blocks(PAGE, "yaml")
    assert re.findall(r"^## (.*)", (CHECKOUT / PAGE).read_text(), re.MULTILINE) == list(EFFECTS)
    assert len(recipes) == len(EFFECTS)
    demo = Demo(deploy(env={"EXULU_DEMO": "true", "WEBSHOP_SECRET": SECRET}))

    demo.apply(recipes, dry_run=True)
    demo.apply(recipes)

    for has_its_effect in EFFECTS.values():
        has_its_effect(demo)
