import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from tests.support.accessibility import assert_accessible
from tests.support.browser import sign_in
from tests.tools_app.admin.conftest import Controls
from tests.tools_app.schedules.conftest import LIST, NIGHTLY, PAGE, apply, come_due, save
from tools_app import ToolError, exulu
from tools_app.calls.scheduling import inputs
from tools_app.models import Agent, AgentTool, Call, Schedule

ADD = f"{LIST}add/?agent=support&tool=report"
NEW = {"id": "nightly", "cron": "0 2 * * *", "input-days": "3"}
EDITING = ("view_schedule", "add_schedule", "change_schedule", "delete_schedule")
SECRET = "correct-horse-battery"


def press(client, button, page=None):
    values = Controls(page or client.get(PAGE)).values
    sent = {name: values[name] for name in ("seen", "csrfmiddlewaretoken")}
    return client.post(f"{LIST}nightly/act/", {**sent, button: ""}, follow=True)


def test_a_schedule_is_added_in_ones_own_name_under_the_tools_real_id(report, staff):
    AgentTool.objects.update(alias="summary")

    assert staff(*EDITING).submit(ADD.replace("report", "summary"), NEW).status_code == 302

    schedule = Schedule.objects.get()
    assert (schedule.user.username, schedule.tool_id, schedule.inputs) == ("sam", "report", {"days": 3})


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"cron": "often"}, "Give five fields"),
        ({"time_zone": "Berlin"}, "There is no time zone"),
        ({"input-days": "1.5"}, "id_input-days_error"),
        ({"input-days": ""}, "id_input-days_error"),
        ({"username": "ada"}, "Only a superuser"),
        ({"username": ""}, "Say in whose name"),
        ({"tool": "nothing"}, "There is no tool"),
    ],
)
def test_the_form_refuses_what_is_wrong(report, staff, entries, words):
    assert words in staff(*EDITING).submit(ADD, NEW | entries).text
    assert not Schedule.objects.exists()


def test_the_form_names_a_wrong_time_beside_other_mistakes(report, staff):
    page = staff(*EDITING).submit(ADD, NEW | {"cron": "@daily", "time_zone": "Berlin", "input-days": "many"}).text

    assert all(words in page for words in ("Give five fields", "Did you mean Europe/Berlin?", "Correct the inputs"))


def test_a_stale_form_keeps_a_colleagues_pause_and_input(nightly, root):
    stale = root.get(PAGE)
    save(paused=True, inputs={"days": 5})

    root.submit(stale, {"input-title": "Returns"})

    assert Schedule.objects.values_list("paused", "inputs").get() == (True, {"days": 5, "title": "Returns"})


def test_the_form_keeps_a_secret_only_while_the_inputs_stay(uploads, root):
    save(tool="upload", inputs={"host": "ours", "password": SECRET})
    assert SECRET not in root.get(PAGE).text

    assert root.submit(PAGE, {"cron": "0 3 * * *"}).status_code == 302
    assert "Enter the secret in place of" in root.submit(PAGE, {"input-host": "theirs"}).text
    assert inputs.real(Schedule.objects.get(), exulu.tools["upload"]) == {"host": "ours", "password": SECRET}

    root.submit(PAGE, {"input-password": "another-password"})
    assert inputs.real(Schedule.objects.get(), exulu.tools["upload"])["password"] == "another-password"
    assert "New secret inputs" in root.get(f"{LIST}nightly/history/").text


def test_a_duplicate_has_neither_the_user_nor_the_secret(uploads, staff):
    save(tool="upload", inputs={"host": "ours", "password": SECRET})
    sam = staff(*EDITING)
    page = sam.get(f"{LIST}add/?agent=support&tool=upload&like=nightly")

    assert "Enter the secret in place of" in sam.submit(page, {"id": "copy"}).text
    sam.submit(page, {"id": "copy", "input-password": "sams-own-password"})

    copy = Schedule.objects.get(pk="copy")
    assert (copy.user.username, copy.cron, copy.inputs["host"]) == ("sam", "0 2 * * *", "ours")


def test_run_now_makes_one_call_whether_sent_twice_or_from_a_stale_page(nightly, root, jobs):
    page, other_tab = root.get(PAGE), root.get(PAGE)
    due_at = nightly.state.due_at

    press(root, "run", page)
    assert "Its last call is unfinished" in press(root, "run").text
    jobs.run()
    assert "done already" in press(root, "run", page).text
    assert "after you opened the page" in press(root, "run", other_tab).text

    assert Call.objects.values_list("origin", "username").get() == ("schedule", "ada")
    assert Schedule.objects.get().state.due_at == due_at
    assert Schedule.history.filter(change__kind="run_now", change__username="root").count() == 1


