"""Zoe has a schedule and a conversation, has approved and corrected, and has set things up. Then she is erased."""

import pytest

from tests.support.api import Api
from tests.support.chat import Chat
from tests.support.model import Use
from tests.tools_app.chat.conftest import settle
from tests.tools_app.company.test_erasure import NAME, WORDS, everything
from tests.tools_app.crossings.conftest import ADMIN, last_call, scheduled_call, set_up
from tests.tools_app.schedules.conftest import LIST, PAGE, apply, come_due, save
from tests.tools_app.toolsets.conftest import go_back
from tools_app.audit import erasure
from tools_app.models import Call, Schedule


@pytest.fixture
def zoe(api, finance, folder, jobs, django_user_model):
    zoe = django_user_model.objects.create_superuser(NAME, f"{NAME}@example.com")
    zoe.groups.add(finance)
    return zoe


def traces(folder):
    kept = everything(folder)
    return [kept[max(kept.find(each) - 300, 0) : kept.find(each) + 100] for each in (NAME, WORDS) if each in kept]


def test_nothing_of_her_conversation_and_her_steps_stays(zoe, model, close, rule, folder):
    set_up("refund", hidden=False, alias="pay_back", from_user={"order": "email"})
    rule(total={"of": "inputs.amount", "over": 10, "per": "day", "by": "user.username"}, then="ask")
    chat = Chat(Api.of(zoe))
    model.script = [Use("pay_back", {"amount": 5, "note": WORDS}), "Done.", Use("close", {"amount": 50})]
    chat.say(WORDS)
    chat.regenerate()

    erasure.erase(erasure.Person.named(NAME))
    settle()

    assert traces(folder) == []
    assert not Call.objects.unfinished().exists()


def test_nothing_of_her_schedule_stays(zoe, refund, rule, jobs, folder, root, paid):
    set_up("refund", from_user={"order": "username"})
    rule(total={"of": "inputs.amount", "over": 10, "per": "month", "by": "user.email"}, then="ask")
    save(by=zoe, tool="refund", user=NAME, inputs={"amount": 6, "note": f"{WORDS} 1"})
    scheduled_call()
    jobs.run()
    save(by=zoe, tool="refund", user=NAME, inputs={"amount": 6, "note": WORDS})
    scheduled_call()

    erasure.erase(erasure.Person.named(NAME))

    assert traces(folder) == []
    for page in ("/admin/", LIST, PAGE, f"{LIST}nightly/history/", f"{ADMIN}/usagetotal/"):
        assert root.get(page).status_code == 200
    for record in Schedule.history.filter(history_type="~"):
        root.post(f"{LIST}history/{record.pk}/undo/")
    assert (come_due(), paid) == (None, [6])


def test_undo_does_not_start_her_schedule_again(zoe, refund, root, django_user_model):
    save(tool="refund", user=NAME, inputs={"amount": 6})
    first = Schedule.history.get()
    erasure.erase(erasure.Person.named(NAME))
    django_user_model.objects.create_user(NAME)

    go_back(root, Schedule.history.first())
    go_back(root, first, "revert")

    assert Schedule.objects.get().user is None
    assert come_due() is None


def test_her_correction_stands_without_her_name(api, zoe, two_for_large, reviewers, jobs, folder, paid, root):
    apply({"toolsets": {"basics": {"tools": {"refund": {"enabled": True}}}}}, by=zoe)
    save(by=zoe, tool="refund", inputs={"amount": 300})
    scheduled_call()
    Api.of(zoe).decide("approve", last_call(), changes={"amount": 150})
    reviewers[0].decide("approve", last_call(), edits=1)
    jobs.run()

    erasure.erase(erasure.Person.named(NAME))

    assert (traces(folder), paid) == ([], [150])
    assert root.get(f"{ADMIN}/call/{last_call()['id']}/change/").status_code == 200
    assert "rita" in root.get(f"{ADMIN}/usagetotal/?tool_id=refund").text
    assert come_due().outcome == "called"
