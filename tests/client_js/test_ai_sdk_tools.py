"""`exulu-client/ai`, with the real `ai` package and a scripted model."""

import contextlib
import json
import queue
import subprocess
import threading
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.clients import person
from tests.support.api import Api
from tests.support.model import Use
from tests.support.provider import Provider
from tools_app.calls.watching import waits
from tools_app.models import Call

SCRIPT = Path(__file__).with_name("ai_sdk_chat.mjs")


class Backend:
    """`ai_sdk_chat.mjs`."""

    def __init__(self, command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self.seen, self._lines = [], queue.Queue()
        self._reader = threading.Thread(
            target=lambda: [*map(self._lines.put, self.process.stdout), self._lines.put("")]
        )
        self._reader.start()

    def send(self, *command):
        self.process.stdin.write(f"{json.dumps(command)}\n")

    def until(self, field):
        """The next event in which `field` is set."""
        while line := self._lines.get(timeout=60):
            self.seen.append(json.loads(line))
            if self.seen[-1].get(field):
                return self.seen[-1]
        raise AssertionError(f"The backend ended after {self.seen}.")

    def close(self):
        with self.process:
            self.process.kill()
            self._reader.join()


@pytest.fixture
def backend(npm, built, model):
    with contextlib.ExitStack() as stack:

        def backend(url, token):
            options = {"url": url, "token": token, "agent": "support", "user": "Zoë 李", "conversation": "chat 1"}
            command = [npm.node, SCRIPT, json.dumps(options), model.url]
            return stack.enter_context(contextlib.closing(Backend(command)))

        yield backend


def token_of_a_new_application(demo, return_url):
    demo.python(
        "from oauth2_provider.models import Application\n"
        "from tools_app.models import Agent, ApplicationGrant\n"
        "chat = Application.objects.create(name='Chat', client_id='chat', client_secret='s' * 128,\n"
        "    client_type='confidential', authorization_grant_type='client-credentials')\n"
        "ApplicationGrant.objects.create(\n"
        f"    application=chat, may_approve=True, may_delegate=True, consent_return_url={return_url!r})\n"
        "Agent.objects.get().applications.add(chat)"
    )
    form = {"grant_type": "client_credentials", "scope": "tools:read tools:call tools:approve users:delegate"}
    return demo.client().post("/o/token/", data=form, auth=("chat", "s" * 128)).json()["access_token"]


def test_a_delegated_user_gets_the_demos_calendar_by_consent_and_a_refund_by_approval(demo, backend, model, page):
    model.script += [
        Use("calendar_events", {"days": 1}),
        Use("refund_order", {"order_id": "ORD-1", "amount": 5}),
        "Done.",
    ]
    with Provider() as chat_site:
        chat = backend(demo.url, token_of_a_new_application(demo, f"{chat_site.url}/"))
        chat.send("chat", "What is on tomorrow? And refund ORD-1.")

        page.goto(chat.until("action")["action"]["url"])
        page.get_by_role("button", name="Continue to demo-calendar").click()
        person.sign_in(page, demo)  # at the calendar
        person.allow(page, "Demo calendar tool")
        page.wait_for_url(f"{chat_site.url}/?code=*")
    chat.send("confirm", dict(parse_qsl(urlsplit(page.url).query))["code"])
    chat.until("finished_at")
    refund = chat.until("action")
    chat.send("decide", refund["id"], "approve")

    assert chat.until("text") == {"text": "Done."}
    assert (refund["external_user_id"], refund["action"]["url"]) == ("Zoë 李", None)
    calendar, refunded = model.tool_results()
    assert json.loads(calendar)["events"][0]["title"] == "Support stand-up"
    assert refunded == "Refunded 5.00 EUR on ORD-1. This is entry 1 in the ledger."
    assert "/consent/" not in json.dumps(model.requests)


def test_the_model_hears_of_refusals_denials_and_reviews(any_database, served, shop, finance, offer, backend, model):
    offer(lambda: "Paid.", id="pay", needs_approval=True)
    offer(lambda: "Paid.", id="pay_more", needs_approval="reviewer", row={"reviewer_group": finance})
    model.script += [Use("pay", {"amuont": 1}), Use("pay"), Use("pay_more"), "Sorry."]
    chat = backend(served, Api.of_application(shop).token)

    chat.send("chat", "Pay.")
    chat.send("decide", chat.until("action")["id"], "deny", "Too dear")

    assert chat.until("text") == {"text": "Sorry."}
    refused, denied, in_review = model.tool_results()
    assert "amuont: unknown field" in refused
    assert "denied because: Too dear" in denied
    assert "waits for a reviewer's approval" in in_review


def test_a_call_outlives_a_reload_and_a_dropped_stream(any_database, served, shop, offer, backend, model, monkeypatch):
    follow, runs = waits.follow, []

    async def follow_for_one_event(call, **options):
        async with contextlib.aclosing(follow(call, **options)) as news:
            async for each in news:
                yield each
                if isinstance(each, waits.Event):
                    return

    @offer(needs_approval=True)
    def count():
        runs.append(1)
        yield from ["one", "two", "three"]

    monkeypatch.setattr(waits, "follow", follow_for_one_event)
    model.script += [Use("count", id="same")] * 2
    token = Api.of_application(shop).token
    before, after = backend(served, token), backend(served, token)
    before.send("chat", "Count.")
    before.until("action")
    before.close()

    after.send("recover")
    after.send("decide", after.until("action")["id"], "approve")

    assert after.until("finished_at")["result"] == "three"
    assert list(dict.fromkeys(each["progress"]["result"] for each in after.seen if each["progress"])) == [
        "one",
        "two",
        "three",
    ]
    after.send("chat", "Count.")  # The interrupted step, replayed.
    assert (after.until("text"), runs, Call.objects.count()) == ({"text": "three"}, [1], 1)


def test_an_id_that_the_sdk_has_rounded_is_not_sent(any_database, served, shop, offer, backend, model):
    @offer
    def delete(message: int):
        return f"Deleted {message}."

    model.script += [Use("delete", {"message": 2**53 + 1}), Use("delete", {"message": str(2**53 + 1)})]
    chat = backend(served, Api.of_application(shop).token)

    chat.send("chat", "Delete it.")

    assert (chat.until("text"), Call.objects.count()) == ({"text": "Deleted 9007199254740993."}, 1)
    assert "as a string" in model.tool_results()[0]


def test_a_model_that_uses_one_id_twice_makes_two_calls(any_database, served, shop, offer, backend, model):
    readings = iter(["First.", "Second."])
    offer(lambda: next(readings), id="read")
    model.script += [Use("read", id="call_0")] * 2
    chat = backend(served, Api.of_application(shop).token)

    chat.send("chat", "Read twice.")

    assert chat.until("text") == {"text": "Second."}
