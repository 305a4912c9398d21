import io

import pytest
import yaml
from cryptography.fernet import Fernet
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import transaction
from pydantic import SecretStr

from tests.support.mcp_server import McpServer
from tests.tools_app.schedules.conftest import NIGHTLY, apply, come_due, save
from tools_app import File, exulu
from tools_app.audit import erasure
from tools_app.definition import config
from tools_app.definition.errors import Forbidden
from tools_app.models import Agent, AgentTool, Call, Change, Schedule, Source
from tools_app.setup import manifest
from tools_app.setup.history import reverting, versions
from tools_app.setup.manifest.reading import ManifestError
from tools_app.sources.mcp import pool

SECRET = "correct-horse-battery"
UPLOAD = {"tool": "upload", "inputs": {"host": "ours", "password": SECRET}}


def audit():
    printed = io.StringIO()
    call_command("audit", stdout=printed)
    return printed.getvalue()


@transaction.atomic
def go_back(plan, by):
    reversions = plan(versions.records(Schedule).first(), by=by)
    reverting.carry_out(reversions, by=by)
    return reversions[0].notes


@pytest.fixture
def sam(django_user_model, rows):
    sam = django_user_model.objects.create_user("sam", is_staff=True)
    sam.groups.add(Group.objects.get(name="Tool administrator"))
    return sam


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"cron": "0 25 * * *"}, "nightly.cron: Bad hour"),
        ({"time_zone": "Mars/Olympus"}, "nightly.time_zone: There is no time zone"),
        ({"inputs": {"days": "many"}}, "nightly.inputs: days: "),
        ({"inputs": {"days": 1, "titel": "x"}}, "Did you mean 'title'"),
        ({"inputs": {}}, "days: "),
        ({"agent": "nobody"}, "agent: There is no agent"),
        ({"tool": "nothing"}, "tool: There is no tool"),
        ({"user": "nobody"}, "nightly.user: There is no user"),
        ({"user": None}, "Say in whose name"),
    ],
)
def test_a_bad_entry_is_refused_with_its_place(report, entry, words):
    with pytest.raises(ManifestError, match=words):
        save(**entry)

    assert not Schedule.objects.exists()


def test_a_file_is_refused_since_it_would_not_be_kept(report, offer):
    @offer
    def read(document: File) -> str:
        return document.name

    with pytest.raises(ManifestError, match="can't hold a file"):
        save(tool="read", inputs={"document": "data:text/plain,hello"})


def test_an_export_applies_with_no_change_and_prunes_the_rest(nightly):
    exported = manifest.export()
    apply({"schedules": {"other": NIGHTLY}})

    assert yaml.safe_load(exported)["schedules"] == {"nightly": NIGHTLY | {"time_zone": "UTC", "paused": False}}
    assert manifest.apply(exported, prune=True) == ["- schedules.other"]
    assert "schedule nightly" in audit()


def test_a_manifest_that_does_not_name_a_pause_keeps_it(nightly):
    save(paused=True)

    assert save(cron="0 3 * * *").paused


def test_it_fits_the_alias_and_the_set_inputs_that_a_toolset_of_the_same_file_gives(report, jobs):
    tool = {"enabled": True, "alias": "summary", "fixed": {"days": 3}, "from_user": {"title": "username"}}
    apply(
        {
            "toolsets": {"reports": {"tools": {"report": tool}}},
            "agents": {"office": {"name": "Office", "open_to_all": True, "toolsets": ["reports"]}},
            "schedules": {"nightly": NIGHTLY | {"agent": "office", "tool": "summary", "inputs": {}}},
        }
    )
    apply({"toolsets": {"reports": {"tools": {"report": {"alias": "digest"}}}}})

    come_due()
    jobs.run()

    assert Call.objects.get().result == "ada of 3 days"


def test_only_a_superuser_schedules_in_anothers_name(report, sam, admin_user):
    with pytest.raises(Forbidden, match="Only a superuser"):
        save(by=sam)

    assert save(by=sam, user="sam").user == sam
    assert save(by=admin_user).user.username == "ada"


@pytest.mark.parametrize("edit", [{"cron": "* * * * *"}, {"paused": True}, {"user": "sam"}, {"inputs": {"days": 9}}])
def test_nobody_else_changes_or_takes_over_anothers_schedule(nightly, sam, edit):
    save(by=sam)  # It changes nothing.

    with pytest.raises(Forbidden, match="Only a superuser"):
        save(by=sam, **edit)


def test_nobody_else_prunes_undoes_or_restores_anothers_schedule(nightly, sam):
    with pytest.raises(Forbidden, match="Only a superuser"):
        apply({"schedules": {}}, by=sam, prune=True)
    save(user="sam")
    with pytest.raises(Forbidden, match="Only a superuser"):
        go_back(reverting.undo, sam)
    save(user="ada").delete()
    with pytest.raises(Forbidden, match="Only a superuser"):
        go_back(reverting.revert, sam)


def test_undo_brings_back_the_times(nightly, admin_user):
    due_at = nightly.state.due_at
    save(cron="0 5 * * *")

    go_back(reverting.undo, admin_user)

    assert Schedule.objects.get().state.due_at == due_at


