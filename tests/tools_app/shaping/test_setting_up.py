"""`result` in manifests, in the history and on the admin's pages."""

import json

import pytest
import yaml
from django.urls import reverse
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.tools_app.shaping.conftest import CARD, SSN
from tools_app.definition.errors import Refusal
from tools_app.models import AgentTool, Call
from tools_app.setup import manifest, writer
from tools_app.setup.manifest.reading import ManifestError

RECORD = {"name": "<b>Grace</b>", "ssn": SSN, "orders": [{"id": 1, "paid with": CARD}]}
SETTING = {"select": "{name: name}", "hide": ["ssn"], "redact": ["card"], "max_chars": 5000}
EDITOR = ("view_agenttool", "change_agenttool", "view_call")


@pytest.fixture
def row(offer):
    offer(lambda: RECORD, id="look")
    return AgentTool.objects.get()


def apply(result):
    manifest.apply(json.dumps({"agents": {"support": {"tools": {"look": {"result": result}}}}}))


def test_it_is_applied_exported_put_into_words_and_unset(row, root):
    apply(SETTING)

    assert yaml.safe_load(manifest.export())["agents"]["support"]["tools"]["look"]["result"] == SETTING
    history = root.get(f"/admin/tools_app/agenttool/{row.pk}/history/").text
    assert all(each in history for each in ("Hidden fields of the result", "Card numbers", "5,000 characters"))
    apply(None)
    assert AgentTool.objects.get().result == {}


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ({"select": "{name"}, "It ends too early"),
        ({"select": "a b"}, "at character 3"),
        ({"select": "name, email"}, "“,” doesn't belong at character 5"),
        ({"select": "{name, email}"}, "“,” doesn't belong at character 6"),
        ({"select": "name."}, "It ends too early"),
        ({"select": "a.'b"}, "Unclosed"),
        ({"select": "a[?lenght(b) > `1`]"}, "no function lenght"),
        ({"select": "length(a, b)"}, "is 1, and not 2"),
        ({"select": "a[::0]"}, "step can't be 0"),
        ({"select": "(" * 3000}, "can't be read"),
        ({"select": "[?ssn].{number: ssn}", "hide": ["SSN"]}, "pass on the hidden field ssn"),
        ({"select": "[?ssn].*", "hide": ["ssn"]}, "pass on the hidden field ssn"),
        ({"select": "sort_by(@, &ssn)[].values(@)", "hide": ["ssn"]}, "pass on the hidden field ssn"),
        ({"select": "[?id > `3`].owner", "hide": ["owner.id"]}, "pass on the hidden field owner.id"),
        ({"hide": "ssn, dob"}, "would hide nothing"),
        ({"redact": ["phone"]}, "card, iban, email"),
        ({"max_chars": 0}, "from 1 up"),
        ({"mask": []}, "max_chars"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_one_is_refused_with_its_cause(row, result, cause):
    with pytest.raises(ManifestError, match=cause):
        apply(result)
    row.result = result
    with pytest.raises(Refusal), writer.change(None) as change:
        change.save(row)

    assert AgentTool.objects.get().result == {}


def test_the_form_shows_the_cause_beside_the_control(row, root):
    reply = root.submit(f"/admin/tools_app/agenttool/{row.pk}/change/", {"result_select": "{name"})

    assert reply.context["form"].errors == {"result_select": ["This isn't valid JMESPath. It ends too early."]}


def test_a_name_that_is_written_so_that_it_would_hide_nothing_is_refused(row):
    for name in ("ssn;dob", "$.ssn", ".ssn", "/ssn", "ssn.", "orders[0].id", "'ssn'", '"ssn"', "[ssn", "{ssn}", "a..b"):
        with pytest.raises(ManifestError, match="would hide nothing"):
            apply({"hide": [name]})
    apply({"hide": ["$ref", "@odata.id", "card[number]", "mother's name"]})


def test_on_the_form_a_name_with_a_space_needs_quotes_since_a_comma_may_be_missing(row, root):
    page = f"/admin/tools_app/agenttool/{row.pk}/change/"

    for typed in ("ssn card_number", "name, ssn; dob", '"ssn" "dob"'):
        assert "Put commas between the names" in root.submit(page, {"result_hide": typed}).text
    root.submit(page, {"result_hide": '"ssn" , "paid with",'})

    assert AgentTool.objects.get().result == {"hide": ["ssn", "paid with"]}
    assert root.get(page).context["form"]["result_hide"].value() == 'ssn, "paid with"'


def test_the_preview_names_what_is_to_be_removed_and_is_not_in_the_result(api, row, root):
    apply({"hide": ["ssn"]})
    api.call("look")
    url = f"{reverse('admin:tools_app_call_result_preview')}?tool=look&result_hide="

    assert root.get(f"{url}SSN, orders.id, Name").json()["problem"] == ""
    assert root.get(f"{url}ssn, nmae, name.id").json()["problem"] == "This result has no field named nmae or name.id."


def test_only_who_may_read_calls_is_shown_a_recent_result(api, row, staff):
    api.call("look")
    url = f"{reverse('admin:tools_app_call_result_preview')}?tool=look"
    editor, reader = staff(*EDITOR), staff(*EDITOR, "view_call_contents", name="rex")

    assert editor.get(url).status_code == 403
    assert "Pick from" not in editor.get(f"/admin/tools_app/agenttool/{row.pk}/change/").text
    assert SSN in reader.get(url).json()["before"]["text"]
    assert "would be withheld" in reader.get(f"{url}&result_select=abs(name)").json()["problem"]
    assert reader.get(f"{url}&call=%00&ticked=x").json().keys() == {"problem"}


def test_the_try_page_shows_before_and_after_once_and_stores_only_after(transactional_db, row, staff, kept):
    apply({"hide": ["ssn"]})
    url = reverse("admin:tools_app_agenttool_try", args=[row.pk])
    editor, reader = staff(*EDITOR), staff(*EDITOR, "view_call_contents", name="rex")
    page = reader.get(url)

    shown, again = reader.submit(page, {"compare": ""}), reader.submit(page, {"compare": ""})

    assert (SSN in shown.text, "no-store" in shown.headers["Cache-Control"]) == (True, True)
    assert (SSN in again.text, "nothing to compare" in again.text, Call.objects.count()) == (False, True, 1)
    assert SSN not in editor.get(editor.submit(url, {"compare": ""}).url).text
    assert SSN not in kept()


def test_fields_of_a_recent_result_are_ticked_in_a_browser(api, row, root, live_server, page):
    api.call("look")
    page.context.add_cookies([{"name": "sessionid", "value": root.cookies["sessionid"].value, "url": live_server.url}])
    page.goto(f"{live_server.url}/admin/tools_app/agent/support/change/")
    page.locator("[data-tool=look] [data-open]").click()
    page.get_by_text("Its result", exact=True).click()

    page.get_by_role("button", name="Pick from a recent result").click()
    page.get_by_label("name", exact=True).check()
    page.get_by_label("orders[].paid with").check()
    select = '{name: name, orders: orders[*].{"paid with": "paid with"}}'
    expect(page.get_by_label("Keep only")).to_have_value(select)
    page.get_by_label("Card numbers").check()

    after = '{"name":"<b>Grace</b>","orders":[{"paid with":"[redacted-card]"}]}'
    expect(page.locator("[data-part=after]")).to_have_text(after)
    expect(page.get_by_label("orders[].paid with")).to_be_checked()
    assert_accessible(page)
    with page.expect_navigation():
        page.get_by_role("button", name="Save", exact=True).last.click()

    page.goto(live_server.url + reverse("admin:tools_app_agenttool_try", args=[row.pk]))
    page.get_by_role("button", name="Run, and show before and after").click()
    expect(page.locator("#exulu-before")).to_contain_text(CARD)
    expect(page.locator("[data-part=result]")).to_have_text(after)
    assert_accessible(page)


def test_a_toolset_gives_it_to_its_agents(api, register, support):
    register(lambda: RECORD, id="look")
    toolset = {"tools": {"look": {"enabled": True, "result": {"select": "orders", "redact": ["card"]}}}}

    manifest.apply(json.dumps({"toolsets": {"basics": toolset}, "agents": {"support": {"toolsets": ["basics"]}}}))

    assert api.call("look")["result"] == '[{"id":1,"paid with":"[redacted-card]"}]'
