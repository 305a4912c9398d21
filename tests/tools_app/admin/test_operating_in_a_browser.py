import threading
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.provider import Provider
from tools_app import OAuthConfig, ToolContext, ToolError
from tools_app.models import AgentTool, Call

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(site, page, root):
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": site}])
    return lambda path="": page.goto(f"{site}/admin/{path}")


@pytest.fixture
def run(visit, page):
    def run(tool):
        visit(f"tools_app/call/try/{AgentTool.objects.get(tool_id=tool.id).pk}/")
        page.get_by_role("button", name="Run").click()

    return run


def assert_accessible_in_both_themes(page):
    for scheme in "dark", "light":
        page.emulate_media(color_scheme=scheme)
        page.wait_for_function("document.getAnimations().length === 0")
        assert_accessible(page)


def test_from_the_front_page_to_why_a_call_failed_and_on_to_the_refusals(visit, page, api, offer):
    @offer
    def lookup(sku: str):
        yield MARKUP
        raise ToolError(f"No product {sku}.")

    api.call(lookup, {"sku": MARKUP})
    api.execute(lookup, {"skew": 1})
    visit()
    assert_accessible_in_both_themes(page)
    page.get_by_role("link", name="Lookup").first.click()
    page.locator("#id_q").fill("ada")
    page.get_by_role("button", name="Search").click()
    assert_accessible_in_both_themes(page)

    page.locator("#content tbody a").click()
    expect(page.get_by_text(f"No product {MARKUP}.")).to_be_visible()
    assert_accessible_in_both_themes(page)

    page.go_back()
    page.locator("#content").get_by_role("link", name="Refusals").click()
    expect(page.locator("#id_q")).to_have_value("ada")
    expect(page.get_by_text("skew: unknown field")).to_be_visible()
    assert_accessible(page)


def test_a_waiting_call_is_cancelled_from_its_page(visit, page, api, offer):
    api.call(offer(lambda: "paid", id="pay", needs_approval=True))
    visit()

    page.get_by_role("link", name="pay", exact=True).click()
    page.get_by_label("Reason").fill("Ada has left.")
    page.get_by_role("button", name="Cancel the call").click()

    expect(page.get_by_text("Cancelled by root. Ada has left.")).to_be_visible()
    assert_accessible(page)


def test_the_empty_page_leads_to_a_first_call_with_approval_and_live_progress(visit, page, offer):
    go_on = threading.Event()

    @offer(needs_approval=True)
    def count(up_to: int):
        yield MARKUP
        go_on.wait(60)
        yield f"Counted to {up_to}"

    visit()
    assert_accessible(page)
    page.get_by_role("link", name="Try it").click()
    page.get_by_label("up_to").fill("2.5")
    page.get_by_label("up_to").press("Enter")
    expect(page.locator(".errorlist")).to_contain_text("valid integer")
    expect(page.get_by_label("up_to")).to_be_focused()
    page.get_by_label("up_to").fill("3")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("status")).to_have_text("Awaiting approval")
    assert_accessible_in_both_themes(page)

    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_label("Progress")).to_have_text(MARKUP)
    go_on.set()

    expect(page.locator("[data-part=result]")).to_have_text("Counted to 3")
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Succeeded")
    assert Call.objects.count() == 1


def test_a_tried_call_is_denied_or_cancelled(run, page, offer):
    tool = offer(lambda: "paid", id="pay", needs_approval=True)

    for button, status in ("Deny", "Denied"), ("Cancel the call", "Cancelled"):
        run(tool)
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("status")).to_have_text(status)


def test_a_tried_call_goes_on_after_consent(run, page, offer, site):
    def diary(ctx: ToolContext):
        return "Lunch at noon"

    with Provider() as provider:
        run(offer(diary, oauth=OAuthConfig(**provider.options, scopes=["read"])))
        link = page.get_by_role("link", name="Connect your account")
        expect(link).to_be_visible()
        token = page.locator("#exulu-try [name=csrfmiddlewaretoken]").input_value()
        asked = page.request.post(link.get_attribute("href"), headers={"X-CSRFToken": token}, max_redirects=0)
        page.request.get(f"{site}/oauth/callback", params=provider.agree(asked.headers["location"]))

        expect(page.locator("[data-part=result]")).to_have_text("Lunch at noon")


