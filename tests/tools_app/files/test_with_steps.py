"""A call that has begun to act can finish: its files stay, and a replay makes no copies of them."""

import uuid

import pytest

from tests.tools_app.files.conftest import content_of
from tests.tools_app.steps.helpers import ended, step_of, waits_at
from tools_app import File, ToolContext
from tools_app.models import Progress


@pytest.fixture
def pay(offer):
    return offer(lambda: "Paid.", id="pay", needs_approval=True)


@pytest.mark.parametrize("content", [lambda: b"the same", lambda: uuid.uuid4().bytes], ids=["same", "varying"])
def test_a_file_that_is_yielded_before_many_waits_is_stored_once(api, offer, pay, contents, content):
    @offer(resumable=True)
    def settle(ctx: ToolContext):
        yield File(content(), "plan.pdf")
        for _ in range(3):
            ctx.step(pay)
        yield File(b"done", "receipt.pdf")

    call = api.call(settle)
    for step in 1, 2, 3:
        api.decide("approve", step_of(waits_at(api, call, step)))

    files = ended(api, call)["files"]
    assert [each["name"] for each in files] == ["plan.pdf", "receipt.pdf"]
    assert contents() == sorted(content_of(api, each) for each in files)
    assert Progress.objects.get(number=1).data["files"] == files[:1]


def test_a_retry_makes_no_copy_of_a_file(api, offer, contents):
    attempts = []

    @offer(retries=1)
    def export():
        yield File(b"the same", "plan.pdf")
        attempts.append(1)
        assert len(attempts) == 2

    assert (len(export.execute(agent="support").files), contents()) == (1, [b"the same"])


def test_a_file_cannot_be_deleted_while_a_call_or_one_of_its_steps_needs_it(api, offer, pay, shout, upload, contents):
    @offer(resumable=True)
    def settle(invoice: File, ctx: ToolContext):
        loud = ctx.step(shout, {"text": invoice}).files[0]
        ctx.step(pay)
        return (invoice.read() + loud.read()).decode()

    def delete_all():
        return [api.request("DELETE", f"/files/{each['id']}") for each in api.get("/files").json()["results"]]

    call = api.call(settle, {"invoice": upload(b"due").json()["id"]})
    assert [(each.status_code, each.json()["code"]) for each in delete_all()] == [(409, "file_in_use")] * 2

    api.decide("approve", step_of(call))
    assert ended(api, call)["result"] == "dueDUE"
    assert ([each.status_code for each in delete_all()], contents()) == ([204, 204], [])
