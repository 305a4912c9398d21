from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.model import Use
from tests.tools_app.usage.conftest import PAGE, ended

WORDS = "The order's number alone, without ORD-."


def test_an_admin_finds_the_input_that_a_model_gets_wrong_and_rewrites_its_description(
    site, page, root, api, chat, model, offer, paid
):
    @offer
    def find_order(number: int, with_lines: bool = False):
        return "Shipped."

    model.script = [*(Use("find_order", {"number": each}) for each in ("ORD-7", "#7", 7)), "It has shipped."]
    chat.say("Where is ORD-7?")
    api.decide("deny", api.call("pay"))
    ended(3, tool_id="find_order", days_ago=4, status="failed", error_code="timeout")
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": site}])
    page.set_viewport_size({"width": 375, "height": 800})
    page.emulate_media(color_scheme="dark")

    def check():
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.goto(f"{site}/admin/")
    check()
    page.get_by_role("link", name="number", exact=True).click()
    expect(page.get_by_role("link", name="2 times")).to_be_visible()
    check()
    page.get_by_role("link", name="Edit its description").click()
    expect(page.get_by_label("number, its description")).to_be_focused()
    page.keyboard.type(WORDS)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".messagelist .success")).to_be_visible()

    chat.say("And ORD-8?")
    tools = {each["function"]["name"]: each["function"] for each in model.requests[-1]["tools"]}
    assert tools["find_order"]["parameters"]["properties"]["number"]["description"] == WORDS

    page.emulate_media(color_scheme="light")
    page.goto(f"{site}{PAGE}?agent_id=support")
    check()
    page.get_by_role("link", name="Shape its result").click()
    expect(page.locator("#id_result_select")).to_be_focused()

    page.go_back()
    page.get_by_title("Calls: 3. Failed: 3.").click()
    expect(page.locator("#content tbody tr")).to_have_count(3)
