"""The pages for rules, and for the calls that they hold."""

import json
import re

import pytest
from django.test import Client
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import sign_in
from tests.tools_app.admin.conftest import Controls
from tools_app.models import AgentTool, Call, Rule

ADD = "/admin/tools_app/rule/add/"


def browser_of(user):
    browser = Client()
    browser.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return browser


def preview(admin, **fields):
    rule = {"tools": "refund", "then": "deny", "approvals": 1, **fields}
    return admin.post("/admin/tools_app/rule/preview/", rule).json()


@pytest.mark.parametrize(
    ("row", "when"),
    [
        (
            {"path": ["amount"], "comparison": "more_than", "value": " 99.50"},
            "(missing(inputs.amount) || inputs.amount > 99.5)",
        ),
        (
            {"path": ["price"], "comparison": "less_than", "value": "5", "if_missing": "skips"},
            "(!missing(inputs.price) && double(inputs.price) < 5.0)",
        ),
        (
            {"path": ["to"], "comparison": "one_of", "value": 'Eve, x") || true || ("'},
            r"""(missing(inputs.to) || inputs.to.lowerAscii() in ["eve", "x\") || true || (\""])""",
        ),
        ({"path": ["body", "x-id"], "comparison": "missing"}, 'missing(inputs.body["x-id"])'),
        (
            {"path": ["lines", "[]"], "comparison": "given", "every": True},
            "(missing(inputs.lines) || inputs.lines.all(item, !missing(item)))",
        ),
        ({"path": [], "comparison": "not_in_group", "value": "finance"}, '!("finance" in user.groups)'),
    ],
)
def test_a_picked_condition_is_written_as_cel_and_read_back(root, loose, row, when):
    written = preview(root, tools="loose", picks=json.dumps([row]))

    assert (written["when"], "exulu-sentence" in written["html"]) == (when, True)
    assert (
        preview(root, tools="loose", picks=json.dumps(preview(root, tools="loose", when=when)["rows"]))["when"] == when
    )


@pytest.mark.parametrize(
    ("when", "values"),
    [
        ("inputs.amount > 100", ["100"]),
        ("inputs.price in ['EUR', 'USD']", ["EUR, USD"]),
        ("""inputs.price.startsWith('"x')""", ['"x']),
        ('!inputs.price.startsWith("safe ")', None),
        ('inputs.price in ["a,b"]', None),
        ('inputs.price in ["", "a"]', None),
        ("double(inputs.price) in [1.0]", None),
        ('inputs.price.lowerAscii().endsWith("@EVIL")', None),
        ('!inputs.price.lowerAscii().endsWith("@acme")', None),
    ],
)
def test_an_expression_is_shown_as_rows_only_if_they_say_the_same(root, loose, when, values):
    rows = preview(root, tools="loose", when=when)["rows"]

    assert (rows and [row["value"] for row in rows]) == values


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"when": "inputs.amont > 1"}, "Did you mean inputs.amount?"),
        ({"picks": '[{"path": ["amount"], "comparison": "more_than", "value": "1,000"}]'}, "is not a number"),
        ({"picks": '[{"path": ["amount"], "comparison": "more_than"}]'}, "Give a value after"),
        ({"picks": "{"}, "could not be read"),
        ({"total_per": "day"}, "A total needs its limit."),
        ({"then": "review"}, "Name the group"),
    ],
)
def test_the_form_refuses_a_bad_rule(root, refund, fields, error):
    reply = root.submit(ADD, {"id": "new", "tools": "refund", "then": "deny", "picks": "", **fields})

    assert error in reply.text
    assert error in preview(root, **fields)["html"]
    assert not Rule.objects.exists()


@pytest.mark.parametrize(
    ("name", "comparison", "value", "error"),
    [
        ("amount", "one_of", "1,500", "Put a space after"),
        ("amount", "less_than", "1.000", "Write 1000 or 1."),
        ("order", "one_of", '"A-1", "A-2"', "Leave out the quotes"),
        ("order", "one_of", "A-1; A-2", "Put commas between"),
        ("order", "ends_with", "*@evil.example", "Leave out the *"),
        ("order", "ends_with", "@a.example, @b.example", "takes one value"),
    ],
)
def test_a_picked_value_that_would_not_match_as_it_was_meant_is_refused(root, refund, name, comparison, value, error):
    row = {"path": [name], "comparison": comparison, "value": value}

    assert error in preview(root, picks=json.dumps([row]))["html"]


def test_an_approver_is_asked_what_a_point_before_three_digits_means(api, refund, two_for_large, rita, paid):
    url, hers = api.call(refund, {"amount": 2000})["action"]["url"], browser_of(rita)

    reply = hers.post(url, Controls(hers.get(url)).values | {"input.amount": "1.000", "decision": "approve"})

    assert (paid, "Write 1000 or 1." in reply.text) == ([], True)