def test_a_stale_page_can_pause_but_not_resume(nightly, root):
    stale = root.get(PAGE)
    save(inputs={"days": 2})

    press(root, "pause", stale)
    press(root, "resume", stale)
    assert Schedule.objects.get().paused

    press(root, "resume")
    assert not Schedule.objects.get().paused


@pytest.mark.parametrize(("user", "permissions"), [("ada", EDITING), ("sam", ["view_schedule"])])
def test_whoever_may_not_change_it_can_only_look(report, staff, user, permissions):
    sam = staff(*permissions)
    save(user=user)

    page = sam.get(PAGE)

    assert "At 02:00 every day" in page.text
    assert "Run now" not in page.text
    assert {press(sam, button, page).status_code for button in ("run", "pause", "resume")} == {403}
    assert sam.post(PAGE, NEW).status_code == sam.post(f"{LIST}nightly/delete/", {"post": "yes"}).status_code == 403


def test_the_front_page_and_the_list_name_those_in_trouble(report, offer, root, staff, bob, jobs):
    @offer
    def broken(days: int) -> str:
        raise ToolError("What only readers of contents may see.")

    save(tool="broken")
    come_due()
    jobs.run()
    others = {"sound": NIGHTLY, "bobs": NIGHTLY | {"user": "bob"}, "resting": NIGHTLY | {"user": "bob", "paused": True}}
    apply({"schedules": others})
    bob.is_active = False
    bob.save()

    front, listing = root.get("/admin/").text, root.get(LIST).text

    assert [name for name in ("nightly", *others) if f"{LIST}{name}/" in front] == ["nightly", "bobs"]
    for words in "Its user is deactivated.", "tool_error":
        assert words in front
        assert words in listing
    assert "readers of contents" not in front + listing
    assert "Schedules that need you" not in staff("view_call").get("/admin/").text


def test_inputs_that_the_tool_no_longer_takes_are_named_and_can_be_mended(nightly, root, register):
    exulu.unregister("report")
    assert "is gone from the code" in root.get(PAGE).text

    @register
    def report(title: str = "") -> str:
        return title

    assert "no longer takes its inputs" in root.get("/admin/").text
    root.submit(PAGE)
    assert Schedule.objects.get().inputs == {}


def test_the_pages_make_no_query_for_each_schedule(nightly, root, statements):
    def count():
        statements.clear()
        assert root.get(LIST).status_code == root.get("/admin/").status_code == 200
        return len(statements)

    count()
    with_one = count()
    apply({"schedules": {f"copy_{number}": NIGHTLY for number in range(5)}})

    assert count() == with_one


def test_scheduling_a_tool_on_a_phone_in_dark_mode(report, staff, site, page, jobs):
    staff(name="root", is_superuser=True, password="root's password")
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")

    def check():
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.goto(f"{site}{LIST}add/")
    sign_in(page, "root")
    page.get_by_label("Tool", exact=True).fill("report")
    check()
    page.get_by_role("button", name="Continue").click()
    page.get_by_label("Name:").fill("nightly")
    page.get_by_label("Cron").fill("30 7 * * MON-FRI")
    page.get_by_label("Time zone").fill("Europe/Berlin")
    expect(page.locator("#exulu-plan")).to_contain_text("At 07:30 on Monday through Friday, in Europe/Berlin")
    expect(page.locator("#exulu-plan li")).to_have_count(3)
    page.get_by_label("days", exact=True).fill("7")
    page.get_by_role("button", name="Save and continue editing").click()
    page.get_by_role("button", name="Run now").click()
    expect(page.get_by_text("The call was made.")).to_be_visible()
    jobs.run()
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    check()
    page.get_by_label("days", exact=True).fill("8")
    expect(page.get_by_role("button", name="Run now")).to_be_disabled()
    page.get_by_role("button", name="Save", exact=True).click()

    expect(page.locator("#result_list")).to_contain_text("Succeeded")
    check()
    assert Call.objects.get().result == "Sales of 7 days"


def test_a_duplicate_for_another_tool_does_not_show_what_has_become_a_secret(uploads, root, register):
    save(inputs={"days": 1, "title": SECRET})
    exulu.unregister("report")

    @register
    def report(days: int, title: SecretStr) -> str:
        return "done"

    @register
    def other(days: int, title: str) -> str:
        return "done"

    assert SECRET not in root.get(f"{LIST}add/?agent=support&tool=other&like=nightly").text


def test_the_form_tells_nothing_of_an_agent_that_its_user_may_neither_use_nor_view(report, staff):
    Agent.objects.update(open_to_all=False)
    AgentTool.objects.update(description="Only for the board")

    page = staff(*EDITING).get(ADD).text

    assert "Only for the board" not in page
    assert "Customer support" not in page
