import io
import re
import threading

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Permission
from django.core.management import CommandError, call_command
from django.db import connection
from oauth2_provider.models import Application

from tests.support.api import Api, problem
from tests.tools_app.steps.helpers import ended, step_of
from tools_app import File, ToolContext, ToolError, UserKey
from tools_app.audit import erasure, mentions
from tools_app.calls import decide, timeline
from tools_app.calls.upkeep import marks, totals
from tools_app.credentials import user_keys
from tools_app.definition.errors import Unavailable
from tools_app.files import storage
from tools_app.models import AuditEvent, Call, Connection, Delivery, RefusedCall, StoredFile, Webhook
from tools_app.models.webhook import Event
from tools_app.people import tokens

NAME, WORDS = "zoe.quill", "zebra-marmalade"


def everything(folder):
    """Every row of every table, and every stored file."""
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names()
        rows = [cursor.execute(f'SELECT * FROM "{table}"').fetchall() for table in tables]
    return f"{rows} {[path.read_bytes() for path in folder.rglob('*') if path.is_file()]}".lower()


def erase(*arguments):
    call_command("erase", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


@pytest.fixture
def folder(tmp_path, settings):
    settings.EXULU_FILES_URL = tmp_path.as_uri()
    return tmp_path


@pytest.fixture
def zoe(api, offer, finance, folder, client, admin_client, django_user_model):
    """She has left her name and her words wherever a person can."""
    zoe = django_user_model.objects.create_user(NAME, f"{NAME}@example.com", "her password")
    zoe.groups.add(finance)
    zoe.user_permissions.add(Permission.objects.get(codename="cancel_call"))
    hers = api.of(zoe)

    @offer(row={"quota_calls": 5})
    def draft(text: str, attachment: File):
        yield f"working on {text}"
        yield File(text.encode(), name=f"{text}.txt")

    @offer
    def fail(text: str):
        raise ToolError(f"Can't do {text}.")

    @offer(needs_approval="reviewer", row={"reviewer_group": finance})
    def pay(text: str):
        return "paid"

    labels = {"conversation": WORDS, "project": WORDS, "items": [WORDS], "key": WORDS}
    assert hers.call(draft, {"text": WORDS, "attachment": f"data:text/plain,{WORDS}"}, **labels)["files"]
    hers.call(fail, {"text": WORDS})
    hers.call(pay, {"text": WORDS})
    hers.execute(fail, {WORDS: 1})
    approved, denied, cancelled = (api.call(pay, {"text": f"Ada's {number}"}) for number in range(3))
    hers.decide("approve", approved, reason=WORDS)
    api.read(approved, wait=20)
    hers.decide("deny", denied, reason=WORDS)
    decide.cancel(Call.objects.get(pk=cancelled["id"]), by=zoe, reason=WORDS)
    user_keys.store(zoe.pk, UserKey("tracker", "Your key"), WORDS)
    tokens.issue(zoe, name=WORDS)
    for password in "wrong", "her password":
        client.post("/accounts/login/", {"username": NAME, "password": password})
    admin_client.post(
        f"/admin/auth/user/{zoe.pk}/password/", {"password1": "x8-long-enough", "password2": "x8-long-enough"}
    )
    call_command("audit", "--user", NAME, stdout=io.StringIO())
    assert NAME in everything(folder)
    assert WORDS in everything(folder)
    return zoe


def test_afterwards_nothing_of_theirs_is_stored_and_the_totals_are_the_same(zoe, folder, api):
    Application.objects.create(name="Hers", user=zoe, client_type="public", authorization_grant_type="implicit")
    said = erase(NAME, "--noinput")
    assert said == "Erased. Calls emptied: 3, calls cancelled: 1, files deleted: 2, connections ended: 1.\n"
    left = everything(folder)
    assert (NAME in left, WORDS in left) == (False, False)
    assert (StoredFile.objects.count(), Connection.objects.count()) == (0, 0)
    counted = {each.tool_id: (each.calls, each.failures) for each in totals.not_yet_counted(marks.BEGINNING)[0]}
    assert counted == {"draft": (1, 0), "fail": (1, 1), "pay": (4, 0)}
    assert Application.objects.filter(name="Hers").exists()
    adas = api.get("/calls").json()["results"]
    assert sorted(call["inputs"]["text"] for call in adas) == ["Ada's 0", "Ada's 1", "Ada's 2"]
    assert {call["decision"]["by"] for call in adas if call["decision"]} == {"(erased)"}
    with pytest.raises(CommandError, match="Nobody named"):
        erase(NAME, "--noinput")


@pytest.mark.parametrize(
    ("module", "step"),
    [(erasure, "_end_connections"), (storage, "delete"), (mentions, "_from_exports"), (erasure, "_finish")],
)
def test_an_interrupted_erasure_keeps_them_out_and_is_finished_by_the_next(zoe, folder, api, monkeypatch, module, step):
    hers = api.of(zoe)

    def stop(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(module, step, stop)
        with pytest.raises(CommandError, match="was interrupted"):
            erase(NAME, "--noinput")
    assert problem(hers.execute("fail", {"text": "x"})) == (401, "unauthenticated")
    erase(NAME, "--noinput")
    left = everything(folder)
    assert (NAME in left, WORDS in left, AuditEvent.objects.filter(kind="erasure").count()) == (False, False, 1)


def test_a_failing_storage_is_never_called_success(zoe, monkeypatch):
    def fail(key):
        raise Unavailable("The storage is away.")

    monkeypatch.setattr(storage, "delete", fail)
    with pytest.raises(CommandError, match="unfinished"):
        erase(NAME, "--noinput")
    assert get_user_model().objects.filter(pk=zoe.pk).exists()


def test_deleting_a_user_cancels_their_calls_keeps_the_record_and_can_be_followed_by_erasure(zoe, folder, admin_client):
    address = f"/admin/auth/user/{zoe.pk}/delete/"
    assert "Their calls stay on" in admin_client.get(address).text
    assert admin_client.post(address, {"post": "yes"}).status_code == 302
    kept = Call.objects.filter(username=NAME)
    assert sorted(kept.values_list("status", flat=True)) == ["cancelled", "failed", "succeeded"]
    assert kept.get(status="failed").inputs == {"text": WORDS}
    erase(NAME, "--noinput")
    left = everything(folder)
    assert (NAME in left, WORDS in left) == (False, False)


def test_the_command_asks_first(ada, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    with pytest.raises(CommandError, match="Nothing was erased"):
        erase("ada")
    monkeypatch.setattr("sys.stdin", io.StringIO("ada\n"))
    assert "Erased." in erase("ada")


def test_ctrl_c_says_how_things_stand(ada, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("builtins.input", interrupt)
        patch.setattr(erasure, "_empty_calls", interrupt)
        with pytest.raises(CommandError, match="Nothing was erased"):
            erase("ada")
        with pytest.raises(CommandError, match="Run the same command again"):
            erase("ada", "--noinput")
    assert "Erased." in erase("ada", "--noinput")


def test_a_namesake_with_a_longer_name_keeps_it(api, offer, rita, finance, django_user_model):
    other = django_user_model.objects.create_user("rita.b")
    other.groups.add(finance)
    tool = offer(lambda: "paid", id="pay", needs_approval="reviewer", row={"reviewer_group": finance})
    api.of(other).decide("approve", call := api.call(tool))
    api.read(call, wait=20)
    erase("rita", "--noinput")
    assert "Approved by rita.b." in [note for *_, note in timeline.in_words(Call.objects.get().timeline)]


def test_the_admin_asks_for_the_name_and_the_permission(zoe, folder, admin_client, admin_user, client, bob):
    address = f"/admin/tools_app/call/erase/{zoe.pk}/"
    assert address in admin_client.get(f"/admin/auth/user/{zoe.pk}/change/").text
    page = admin_client.get(address).text
    assert f'<a href="/admin/auth/user/{zoe.pk}/change/">Go back' in page
    assert page.count("admin_forms.js") == 1  # Two would hold the form back for each other.
    assert "Nothing was erased" in admin_client.post(address, {"username": "zoe"}).text
    bob.is_staff = True
    bob.save()
    client.force_login(bob)
    assert client.post(address, {"username": NAME}).status_code == 403
    bob.user_permissions.add(Permission.objects.get(codename="delete_user"))
    of_the_admin = f"/admin/tools_app/call/erase/{admin_user.pk}/"
    assert "Only a superuser" in client.post(of_the_admin, {"username": "admin"}).text
    assert "erase yourself" in admin_client.post(of_the_admin, {"username": "admin"}).text

    assert "The person is erased" in admin_client.post(address, {"username": NAME}, follow=True).text
    assert NAME not in everything(folder)
    assert AuditEvent.objects.get(kind="erasure").username == "admin"
    assert "erased already" in admin_client.post(address, {"username": NAME}, follow=True).text
    for call in Call.objects.all():
        assert admin_client.get(f"/admin/tools_app/call/{call.pk}/change/").status_code == 200


def test_an_application_erases_its_own_users_only(transactional_db, offer, shop, folder, ada):
    tool = offer(lambda: "done", id="work")
    other = Application.objects.get(pk=shop.pk)
    other.pk, other.client_id, other.name = None, "other", "Other"
    other.save()
    type(shop.exulu_grant).objects.create(application=other, may_approve=True, may_delegate=True)
    customer, path = Api.of_application(shop, "eu/customer 7"), "/users/eu/customer%207"
    customer.call(tool)

    assert problem(customer.request("DELETE", path)) == (403, "forbidden")
    assert problem(Api.of(ada, ["users:delegate"]).request("DELETE", path)) == (403, "forbidden")
    assert Api.of_application(other).request("DELETE", path).json()["found"] is False
    assert Api.of_application(shop).request("DELETE", path).json() == {"found": True, "calls": 1, "notes": []}
    assert "customer 7" not in everything(folder)
    assert Api.of_application(shop).request("DELETE", path).json()["found"] is False
    assert customer.get("/calls").json()["results"] == []


def test_the_name_that_they_had_before_goes_too(zoe, folder):
    zoe.username = "zoe.married"
    zoe.save()

    erase("zoe.married", "--noinput")

    assert NAME not in everything(folder)


def test_a_former_name_that_is_now_somebody_elses_stays_theirs(zoe, api, django_user_model):
    zoe.username = "zoe.married"
    zoe.save()
    api.of(django_user_model.objects.create_user(NAME)).execute("unknown")

    erase("zoe.married", "--noinput")

    assert RefusedCall.objects.get(tool_id="unknown").username == NAME
    assert NAME not in str(list(Call.objects.values_list("timeline")))


def test_the_calls_of_an_earlier_account_with_their_name_are_pointed_out(zoe, folder, django_user_model):
    zoe.delete()
    django_user_model.objects.create_user(NAME)  # As single sign-on does, when she comes back.

    assert "A deleted account had the same name, and its calls (3) stay" in erase(NAME, "--noinput")

    erase(NAME, "--noinput")
    assert WORDS not in everything(folder)


@pytest.mark.parametrize("external_id", ["ada", "Password"])
def test_an_application_cannot_blank_the_record_by_its_choice_of_an_id(api, shop, ada, admin_client, external_id):
    admin_client.post(
        f"/admin/auth/user/{ada.pk}/password/", {"password1": "x8-long-enough", "password2": "x8-long-enough"}
    )
    call_command("audit", "--user", "ada", stdout=io.StringIO())
    before = list(LogEntry.objects.values())
    Api.of_application(shop, external_id).get("/agents")

    assert Api.of_application(shop).request("DELETE", f"/users/{external_id}").json()["found"]

    assert list(LogEntry.objects.values()) == before != []
    assert AuditEvent.objects.get(kind="export").details["user"] == "ada"


def test_steps_and_deliveries_keep_nothing(api, offer, finance, folder, django_user_model):
    def echo(text: str):
        return text

    offer(echo)
    offer(echo, id="pay", needs_approval="reviewer", row={"reviewer_group": finance})

    @offer(resumable=True)
    def close(text: str, ctx: ToolContext):
        ctx.step("pay", {"text": ctx.step("echo", {"text": text}).result})

    Webhook.objects.create(id="ops", events=Event.values)  # With no address, each delivery stays in its table.
    call = api.of(django_user_model.objects.create_user(NAME)).call(close, {"text": WORDS})
    assert call["status"] == "awaiting_approval"

    erase(NAME, "--noinput")

    assert sorted(Call.objects.values_list("status", flat=True)) == ["cancelled", "cancelled", "succeeded"]
    assert Delivery.objects.exists()
    left = everything(folder)
    assert (NAME in left, WORDS in left) == (False, False)


@pytest.mark.parametrize("is_deleted_first", [False, True])
def test_no_export_keeps_the_name_that_it_was_searched_by(api, ada, bob, admin_client, folder, is_deleted_first):
    ada.first_name, ada.last_name = "Augusta", "de Lovelace"
    ada.save()
    for words in "Augusta de Lovelace", '"augusta lovelace"', "LOVELACE failed", "bob":
        assert admin_client.post(f"/admin/tools_app/call/export/?q={words}", {"format": "csv"}).status_code == 200
    if is_deleted_first:
        ada.delete()

    erase("ada", "--noinput")

    assert re.findall(r"augusta|lovelace|\bada\b", everything(folder)) == []
    assert AuditEvent.objects.filter(kind="export").latest("pk").details["q"] == "bob"


def test_a_reviewers_reason_goes_from_every_call_that_the_denied_step_was_part_of(api, offer, rita, finance, folder):
    offer(lambda: "Paid.", id="pay", needs_approval="reviewer", row={"reviewer_group": finance})

    @offer(resumable=True)
    def inner(ctx: ToolContext):
        ctx.step("pay")

    @offer(resumable=True)
    def outer(ctx: ToolContext):
        ctx.step(inner)

    call = api.call(outer)
    api.of(rita).decide("deny", step_of(call), reason=f'"{WORDS}".')
    assert WORDS in ended(api, call)["model_output"]

    erase("rita", "--noinput")

    assert WORDS not in everything(folder)
    assert "Step 1, pay, did not succeed. The call was denied. It did not run." in api.read(call)["model_output"]


def test_a_call_that_is_still_running_does_not_write_its_approvers_name_again(api, offer, finance, folder):
    reviewer, running, go_on = get_user_model().objects.create_user(NAME), threading.Event(), threading.Event()
    reviewer.groups.add(finance)
    options = {"id": "pay", "needs_approval": "reviewer", "row": {"reviewer_group": finance}}
    call = api.call(offer(lambda: running.set() or go_on.wait(30), **options))
    api.of(reviewer).decide("approve", call, wait=0)
    assert running.wait(30)

    erase(NAME, "--noinput")
    go_on.set()

    assert (ended(api, call)["status"], NAME in everything(folder)) == ("succeeded", False)
