import io
import json
import logging
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.core import mail
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from tests.support.api import Api
from tests.support.environment import free_port
from tests.support.receiver import SECRET, Receiver
from tests.support.waiting import wait_for
from tools_app import ToolContext
from tools_app.calls import decide
from tools_app.calls.notifying import courier, posting
from tools_app.models import Call, Delivery, Rule, Variable, Webhook
from tools_app.models.webhook import Event
from tools_app.setup import manifest
from tools_app.signals import call_waiting


def pay(note: str = "") -> str:
    """Pays."""
    return "the private result"


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def hook(api, variable):
    secret = variable("hook_secret", SECRET)

    def hook(url, name="ops", **fields):
        return Webhook.objects.create(pk=name, url=url, **{"secret": secret, "events": Event.values, **fields})

    yield hook
    settled()


def settled():
    wait_for(courier.is_idle, what="the deliveries under way")


def tried(count=1):
    wait_for(lambda: sum(Delivery.objects.values_list("attempts", flat=True)) >= count, what="the attempts")
    settled()


def again():
    Delivery.objects.exclude(due_at=None).update(due_at=timezone.now())
    call_command("sweep", stdout=io.StringIO())


def test_a_wait_and_an_end_arrive_signed_and_hold_no_contents(api, offer, hook, receiver):
    hook(receiver.url)
    call = api.call(offer(pay, needs_approval=True), {"note": "the private input"})
    tried()
    api.decide("approve", call)
    tried(2)
    assert receiver.events() == [("call.awaiting_approval", "pay"), ("call.finished", "pay")]
    waiting, finished = (each["body"]["data"] for each in receiver.got)
    assert (waiting["id"], waiting["agent"], waiting["user"]) == (call["id"], "support", "ada")
    assert (waiting["status"], waiting["action"]["url"]) == ("awaiting_approval", call["action"]["url"])
    assert (finished["status"], finished["action"]) == ("succeeded", None)
    assert "private" not in json.dumps(receiver.got)


def test_filters_and_the_switch_choose_who_is_told(api, offer, hook, receiver):
    chosen = {"all": {}, "pattern": {"tools": ["p*"], "agents": ["support"]}}
    others = {"off": {"enabled": False}, "tool": {"tools": ["pa"]}, "agent": {"agents": ["sales"]}}
    for name, fields in (chosen | others | {"event": {"events": [Event.AWAITING_APPROVAL]}}).items():
        hook(receiver.url, name, **fields)
    api.call(offer(pay))
    tried(2)
    assert set(Delivery.objects.values_list("webhook", flat=True)) == set(chosen)