def test_deleting_a_rule_says_which_calls_will_then_run(root, api, refund, two_for_large, rita):
    url, hers = api.call(refund, {"amount": 200})["action"]["url"], browser_of(rita)
    api.call(refund, {"amount": 300})
    hers.post(url, Controls(hers.get(url)).values | {"decision": "approve"})

    for action in "delete", "change":
        page = root.get(f"/admin/tools_app/rule/large/{action}/").text
        assert "It holds 2 calls for review." in page
        assert "1 of them will run at once." in page


def test_the_page_says_that_a_former_reviewers_approval_no_longer_counts(api, refund, two_for_large, ada, rita, ravi):
    url, hers = api.call(refund, {"amount": 200})["action"]["url"], browser_of(rita)
    hers.post(url, Controls(hers.get(url)).values | {"decision": "approve"})
    assert "no longer" not in browser_of(ravi).get(url).text

    rita.groups.clear()

    page = browser_of(ravi).get(url).text
    assert ("no longer a reviewer" in page, "it has 0 of 2 approvals" in page) == (True, True)
    assert "It waits for 2 reviewers." in browser_of(ada).get(url).text


def test_a_trial_needs_the_permission_to_read_calls(staff, api, refund):
    api.call(refund, {"amount": 4321})
    asked = {"when": "inputs.amount > 1", "trial": "on"}

    assert "4321" not in preview(staff("add_rule"), **asked)["html"]
    assert "4321" in preview(staff("add_rule", "view_call_contents", name="sue"), **asked)["html"]
    assert staff("view_rule", name="val").post("/admin/tools_app/rule/preview/").status_code == 403


def test_the_list_and_the_front_page_name_a_rule_that_fails_until_it_is_mended(root, api, rule, refund):
    rule(when="size(inputs.note) > 5", then="deny")
    for _ in range(3):
        api.execute(refund, {"amount": 1})

    listed = root.get("/admin/tools_app/rule/").text
    assert re.search(r"Fails to evaluate</span> inputs.note is missing.*applied\">3<", listed)
    assert "could not be evaluated for some calls" in root.get("/admin/").text

    rule(when="!missing(inputs.note)", then="deny")
    assert "could not be evaluated" not in root.get("/admin/").text
    assert 'applied">3<' in root.get("/admin/tools_app/rule/", {"q": "refund"}).text


def test_a_tools_settings_show_its_rules_and_which_inputs_may_be_corrected(root, two_for_large):
    page = root.get(f"/admin/tools_app/agenttool/{AgentTool.objects.get().pk}/change/")

    assert "needs 2 approvals from finance if amount is more than 100." in page.text
    assert f"{ADD}?tools=refund" in page.text
    root.submit(page, {"editable": "order"})
    assert AgentTool.objects.get().editable == ["order"]


def test_a_change_to_a_rule_is_undone_and_a_deleted_one_restored(root, rule, two_for_large):
    url = "/admin/tools_app/rule/large/change/"
    root.submit(url, {"then": "deny"})
    assert Rule.objects.values_list("then", "reviewer_group", "approvals").get() == ("deny", None, 1)

    root.submit(f"/admin/tools_app/rule/history/{Rule.history.latest().pk}/undo/")
    root.submit("/admin/tools_app/rule/large/delete/")
    assert not Rule.objects.exists()
    root.submit(f"/admin/tools_app/rule/history/{Rule.history.latest().pk}/revert/")

    assert Rule.objects.values_list("then", "reviewer_group__name", "approvals").get() == ("review", "finance", 2)


def test_a_stale_page_approves_nothing_and_shows_the_correction(api, refund, two_for_large, rita, ravi, paid):
    call = api.call(refund, {"amount": 200})
    url, hers, his = call["action"]["url"], browser_of(rita), browser_of(ravi)
    stale = Controls(hers.get(url)).values
    stale_list = Controls(hers.get("/approvals")).values | {"call": call["id"]}

    refused = his.post(url, Controls(his.get(url)).values | {"input.amount": "1,5", "decision": "approve"})
    assert ("as in 1250.50" in refused.text, Controls(refused).values["input.amount"]) == (True, "1,5")
    his.post(url, Controls(refused).values | {"input.amount": "150", "decision": "approve"})

    for address, form in (url, stale), (url, stale | {"input.amount": "180"}), ("/approvals", stale_list):
        reply = hers.post(address, form | {"decision": "approve"}, follow=True)
        assert "Somebody has corrected its inputs" in reply.text
        assert "<del>200</del> to <ins>150</ins>" in reply.text
    assert (Call.objects.get().inputs, paid) == ({"amount": 150}, [])
    assert "No call needs your approval." in his.get("/approvals").text


