import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.deployment import wait_until_final
from tests.support.environment import find_program
from tests.support.receiver import SECRET, Receiver
from tests.support.waiting import wait_for


def printed(web, pattern):
    return re.search(pattern, web.latest_log)[1]


def execute(client, tool, **inputs):
    return client.post(f"/api/v1/agents/support/tools/{tool}/execute", json={"inputs": inputs}).json()


def configure(demo, tool, **config):
    demo.apply(json.dumps({"agents": {"support": {"tools": {tool: {"config": config}}}}}))


@pytest.fixture
def demo(deploy):
    # With one request thread, a tool that calls its own server would deadlock if a waiting client held it.
    deployment = deploy(env={"EXULU_DEMO": "true", "EXULU_WEB_THREADS": 1})
    deployment.serve()
    return deployment


@pytest.fixture
def api(demo):
    return demo.client(printed(demo.web, r"Bearer ([^']+)"))


def test_the_printed_curl_line_and_password_work(deploy, page):
    find_program("curl", package="curl")
    web = deploy().serve("--demo", env={"EXULU_WORKERS": "false"})

    reply = subprocess.run(["sh", "-c", printed(web, r"(curl .*)")], capture_output=True, check=True).stdout
    page.goto(printed(web, r"Admin +(\S+)"))
    page.get_by_label("Username").fill(printed(web, r"Username +(\S+)"))
    page.get_by_label("Password").fill(printed(web, r"Password +(\S+)"))
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("link", name="Agents", exact=True).first.click()
    page.wait_for_url("**/agent/")

    assert json.loads(json.loads(reply)["result"])["price"] == 200
    assert "Customer support" in page.content()


def test_an_administrators_edits_take_effect_and_outlast_a_start_on_another_port(demo, api):
    password = printed(demo.web, r"Password +(\S+)")
    assert "no product PROD-999" in execute(api, "price_lookup", sku="PROD-999")["error"]["message"]
    configure(demo, "price_lookup", catalog_api_key="demo_catalog_key", discount_percent=25, include_name=False)
    demo.web.stop()

    second = demo.serve()

    assert printed(second, r"Password +(\S+)") == password
    client = demo.client(printed(second, r"Bearer ([^']+)"), web=second)
    quote = {"sku": "PROD-001", "price": 165, "currency": "USD"}
    assert json.loads(execute(client, "price_lookup", sku="PROD-001", currency="USD")["result"]) == quote
    from_python = demo.python(
        "from exulu_platform.demo.agent_tools import price_lookup\n"
        "print(price_lookup.execute(agent='support', inputs={'sku': 'PROD-001', 'currency': 'USD'}).result)"
    )
    assert json.loads(from_python) == quote


def test_indexing_is_a_job_whose_pages_can_then_be_searched(demo, api):
    configure(demo, "batch_index_docs", seconds_per_page=0)
    assert execute(api, "search_docs", query="refund")["items"] == []

    job = wait_until_final(api, execute(api, "batch_index_docs")["job"])
    elsewhere = wait_until_final(api, execute(api, "batch_index_docs", urls=[f"{demo.url}/admin/"])["job"])

    assert json.loads(job["result"])["indexed"] == 6
    assert api.get(f"/api/v1/calls/{job['id']}/events").text.count("event: progress") == 6
    assert execute(api, "search_docs", query="refund")["items"][0]["id"] == "refunds"
    assert "not one of the demo's pages" in elsewhere["error"]["message"]


def test_a_refund_waits_for_approval_and_enters_the_ledger_once(demo, api):
    call = execute(api, "refund_order", order_id="ORD-1001", amount=20)
    assert call["status"] == "awaiting_approval"

    for _ in range(2):
        approved = api.post(f"/api/v1/calls/{call['id']}/approve", json={}).json()

    assert approved["result"] == "Refunded 20.00 EUR on ORD-1001. This is entry 1 in the ledger."
    assert demo.python("from exulu_platform.demo.models import Refund; print(Refund.objects.count())") == "1"
    assert execute(api, "add_numbers", a=2, b="3")["result"] == "5"


