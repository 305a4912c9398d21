import json
import re
import threading

import pytest
from django.utils.html import escape
from playwright.sync_api import expect
from pydantic import BaseModel

from tests.support.accessibility import assert_accessible
from tests.support.model import Model, Use
from tests.support.waiting import PATIENCE
from tools_app import File
from tools_app.definition.schema import GIVE_AN_ID
from tools_app.models import Agent, AgentTool, Call, StoredFile

NAME = "<img src=x onerror=alert(1)>.csv"
TABLE = {"name": NAME, "mimeType": "text/csv", "buffer": b"month,sales\nJan,3\n"}


@pytest.fixture
def draw(offer):
    from exulu_platform.demo import charts

    def draw(data: File):
        return File(charts.draw(charts.read(data.read())), name="chart.png")

    return offer(draw)


@pytest.fixture
def visit(site, page, root):
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": site}])
    return lambda path: page.goto(f"{site}/admin/tools_app/{path}")


def expect_the_chart(page):
    expect(page.get_by_role("img", name="chart.png")).to_have_js_property("naturalWidth", 640)
    assert_accessible(page)


def test_try_uploads_a_file_and_shows_the_picture_and_so_does_the_record(visit, page, draw):
    held = []
    visit(f"call/try/{AgentTool.objects.get().pk}/")
    page.route("**/api/v1/files", lambda route: held.append(route))
    with page.expect_request("**/api/v1/files"):
        page.get_by_label("Upload for data").set_input_files(TABLE)
    page.get_by_role("button", name="Run").click()  # This is before the upload has ended.
    held.pop().continue_()
    expect_the_chart(page)
    expect(page.locator("#exulu-call").get_by_role("link", name=NAME)).to_be_visible()

    page.get_by_role("link", name="Open its record").click()
    with page.expect_download() as download:
        page.get_by_role("link", name=NAME).click()
    expect_the_chart(page)
    assert download.value.path().read_bytes() == TABLE["buffer"]


class Attachment(BaseModel):
    issue: int
    data: File


def test_try_uploads_a_file_into_an_object_and_keeps_what_was_typed_there(visit, page, offer):
    @offer
    def attach(body: Attachment):
        return f"{len(body.data.read())} bytes for {body.issue}"

    visit(f"call/try/{AgentTool.objects.get().pk}/")
    box = page.get_by_role("textbox", name="body")
    box.fill('{"issue": 9007199254740993')
    page.get_by_label("Upload for body.data").set_input_files(TABLE)
    expect(page.get_by_text("isn't a JSON object")).to_be_visible()
    assert_accessible(page)
    box.fill(box.input_value() + "}")
    page.get_by_role("button", name="Run").click()

    expect(page.get_by_text("18 bytes for 9007199254740993")).to_be_visible()


@pytest.mark.parametrize("types_an_id", [False, True])
def test_a_file_that_was_chosen_on_try_outlives_a_lapsed_login(visit, page, draw, types_an_id):
    visit(f"call/try/{AgentTool.objects.get().pk}/")
    cookies = page.context.cookies()
    page.context.clear_cookies()
    page.get_by_label("Upload for data").set_input_files(TABLE)
    expect(page.get_by_text("You are logged out")).to_be_visible()

    page.context.add_cookies(cookies)
    if types_an_id:
        page.get_by_label("data", exact=True).fill("data:;name=typed.csv,a,b%0Atyped,1")
    page.get_by_role("button", name="Run").click()

    expect_the_chart(page)
    assert StoredFile.objects.exclude(name="chart.png").get().name == ("typed.csv" if types_an_id else NAME)


def test_the_chat_attaches_a_file_and_shows_the_picture(visit, page, draw):
    with Model(lambda request: Use("draw", {"data": re.search(r"\), id ([\w-]+)", json.dumps(request))[1]})) as model:
        Agent.objects.update(model_provider="openai-compatible", model_name="scripted", model_base_url=model.url)
        page.set_viewport_size({"width": 1000, "height": 600})
        visit("agent/support/chat/")
        page.get_by_label("Attach files").set_input_files(TABLE)
        held = []
        page.route(re.compile("/api/v1/files/."), lambda route: held.append(route))
        with page.expect_request(re.compile("/api/v1/files/.")):
            page.get_by_role("button", name="Send").click()

        expect(page.get_by_role("log").get_by_role("link", name=NAME)).to_be_visible()
        expect(page.locator(".exulu-chat-assistant")).to_be_visible()
        held.pop().continue_()  # The picture arrives after the answer.
        expect_the_chart(page)
        expect(page.locator(".exulu-chat-assistant")).to_be_in_viewport()
        expect(page.locator(".exulu-chat-attached")).to_contain_text(f"id {Call.objects.get().inputs['data']}")


def test_the_chat_takes_a_chosen_file_off_again_and_lets_the_reader_scroll_up(visit, page, support):
    go_on = threading.Event()
    with Model("Line\n" * 80, lambda request: go_on.wait(PATIENCE) and "The end") as model:
        Agent.objects.update(model_provider="openai-compatible", model_name="scripted", model_base_url=model.url)
        visit("agent/support/chat/")
        page.get_by_label("Attach files").set_input_files(TABLE)
        page.get_by_role("button", name="Remove the files").click()
        for text in "First", "Second":
            page.get_by_role("textbox", name="Message").fill(text)
            page.get_by_role("button", name="Send").click()
            expect(page.locator(".exulu-chat-assistant")).to_have_text("Line " * 80)
        expect(page.get_by_text("Second")).to_be_in_viewport()

        page.get_by_role("log").press("Home")
        expect(page.get_by_role("log").get_by_text("First")).to_be_in_viewport()
        go_on.set()

        expect(page.get_by_text("The end")).to_be_attached()
        expect(page.get_by_role("button", name="Send")).to_be_enabled()
        expect(page.get_by_role("log").get_by_text("First")).to_be_in_viewport()
        assert not StoredFile.objects.exists()


def test_a_records_files_need_the_permission_for_contents(api, staff, draw):
    call, other = (api.call(draw, {"data": f"data:;name=in.csv,a,b%0Ac,{number}"}) for number in (1, 2))
    record, key = f"/admin/tools_app/call/{call['id']}", call["files"][0]["id"]
    auditor, reader = staff("view_call"), staff("view_call", "view_call_contents", name="una")

    assert (
        "chart.png" in auditor.get(f"{record}/change/").text,
        auditor.get(f"{record}/files/{key}/").status_code,
    ) == (False, 403)
    assert b"".join(reader.get(f"{record}/files/{key}/").streaming_content).startswith(b"\x89PNG")
    assert reader.get(f"{record}/files/{other['files'][0]['id']}/").status_code == 404
    assert reader.get(f"/api/v1/files/{key}").status_code == 404

    api.request("DELETE", f"/files/{key}")
    assert ", deleted" in reader.get(f"{record}/change/").text


def test_an_approver_sees_and_opens_the_files_that_the_call_takes(api, client, draw, rita, finance):
    AgentTool.objects.update(approval="reviewer", reviewer_group=finance)
    call = api.call(draw, {"data": "data:;name=invoice.csv,a"})
    client.force_login(rita)

    link = f'<a href="/api/v1/files/{call["inputs"]["data"]}">invoice.csv</a>'
    assert [link in client.get(url).text for url in ("/approvals", call["action"]["url"])] == [True, True]
    assert escape(GIVE_AN_ID) not in client.get(call["action"]["url"]).text
    assert b"".join(client.get(f"/api/v1/files/{call['inputs']['data']}").streaming_content) == b"a"