def test_a_secret_reaches_the_tool_and_nothing_else(uploads, jobs, monkeypatch):
    monkeypatch.setenv("UPLOAD_PASSWORD", SECRET)
    entry = NIGHTLY | UPLOAD | {"inputs": {"host": "ours", "password": {"from_env": "UPLOAD_PASSWORD"}}}

    lines = apply({"schedules": {"nightly": entry}})
    assert apply({"schedules": {"nightly": entry}}) == manifest.apply(manifest.export()) == []
    come_due()
    jobs.run()

    assert uploads == [("ours", SECRET)]
    stored = [list(rows.values()) for rows in (Schedule.objects, Schedule.history, Call.objects)]
    assert SECRET not in repr([stored, lines, manifest.export(), audit()])


@pytest.mark.parametrize(
    "edit", [{"inputs": {"host": "theirs", "password": "***"}}, {"agent": "office"}], ids=["inputs", "agent"]
)
def test_a_stored_secret_is_not_sent_anywhere_else(uploads, edit):
    apply({"agents": {"office": {"name": "Office", "open_to_all": True, "tools": {"upload": {"enabled": True}}}}})
    save(**UPLOAD)
    notes = []

    apply({"schedules": {"nightly": edit}}, say=notes.append)

    assert notes == ["The schedule nightly can't run yet. Its secret inputs must be entered again."]
    assert come_due().outcome == "refused"


def test_a_restored_schedule_asks_for_its_secret(uploads, admin_user):
    save(**UPLOAD).delete()

    assert "Enter its secret inputs again" in go_back(reverting.revert, admin_user)[0]
    assert come_due().outcome == "refused"


def test_an_input_that_becomes_a_secret_is_no_longer_shown(report, register):
    save(inputs={"days": 1, "title": SECRET})
    exulu.unregister("report")

    @register
    def report(days: int, title: SecretStr) -> str:
        return "done"

    assert SECRET not in manifest.export() + audit()


@pytest.mark.parametrize("is_nobodys", [False, True])
def test_an_input_that_becomes_a_secret_does_not_stay_in_clear(report, register, jobs, is_nobodys):
    apply({"schedules": {"deleted": NIGHTLY | {"inputs": {"days": 1, "title": SECRET}}}})
    Schedule.objects.get().delete()
    save(inputs={"days": 1, "title": f"old-{SECRET}"})
    save(inputs={"days": 1, "title": SECRET})
    if is_nobodys:
        apply({"schedules": {"nightly": {"user": None, "paused": True}}})
    exulu.unregister("report")
    given = []

    @register
    def report(days: int, title: SecretStr) -> str:
        given.append(title.get_secret_value())
        return "done"

    for _ in range(2):
        call_command("sweep", stdout=io.StringIO())

    assert SECRET not in repr([list(rows.values()) for rows in (Schedule.objects, Schedule.history, Change.objects)])
    apply({"schedules": {"nightly": {"user": "ada", "paused": False}}})
    come_due()
    jobs.run()
    assert given == ([] if is_nobodys else [SECRET])


def test_a_secret_that_its_tool_no_longer_hides_is_not_sent(uploads, register):
    save(**UPLOAD)
    exulu.unregister("upload")

    @register
    def upload(host: str, password: str) -> str:
        return "done"

    assert come_due().outcome == "refused"


def test_a_secret_survives_a_change_of_keys(uploads, settings):
    save(**UPLOAD)
    new = Fernet.generate_key().decode()
    settings.EXULU_ENCRYPTION_KEYS = [new, *config.current().encryption_keys]

    call_command("rotate_keys")
    settings.EXULU_ENCRYPTION_KEYS = [new]

    assert come_due().outcome == "called"


@pytest.mark.parametrize("is_deleted_first", [False, True])
def test_erasing_its_user_stops_it_and_leaves_nothing_of_them(uploads, sam, is_deleted_first):
    save(by=sam, user="sam", tool="upload", inputs={"host": "sam.example", "password": SECRET})
    come_due()
    if is_deleted_first:
        sam.delete()

    erasure.erase(erasure.Person.named("sam"))

    schedule = Schedule.objects.get()
    assert (schedule.paused, schedule.user, schedule.ciphertext, schedule.state.due_at) == (True, None, "", None)
    assert "sam" not in audit() + repr(list(Schedule.history.values())) + manifest.export()
    assert manifest.apply(manifest.export()) == []


def test_a_new_agent_does_not_inherit_the_schedules_of_a_deleted_one(nightly):
    Agent.objects.get().delete()
    with pytest.raises(ManifestError, match="There is no agent"):
        save(paused=False)
    agent = Agent.objects.create(id="support", name="Another", open_to_all=True)
    AgentTool.objects.create(agent=agent, tool_id="report", enabled=True)

    assert come_due() is None
    assert Schedule.objects.get().state.stopped_because == "Its agent was deleted."
    assert save(paused=False).state.stopped_because == ""


def test_an_imported_tool_runs_until_its_source_is_deleted(report, jobs):
    with McpServer() as server:
        server.add("echo", fields={"text": {"type": "string"}})
        tools = {"notes_*": {"enabled": True, "approval": "never"}}
        schedule = NIGHTLY | {"tool": "notes_echo", "inputs": {"text": "hello"}}
        sources = {"notes": {"url": server.address}}
        apply({"sources": sources, "agents": {"support": {"tools": tools}}, "schedules": {"nightly": schedule}})
        come_due()
        jobs.run()
        pool.current().close_all()

    Source.objects.get().delete()

    assert Call.objects.get().status == "succeeded"
    assert Schedule.objects.get().state.stopped_because == "Its source was deleted."


def test_nobody_takes_over_the_secret_of_a_schedule_that_has_no_user(uploads):
    save(**UPLOAD)

    with pytest.raises(ManifestError, match="Say in whose name"):
        apply({"schedules": {"nightly": {"user": None, "paused": True}}})