def test_try_runs_on_enter_and_shows_what_an_approval_is_for(visit, page, offer):
    go_on = threading.Event()

    @offer(needs_approval=True)
    def pay(note: str, amount: int = 1):
        go_on.wait(60)
        return f"Paid {amount}."

    visit(f"tools_app/call/try/{AgentTool.objects.get().pk}/")
    page.get_by_label("amount").press_sequentially("1-2")
    page.get_by_label("note").fill("Rent")
    page.get_by_label("note").press("Enter")
    expect(page.locator(".errorlist")).to_contain_text("Enter a whole number")
    page.get_by_label("amount").fill("5")
    page.get_by_role("button", name="Run").dblclick()
    expect(page.get_by_role("status")).to_have_text("Awaiting approval")
    page.get_by_label("amount").fill("7")
    expect(page.locator("[data-part=inputs]")).to_contain_text('"amount": 5')
    expect(page.get_by_text("You have changed the form since")).to_be_visible()

    cookies = page.context.cookies()
    page.context.clear_cookies()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("link", name="Log in in another tab")).to_be_visible()
    page.context.add_cookies([each for each in cookies if each["name"] == "sessionid"])
    page.get_by_role("button", name="Approve").dblclick(delay=200)
    go_on.set()

    expect(page.locator("[data-part=result]")).to_have_text("Paid 5.")
    assert Call.objects.get().inputs == {"note": "Rent", "amount": 5}


def test_a_calls_page_keeps_up_with_it_and_enter_cancels_nothing(visit, page, api, offer):
    call = api.call(offer(lambda: "All paid.", id="pay", needs_approval=True))
    visit(f"tools_app/call/{call['id']}/change/")
    page.get_by_label("Reason").press("Enter")
    with page.expect_popup() as opened:
        page.evaluate("void window.open('../../')")
    listed = opened.value
    expect(listed.locator("tbody .exulu-badge")).to_have_text("Awaiting approval")

    assert api.decide("approve", call).json()["status"] == "succeeded"

    expect(page.get_by_text("All paid.")).to_be_visible()
    expect(listed.locator("tbody .exulu-badge")).to_have_text("Succeeded")


def test_a_record_keeps_up_with_progress_and_steps_and_keeps_what_is_typed(visit, page, api, offer):
    go_on = threading.Event()
    offer(lambda: "Paid.", id="pay", needs_approval=True)

    @offer(resumable=True)
    def close(ctx: ToolContext):
        go_on.wait(60)
        yield "Halfway there"
        go_on.clear()
        go_on.wait(60)
        ctx.step("pay")

    call = api.call(close, wait=0)
    visit(f"tools_app/call/{call['id']}/change/")
    page.get_by_label("Reason").fill("Half a thou")
    go_on.set()
    expect(page.get_by_text("Halfway there")).to_be_visible()
    go_on.set()

    expect(page.get_by_role("link", name="step 1")).to_be_visible()
    expect(page.get_by_label("Reason")).to_have_value("Half a thou")
    expect(page.get_by_label("Reason")).to_be_focused()


def test_the_front_pages_counts_keep_up(visit, page, api, offer):
    tool = offer(lambda: "paid", id="pay", needs_approval=True)
    calls = [api.call(tool, key=key) for key in "ab"]
    visit()
    expect(page.get_by_role("link", name="2 in all")).to_be_visible()
    page.get_by_text("As a table").click()

    api.decide("approve", calls[0])

    expect(page.get_by_role("link", name="1 in all")).to_be_visible()
    expect(page.get_by_role("columnheader", name="Failed")).to_be_visible()


def test_an_export_is_of_the_days_that_are_typed(visit, page, api, offer):
    tool = offer(lambda: "paid", id="pay")
    old, new = api.call(tool), api.call(tool)
    Call.objects.filter(pk=old["id"]).update(created_at=datetime(2024, 3, 1, 12, tzinfo=UTC))
    visit("tools_app/call/")
    page.get_by_label("From", exact=True).fill("2024-03-01")
    page.get_by_label("To", exact=True).fill("2024-03-02")

    with page.expect_download() as download:
        page.get_by_role("button", name="Export as CSV").click()

    text = download.value.path().read_text()
    assert download.value.suggested_filename == "audit-2024-03-01-to-2024-03-02.csv"
    assert (old["id"] in text, new["id"] in text) == (True, False)


def test_try_says_when_the_server_is_gone_and_catches_up_later(run, page, offer, console_errors):
    answers = ['retry: 10\nevent: status\ndata: {"status": "running"}\n\n']

    def one_status_and_then_down(route):
        if answers:
            route.fulfill(content_type="text/event-stream", body=answers.pop())
        else:
            route.abort("connectionrefused")

    page.route("**/events", one_status_and_then_down)
    run(offer(lambda: "paid", id="pay"))
    expect(page.get_by_role("status")).to_have_text("Connection lost")

    page.unroute("**/events")

    expect(page.get_by_role("status")).to_have_text("Succeeded")
    console_errors.clear()
