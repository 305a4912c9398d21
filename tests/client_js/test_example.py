"""`examples/chat`, and with it the React hook, in Chromium against the demo and a scripted model."""

import contextlib
import json
import os
import re

import pytest
from playwright.sync_api import expect

from tests.clients import person
from tests.support.accessibility import assert_accessible
from tests.support.environment import CHECKOUT, free_port
from tests.support.model import Pause, Use
from tests.support.process import Process
from tests.support.waiting import wait_for

pytestmark = pytest.mark.xdist_group("vite")  # Vite runs only one preview of a project at a time.

EXAMPLE = CHECKOUT / "examples" / "chat"
SET_UP = """
from django.contrib.auth.models import Group, User
from oauth2_provider.models import Application
from tools_app.models import Agent, AgentTool, ApplicationGrant
from tools_app.people import tokens

Agent.objects.update(model_provider="openai-compatible", model_name="scripted", model_base_url=%r)
finance, rita = Group.objects.get_or_create(name="finance")[0], User.objects.create_user("rita")
rita.groups.add(finance)
AgentTool.objects.filter(tool_id="refund_order").update(approval=%r, reviewer_group=finance)
AgentTool.objects.update_or_create(agent_id="support", tool_id="pack", defaults={"enabled": True})
shop = Application.objects.create(
    name="Shop", client_id="shop", client_secret="s" * 128,
    client_type="confidential", authorization_grant_type="client-credentials",
)
ApplicationGrant.objects.create(application=shop, may_approve=True, may_delegate=True, consent_return_url=%r)
Agent.objects.get().applications.add(shop)
print(tokens.issue(rita, scopes=["tools:read", "tools:call", "tools:approve"], days=1))
"""
TOOLS = """
import pathlib, time
from tools_app import exulu

@exulu.tool(needs_approval=False, description="Packs an order.")
def pack():
    yield "1 of 2 boxes"
    while not pathlib.Path("packed").exists():
        time.sleep(0.05)
    yield "2 of 2 boxes"
"""
READING = re.compile(r"/chat/\w+(\?.*)?$")  # The address at which a page reads its stored conversation.
REFUND = {"order_id": "ORD-1001", "amount": 20}


