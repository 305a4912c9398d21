import re
import threading

import pytest
from django.db import connections
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.model import CutOff, Model, Pause, Use
from tests.support.waiting import wait_for
from tools_app.calls import decide
from tools_app.chat import upkeep
from tools_app.models import Agent, AgentTool, Call, Conversation

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def panel(site, page, root, support, model):
    Agent.objects.update(model_provider="openai-compatible", model_name="scripted", model_base_url=model.url)
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": site}])
    page.goto(f"{site}/admin/tools_app/agent/support/chat/")


def say(page, text):
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.get_by_role("textbox", name="Message").fill(text)
    page.get_by_role("textbox", name="Message").press("Enter")


def call_of(page, tool):
    return page.get_by_role("group", name=f"Call of {tool}").last


def expect_answer(page, text):
    expect(page.locator(".exulu-chat-assistant").last).to_contain_text(text, timeout=30_000)


def go_on_by_itself():
    """A deployment has a sweeper for this, and the tests' server has none."""
    wait_for(upkeep.sweep)


def save_with_model(page, model):
    page.get_by_label("Provider:").select_option("openai-compatible")
    page.get_by_label("Model:").fill("scripted")
    page.get_by_label("Base URL:").fill(model.url)
    page.get_by_role("button", name="Save and continue editing").click()
    page.get_by_role("link", name="Try it in a chat").click()


