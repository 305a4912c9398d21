"""JavaScript rounds integers above 2**53, and ids are often that long. No page may show a rounded one."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.model import Model, Use
from tools_app import Item, ToolResult
from tools_app.models import Agent, AgentTool

LONG_ID = 2**53 + 1


@pytest.fixture
def visit(site, page, root):
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": site}])
    return lambda path: page.goto(site + path)


@pytest.fixture
def find(offer):
    @offer
    def find():
        yield ToolResult(items=[Item(id="early", message=LONG_ID)])
        yield ToolResult("Found.", items=[Item(id="late", message=LONG_ID)])


def test_chat_shows_the_exact_id_also_after_a_reload_and_the_yes_counts(visit, page, offer):
    @offer(needs_approval=True)
    def delete(message: int):
        return f"Deleted {message}."

    with Model(Use("delete", {"message": LONG_ID})) as model:
        Agent.objects.update(model_provider="openai-compatible", model_name="scripted", model_base_url=model.url)
        visit("/admin/tools_app/agent/support/chat/")
        page.get_by_role("textbox", name="Message").fill("Delete it.")
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("button", name="Approve")).to_be_enabled()
        page.reload()
        card = page.get_by_role("group", name="Call of delete")
        assert str(LONG_ID) in card.inner_text()

        card.get_by_role("button", name="Approve").click()

        expect(page.locator(".exulu-chat-assistant")).to_have_text(f"Deleted {LONG_ID}.")


def test_try_shows_the_exact_id_in_items(visit, page, find):
    visit(f"/admin/tools_app/call/try/{AgentTool.objects.get().pk}/")

    page.get_by_role("button", name="Run").click()

    expect(page.locator("[data-part=result]")).to_have_text("Found.")
    for part in ("progress", "items"):
        assert str(LONG_ID) in page.locator(f"[data-part={part}]").text_content()


def test_the_api_docs_send_and_show_the_exact_id(visit, page, offer):
    @offer
    def look_up(message: int):
        return "Exact." if message == LONG_ID else "Rounded."

    visit("/api/v1/docs")
    page.locator(".opblock-summary-path", has_text="/execute").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("agent", exact=True).fill("support")
    page.get_by_placeholder("tool", exact=True).fill("look_up")
    page.locator("textarea").fill(json.dumps({"inputs": {"message": LONG_ID}}))
    page.locator("button.execute").click()

    reply = page.locator(".live-responses-table")
    expect(reply).to_contain_text("Exact.")
    assert str(LONG_ID) in reply.inner_text()