def test_a_move_and_its_delivery_are_stored_together_or_not_at_all(api, ada, offer, hook, receiver, monkeypatch):
    call = Call.objects.get(pk=api.call(offer(pay, needs_approval=True))["id"])
    hook(receiver.url)
    with transaction.atomic():
        decide.cancel(Call.objects.get(), by=ada)
        transaction.set_rollback(True)
    assert not Delivery.objects.exists()
    with monkeypatch.context() as patch:
        patch.setattr(Delivery.objects, "bulk_create", lambda rows: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            decide.cancel(call, by=ada)
    assert (call.status, Call.objects.get().status, receiver.got) == ("awaiting_approval", "awaiting_approval", [])


def test_it_is_retried_under_one_id_with_growing_pauses_for_a_day(api, offer, hook, receiver, admin_client):
    receiver.answer = 500
    hook(receiver.url)
    api.call(offer(pay))
    tried()
    assert "keeps failing" not in admin_client.get("/admin/").text
    pauses = []
    for _ in range(3):
        delivery = Delivery.objects.get()
        pauses.append(delivery.due_at - delivery.tried_at)
        again()
    assert pauses == [pauses[0], 2 * pauses[0], 4 * pauses[0]]
    assert "keeps failing. The receiver answered 500." in admin_client.get("/admin/").text
    assert delivery.give_up_at - delivery.created_at == timedelta(days=1)
    Delivery.objects.update(give_up_at=timezone.now())
    again()
    assert Delivery.objects.values_list("due_at", "attempts").get() == (None, 5)

    receiver.answer = 204
    admin_client.post("/admin/tools_app/webhook/ops/deliveries/", {"again": "failed"})
    tried(6)
    assert len({json.dumps(each) for each in receiver.got}) == 1
    assert "keeps failing" not in admin_client.get("/admin/").text
    stale = admin_client.post("/admin/tools_app/webhook/ops/deliveries/", {"again": "failed"}, follow=True).text
    assert ("Delivered" in stale, "Nothing is left to send again." in stale) == (True, True)


@pytest.mark.parametrize(
    ("answer", "problem"), [("hang", "in time"), ("drip", "in time"), (307, "follow no redirect"), ("flood", "")]
)
def test_an_attempt_ends_however_the_receiver_behaves(api, offer, hook, receiver, monkeypatch, answer, problem):
    if problem == "in time":
        monkeypatch.setattr(posting, "SECONDS", 0.5)
    receiver.answer = answer
    hook(receiver.url)
    api.call(offer(pay))
    tried()
    delivery = Delivery.objects.get()
    assert (problem in delivery.problem, bool(delivery.due_at)) == (True, bool(problem))
    assert len(receiver.got) <= 1


def test_a_hanging_receiver_holds_up_no_call_and_no_other_webhook(api, offer, hook, receiver):
    with Receiver("hang") as stuck:
        hook(stuck.url, "a-stuck"), hook(receiver.url)
        tool = offer(pay)
        assert {api.call(tool)["status"] for _ in range(12)} == {"succeeded"}
        wait_for(lambda: len(receiver.got) == 12 and len(stuck.got) == courier.AT_ONCE)
        assert not Delivery.objects.filter(webhook="a-stuck", attempts__gt=0).exists()
        Webhook.objects.filter(pk="a-stuck").update(enabled=False)
    assert len({each["id"] for each in receiver.got}) == 12


def test_slack_gets_a_link_and_a_name_stays_text(hook, offer, shop, variable, receiver, finance):
    hook("", format="slack", secret=None, url_variable=variable("slack", f" {receiver.url}\n"))
    tool = offer(pay, needs_approval="reviewer", row={"reviewer_group": finance})
    call = Api.of_application(shop, "<!channel> *a* <https://evil.example|b>").call(tool)
    tried()
    [message] = (each["body"] for each in receiver.got)
    words, link = (block["text"] for block in message["blocks"])
    assert (words["type"], message["mrkdwn"]) == ("plain_text", False)
    assert words["text"] == message["text"]
    assert words["text"].startswith("&lt;!channel&gt; *a* &lt;https://evil.example|b&gt; asks to run pay")
    assert link["text"].endswith(f"/approvals/{call['id']}|Approve or deny>")


def test_a_paused_call_and_its_step_are_both_announced_but_slack_asks_once(api, offer, hook, variable, receiver):
    offer(pay, needs_approval=True)

    @offer(resumable=True)
    def close(ctx: ToolContext):
        ctx.step("pay")

    hook(receiver.url)
    for name, tools in ("chat", []), ("chat-close", ["close"]):
        hook("", name, format="slack", secret=None, url_variable=variable(name, receiver.url), tools=tools)
    call = api.call(close)
    tried(4)
    assert sorted(receiver.events()) == [("call.awaiting_approval", "close"), ("call.awaiting_approval", "pay")]
    assert {each.state["action"]["url"] for each in Delivery.objects.all()} == {call["action"]["url"]}
    assert sorted(Delivery.objects.values_list("webhook", flat=True)) == ["chat", "chat-close", "ops", "ops"]


def test_a_secret_address_is_in_no_page_and_no_log(api, offer, hook, variable, admin_client, caplog):
    address = variable("slack", f"http://127.0.0.1:{free_port()}/services/top-secret-path")
    hook("", format="slack", secret=None, url_variable=address)
    api.call(offer(pay))
    tried()
    page = admin_client.post("/admin/tools_app/webhook/ops/deliveries/", {"test": "1"}, follow=True).text
    assert "The test failed. The receiver can&#x27;t be reached: nothing takes connections" in page
    assert "top-secret-path" not in page + caplog.text


def test_a_secret_address_stays_out_of_a_project_that_logs_its_requests(api, offer, hook, variable, receiver, caplog):
    hook("", format="slack", secret=None, url_variable=variable("slack", f"{receiver.url}/top-secret-{{path}}"))
    with caplog.at_level(logging.INFO, logger="httpx2"):
        api.call(offer(pay))
        tried()
    assert (len(receiver.got), "top-secret" in caplog.text) == (1, False)


@pytest.mark.parametrize("host", ["127.0.0.1:99999", "127.0.0.1:port", "[::1"])
def test_a_malformed_secret_address_is_named_as_the_problem(api, offer, hook, variable, caplog, host):
    hook("", format="slack", secret=None, url_variable=variable("slack", f"http://{host}/top-secret"))
    api.call(offer(pay))
    settled()
    assert "holds no valid address" in Delivery.objects.get().problem
    assert "top-secret" not in caplog.text


def test_an_attempt_that_crashes_counts_as_a_failure(api, offer, hook, receiver, monkeypatch):
    monkeypatch.setitem(posting.BODIES, "standard", lambda news: 1 / 0)
    hook(receiver.url)
    api.call(offer(pay))
    settled()
    assert Delivery.objects.values_list("attempts", "problem").get() == (1, "Sending crashed. The log says why.")


def test_an_erased_name_is_not_sent_later(api, offer, hook, receiver):
    receiver.answer = 503
    hook(receiver.url)
    api.call(offer(pay))
    tried()
    call_command("erase", "ada", "--noinput", stdout=io.StringIO())
    again()
    assert [each["body"]["data"]["user"] for each in receiver.got] == ["ada", "(erased)"]


def test_a_reviewers_mail_outlasts_an_outage_unless_the_call_is_decided(
    api, offer, rita, finance, mailoutbox, monkeypatch
):
    tool = offer(pay, needs_approval="reviewer", row={"reviewer_group": finance})
    with monkeypatch.context() as patch:
        patch.setattr(mail, "send_mail", lambda *arguments: 1 / 0)
        waiting, decided = (api.call(tool, {"note": note}) for note in "ab")
        tried(2)
    api.of(rita).decide("deny", decided)
    again()
    [sent] = mailoutbox
    assert (sent.to, waiting["id"] in sent.body) == (["rita@example.com"], True)
    assert not Delivery.objects.exclude(due_at=None).exists()


def test_the_public_signal_tells_of_each_wait(api, offer):
    heard = []

    def hear(call, **kwargs):
        heard.append((str(call.pk), call.status))

    call_waiting.connect(hear)
    call = api.call(offer(pay, needs_approval=True))
    api.decide("approve", call)
    call_waiting.disconnect(hear)
    assert heard == [(call["id"], "awaiting_approval")]


def test_with_no_webhook_a_call_needs_no_transaction_and_looks_for_one_only_at_its_end(api, offer, statements):
    tool = offer(pay, needs_approval=True)
    statements.clear()
    api.decide("cancel", api.call(tool))
    [look] = [sql for sql in statements if sql.startswith(("BEGIN", 'SELECT "tools_app_webhook'))]
    assert look.endswith("LIMIT 1")


def test_the_first_webhook_hears_the_end_of_a_call_that_was_running_already(api, offer, hook, receiver):
    call = api.call(offer(lambda: hook(receiver.url).pk, id="adds_the_webhook"))

    tried()
    assert (call["status"], receiver.events()) == ("succeeded", [("call.finished", "adds_the_webhook")])


def form(**fields):
    given = {"id": "ops", "enabled": "on", "format": "standard", "events": ["call.finished"], "agents": "", "tools": ""}
    return given | {"secret": Variable.objects.get(name="hook_secret").pk} | fields


def test_an_admin_adds_tests_changes_and_reverts_one(hook, receiver, admin_client):
    added = admin_client.post(
        "/admin/tools_app/webhook/add/", form(url=f" {receiver.url} ", tools="pay, billing_* pay")
    )
    assert (added.status_code, Webhook.objects.get().tools) == (302, ["pay", "billing_*"])
    page = admin_client.post("/admin/tools_app/webhook/ops/deliveries/", {"test": "1"}, follow=True).text
    assert ("The receiver took the test event." in page, receiver.events()) == (True, [("webhook.test", None)])
    version = admin_client.get("/admin/tools_app/webhook/ops/change/").context["adminform"].form.initial["version"]
    admin_client.post("/admin/tools_app/webhook/ops/change/", form(url=receiver.url, tools="pay", version=version))
    assert "pay, billing_*" in admin_client.get("/admin/tools_app/webhook/ops/history/").text
    undo = f"/admin/tools_app/webhook/history/{Webhook.history.first().pk}/undo/"
    admin_client.post(undo, {"version": admin_client.get(undo).context["version"]})
    assert Webhook.objects.get().tools == ["pay", "billing_*"]
    assert "the secret of the webhook ops" in admin_client.get("/admin/tools_app/variable/").text
    assert admin_client.post("/admin/tools_app/webhook/ops/delete/", {"post": "yes"}).status_code == 302
    assert not Delivery.objects.exists()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"url": ""}, "either an address or a variable"),
        ({"url": "hooks.example.com"}, "must begin with https://"),
        ({"format": "slack"}, "address is a secret"),
        ({"secret": ""}, "Choose a variable with a signing secret"),
        ({"events": []}, "required"),
        ({"tools": "pay/all"}, "neither an id nor a pattern"),
    ],
)
def test_the_form_names_what_is_wrong(hook, admin_client, fields, words):
    page = admin_client.post("/admin/tools_app/webhook/add/", form(**{"url": "https://hooks.example.com", **fields}))
    assert (words in page.text, Webhook.objects.count()) == (True, 0)


