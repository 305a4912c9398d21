import csv
import io
import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission, User
from django.core.management import CommandError, call_command
from django.urls import resolve
from django.utils import timezone
from simple_history.middleware import HistoryRequestMiddleware

from tests.tools_app.admin.conftest import Staff
from tools_app.audit import entries
from tools_app.models import AgentTool, AuditEvent, Call
from tools_app.setup import manifest


def note(text: str) -> str:
    """Takes a note."""
    return text


def audit(*arguments):
    call_command("audit", *arguments, stdout=(out := io.StringIO()))
    if "csv" in arguments:
        return list(csv.DictReader(io.StringIO(out.getvalue(), newline="")))
    return [json.loads(line) for line in out.getvalue().splitlines()]


def of_type(found, kind):
    return [entry for entry in found if entry["type"] == kind]


@pytest.fixture
def record(api, offer, rita, finance, variable):
    """Ada has made a call that Rita approved, and has been refused another."""
    tool = offer(note, needs_approval="reviewer", row={"reviewer_group": finance})
    variable("key", "the-secret-value")
    call = api.call(tool, {"text": "private words"})
    api.of(rita).decide("approve", call, reason="Fine by me")
    api.read(call, wait=20)
    api.execute(tool, {"txet": "mistyped"})
    return call


@pytest.fixture
def download(client, django_user_model):
    def download(*permissions, format="jsonl", query=""):
        reader = django_user_model.objects.get_or_create(username="auditor", is_staff=True)[0]
        reader.user_permissions.set(Permission.objects.filter(codename__in=permissions))
        client.force_login(reader)
        reply = client.post(f"/admin/tools_app/call/export/?{query}", {"format": format})
        return b"".join(reply.streaming_content).decode() if reply.status_code == 200 else reply.status_code

    return download


def test_it_holds_calls_decisions_refusals_changes_and_itself_in_order(record):
    manifest.apply("agents: {support: {tools: {note: {groups: [finance], quota: {calls: 3, per: day}}}}}")
    found = audit()
    assert [entry["time"] for entry in found] == sorted(entry["time"] for entry in found)
    [call], [refusal] = of_type(found, "call"), of_type(found, "refusal")
    assert (call["id"], call["user"], call["inputs"]) == (record["id"], "ada", {"text": "private words"})
    assert (call["approved"], call["decided_by"], call["reason"]) == (True, "rita", "Fine by me")
    assert (refusal["user"], refusal["code"]) == ("ada", "invalid_inputs")
    change = of_type(found, "change")[-1]
    assert (change["action"], change["agent"], change["tool"]) == ("changed", "support", "note")
    assert change["details"] == {
        "Only for the groups": {"old": "none", "new": "finance"},
        "Quota": {"old": "none", "new": "3 calls a day"},
    }
    assert "the-secret-value" not in json.dumps(found)
    assert [entry["details"]["format"] for entry in of_type(audit("--format", "jsonl"), "export")] == ["jsonl"]


def test_it_is_narrowed_by_person_and_by_day(record, bob):
    assert [entry["type"] for entry in audit("--user", "rita")] == ["call"]
    assert [entry["type"] for entry in audit("--user", "ada")] == ["call", "refusal"]
    assert audit("--user", "bob") == []
    Call.objects.update(created_at=(then := timezone.now() - timedelta(days=3)))
    day = str(timezone.localdate(then))
    assert [entry["type"] for entry in audit("--since", day, "--until", day)] == ["call"]
    assert of_type(audit("--since", (then + timedelta(seconds=1)).isoformat()), "call") == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--user", "nobody"], "Nobody named 'nobody'"),
        (["--since", "31.01.2027"], "takes a day such as"),
        (["--since", "2027-02-01", "--until", "2027-01-01"], "later than"),
    ],
)
def test_bad_arguments_are_named_and_record_nothing(rows, arguments, words):
    with pytest.raises(CommandError, match=words):
        audit(*arguments)
    assert not AuditEvent.objects.exists()


def test_batches_skip_and_repeat_nothing_where_times_are_equal(api, offer, monkeypatch):
    tool = offer(note)
    made = {api.call(tool, {"text": str(number) * 50})["id"]: str(number) * 50 for number in range(8)}
    Call.objects.update(created_at=timezone.now())
    monkeypatch.setattr(entries, "BATCH", 3)
    monkeypatch.setattr(entries, "BATCH_CHARS", 400)
    assert [(entry["id"], entry["result"]) for entry in of_type(audit(), "call")] == sorted(made.items())


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t1", "  =1", "\r1", "\uff1d1"])
def test_no_cell_is_a_formula(api, offer, text):
    api.call(offer(note), {"text": text}, conversation=text)
    [row] = of_type(audit("--format", "csv"), "call")
    assert row["result"] == row["conversation"] == f"'{text}"


