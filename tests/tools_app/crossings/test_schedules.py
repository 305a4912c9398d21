"""A schedule under totals, quotas and approvers, and on a toolset's imported tool."""

import io

import pytest
from django.core.management import call_command

from tests.support.model import Use
from tests.tools_app.admin.test_sources import PAGE as SOURCE_PAGE
from tests.tools_app.company.test_erasure import everything
from tests.tools_app.crossings.conftest import scheduled_call, set_up
from tests.tools_app.schedules.conftest import LIST, PAGE, apply, come_due, save
from tests.tools_app.toolsets.conftest import go_back
from tools_app.models import Schedule, ToolsetTool

SSN = "078-05-1120"


@pytest.fixture
def refunds(api, refund, jobs):
    return save(tool="refund", inputs={"amount": 300})


def test_a_schedule_shares_a_total_with_its_user(api, refunds, rule, jobs, paid, root):
    total = {"of": "inputs.amount", "over": 700, "per": "month", "by": "user.username"}
    rule(total=total, then="deny", reason="The month's budget is spent.")
    scheduled_call()
    api.call("refund", {"amount": 200})
    jobs.run()

    assert come_due().outcome == "refused"
    assert sorted(paid) == [200, 300]
    for page in ("/admin/", LIST, PAGE):
        assert "budget is spent" in root.get(page).text
    assert api.call("refund", {"amount": 200})["status"] == "succeeded"


def test_a_spent_quota_refuses_run_now_too(refunds, jobs, paid, root):
    set_up("refund", quota={"calls": 1, "per": "day"})
    scheduled_call()
    jobs.run()

    assert "quota" in come_due().problem
    root.post(f"{LIST}nightly/act/", {"run": "1", "seen": root.get(PAGE).context["seen"]})
    assert "The call was refused." in root.get(PAGE).text
    assert paid == [300]


def test_a_correction_by_two_approvers_holds_for_one_call(api, refunds, two_for_large, reviewers, jobs, paid, root):
    rita, ravi = reviewers
    call = scheduled_call()
    rita.decide("approve", call, changes={"amount": 150})
    assert come_due().outcome == "skipped"
    assert "nightly" in root.get("/admin/").text
    ravi.decide("approve", call, edits=1)
    jobs.run()

    assert paid == [150]
    assert api.read(scheduled_call())["inputs"] == Schedule.objects.get().inputs == {"amount": 300}


def test_a_skip_and_a_denial_use_up_none_of_a_total(api, refunds, rule, jobs, paid):
    rule(then="ask")
    rule("monthly", total={"of": "inputs.amount", "over": 300, "per": "month"}, then="deny")
    call = scheduled_call()
    come_due()
    api.decide("deny", call)
    api.decide("approve", scheduled_call())
    jobs.run()

    assert paid == [300]


@pytest.fixture
def account(offer):
    @offer(row={"from_user": {"email": "email"}, "result": {"hide": ["ssn"]}, "alias": "my_account"})
    def account(email: str):
        return {"owner": email, "ssn": SSN}


def test_a_schedule_gets_its_users_shaped_result(api, account, jobs, folder, root, ada):
    save(tool="account", inputs={})
    call = scheduled_call()
    jobs.run()

    assert "ada@example.com" in api.read(call)["result"]
    assert SSN not in everything(folder)

    ada.email = ""
    ada.save()
    assert "nightly" in root.get("/admin/").text
    assert come_due().outcome == "refused"


def test_a_scheduled_agent_cannot_ask_for_somebody_elses_account(api, account, model, jobs, folder):
    apply({"agents": {"nights": {"open_to_all": True, "tools": {"ask_support": {"enabled": True}}}}})
    save(agent="nights", tool="ask_support", inputs={"message": "Look"})
    model.script = [Use("my_account", {"email": "bob@example.com"}), Use("my_account")]
    call = scheduled_call()
    jobs.run()

    assert "ada@example.com" in api.read(call)["result"]
    assert "bob@example.com" not in str(model.tool_results())
    assert SSN not in everything(folder) + str(model.requests)


def test_a_conversation_keeps_nothing_that_was_shaped_away(chat, account, model, folder):
    model.script = [Use("my_account")]

    assert "ada@example.com" in chat.say("Who am I?")
    assert "email" not in model.requests[0]["tools"][0]["function"]["parameters"].get("properties", {})
    assert SSN not in everything(folder) + str(model.requests) + str(chat.chunks)


@pytest.fixture
def saves(api, support, server, jobs):
    """`nightly` saves a note, with a tool that `support` has from a toolset."""
    server.add("save", fields={"folder": {"type": "string"}, "days": {"type": "integer"}})
    tools = {"notes_save": {"enabled": True, "approval": "never", "alias": "keep", "fixed": {"folder": "shared"}}}
    apply(
        {
            "sources": {"notes": {"url": server.address}},
            "toolsets": {"basics": {"tools": tools}},
            "agents": {"support": {"toolsets": ["basics"]}},
        }
    )
    save(tool="notes_save")


def sync(*options):
    call_command("sync", "notes", *options, stdout=(printed := io.StringIO()))
    return printed.getvalue()


def test_a_sync_warns_that_it_would_break_a_schedule(saves, server, root):
    server.add("save", fields={"folder": {"type": "string"}, "days": {"type": "array"}})

    assert "notes_save would stop working on the schedule nightly." in sync()
    assert f'<a href="{PAGE}">the schedule nightly</a>' in root.get(SOURCE_PAGE).text
    sync("--accept")
    assert "no longer takes its inputs" in root.get("/admin/").text
    assert come_due().outcome == "refused"


def test_a_harmless_sync_leaves_the_schedule_running(api, saves, server, jobs):
    server.add("save", fields={"folder": {"type": "string"}, "days": {"type": "number"}})
    assert "would stop working" not in sync()
    sync("--accept")
    call = scheduled_call()
    jobs.run()

    assert (api.read(call)["status"], api.read(call)["inputs"]) == ("succeeded", {"days": 1, "folder": "shared"})


def test_a_tool_that_leaves_its_source_stops_the_schedule(saves, server, root):
    server.remove("save")
    server.add("other")
    sync("--accept")

    assert come_due().outcome == "refused"
    assert "nightly" in root.get("/admin/").text


def test_undoing_a_toolsets_edit_lets_the_schedule_run_again(saves, root):
    apply({"toolsets": {"basics": {"tools": {"notes_save": {"enabled": False}}}}})
    assert come_due().outcome == "refused"
    go_back(root, ToolsetTool.history.first())

    assert come_due().outcome == "called"