def test_the_demo_quotes_refunds_once_connects_a_calendar_and_is_asked_by_another_agent(deploy, page, model):
    demo = deploy(env={"EXULU_DEMO": "true", "EXULU_WORKERS": "false"})
    web = demo.serve("--demo")
    page.set_default_timeout(30_000)
    page.goto(f"{web.url}/admin/tools_app/agent/support/change/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(wait_for(lambda: re.search(r"Password +(\w+)", web.log))[1])
    page.get_by_role("button", name="Log in").click()
    save_with_model(page, model)
    price, refund = Use("price_lookup", {"sku": "PROD-001"}), Use("refund_order", {"order_id": "7", "amount": 200})
    model.script = [price, refund, lambda request: " ".join(model.tool_results())]

    say(page, "what does PROD-001 cost, and refund order 7")
    call_of(page, "refund_order").get_by_role("button", name="Approve").dblclick()
    expect_answer(page, re.compile(r'"price": ?200.*entry 1 in the ledger'))

    model.script = [Use("calendar_events", {"days": 2})]
    say(page, "What is coming up?")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Connect your account").click()
    opened.value.get_by_role("button", name="Continue to demo-calendar").click()
    opened.value.get_by_role("button", name="Allow").click()
    expect_answer(page, '"events"')

    page.goto(f"{web.url}/admin/tools_app/agent/add/")
    page.get_by_label("Id:").fill("front")
    page.get_by_label("Name:").fill("Front desk")
    page.get_by_role("switch", name="Ask Customer support").check()
    save_with_model(page, model)
    model.script = [Use("ask_support", {"message": "Refund order 7"}), refund]
    say(page, "Ask support to refund order 7")
    page.get_by_role("button", name="Approve").click()
    expect_answer(page, "entry 2 in the ledger")
    expect(call_of(page, "ask_support")).to_contain_text("Succeeded")


def test_progress_denial_and_markup_are_shown_as_text_and_accessibly(panel, page, model, offer):
    go_on = threading.Event()

    @offer(needs_approval=True)
    def note(text: str):
        yield f"Writing {text}"
        go_on.wait(30)
        return "Written."

    model.script = [[MARKUP, Use("note", {"text": MARKUP}), Use("note", {"text": "more"})]]
    say(page, MARKUP)
    expect(page.get_by_text("A call waits for an answer.")).to_be_visible(timeout=30_000)
    for scheme in "dark", "light":
        page.emulate_media(color_scheme=scheme)
        page.wait_for_function("document.getAnimations().length === 0")
        assert_accessible(page)

    page.get_by_role("button", name="Approve").first.click()
    expect(page.get_by_text(f"Writing {MARKUP}")).to_be_visible()
    go_on.set()
    expect(page.get_by_text("Written.")).to_be_visible()
    call_of(page, "note").get_by_label("Reason").fill("Enough")
    call_of(page, "note").get_by_role("button", name="Deny").click()

    expect_answer(page, "denied because: Enough")
    expect(page.get_by_role("log").locator("img")).to_have_count(0)


def test_an_error_is_retried_and_conversations_are_begun_listed_and_deleted(panel, page, model, offer):
    offer(lambda: "Done.", id="work")
    model.script = [Use("work"), 401]
    say(page, "Go")
    expect(page.get_by_role("alert")).to_contain_text("refused the key", timeout=30_000)

    page.get_by_role("button", name="Try again").click()
    expect_answer(page, "Done.")
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_role("log")).to_be_empty()
    model.script = [Use("work"), "Done again."]
    say(page, "Again")

    expect_answer(page, "Done again.")
    assert len(model.requests[-1]["messages"]) == 3
    assert Call.objects.count() == len({call.conversation for call in Call.objects.all()}) == 2

    listed = page.get_by_role("navigation", name="Your conversations").get_by_role("listitem").get_by_role("link")
    expect(listed).to_have_text(["Again", "Go"])
    listed.last.click()
    expect(page.locator(".exulu-chat-user")).to_have_text(["Go"])
    expect(page.get_by_text("Tokens: 40 in, 10 out")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()

    expect(listed).to_have_text(["Again"])
    assert (Conversation.objects.get().title, Call.objects.count()) == ("Again", 2)


@pytest.fixture
def asked(panel, page, model, offer, finance):
    """Has the model ask for a payment, and gives its waiting call."""
    offer(lambda: "Paid.", id="pay", needs_approval=True, row={"reviewer_group": finance})

    def asked(approval="user"):
        AgentTool.objects.update(approval=approval)
        model.script = [Use("pay")]
        say(page, "Pay")
        expect(page.get_by_text("A call waits for an answer.")).to_be_visible(timeout=30_000)
        return Call.objects.latest("created_at")

    return asked


def test_the_answer_comes_by_itself_after_a_decision_made_elsewhere(asked, page, model, rita):
    call = asked("reviewer")
    say(page, "Hello?")
    expect_answer(page, "Hello?")
    expect(call_of(page, "pay")).to_contain_text("Awaiting approval")

    model.script = ["The reviewer has agreed."]
    decide.approve(call, by=rita)
    go_on_by_itself()
    expect_answer(page, "The reviewer has agreed.")
    expect(call_of(page, "pay")).to_contain_text(re.compile(r"Succeeded.*Paid\.", re.DOTALL))
    assert str(call.pk) in call_of(page, "pay").get_by_role("link", name="Record").get_attribute("href")

    call = asked()
    decide.approve(call, by=call.user)
    go_on_by_itself()
    expect_answer(page, "Paid.")


def test_an_approval_that_is_lost_on_the_way_is_asked_for_again(asked, page, console_errors):
    asked()
    page.route("**/chat", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("connection was lost")
    expect(call_of(page, "pay")).to_contain_text("Awaiting approval")
    console_errors.clear()
    assert Call.objects.get().status == "awaiting_approval"

    page.get_by_role("button", name="Approve").click()
    expect_answer(page, "Paid.")


def test_a_long_jobs_card_ends_with_the_job(panel, page, model, offer, jobs, monkeypatch):
    monkeypatch.setattr("tools_app.chat.settling.JOB_SECONDS", 0)
    model.script = [Use(offer(lambda: "Exported.", id="export", background=True).id)]
    say(page, "Export")
    expect_answer(page, "is queued")

    worker = threading.Thread(target=lambda: (jobs.run(), connections.close_all()))
    worker.start()
    worker.join()

    expect(call_of(page, "export")).to_contain_text(re.compile(r"Succeeded.*Exported\.", re.DOTALL))


def test_a_silent_model_can_be_stopped(panel, page, model):
    model.script = [lambda request: model.closing.wait() and "Late"]
    say(page, "Hello")
    wait_for(lambda: model.requests)

    page.get_by_role("button", name="Stop").click()

    expect(page.get_by_role("alert")).to_contain_text("Stopped.")
    assert Conversation.objects.get().status == "idle"
    say(page, "Again")
    expect_answer(page, "Again")


def test_an_empty_reply_and_one_that_was_cut_off_each_get_a_notice(panel, page, model):
    model.script = ["", CutOff("It is")]

    for notice in "with nothing", "cut off":
        say(page, "Go")
        expect(page.locator("#exulu-chat")).to_contain_text(notice, timeout=30_000)


def test_a_message_stays_in_the_form_until_it_arrives_and_makes_one_turn(panel, page, model, console_errors):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    box, cookies = page.get_by_role("textbox", name="Message"), page.context.cookies()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.context.clear_cookies()
    say(page, "First")
    expect(page.get_by_role("link", name="Log in in another tab")).to_be_visible()
    page.context.add_cookies([each for each in cookies if each["name"] == "sessionid"])
    page.route("**/chat", lose_the_reply, times=1)
    box.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("connection was lost", timeout=30_000)
    expect(box).to_have_value("First")

    box.press("Enter")

    expect_answer(page, "First")
    expect(box).to_be_empty()
    assert len(model.requests) == 1
    console_errors.clear()


def test_a_reload_in_the_middle_of_an_answer_goes_on_where_it_was(panel, page, model):
    pause = Pause()
    model.script = [["One, ", pause, "two."]]
    say(page, "Count")
    expect_answer(page, "One,")

    page.reload()
    expect_answer(page, "One,")
    pause.go_on.set()

    expect(page.locator(".exulu-chat-user, .exulu-chat-assistant")).to_have_text(["Count", "One, two."])
    assert len(model.requests) == 1