def test_a_filter_that_matches_nothing_is_saved_with_a_warning(hook, offer, admin_client):
    offer(pay)
    sent = form(url="https://hooks.example.com", agents="support Support", tools="pa* refnd")
    page = admin_client.post("/admin/tools_app/webhook/add/", sent, follow=True)
    assert [str(each) for each in page.context["messages"] if each.level_tag == "warning"] == [
        "No agent's id matches Support. Check the spelling and the case.",
        "No tool's id matches refnd. Check the spelling and the case.",
    ]


def test_only_those_who_may_use_variables_choose_the_address_and_only_editors_send(hook, receiver, client, bob):
    hook(receiver.url)
    bob.is_staff = True
    bob.save()
    client.force_login(bob)
    bob.user_permissions.set(Permission.objects.filter(codename="view_webhook"))
    assert client.get("/admin/tools_app/webhook/ops/change/").status_code == 200
    assert client.post("/admin/tools_app/webhook/ops/deliveries/", {"test": "1"}).status_code == 403
    bob.user_permissions.set(Permission.objects.filter(codename="change_webhook"))
    address = "/admin/tools_app/webhook/ops/change/"
    version = client.get(address).context["adminform"].form.initial["version"]
    assert (
        "address or secret, so you need the permission"
        in client.post(address, form(url="https://other.example", version=version)).text
    )
    assert client.post(address, form(url=receiver.url, version=version)).status_code == 302
    assert Webhook.objects.values_list("url", "events").get() == (receiver.url, ["call.finished"])