def test_a_return_announces_its_wait_outlasts_a_kill_and_makes_each_step_once(demo, api):
    with Receiver() as receiver:
        hook = {"url": receiver.url, "secret": "hook", "events": ["call.awaiting_approval", "call.finished"]}
        demo.apply(json.dumps({"variables": {"hook": {"value": SECRET}}, "webhooks": {"ops": hook}}))
        call = execute(api, "return_order", order_id="ORD-1001", sku="PROD-001")
        assert call["status"] == "awaiting_approval"
        wait_for(lambda: ("call.awaiting_approval", "return_order") in receiver.events(), what="the announcement")
        told = next(each["body"]["data"] for each in receiver.got if each["body"]["data"]["id"] == call["id"])

        demo.web.kill(children=True)
        demo.web.start()

        assert api.post(f"/api/v1/calls/{told['action']['call']}/approve", json={}).json()["status"] == "succeeded"
        final = wait_until_final(api, call["id"])
        wait_for(lambda: ("call.finished", "return_order") in receiver.events(), what="the news of its end")

    assert final["result"].startswith("Refunded 200.00 EUR on ORD-1001. This is entry 1 in the ledger.")
    record = demo.python(
        "from exulu_platform.demo.models import Refund\n"
        "from tools_app.models import Call\n"
        "steps = Call.objects.exclude(parent=None).order_by('step')\n"
        "print(Refund.objects.count(), *(f'{it.step}:{it.tool_id}:{it.attempt}' for it in steps))"
    )
    assert record == "1 1:price_lookup:1 2:refund_order:1 3:search_docs:1"


def test_an_existing_administrator_keeps_their_password_and_no_token_is_printed(deploy):
    deployment = deploy(env={"EXULU_WORKERS": "false"})
    deployment.token("admin", password="their-own")

    web = deployment.serve("--demo")

    assert "the one you chose" in web.log
    assert "Bearer" not in web.log


def connect_calendar(page, web):
    page.get_by_role("button", name="Continue to demo-calendar").click()
    expect(page.get_by_role("heading", name="Demo calendar tool")).to_be_visible()
    expect(page.get_by_text(f"go back to 127.0.0.1:{web.port}")).to_be_visible()
    page.get_by_role("button", name="Allow").click()
    expect(page.get_by_role("heading", name="demo-calendar is connected")).to_be_visible()


def test_consent_in_a_browser_puts_the_calendars_events_in_the_waiting_call_on_any_port(deploy, page):
    find_program("curl", package="curl")
    demo = deploy(env={"EXULU_DEMO": "true", "EXULU_WORKERS": "false"})
    web = demo.serve()
    token = printed(web, r"Bearer ([^']+)")
    line = (
        printed(web, r"(curl .*)").replace("price_lookup", "calendar_events").replace('"sku": "PROD-001"', '"days": 2')
    )
    reply = subprocess.run(["sh", "-c", f"{line} -w '%{{http_code}}'"], capture_output=True, check=True).stdout
    call = json.loads(reply[:-3])
    assert reply.endswith(b"202")

    page.goto(call["action"]["url"])
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(printed(web, r"Password +(\S+)"))
    page.get_by_label("Password").press("Enter")
    connect_calendar(page, web)

    result = json.loads(wait_until_final(demo.client(token), call["id"])["result"])
    assert (result["owner"], len(result["events"])) == ("admin", 2)
    assert demo.client(token).get("/demo/calendar/events?days=2").status_code == 401

    page.goto("about:blank")  # It would go on asking the stopped server about the call.
    web.stop()
    calendar_token = demo.python(
        "from django.utils import timezone\n"
        "from tools_app.models import Connection\n"
        "print(Connection.objects.get().tokens()['access_token'])\n"
        "Connection.objects.update(expires_at=timezone.now())"
    )
    web = demo.serve()
    api, calendar = demo.client(token, web=web), demo.client(calendar_token, web=web)

    assert calendar.get("/demo/calendar/events?days=2").status_code == 200
    assert {calendar.get(f"/api/v1/{path}").status_code for path in ("agents", "calls", "connections")} == {403}
    assert len(json.loads(execute(api, "calendar_events", days=30)["result"])["events"]) == 5
    assert calendar.get("/demo/calendar/events?days=2").status_code == 401  # the refresh replaced it
    assert execute(api, "calendar_events", days=31)["code"] == "invalid_inputs"

    api.delete("/api/v1/connections/demo-calendar")
    call = execute(api, "calendar_events", days=1)
    page.goto(call["action"]["url"])
    connect_calendar(page, web)

    assert wait_until_final(api, call["id"])["status"] == "succeeded"
    assert "not revoked" not in demo.logs


