"""The catalog, undo, applications and tokens, as a person uses them."""

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tools_app.models import Agent, AgentTool, Suspension
from tools_app.people import tokens


@pytest.fixture
def visit(live_server, page, root):
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": live_server.url}])
    return lambda path: page.goto(f"{live_server.url}/admin/{path}")


def press(page, role, name):
    """By keyboard. The page that it leads to must pass axe-core."""
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).last.press("Enter")
    assert_accessible(page)


def test_a_tool_is_found_suspended_and_lifted(visit, page, row):
    visit("tools_app/tool/")
    page.get_by_label("Search tools").fill("pages")
    press(page, "button", "Search")
    press(page, "link", "Site search")
    expect(page.get_by_text("Finds <b>pages</b>.")).to_be_visible()
    press(page, "link", "Suspend")
    page.get_by_label("Reason").fill("<i>Broken</i>")
    press(page, "button", "Suspend everywhere")
    expect(page.get_by_text("<i>Broken</i>")).to_be_visible()
    press(page, "button", "Lift the suspension")

    assert not Suspension.objects.exists()


def test_an_agent_is_duplicated_switched_in_the_grid_and_the_switch_undone(visit, page, row):
    visit("tools_app/agent/support/change/")
    page.get_by_role("button", name="Settings of Site search").press("Enter")
    expect(page.get_by_label("limit", exact=True)).to_be_visible()
    assert_accessible(page)
    press(page, "link", "Duplicate")
    page.get_by_label("Name", exact=True).fill("Sales")
    press(page, "button", "Duplicate")

    visit("tools_app/tool/grid/")
    page.get_by_label("Site search on Sales").press("Space")
    expect(page.get_by_text("1 not saved yet")).to_be_visible()
    press(page, "button", "Save")
    assert not Agent.objects.get(name="Sales").tools.get().enabled

    visit("tools_app/agenttool/history/")
    assert_accessible(page)
    press(page, "link", "Revert to this")
    press(page, "button", "Revert")
    assert AgentTool.objects.filter(enabled=True).count() == 2


def test_a_deleted_variable_is_restored(visit, page, variable):
    variable("region", "north", secret=False).delete()
    visit("tools_app/variable/")
    press(page, "link", "History")
    press(page, "link", "Restore")
    press(page, "button", "Restore")

    expect(page.get_by_label("Value")).to_have_value("north")


def test_an_application_is_created_and_a_reload_does_not_show_its_secret(visit, page, finance):
    visit("oauth2_provider/application/add/")
    assert_accessible(page)
    page.get_by_label("Name:").fill("Shop")
    expect(page.get_by_label("Return addresses")).to_be_hidden()
    page.get_by_label("finance").check()
    press(page, "button", "Create and show its credentials")
    secret = page.locator("[data-value='Client secret']").inner_text()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy client secret").press("Enter")
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == secret

    page.reload()

    expect(page.get_by_label("finance")).to_be_checked()
    assert secret not in page.content()
    press(page, "link", "New secret")
    press(page, "button", "Make a new secret")
    expect(page.locator("[data-value='Client secret']")).not_to_have_text(secret)


def test_a_personal_token_is_issued_and_revoked(visit, page):
    visit("oauth2_provider/accesstoken/add/")
    assert_accessible(page)
    press(page, "button", "Issue token")
    text = page.locator("[data-value=Token]").inner_text()
    assert tokens.find(text).user.username == "root"
    press(page, "link", "Done")
    page.locator(".action-select").check()
    page.get_by_label("Action:").select_option("revoke")
    press(page, "button", "Go")

    assert tokens.find(text) is None