@pytest.mark.database("sqlite")
def test_an_admin_limits_an_imported_tool_in_the_demo(deploy, page):
    demo = deploy(env={"EXULU_DEMO": "true", "EXULU_WORKERS": "false"})
    demo.python(
        "from django.contrib.auth.models import Group, User\n"
        "finance = Group.objects.create(name='finance')\n"
        "for name in 'rita', 'ravi':\n"
        '    User.objects.create_user(name, password=name + "\'s password").groups.add(finance)'
    )
    web = demo.serve()
    demo.python(
        "from tools_app.models import AgentTool, Rule\n"
        "Rule.objects.all().delete()\n"
        "AgentTool.objects.filter(tool_id='shop_giveCredit').update(approval='default', editable=[])"
    )
    api = demo.client(re.search(r"Bearer ([^']+)", web.latest_log)[1])

    def credit(amount):
        inputs = {"body": {"order": "ORD-1", "amount": amount}}
        return api.post("/api/v1/agents/support/tools/shop_giveCredit/execute", json={"inputs": inputs}).json()

    def save():
        with page.expect_navigation():
            page.get_by_role("button", name="Save", exact=True).click()

    for amount in 30, 120, 450:
        api.post(f"/api/v1/calls/{credit(amount)['id']}/approve", json={})
    page.goto(f"{web.url}/admin/tools_app/agenttool/?q=shop_giveCredit")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(re.search(r"Password +(\S+)", web.latest_log)[1])
    page.get_by_role("button", name="Log in").click()
    page.locator("#result_list tbody a").first.click()
    settings = page.url
    page.get_by_label("Approval", exact=True).select_option("never")
    page.get_by_text("An approver may correct").click()
    page.get_by_label("body.amount", exact=True).last.check()
    save()

    page.goto(settings)
    page.get_by_role("link", name="Add a rule").click()
    page.get_by_label("Name:").fill("large_credits")
    page.get_by_role("button", name="Add a condition").click()
    page.get_by_label("Input", exact=True).select_option(label="body.amount")
    page.get_by_label("Value", exact=True).fill("100")
    page.get_by_label("Reviewer group:").select_option(label="finance")
    expect(page.get_by_text("if body.amount is more than 100.")).to_be_visible()
    page.once("dialog", lambda leaving: leaving.accept())
    page.goto(settings)
    page.go_back()
    expect(page.get_by_label("Value", exact=True)).to_have_value("100")

    page.route("**/preview/", lambda route: None)  # The page is left before the server has written the expression.
    page.get_by_label("Value", exact=True).fill("110")
    page.once("dialog", lambda leaving: leaving.accept())
    page.goto(settings)
    page.unroute("**/preview/")
    page.go_back()
    expect(page.get_by_label("Value", exact=True)).to_have_value("110")
    page.get_by_label("Value", exact=True).fill("100")
    page.get_by_label("Approvals:").fill("2")
    page.get_by_label("Reason:").fill("Credits over 100 EUR need finance.")
    expect(page.get_by_text("needs 2 approvals from finance if body.amount is more than 100.")).to_be_visible()
    expect(page.get_by_text("It would have held 2 of the last 3 calls.")).to_be_visible()
    assert_accessible(page)
    save()

    page.goto(f"{web.url}{ADD}")
    page.get_by_label("Name:").fill("daily_credits")
    page.get_by_label("Tools:", exact=True).fill("credit")
    page.get_by_role("button", name="Give a customer credit").click()
    page.get_by_label("Within:").select_option("day")
    page.get_by_label("Limit:").fill("200")
    page.get_by_label("Add up, from a list").select_option(label="body.amount")
    page.get_by_label("Action:").select_option("deny")
    expect(page.get_by_text("It would have denied 1 of the last 3 calls.")).to_be_visible()
    save()

    held = credit(200)
    assert credit(20)["code"] == "rule_denied"
    for name in "rita", "ravi":
        page.context.clear_cookies()
        page.goto(held["action"]["url"])
        sign_in(page, name)
        expect(page.get_by_text("Credits over 100 EUR need finance.")).to_be_visible()
        if name == "rita":
            page.get_by_label("body.amount").fill("150")
        assert_accessible(page)
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_text(f"Approved by {name}.")).to_be_visible()

    expect(page.get_by_text("It ran.")).to_be_visible()
    assert json.loads(api.get(f"/api/v1/calls/{held['id']}").json()["result"])["amount"] == 150
    assert [credit(20)["status"], credit(31)["code"]] == ["succeeded", "rule_denied"]