def test_a_manifest_sets_exports_and_prunes_them(hook, monkeypatch):
    monkeypatch.setenv("HOOK_URL", "https://hooks.example.com/a")
    hook("https://hooks.example.com/old", "old")
    text = """
        variables: {slack_url: {}}
        webhooks:
          ops: {url: {from_env: HOOK_URL}, secret: hook_secret, events: Call.Finished, tools: ["refund_*"]}
          chat: {format: Slack, url_variable: slack_url, events: [call.awaiting_approval]}
    """
    notes = []
    manifest.apply(text, say=notes.append)
    assert "chat: The variable slack_url needs a value." in notes
    assert Webhook.objects.values_list("url", "events").get(pk="ops") == (
        "https://hooks.example.com/a",
        ["call.finished"],
    )
    assert manifest.apply(manifest.export()) == []
    assert manifest.apply("webhooks: {ops: {}, chat: {}}\n# end of manifest", prune=True) == ["- webhooks.old"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("secret: hook_secret, events: [call.started]", "events: Choose one or more"),
        ("secret: whsec_cGFzdGVk, events: [call.finished]", "must name a variable"),
        ("secret: short, events: [call.finished]", "must be whsec_"),
        ("secret: hook_secret, events: [call.finished], format: teams", "not a valid choice"),
    ],
)
def test_a_manifest_names_what_is_wrong(hook, variable, given, words):
    variable("short", "hunter2")
    with pytest.raises(manifest.ManifestError, match=words) as raised:
        manifest.apply(f"webhooks: {{ops: {{url: 'https://hooks.example.com', {given}}}}}")
    assert not [secret for secret in ("cGFzdGVk", "hunter2") if secret in str(raised.value)]


def test_each_approval_that_a_rule_asks_for_is_news(api, offer, hook, receiver, rita, finance):
    hook(receiver.url)
    Rule.objects.create(pk="two", tools=["pay"], reviewer_group=finance, approvals=2, reason="Four eyes.")
    rita.email = ""
    rita.save()
    call = api.call(offer(pay))
    tried()
    Api.of(rita).decide("approve", call)
    tried(2)

    news = [each["body"]["data"] for each in receiver.got]
    assert [each["action"]["approvals"] for each in news] == [{"given": 0, "needed": 2}, {"given": 1, "needed": 2}]
    assert (news[0]["rules"], news[0]["action"]["reasons"]) == (["two"], ["Four eyes."])


def test_a_webhook_that_is_switched_back_on_shows_its_present_state(api, offer, hook, receiver, admin_client):
    receiver.answer = 500
    webhook = hook(receiver.url)
    api.call(offer(pay))
    tried()
    again()
    webhook.enabled = False
    webhook.save()
    again()

    webhook.enabled = True
    webhook.save()
    assert "keeps failing" not in admin_client.get("/admin/").text

    admin_client.post("/admin/tools_app/webhook/ops/deliveries/", {"again": "failed"})
    tried(4)
    assert "keeps failing. The receiver answered 500." in admin_client.get("/admin/").text