def test_on_plain_http_under_a_host_name_the_demo_runs_without_its_calendar(deploy):
    demo = deploy(env={"EXULU_DEMO": "true", "EXULU_PUBLIC_URL": "http://demo.localhost"})

    tools = demo.manage("tools").stdout

    assert ("add_numbers" in tools, "calendar_events" in tools) == (True, False)


def test_the_chart_reads_a_german_table_whose_heading_has_a_comma(api):
    call = execute(api, "chart", data="data:,Monat;Umsatz,%20netto%0AM%E4rz;1250,5")

    assert call["result"] == "The bars show Umsatz, netto, from the top: März (1250.5)."


def test_the_demo_starts_without_importing_what_draws_charts(demo):
    code = "import sys; from tools_app import exulu; print('chart' in exulu.tools, 'matplotlib' in sys.modules)"

    assert demo.python(code) == "True False"


def test_the_chart_says_when_it_leaves_lines_out(api):
    whole, cut = (execute(api, "chart", data="data:,m,sales" + "%0AJan,1" * count)["result"] for count in (50, 51))
    assert (whole.count("Jan"), cut) == (50, f"{whole} The file has more lines, which are left out.")


def test_the_warehouse_and_the_shops_api_are_already_connected_and_their_writes_need_approval(demo, api):
    waiting = execute(api, "warehouse_reserve", sku="PROD-002", quantity=3)
    assert execute(api, "warehouse_stock", sku="PROD-002")["result"] == "Gooseneck kettle: 40 in stock."

    assert api.post(f"/api/v1/calls/{waiting['id']}/approve", json={}).json()["result"].endswith("37 in stock.")
    assert demo.manage("sync", "warehouse").stdout == "No changes.\n"

    assert "PROD-002" in execute(api, "shop_listProducts", name="kettle")["result"]
    assert "Mara Lindqvist" in execute(api, "shop_getCustomer", customer_id="C-1001")["result"]
    waiting = execute(api, "shop_cancelReservations", sku="PROD-002")
    assert api.post(f"/api/v1/calls/{waiting['id']}/approve", json={}).json()["result"] == '{"cancelled": 1}'


def test_a_large_credit_waits_for_both_reviewers_and_a_customers_card_is_hidden(demo, api):
    small, large = (execute(api, "shop_giveCredit", body={"order": "ORD-1001", "amount": it}) for it in (20, 250))
    assert (small["status"], large["action"]["approvals"]) == ("succeeded", {"given": 0, "needed": 2})

    for name in "reviewer1", "reviewer2":
        demo.client(demo.token(name)).post(f"/api/v1/calls/{large['id']}/approve", json={}).raise_for_status()

    assert api.get(f"/api/v1/calls/{large['id']}?wait=30").json()["status"] == "succeeded"
    assert "4111" not in execute(api, "shop_getCustomer", customer_id="C-1001")["result"]