@pytest.fixture(scope="module")
def bundle(npm, built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    npm.tool("vite", "build", "--outDir", folder, cwd=EXAMPLE)
    return folder


@pytest.fixture
def demo(deploy):
    deployment = deploy(tools=TOOLS, env={"EXULU_WORKERS": "false"})
    deployment.password = re.search(r"Password +(\S+)", deployment.serve("--demo").latest_log)[1]
    return deployment


def customers_token(demo):
    form = {"grant_type": "client_credentials", "scope": "tools:read tools:call tools:approve users:delegate"}
    shop = demo.client().post("/o/token/", data=form, auth=("shop", "s" * 128)).json()["access_token"]
    return demo.client(shop).post("/api/v1/users/zoe/tokens", json={"agent": "support"}).json()["access_token"]


@pytest.fixture
def open_app(bundle, demo, model, page, console_errors, tmp_path):
    """Opens the app for a shop's customer, and gives a reviewer's client and the process that serves the app."""
    with contextlib.ExitStack() as stack:

        def open_app(refunds_need):
            port = free_port()
            url = f"http://127.0.0.1:{port}/"
            reviewer = demo.client(demo.python(SET_UP % (model.url, refunds_need, url)))
            env = os.environ | {"EXULU_URL": demo.url, "EXULU_TOKEN": customers_token(demo)}
            command = [CHECKOUT / "node_modules/.bin/vite", "preview", "--outDir", bundle, "--port", port]
            vite = Process(command, tmp_path / "vite.log", lambda: "Local" in vite.latest_log, cwd=EXAMPLE, env=env)
            stack.callback(vite.kill)
            vite.start()
            page.goto(url)
            return reviewer, vite

        yield open_app
        page.context.close()
    # A new conversation is a 404 until its first message, and the tests break connections.
    console_errors[:] = [each for each in console_errors if not re.match("Failed to load resource.*/api/v1/", each)]


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    press(page, "Send")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def expect_said(page, *texts):
    expect(page.locator("article:not(.unsent) > .text")).to_have_text(list(texts))


def test_a_customer_comes_back_to_the_answer_after_a_restart_and_a_review(open_app, demo, model, page):
    model.script += [Use("refund_order", REFUND), "Your 20 EUR are on their way."]
    reviewer, _ = open_app(refunds_need="reviewer")
    say(page, "Please refund ORD-1001.")
    expect(page.get_by_text("Waiting for a reviewer")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert_accessible(page)
    address = page.url.partition("?")[0]
    page.close()

    demo.web.stop()
    demo.web.start()
    [call] = reviewer.get("/api/v1/calls").json()["results"]
    reviewer.post(f"/api/v1/calls/{call['id']}/approve", json={}).raise_for_status()
    wait_for(lambda: len(model.requests) == 2, what="the conversation to go on with no tab open")

    page = page.context.new_page()
    page.goto(address)
    page.get_by_role("link", name="Please refund ORD-1001.").click()
    expect_said(page, "Please refund ORD-1001.", "Your 20 EUR are on their way.")
    expect(page.get_by_role("region", name="refund_order")).to_have_attribute("data-state", "succeeded")
    assert model.tool_results() == ["Refunded 20.00 EUR on ORD-1001. This is entry 1 in the ledger."]

    # The user writes on while a second refund waits. Its card and the news then come to the open page.
    model.script += [Use("refund_order", {**REFUND, "amount": 5}), "You're welcome.", "That one was denied."]
    say(page, "And 5 more.")
    expect(page.get_by_text("Waiting for a reviewer")).to_be_visible()
    say(page, "Thanks.")
    expect(page.get_by_text("You're welcome.")).to_be_visible()
    call = reviewer.get("/api/v1/calls").json()["results"][0]
    reviewer.post(f"/api/v1/calls/{call['id']}/deny", json={}).raise_for_status()
    expect(page.get_by_text("That one was denied.")).to_be_visible()
    expect(page.get_by_role("region", name="refund_order").last).to_have_attribute("data-state", "denied")


def test_nothing_is_lost_to_a_reload_a_broken_connection_a_second_tab_or_a_refusal(open_app, model, page):
    first, second = Pause(), Pause()
    model.script += [["One, ", first, "<b>two</b>, ", second, "three."], "Next."]
    _, proxy = open_app(refunds_need="user")
    say(page, "Count.")
    expect_said(page, "Count.", "One,")

    page.reload()
    expect_said(page, "Count.", "One,")
    proxy.kill()
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    expect_said(page, "Count.", "One,")
    with page.expect_response("**/stream"):
        proxy.start()
    page.route(READING, lambda route: route.abort())  # So only the stream can bring the next word.
    first.go_on.set()
    expect_said(page, "Count.", "One, <b>two</b>,")
    page.unroute(READING)
    say(page, "And then?")
    expect_said(page, "Count.", "One, <b>two</b>,", "And then?")
    second.go_on.set()
    said = ["Count.", "One, <b>two</b>, three.", "And then?", "Next."]
    expect_said(page, *said)
    assert len(model.requests) == 2

    # A message that is refused stays, through a reload too.
    problem = json.dumps({"code": "conversation_full", "detail": "Not now."})
    page.route("**/chat", lambda route: route.fulfill(status=409, body=problem), times=1)
    say(page, "Keep this.")
    expect(page.locator(".unsent")).to_contain_text("Not now.")
    page.reload()
    press(page, "Send again")
    said += ["Keep this."] * 2
    expect_said(page, *said)
    expect(page.locator(".unsent")).to_have_count(0)

    # A page that is behind can't cut what another tab has written.
    page.route(READING, lambda route: route.abort())
    other = page.context.new_page()
    other.goto(page.url)
    say(other, "From here.")
    said += ["From here."] * 2
    expect_said(other, *said)
    press(page, "Edit")
    page.get_by_label("Your new wording").fill("Reworded.")
    press(page, "Save")
    expect(page.locator(".unsent")).to_contain_text("The conversation has changed elsewhere")
    page.unroute(READING)
    expect_said(page, *said)

    press(page, "Save and remove what follows")
    expect_said(page, *said[:4], "Reworded.", "Reworded.")
    other.evaluate("dispatchEvent(new Event('focus'))")
    expect_said(other, *said[:4], "Reworded.", "Reworded.")


def test_a_customer_approves_regenerates_stops_connects_and_trades_files(open_app, demo, model, page):
    model.script += [Use("refund_order", REFUND), "Refunded.", Use("refund_order", REFUND), ["Once more", Pause()]]
    open_app(refunds_need="user")
    say(page, "Refund ORD-1001.")
    # The second half of a double click presses nothing, since its first half was meant for something else.
    page.get_by_role("button", name="Deny").dispatch_event("click", {"detail": 2})
    press(page, "Approve")
    expect_said(page, "Refund ORD-1001.", "Refunded.")
    press(page, "Edit")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    press(page, "Cancel")
    page.get_by_role("button", name="Regenerate").evaluate("button => { button.click(); button.click(); }")
    expect_said(page, "Refund ORD-1001.", "Once more")
    press(page, "Stop")
    expect(page.get_by_text("Stopped.")).to_be_visible()
    expect_said(page, "Refund ORD-1001.", "Once more")
    assert "entry 1 in the ledger" in model.tool_results()[0]

    model.script += [400, "Back again."]
    press(page, "Go on")
    press(page, "Try again")
    expect(page.get_by_text("Back again.")).to_be_visible()

    model.script += [Use("pack"), "All packed."]
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('The storage is full.'); }; }")
    say(page, "Pack my order.")
    expect(page.get_by_role("region", name="pack")).to_contain_text("1 of 2 boxes")
    (demo.folder / "packed").touch()
    expect(page.get_by_text("All packed.")).to_be_visible()

    def draw(request):
        file_id = re.findall(r"[0-9a-f-]{36}", json.dumps(request["messages"][-1]))[0]
        return Use("chart", {"data": file_id})

    model.script += [draw, "Here it is."]
    page.locator("[type=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b"fruit,kg\nfig,3"})
    say(page, "Draw this.")
    expect(page.get_by_text("Here it is.")).to_be_visible()
    expect(page.get_by_role("img", name="chart.png")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Download a.csv")
    assert download.value.path().read_bytes() == b"fruit,kg\nfig,3"

    model.script += [Use("calendar_events", {"days": 1}), "You have a stand-up."]
    say(page, "What is on tomorrow?")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Connect").click()
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 375, "height": 700})
    assert_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    opened.value.get_by_role("button", name="Continue to demo-calendar").click()
    person.sign_in(opened.value, demo)  # at the calendar
    person.allow(opened.value, "Demo calendar tool")
    expect(opened.value.get_by_text("Your account is connected.")).to_be_visible()
    expect(page.get_by_text("You have a stand-up.")).to_be_visible()