@pytest.mark.parametrize("separator", [";", "\t", "\n", "\r"])
@pytest.mark.parametrize("formula", ["=1", ' "\uff1d1'])
def test_nor_is_one_where_a_spreadsheet_splits_by_something_else_than_commas(api, offer, separator, formula):
    api.call(offer(note), {"text": f"a{separator}{formula}"})
    [row] = of_type(audit("--format", "csv"), "call")
    assert row["result"] == f"a{separator}'{formula}"


def test_a_reader_gets_only_what_the_admin_shows_them(record, download):
    assert download("view_agent") == 403
    bare = download("view_call", "view_refusedcall")
    assert [json.loads(line)["type"] for line in bare.splitlines()] == ["call", "refusal"]
    assert not [words for words in ("private words", "Fine by me", "txet") if words in bare]
    whole = download("view_call", "view_refusedcall", "view_call_contents", "view_agenttool", format="csv")
    assert whole.startswith("\ufefftype,time,")
    assert not [words for words in ("private words", "Fine by me", "txet", "note on support") if words not in whole]
    assert "variable key" not in whole
    assert list(AuditEvent.objects.order_by("pk").values_list("username", "details")) == [
        ("auditor", {"format": "jsonl", "contents": False}),
        ("auditor", {"format": "csv", "contents": True}),
    ]


def test_the_admin_exports_what_the_search_finds(record, api, offer, bob, download):
    AgentTool.objects.update(approval="never")
    own = api.of(bob).call("note", {"text": "x"})
    found = download("view_call", "view_refusedcall", "view_agenttool", query="q=bob").splitlines()
    assert [json.loads(line)["id"] for line in found] == [own["id"]]
    assert download("view_call", query="since=yesterday") == 302


def test_a_new_group_is_in_the_export(rows, admin_client):
    admin_client.post("/admin/auth/group/add/", {"name": "legal"})
    [entry] = audit("--user", "admin")
    assert (entry["type"], entry["action"], entry["object"]) == ("change", "created", "group legal")


@pytest.mark.parametrize(("leaving", "name"), [("deleted", "grace"), ("erased", "(erased)")])
def test_what_an_administrator_did_outlives_their_account(rows, admin_client, support, ada, leaving, name):
    grace = User.objects.create_superuser("grace")
    (hers := Staff()).force_login(grace)
    hers.submit(f"/admin/auth/user/{ada.pk}/change/", {"is_superuser": True})
    hers.submit("/admin/tools_app/agent/support/change/", {"name": "Help"})

    if leaving == "deleted":
        admin_client.post(f"/admin/auth/user/{grace.pk}/delete/", {"post": "yes"})
    else:
        call_command("erase", "grace", "--noinput", stdout=io.StringIO())

    assert not User.objects.filter(pk=grace.pk).exists()
    found = [entry for entry in of_type(audit(), "change") if entry["user"] == name]
    assert [(entry["origin"], entry["object"], entry["details"]) for entry in found] == [
        ("admin", "user ada", {"Superuser status": {"old": "no", "new": "yes"}}),
        ("admin", "agent Help (support)", {"Name": {"old": "Customer support", "new": "Help"}}),
    ]
    for page in "tools_app/agent/support", f"auth/user/{ada.pk}":
        assert f">{name}<" in admin_client.get(f"/admin/{page}/history/").text


def test_applications_tokens_and_passwords_are_recorded_without_their_secrets(rows, admin_user, shop, ada):
    (root := Staff()).force_login(admin_user)
    secret = dict(root.submit(f"/admin/oauth2_provider/application/{shop.pk}/secret/").context["values"])[
        "Client secret"
    ]
    root.post(f"/admin/auth/user/{ada.pk}/password/", {"password1": "x8-long-enough", "password2": "x8-long-enough"})
    call_command("issue_token", "ada", stdout=(token := io.StringIO()))
    key = ada.oauth2_provider_accesstoken.get().pk
    root.post("/admin/oauth2_provider/accesstoken/", {"action": "revoke", "_selected_action": key})
    manifest.apply("applications: {Shop: {groups: [sales]}}")

    found = [entry for entry in of_type(audit(), "change") if "agent" not in entry]

    assert [(entry["user"], entry["origin"], entry["action"], entry["object"]) for entry in found[:5]] == [
        ("admin", "admin", "changed", "application Shop"),
        ("admin", "admin", "changed", "user ada"),
        (None, "command", "created", f"access token #{key}"),
        ("admin", "admin", "deleted", f"access token #{key}"),
        (None, "code", "created", "group sales"),
    ]
    assert found[5]["details"]["Groups"] == {"old": "none", "new": "sales"}
    for hidden in secret, token.getvalue().strip(), "x8-long-enough", User.objects.get(username="ada").password:
        assert hidden not in json.dumps(found)


def test_a_projects_own_page_for_users_is_recorded_too(rows, admin_user, ada, finance, rf):
    def view(request):
        finance.user_set.add(ada)

    request = rf.post("/admin/")
    request.user, request.resolver_match = admin_user, resolve("/admin/")
    HistoryRequestMiddleware(view)(request)

    [entry] = audit("--user", "admin")
    assert (entry["object"], entry["details"]) == ("user ada", {"Groups": {"old": "none", "new": "finance"}})