FITTED = """
applications:
  Webshop: {kind: backend, client_id: webshop, secret: {from_env: WEBSHOP_SECRET}, may_delegate: true}
toolsets:
  customers:
    tools:
      shop_getCustomer:
        enabled: true
        alias: my_account
        from_user: {customer_id: external_id}
        result: {hide: [ssn, card_number], redact: [card]}
agents:
  billing: {toolsets: [customers], applications: [Webshop]}
  sales: {toolsets: [customers], applications: [Webshop]}
  returns: {toolsets: [customers], applications: [Webshop]}
"""


@pytest.mark.database("sqlite")
def test_customers_get_only_their_own_record_and_one_edit_reaches_three_agents(deploy, page):
    secret = "s" * 40
    demo = deploy(env={"EXULU_DEMO": "true", "EXULU_WORKERS": "false", "WEBSHOP_SECRET": secret})
    web = demo.serve()
    demo.apply(FITTED)
    grant = {"grant_type": "client_credentials", "scope": "tools:read tools:call users:delegate"}
    backend = demo.client(demo.client().post("/o/token/", data=grant, auth=("webshop", secret)).json()["access_token"])

    def browser_of(customer, agent):
        token = backend.post(f"/api/v1/users/{customer}/tokens", json={"agent": agent}).json()["access_token"]
        return demo.client(token)

    def my_account(customer, **inputs):
        url = "/api/v1/agents/sales/tools/my_account/execute"
        return browser_of(customer, "sales").post(url, json={"inputs": inputs}).json()

    def names():
        lists = [browser_of("C-1001", it).get(f"/api/v1/agents/{it}/tools") for it in ("billing", "sales", "returns")]
        return [[name for name in ("my_account", "my_record") if f'"{name}"' in each.text] for each in lists]

    for customer, name in ("C-1001", "Mara Lindqvist"), ("C-1002", "Tomas Okafor"):
        record = json.loads(my_account(customer)["result"])
        assert (record["name"], sorted(record)) == (name, ["email", "id", "name", "notes"])
        assert "[redacted-card]" in record["notes"]
        assert my_account(customer, customer_id="C-1001")["code"] == "invalid_inputs"
    stored = demo.python("from tools_app.models import Call\nprint(list(Call.objects.values()))")
    assert "Tomas Okafor" in stored
    assert not re.search("4111.?1111|5555.?5555", stored + demo.logs)

    page.goto(f"{web.url}/admin/tools_app/toolset/customers/change/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(printed(web, r"Password +(\S+)"))
    page.get_by_role("button", name="Log in").click()
    page.locator("[data-tool=shop_getCustomer] [data-open]").click()
    page.get_by_label("Alias").fill("my_record")
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.locator(".messagelist")).to_contain_text("was changed")
    assert names() == [["my_record"]] * 3

    page.get_by_role("link", name="History", exact=True).click()
    page.get_by_role("link", name="Undo this").first.click()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".messagelist")).to_contain_text("was put back")
    assert names() == [["my_account"]] * 3


def test_erasing_a_person_empties_their_refunds_and_nobody_elses(deploy):
    left = deploy(env={"EXULU_DEMO": "true"}).python(
        """
from django.contrib.auth.models import User
from django.core.management import call_command
from exulu_platform.demo.agent_tools import refund_order
from exulu_platform.demo.models import Refund
from tools_app import testing
from tools_app.audit import erasure

call_command("migrate", verbosity=0)
for name in "ada", "bob":
    inputs = {"order_id": f"{name}-1", "amount": 5, "reason": f"{name} moved"}
    testing.approve(testing.submit(refund_order, inputs, user=User.objects.create_user(name)))
erasure.erase(erasure.Person.named("ada"))
print([f"{each} {each.reason}" for each in Refund.objects.order_by("pk")])
"""
    )

    assert left.strip() == "['5.00 EUR on (erased) ', '5.00 EUR on bob-1 bob moved']"
